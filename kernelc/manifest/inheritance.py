"""`extends`, our extension by which a manifest, a variant or a pass builds on fragments."""

import os
from pathlib import Path

from ..diagnostics import Span
from ..diagnostics.reading import require_inside
from ..limits import MAX_EXTENDS_DEPTH
from .located import Located, read_json
from .placeholders import Budget, refuse
from .repetition import expand_repetition


def tree_root(manifest: Path) -> Path:
    """The folder that a manifest's fragments must be in: the nearest one called `manifests`, else its own."""
    folders = Path(os.path.abspath(manifest)).parents
    return next((folder for folder in folders if folder.name == "manifests"), folders[0])


class Expander:
    """Reads one manifest, with `$for` and `extends` expanded."""

    def __init__(self, manifest: Path, budget: Budget) -> None:
        self.files: dict[Path, Located] = {}
        self._root = tree_root(manifest)
        self._budget = budget
        self._open: list[Path] = []

    def read(self, path: Path, where: Span | None = None) -> Located:
        if path not in self.files:
            if where and (path in self._open or len(self._open) > MAX_EXTENDS_DEPTH):
                refuse(f"`extends` goes round in a cycle, or deeper than the limit of {MAX_EXTENDS_DEPTH}", where)
            self._open.append(path)
            document = read_json(path, where)
            if "$for" in document.span.source.text:
                document = expand_repetition(document, self._budget)
            self.files[path] = self._inherit(document, path.parent)
            self._open.pop()
        return self.files[path]

    def _inherit(self, node: Located, folder: Path) -> Located:
        if not isinstance(node.value, dict):
            return node
        members = dict(node.value)
        for key in members.keys() & {"variants", "passes"}:
            if isinstance(members[key].value, list):
                members[key] = members[key].with_value([self._inherit(item, folder) for item in members[key].value])
        names = members.pop("extends", None)
        if names is None:
            return node.with_value(members)
        base = node.with_value({})
        for name in names.value if isinstance(names.value, list) else [names]:
            if not isinstance(name.value, str):
                refuse("`extends` takes a path or a list of paths", name.span)
            path = Path(os.path.normpath(folder / name.value.replace("\\", "/")))
            require_inside(path, self._root, name.span)
            fragment = self._budget.spend_on(self.read(path, name.span))
            if not isinstance(fragment.value, dict):
                refuse(f"{path.name} must hold an object", name.span)
            base = _merge(base, fragment)
        return _merge(base, node.with_value(members))


def _merge(base: Located, override: Located, key: str = "") -> Located:
    if isinstance(base.value, dict) and isinstance(override.value, dict):
        members = dict(base.value)
        for name, member in override.value.items():
            if name in members and member.value is None:
                del members[name]
            else:
                members[name] = _merge(members[name], member, name) if name in members else member
        return override.with_value(members)
    if key in ("when", "variants") and isinstance(base.value, list) and isinstance(override.value, list):
        return override.with_value(_append(base.value, override.value))
    return override


def _append(base: list[Located], more: list[Located]) -> list[Located]:
    """A variant with a base variant's id merges into it, and what two fragments both inherit is kept once."""
    items = {_identify(item): item for item in base}
    extra = []
    for item in more:
        key = _identify(item)
        if key in items:
            items[key] = _merge(items[key], item)
        else:
            extra.append(item)
    return [items[_identify(item)] for item in base] + extra


def _identify(item: Located) -> object:
    named = item.value.get("id") if isinstance(item.value, dict) else item
    return named.value if named and isinstance(named.value, str) else (item.span, repr(item.plain()))
