"""Finding templates and pasting in their includes."""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ...diagnostics import Code, CompileError, Diagnostic, Source, Span
from ...diagnostics.reading import read_source, require_inside
from ...limits import MAX_TEMPLATE_CHARACTERS, MAX_TEMPLATE_INCLUDES, MAX_TEMPLATE_NESTING
from .template import Template

_INCLUDE = re.compile(r"""\{%\s*include\s+(?:"([^"\n]+)"|'([^'\n]+)')\s*%\}""")


def _fail(code: Code, message: str, where: Span | None, *notes: str) -> NoReturn:
    raise CompileError(Diagnostic(code, message, where, notes=notes))


class TemplateLoader:
    """Reads each file once, so make a new loader to see edits."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self.roots = tuple(roots)
        self._templates: dict[str, Template] = {}
        self._sources: dict[Path, Source] = {}

    def load(self, name: str, where: Span | None = None) -> Template:
        if name not in self._templates:
            expansion = _Expansion(self)
            expansion.paste(posixpath.normpath(name), self.roots, where)
            self._templates[name] = Template(tuple(expansion.files.items()), expansion.pieces)
        return self._templates[name]

    def find(self, name: str, roots: Sequence[Path], where: Span | None) -> tuple[Path, Source]:
        """The first of `roots` that has the file, and its text."""
        if posixpath.isabs(name) or name.partition("/")[0] == "..":
            _fail(Code.OUTSIDE_ROOT, f"the template path {name} leaves its folder", where)
        for root in roots:
            path = root / name
            if path not in self._sources and os.path.isfile(path):
                require_inside(path, root, where)
                self._sources[path] = read_source(path, where)
            if path in self._sources:
                return root, self._sources[path]
        searched = ", ".join(map(str, roots)) or "no folder"
        _fail(Code.TEMPLATE_NOT_FOUND, f"cannot find the template {name}", where, f"looked in {searched}")


class _Expansion:
    """A template's text, as the pieces of source that it is pasted together from."""

    def __init__(self, loader: TemplateLoader) -> None:
        self.files: dict[str, Path] = {}
        self.pieces: list[Span] = []
        self._loader = loader
        self._open: list[str] = []
        self._includes = 0
        self._characters = 0

    def paste(self, name: str, roots: Sequence[Path], where: Span | None) -> None:
        if name in self._open:
            _fail(Code.INCLUDE_CYCLE, f"{name} includes itself: {' -> '.join([*self._open, name])}", where)
        root, source = self._loader.find(name, roots, where)
        self._check_limits(source, where)
        self.files.setdefault(name, source.path)
        nearest_first = [root, *(other for other in roots if other != root)]
        self._open.append(name)
        position = 0
        for tag in _INCLUDE.finditer(source.text):
            self.pieces.append(Span(source, position, tag.start()))
            path = tag[1] or tag[2]
            if path.startswith("."):
                path = posixpath.join(posixpath.dirname(name), path)
            self.paste(posixpath.normpath(path), nearest_first, Span(source, *tag.span()))
            position = tag.end()
        self.pieces.append(Span(source, position, len(source.text)))
        self._open.pop()

    def _check_limits(self, source: Source, where: Span | None) -> None:
        self._includes += bool(self._open)
        self._characters += len(source.text)
        for amount, limit, what in (
            (len(self._open), MAX_TEMPLATE_NESTING, "levels of includes"),
            (self._includes, MAX_TEMPLATE_INCLUDES, "includes"),
            (self._characters, MAX_TEMPLATE_CHARACTERS, "characters, with its includes"),
        ):
            if amount > limit:
                _fail(Code.LIMIT_EXCEEDED, f"the template has over {limit:,} {what}", where or Span(source))
