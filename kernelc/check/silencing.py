"""`"$comment": "kernelc: allow CODE, CODE(name)"` silences warnings for one op, and keeps its manifest standard."""

import re
from collections.abc import Iterable, Iterator

from ..diagnostics import Code, Diagnostic, Severity
from ..manifest.located import Located
from ..planning.signature import suggestion

_ENTRY = r"([\w-]+)(?:\(([^()]*)\))?"
_DIRECTIVE = re.compile(rf"kernelc:\s*allow\s+({_ENTRY}(?:\s*,\s*{_ENTRY})*)", re.IGNORECASE)
_CODES = [code.value for code in Code]


def without_silenced(diagnostics: Iterable[Diagnostic], document: Located) -> list[Diagnostic]:
    """Errors are certain, so they always stay. With a name, only warnings that quote it are silenced."""
    allowed, faults = [], []
    for comment in _comments(document):
        for directive in _DIRECTIVE.finditer(comment.value):
            for code, name in re.findall(_ENTRY, directive[1]):
                allowed.append((code, f"`{name.strip()}`" if name else ""))
                if code not in _CODES:
                    message = f"there is no diagnostic `{code}` to allow{suggestion(code, _CODES)}"
                    faults.append(Diagnostic(Code.UNKNOWN_NAME, message, comment.span, Severity.WARNING))
    return faults + [
        found
        for found in diagnostics
        if found.severity is Severity.ERROR
        or not any(found.code == code and quoted in found.message for code, quoted in allowed)
    ]


def _comments(node: Located) -> Iterator[Located]:
    members = (
        node.value.items()
        if isinstance(node.value, dict)
        else enumerate(node.value)
        if isinstance(node.value, list)
        else ()
    )
    for key, member in members:
        yield from [member] if key == "$comment" and isinstance(member.value, str) else _comments(member)
