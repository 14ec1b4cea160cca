"""Finding manifests, and the templates and data files that go with one."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from .. import bundled
from ..diagnostics import CompileError
from ..diagnostics.reading import read_source, require_inside
from ..planning.catalog import find_op
from ..planning.errors import KernelcError, PlanError
from .inheritance import tree_root
from .located import read_json
from .model import DEFAULT_DOMAIN

_MAX_FRAGMENTS_SEARCHED = 64
_DATA_FILES = ("metadata", "test", "bench", "requests", "expected")


class Found(NamedTuple):
    path: Path
    document: dict[str, Any] | None = None
    """As it is written; None if it is not a JSON object."""

    @property
    def name(self) -> str:
        path = Path(os.path.abspath(self.path))
        package = next((folder.name for folder in path.parents if folder.name not in ("webgpu", "build")), "")
        return self._field("name") or (package.rpartition(".")[2] if path.stem.lower() == "manifest" else path.stem)

    @property
    def id(self) -> str:
        return f"{self._field('domain') or DEFAULT_DOMAIN}.{self.name}"

    def _field(self, key: str) -> str | None:
        """A string that the manifest gives or inherits, found without the cost of loading it."""
        pending, root = [self], tree_root(self.path)
        for _ in range(_MAX_FRAGMENTS_SEARCHED):
            if not pending:
                break
            path, document = pending.pop()
            if isinstance(value := (document or {}).get(key), str):
                return value
            bases = (document or {}).get("extends", [])
            for base in bases if isinstance(bases, list) else [bases]:
                fragment = Path(os.path.abspath(path.parent / str(base)))
                if fragment.is_relative_to(root) and os.path.isfile(fragment):
                    pending.append(Found(fragment, _fragment(fragment, fragment.stat().st_mtime_ns)))
        return None


@lru_cache(maxsize=1024)
def _fragment(path: Path, _version: int) -> dict[str, Any] | None:
    document = _parse(path)
    return document if isinstance(document, dict) else None


def _parse(path: Path) -> object:
    try:
        return json.loads(read_source(path).text)
    except CompileError, ValueError, RecursionError:
        return None


def default_manifests() -> Path:
    return Path("manifests") if Path("manifests").is_dir() else bundled.MANIFESTS


def find_manifests(paths: Iterable[str | os.PathLike[str]], ops: Sequence[str] = ()) -> list[Path]:
    """The manifests at or under `paths`; with `ops`, only those that they name."""
    found = list(survey(paths))
    return list(dict.fromkeys(_select(found, op) for op in ops)) if ops else [entry.path for entry in found]


def manifests_by_id(paths: Iterable[str | os.PathLike[str]]) -> dict[str, Path]:
    """A file too broken to show its id goes by its file or folder name, so that asking for it explains the fault."""
    return _by_id(survey(paths))


def survey(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Found]:
    seen = set()
    for path in map(Path, paths):
        if not path.exists():
            raise KernelcError(f"{path} does not exist")
        found = list(_under(path)) if path.is_dir() else [_look_at(path) or Found(path)]
        if not found:
            raise KernelcError(f"there is no manifest under {path}")
        for entry in found:
            if (place := os.path.abspath(entry.path)) not in seen:
                seen.add(place)
                yield entry


def _by_id(found: Iterable[Found]) -> dict[str, Path]:
    ids: dict[str, Path] = {}
    for entry in found:
        if ids.setdefault(op := entry.id, entry.path) != entry.path:
            raise KernelcError(f"{op} is defined twice, in {ids[op]} and {entry.path}")
    return ids


def _select(found: Sequence[Found], op: str) -> Path:
    wanted = op.lower().rpartition(".")[2]
    ids = _by_id([entry for entry in found if entry.name.lower().endswith(wanted)] or found)
    try:
        return ids[find_op(op, ids)]
    except PlanError:
        # The op may well be in a file that does not parse.
        for entry in found:
            if entry.document is None:
                read_json(entry.path)
        raise


def _under(root: Path) -> Iterator[Found]:
    for folder, subfolders, names in os.walk(root):
        is_catalog = "catalog.json" in names or "kernel_catalog" in subfolders
        skipped = {"node_modules", *(("ops", "kernel_catalog") if is_catalog else ())}
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name not in skipped)
        if package := [name for name in sorted(names) if name.lower() == "manifest.json"]:
            path = Path(folder, package[0])
            yield _look_at(path) or Found(path)
            continue
        for name in sorted(names):
            *_, kind, suffix = f".{name}".lower().split(".")
            if suffix == "json" and kind not in _DATA_FILES and not name.startswith(("_", ".")):
                yield from filter(None, [_look_at(Path(folder, name))])


def _look_at(path: Path) -> Found | None:
    """None for JSON that is plainly something else. A file that does not parse is left for the loader to explain."""
    if (document := _parse(path)) is None:
        return Found(path)
    if not (isinstance(document, dict) and document.keys() & {"variants", "extends"}):
        return None
    return Found(path, document)


def template_roots(manifest: Path, extra: Iterable[str | os.PathLike[str]] = ()) -> list[Path]:
    """Beside the manifest, then `extra`, then the nearest `templates` folder above it."""
    above = (folder / "templates" for folder in Path(os.path.abspath(manifest)).parents)
    nearest = next((folder for folder in above if folder.is_dir()), None)
    return [manifest.parent, *map(Path, extra), *filter(None, [nearest])]


def data_path(manifest: Path, kind: str) -> Path:
    """A manifest's `test`, `bench`, `requests` or `metadata`: `test.json` for `manifest.json`, else `Op.test.json`."""
    prefix = "" if manifest.stem.lower() == "manifest" else f"{manifest.stem}."
    path = manifest.with_name(f"{prefix}{kind}.json")
    if path.is_symlink():
        require_inside(path, manifest.parent, None)
    return path


def data_file(manifest: Path, kind: str) -> Path | None:
    """Its `data_path`, if there is such a file."""
    path = data_path(manifest, kind)
    return path if path.is_file() else None
