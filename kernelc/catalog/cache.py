"""Keeps each compiled op, with a digest of everything that it was made from."""

import os
import pickle
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..bundled import GRAMMAR
from ..cache_folder import cache_folder
from ..manifest.discovery import template_roots
from .compiled import BuildOptions, CompiledOp
from .format import digest

_STAGES = ("planning", "diagnostics", "manifest", "expression", "specialize", "shader", "catalog")
_UNUSED_SECONDS = 30 * 24 * 3600


class BuildCache:
    """A cache that cannot be read or written only makes a build slower."""

    def __init__(self, options: BuildOptions, validators: Mapping[str, str]) -> None:
        self._folder = cache_folder() / "ops"
        self._options = options
        self._started = time.time()
        targets = [(target.name, target.describe()) for target in options.targets]
        requests = [(request.op, request.as_json()) for request in options.requests]
        tuned = [choice.as_json() for choice in options.tuned]
        self._settings = digest(
            ascii((targets, requests, tuned, options._replace(targets=(), requests=(), tuned=()))).encode()
        )
        self._compiler = digest(ascii((sys.version, validators, _compiler_files())).encode())
        self._digests: dict[str, str | None] = {}

    def _entry(self, manifest: Path) -> Path:
        # With the working folder, since the entry's paths may be relative to it.
        roots = [str(root) for root in template_roots(manifest, self._options.templates)]
        return self._folder / digest(ascii((os.getcwd(), str(manifest), roots, self._settings)).encode())[:32]

    def _digest(self, path: str) -> str | None:
        if path not in self._digests:
            self._digests[path] = digest(Path(path).read_bytes()) if os.path.isfile(path) else None
        return self._digests[path]

    def get(self, manifest: Path) -> CompiledOp | None:
        with suppress(Exception), self._entry(manifest).open("rb") as file:  # Damaged pickles raise almost anything.
            compiler, sources, checksum = pickle.load(file)
            if compiler == self._compiler and all(self._digest(path) == old for path, old in sources.items()):
                data = file.read()
                compiled: CompiledOp | None = pickle.loads(data) if digest(data) == checksum else None
                return compiled
        return None

    def put(self, manifest: Path, compiled: CompiledOp) -> None:
        with suppress(OSError):
            sources = {str(path): self._digest(str(path)) for path in compiled.sources}
            if any(found and self._started <= os.path.getmtime(path) <= time.time() for path, found in sources.items()):
                return  # Edited during the build: the digest may not be of what was compiled.
            entry, data = self._entry(manifest), pickle.dumps(compiled._replace(sources=()))
            self._folder.mkdir(exist_ok=True)
            partial = entry.with_suffix(f".{os.getpid()}")
            partial.write_bytes(pickle.dumps((self._compiler, sources, digest(data))) + data)
            partial.replace(entry)

    def drop_old_entries(self) -> None:
        with suppress(OSError), os.scandir(self._folder) as entries:
            for entry in entries:
                if max(entry.stat().st_atime, entry.stat().st_mtime) < self._started - _UNUSED_SECONDS:
                    os.unlink(entry)


def _compiler_files() -> list[tuple[str, int, int]]:
    package = Path(__file__).parent.parent
    paths = [str(GRAMMAR / "formula.lark"), str(package / "limits.py")]
    for stage in _STAGES:
        for folder, subfolders, names in os.walk(package / stage):
            subfolders[:] = [name for name in subfolders if name != "__pycache__"]
            paths += [os.path.join(folder, name) for name in names]
    return [(path, (status := os.stat(path)).st_size, status.st_mtime_ns) for path in sorted(paths)]
