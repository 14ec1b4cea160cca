"""The one type for every fault, how a run collects them, and how one reads as text."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..limits import MAX_ERRORS
from ..planning.errors import KernelcError
from .codes import Code, Severity
from .source import Span

_EXCERPT_WIDTH = 110


def printable(text: str) -> str:
    """Users' text with control characters disarmed, so it cannot drive a terminal or start a line."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


class Diagnostic(NamedTuple):
    code: Code
    message: str
    span: Span | None = None
    severity: Severity = Severity.ERROR
    notes: tuple[str, ...] = ()
    request: dict[str, Any] | None = None
    """A request that shows the fault, as JSON."""

    def as_json(self) -> dict[str, Any]:
        return {
            "code": self.code.value,
            "severity": self.severity.value,
            "message": self.message,
            "file": self.span.source.name if self.span else None,
            "line": self.span.line if self.span else None,
            "column": self.span.column if self.span else None,
            **({"notes": list(self.notes)} if self.notes else {}),
            **({"request": self.request} if self.request is not None else {}),
        }

    def render(self) -> str:
        lines = [f"{self.severity.value}[{self.code.value}]: {printable(self.message)}"]
        if self.span:
            lines += [f"  --> {printable(str(self.span))}", *_excerpt(self.span)]
        return "\n".join(lines + [f"   = {printable(line)}" for note in self.notes for line in note.split("\n")])


def _excerpt(span: Span) -> list[str]:
    """The span's line, cut to a readable width, over a row of carets."""
    text, start = span.source.line_text(span.line), span.column - 1
    if not text.strip():
        return []
    left = max(0, min(start - _EXCERPT_WIDTH // 3, len(text) - _EXCERPT_WIDTH))
    right = left + _EXCERPT_WIDTH
    before = "..." if left else ""
    shown = before + printable(text[left:right]) + ("..." if right < len(text) else "")
    carets = "^" * max(1, min(span.end - span.start, min(right, len(text)) - start))
    gutter = f"{span.line:>4}"
    return [f"{gutter} | {shown}", f"{' ' * len(gutter)} | {' ' * (len(before) + start - left)}{carets}"]


class CompileError(KernelcError):
    """Faults that stop a stage."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(diagnostic.render() for diagnostic in self.diagnostics)


class Report:
    """Collects a run's diagnostics. A fault that is met again at the same place is kept once."""

    def __init__(self) -> None:
        self._found: dict[tuple[object, ...], Diagnostic] = {}
        self._errors = 0

    def __iter__(self) -> Iterator[Diagnostic]:
        return iter(self._found.values())

    def add(self, diagnostic: Diagnostic) -> None:
        place = diagnostic.span and (diagnostic.span.source.path, diagnostic.span.start)
        self._found.setdefault((diagnostic.code, diagnostic.message, place), diagnostic)

    def extend(self, diagnostics: Iterable[Diagnostic]) -> None:
        for diagnostic in diagnostics:
            self.add(diagnostic)

    def error(self, code: Code, message: str, span: Span | None, *notes: str) -> None:
        """Past MAX_ERRORS this ends the stage, since each "did you mean" is a search."""
        self.add(Diagnostic(code, message, span, Severity.ERROR, notes))
        self._errors += 1
        if self._errors >= MAX_ERRORS:
            raise CompileError(*self, Diagnostic(Code.LIMIT_EXCEEDED, f"stopped after {MAX_ERRORS} errors", span))

    def warning(self, code: Code, message: str, span: Span | None, *notes: str) -> None:
        self.add(Diagnostic(code, message, span, Severity.WARNING, notes))

    @property
    def failed(self) -> bool:
        return any(diagnostic.severity is Severity.ERROR for diagnostic in self)

    def raise_if_failed(self) -> None:
        if self.failed:
            raise CompileError(*self)
