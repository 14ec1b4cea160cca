"""Where kernelc keeps what it can always make again."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """The folder may turn out to be missing or read-only; those who use it then do without."""
    folder = Path(os.environ.get("KERNELC_CACHE_DIR") or user_cache_path("kernelc", appauthor=False))
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder
