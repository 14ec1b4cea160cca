"""Diagnostics as GitHub annotations and as SARIF."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .. import __version__
from ..diagnostics import Diagnostic, Span
from ..diagnostics.diagnostic import printable

_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_DATA_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _DATA_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def github_annotation(diagnostic: Diagnostic) -> str:
    """One workflow command. Escaping keeps a manifest's text from starting a command of its own."""
    properties: dict[str, object] = {}
    if span := diagnostic.span:
        properties = {"file": Path(span.source.name).as_posix(), "line": span.line, "col": span.column}
    properties["title"] = diagnostic.code.value
    listed = ",".join(f"{key}={str(value).translate(_PROPERTY_ESCAPES)}" for key, value in properties.items())
    return f"::{diagnostic.severity.value} {listed}::{_full_text(diagnostic).translate(_DATA_ESCAPES)}"


def sarif_log(diagnostics: Sequence[Diagnostic]) -> dict[str, Any]:
    """A SARIF 2.1.0 log with one run."""
    codes = sorted({diagnostic.code.value for diagnostic in diagnostics})
    rules = [{"id": code, "shortDescription": {"text": code.replace("-", " ").capitalize()}} for code in codes]
    run = {
        "tool": {"driver": {"name": "kernelc", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_sarif_result(diagnostic, codes) for diagnostic in diagnostics],
    }
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _sarif_result(diagnostic: Diagnostic, codes: list[str]) -> dict[str, Any]:
    result = {
        "ruleId": diagnostic.code.value,
        "ruleIndex": codes.index(diagnostic.code.value),
        "level": diagnostic.severity.value,
        # SARIF reads `[text](target)` in a message as a link.
        "message": {"text": _full_text(diagnostic).replace("](", "\\](")},
        "locations": [_sarif_location(diagnostic.span)] if diagnostic.span else [],
    }
    return result if diagnostic.request is None else result | {"properties": {"request": diagnostic.request}}


def _sarif_location(span: Span) -> dict[str, Any]:
    path = Path(span.source.name)
    end_line, end_column = span.source.position(max(span.start, span.end))
    return {
        "physicalLocation": {
            "artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(path.as_posix())},
            "region": {
                "startLine": span.line,
                "startColumn": span.column,
                "endLine": end_line,
                "endColumn": end_column,
            },
        }
    }


def _full_text(diagnostic: Diagnostic) -> str:
    return "\n".join(map(printable, (diagnostic.message, *diagnostic.notes)))
