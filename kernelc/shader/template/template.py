"""A loaded template: a program, and the files that its positions point into."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from jinja2 import TemplateSyntaxError

from ...diagnostics import Code, CompileError, Diagnostic, Span
from ...planning.errors import FormulaError, LimitError
from ...planning.values import Value
from ..wgsl import blank_comments, with_f16_directive
from . import tracing
from .faults import BUDGET, Budget, Fault, UndefinedFault
from .program import TOO_DEEP, Program, Trimmed, positions_in
from .reads import ScopePath

_MAX_CALLS_SHOWN = 4
_program_for = lru_cache(maxsize=512)(Program)


class Branch(NamedTuple):
    """One arm of an `if` statement."""

    keyword: str
    span: Span


class Template:
    def __init__(self, files: tuple[tuple[str, Path], ...], pieces: Sequence[Span]) -> None:
        self.files = files
        self.text = "".join(piece.source.text[piece.start : piece.end] for piece in pieces)
        """As written, with the includes pasted in."""
        self.digest = hashlib.sha256(self.text.encode()).hexdigest()
        self._reading = _Reading(self.text, pieces, as_if_lf=True)
        # The reference keeps the line break after a tag when it is CRLF.
        self._crlf_reading = _Reading(self.text, pieces, as_if_lf=False) if "\r\n" in self.text else None

    @cached_property
    def reads(self) -> frozenset[ScopePath]:
        """What rendering may look up in the scope: a name, or a namespace and one of its members."""
        return frozenset(self._reading.program.reads)

    @property
    def work(self) -> int:
        """The steps that its renders have taken so far."""
        return self._reading.work

    def where_read(self, path: ScopePath) -> Span:
        return self._reading.tag_at(self._reading.program.reads[path])

    @cached_property
    def branches(self) -> tuple[Branch, ...]:
        return tuple(dict.fromkeys(self._reading.branches.values()))

    def render(self, scope: Mapping[str, Value], known_names: Iterable[str] = ()) -> str:
        """The WGSL. `known_names` (such as "tunables.WG") are offered as corrections for a misspelt one."""
        text = self._reading.run(scope, known_names)
        if self._crlf_reading is not None:
            text = self._crlf_reading.run_if_same_code(scope, text)
        return with_f16_directive(text)

    def trace(self, scope: Mapping[str, Value]) -> Trace:
        """Render slowly, keeping track of origins and branches."""
        taken: set[int] = set()
        tracing.ARMS_TAKEN.set(taken)
        traced = self._reading.run(scope, (), traced=True)
        assert isinstance(traced, tracing.TracedText)
        branches = frozenset(self._reading.branches[position] for position in taken)
        return Trace(self.render(scope), branches, traced.positions, self._reading)


@dataclass(frozen=True)
class Trace:
    text: str
    branches_taken: frozenset[Branch]
    _positions: Sequence[int]
    _reading: _Reading

    def origin(self, line: int, column: int = 1) -> Span:
        """The template text or tag that wrote the first visible character at or after a place, counted from 1."""
        *_, rest = self.text.split("\n", max(line - 1, 0))
        # Counted from the end, since an `enable f16;` at the start has no origin.
        index = len(self._positions) - tracing.count_visible(rest[max(column - 1, 0) :])
        position = self._positions[max(0, min(index, len(self._positions) - 1))] if self._positions else 1
        return self._reading.tag_at(position)


class _Reading:
    """A template's text under one treatment of line ends."""

    def __init__(self, text: str, pieces: Sequence[Span], as_if_lf: bool) -> None:
        self.work = 0
        self._pieces = pieces
        self._piece_starts = [0, *accumulate(piece.end - piece.start for piece in pieces[:-1])]
        self._trimmed = Trimmed(text, as_if_lf)
        with self._diagnosed():
            self.program = _program_for(self._trimmed.text)

    @cached_property
    def branches(self) -> dict[int, Branch]:
        arms = sorted((position, keyword) for arms in self.program.syntax.arms.values() for keyword, position in arms)
        return {position: Branch(keyword, self.tag_at(position)) for position, keyword in arms}

    def run(self, scope: Mapping[str, Value], known_names: Iterable[str], traced: bool = False) -> str:
        BUDGET.set(budget := Budget())
        try:
            with self._diagnosed(scope, known_names):
                return self.program.run(scope, traced)
        finally:
            self.work += budget.spent

    def run_if_same_code(self, scope: Mapping[str, Value], other_text: str) -> str:
        """This reading's text, unless its extra line breaks split a word or end a comment early."""
        try:
            text = self.run(scope, ())
        except CompileError:
            return other_text
        return text if blank_comments(text).split() == blank_comments(other_text).split() else other_text

    def tag_at(self, position: int) -> Span:
        """The whole tag around a position, or else its one character."""
        tags = self.program.syntax.tags
        index = bisect_right(tags, position, key=lambda tag: tag.start) - 1
        if index >= 0 and position in tags[index]:
            return self._span(tags[index].start, len(tags[index]))
        return self._span(position, 1)

    def _span(self, position: int, length: int) -> Span:
        offset = self._trimmed.written_offset(max(position, 1))
        index = bisect_right(self._piece_starts, offset) - 1
        piece = self._pieces[index]
        start = min(piece.start + offset - self._piece_starts[index], piece.end)
        return Span(piece.source, start, min(start + length, piece.end))

    @contextmanager
    def _diagnosed(self, scope: Iterable[str] = (), known_names: Iterable[str] = ()) -> Iterator[None]:
        try:
            yield
        except TemplateSyntaxError as error:
            message = (error.message or "").replace("Jinja", "kernelc")
            raise CompileError(Diagnostic(Code.TEMPLATE_SYNTAX, message, self._span(error.lineno, 1))) from None
        except UndefinedFault as error:
            names = {*known_names, *scope, *self.program.syntax.names} - {error.name, *error.name.split(".")}
            advice = [f"did you mean `{name}`?" for name in get_close_matches(error.name, sorted(names), 1)]
            raise self._error(error.code, str(error), error, advice) from None
        except Fault as error:
            raise self._error(error.code, str(error), error) from None
        except FormulaError as error:
            raise self._error(Code.TEMPLATE_FAILED, str(error), error) from None
        except LimitError as error:
            raise self._error(Code.LIMIT_EXCEEDED, str(error), error) from None
        except RecursionError as error:
            raise self._error(Code.LIMIT_EXCEEDED, TOO_DEEP, error) from None

    def _error(self, code: Code, message: str, error: Exception, advice: Sequence[str] = ()) -> CompileError:
        *calls, place = [self.tag_at(position) for position in positions_in(error)] or [
            self._span(getattr(error, "position", None) or 1, 1)
        ]
        notes = [f"in a macro called at {call}" for call in dict.fromkeys(reversed(calls))][:_MAX_CALLS_SHOWN]
        return CompileError(Diagnostic(code, message, place, notes=(*advice, *notes)))
