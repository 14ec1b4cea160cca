"""JSON whose every value and key keeps its place in the file."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ..diagnostics import Code, CompileError, Diagnostic, Report, Source, Span
from ..diagnostics.reading import read_source
from ..limits import MAX_FILE_BYTES, MAX_JSON_COMMAS, MAX_JSON_DEPTH, MAX_JSON_VALUES

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_NUMBER_LIST = r"\[[-+0-9.eE,\s]{1000,}+\]"
_VALUE_START = re.compile(f"{_STRING}|{_NUMBER_LIST}" + r"|[\[{]|[^\s,:\]}]+")
_BRACKET = re.compile(_STRING + r'|"|[\[\]{}]')
_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u....|\\u....|\\.|.", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")


class Located(NamedTuple):
    value: Any
    """A scalar, a list of Located, or a dict of them."""
    span: Span
    key_span: Span | None = None
    """For an object's member, where its key is."""

    def plain(self) -> Any:
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return self.value

    def with_value(self, value: Any) -> Located:
        return Located(value, self.span, self.key_span)

    @property
    def name_span(self) -> Span:
        return self.key_span or self.span

    def span_of(self, start: int, end: int) -> Span:
        """Where characters of this string were written; the whole string if placeholders have changed it."""
        source, first, last = self.span
        written = source.text[first:last]
        if not (written.startswith('"') and json.loads(written) == self.value):
            return self.span
        offsets = [match.start() for match in islice(_CHARACTER.finditer(written, 1), end + 1)]
        return Span(source, first + offsets[min(start, len(offsets) - 1)], first + offsets[-1])


class _Pairs(list[tuple[str, Any]]):
    """An object as it was written, duplicate keys and all."""


def read_json(path: Path, where: Span | None = None, max_bytes: int = MAX_FILE_BYTES) -> Located:
    return parse_json(read_source(path, where, max_bytes))


def parse_json(source: Source) -> Located:
    """`json` does the parsing. Its values come in the order of their first tokens, which gives their places."""
    _check_size(source)
    try:
        document = json.loads(source.text, object_pairs_hook=_Pairs, parse_int=_parse_int)
    except json.JSONDecodeError as error:
        raise CompileError(_syntax_error(source, error)) from None
    report = Report()
    located = _locate(document, _value_spans(source), None, report)
    report.raise_if_failed()
    return located


def _parse_int(digits: str) -> float:
    # JavaScript reads every number as a double, and Python refuses very long integers.
    return int(digits) if len(digits) <= 20 else float(digits)


def _too_many(source: Source, limit: int, what: str) -> CompileError:
    message = f"{source.path.name} has over {limit:,} {what}, which is the limit"
    return CompileError(Diagnostic(Code.LIMIT_EXCEEDED, message, Span(source)))


def _value_spans(source: Source) -> Iterator[Span]:
    for match in islice(_VALUE_START.finditer(source.text), MAX_JSON_VALUES):
        yield Span(source, *match.span())
    raise _too_many(source, MAX_JSON_VALUES, "keys and values")


def _check_size(source: Source) -> None:
    if source.text.count(",") > MAX_JSON_COMMAS:
        raise _too_many(source, MAX_JSON_COMMAS, "list items and members")
    depth = 0
    for match in _BRACKET.finditer(source.text):
        if match[0] == '"':
            return  # An unclosed string, which `json` reports.
        depth += (match[0] in "[{") - (match[0] in "]}")
        if depth > MAX_JSON_DEPTH:
            message = f"the JSON nests deeper than the limit of {MAX_JSON_DEPTH}"
            raise CompileError(Diagnostic(Code.LIMIT_EXCEEDED, message, Span(source, *match.span())))


def _syntax_error(source: Source, error: json.JSONDecodeError) -> Diagnostic:
    before, after = source.text[: error.pos].rstrip(), source.text[error.pos :]
    offset, message = error.pos, f"invalid JSON: {error.msg.removesuffix(' at').lower()}"
    if after.startswith(("//", "/*", "#")):
        message = 'JSON has no comments; use a "$comment" key'
    elif after.startswith("'"):
        message = "JSON strings take double quotes"
    elif before.endswith(",") and after.startswith(("]", "}")):
        offset, message = len(before) - 1, "JSON allows no trailing comma"
    return Diagnostic(Code.INVALID_JSON, message, Span(source, offset, offset + 1))


def _locate(value: Any, spans: Iterator[Span], key_span: Span | None, report: Report) -> Located:
    span = next(spans)
    if isinstance(value, _Pairs):
        members: dict[str, Located] = {}
        for key, item in value:
            place = _locate(key, spans, None, report).span
            if key in members:
                first = members[key].name_span.line
                report.error(Code.DUPLICATE_KEY, f"duplicate key `{key}`; it is also on line {first}", place)
            members[key] = _locate(item, spans, place, report)
        value = members
    elif isinstance(value, list) and span.end - span.start > 1:
        value = [Located(number, span) for number in value]  # A _NUMBER_LIST: its items share its place.
    elif isinstance(value, list):
        value = [_locate(item, spans, None, report) for item in value]
    elif isinstance(value, float) and span.source.text[span.start : span.end].lstrip("-")[0] in "NI":
        report.error(Code.INVALID_JSON, "JSON has no NaN or Infinity", span)
    elif isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
        report.error(Code.INVALID_JSON, "the string has half of a surrogate pair", span)
    return Located(value, span, key_span)
