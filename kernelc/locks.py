"""Locks between kernelc processes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import gettempdir

from filelock import FileLock

from .cache_folder import cache_folder


@contextmanager
def exclusive(name: str) -> Iterator[None]:
    """The lock's file is in the cache, or among the temporary files if that is read-only."""
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(cache_folder() / f"{name}.lock"))
        except OSError:
            held.enter_context(FileLock(Path(gettempdir(), f"kernelc-{name}.lock")))
        yield
