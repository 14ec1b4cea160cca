"""Source files and places in them."""

import os
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple


class Source:
    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.text = text

    def __repr__(self) -> str:
        return f"Source({str(self.path)!r})"

    @property
    def name(self) -> str:
        """The path as messages show it: relative when it is under the working folder."""
        path = Path(os.path.abspath(self.path))
        return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self._lines[:-1])]

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, both from 1."""
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def line_text(self, line: int) -> str:
        return self._lines[line - 1].removesuffix("\r")

    def span_at(self, line: int, column: int = 1, length: int = 1) -> Span:
        start = self._line_starts[max(1, min(line, len(self._lines))) - 1] + column - 1
        return Span(self, start, start + length)


class Span(NamedTuple):
    """Characters `start` to `end` of a source."""

    source: Source
    start: int = 0
    end: int = 0

    @property
    def line(self) -> int:
        return self.source.position(self.start)[0]

    @property
    def column(self) -> int:
        return self.source.position(self.start)[1]

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"
