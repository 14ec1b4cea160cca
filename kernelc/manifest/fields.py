"""Typed reading of JSON. A fault is reported and a harmless default given back, so one run finds them all."""

import math
import re
from collections.abc import Collection
from typing import Any

from ..diagnostics import Code, Report
from ..planning.signature import suggestion
from ..planning.values import is_number, is_whole
from .located import Located

IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
JAVASCRIPT_MEMBERS = frozenset(
    "constructor hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString toString valueOf __proto__ "
    "__defineGetter__ __defineSetter__ __lookupGetter__ __lookupSetter__".split()
)


class Reader:
    def __init__(self, report: Report) -> None:
        self.report = report

    def invalid(self, node: Located, message: str) -> None:
        self.report.error(Code.INVALID_VALUE, message, node.span)

    def _expect(self, node: Located | None, accepted: bool, wanted: str, default: Any) -> Any:
        if node is not None and not accepted:
            key = f"`{_key_of(node)}` must be" if node.key_span else "expected"
            self.invalid(node, f"{key} {wanted}")
        return node.value if node is not None and accepted else default

    def entries(self, node: Located | None) -> dict[str, Located]:
        members: dict[str, Located] = self._expect(node, bool(node and isinstance(node.value, dict)), "an object", {})
        return members

    def named(self, node: Located | None, what: str) -> dict[str, Located]:
        """An object whose keys are identifiers."""
        members = self.entries(node)
        for name, member in members.items():
            if not IDENTIFIER.fullmatch(name):
                message = f"`{name}` cannot name {what}: use letters, digits and `_`, and no digit first"
                self.report.error(Code.INVALID_VALUE, message, member.name_span)
        return members

    def fields(self, node: Located | None, what: str, required: str = "", optional: str = "") -> dict[str, Located]:
        """An object with a fixed set of keys, each list separated by spaces."""
        members, known = self.entries(node), (required + " " + optional).split()
        for key, member in members.items():
            if key not in known:
                self.report.error(
                    Code.UNKNOWN_KEY, f"{what} has no key `{key}`{suggestion(key, known)}", member.name_span
                )
        if node and isinstance(node.value, dict):
            for key in required.split():
                if key not in members:
                    self.report.error(Code.MISSING_KEY, f"{what} needs `{key}`", node.span)
        return members

    def items(self, node: Located | None, allow_empty: bool = False) -> list[Located]:
        accepted = bool(node and isinstance(node.value, list) and (node.value or allow_empty))
        items: list[Located] = self._expect(node, accepted, "a list" if allow_empty else "a non-empty list", [])
        return items

    def text(self, node: Located | None, default: str = "") -> str:
        return str(self._expect(node, bool(node and isinstance(node.value, str) and node.value), "a string", default))

    def matching(self, node: Located | None, pattern: re.Pattern[str], wanted: str, default: str) -> str:
        accepted = bool(node and isinstance(node.value, str) and pattern.fullmatch(node.value))
        return str(self._expect(node, accepted, wanted, default))

    def identifier(self, node: Located | None, default: str = "") -> str:
        name = self.matching(node, IDENTIFIER, "an identifier", default)
        if node and name in JAVASCRIPT_MEMBERS:
            self.report.error(Code.RESERVED_NAME, f"`{name}` is a member of every JavaScript object", node.span)
        return name

    def choice(self, node: Located | None, choices: Collection[str], default: str = "") -> str:
        accepted = bool(node and isinstance(node.value, str) and node.value in choices)
        wanted = "" if accepted or not node else "one of " + ", ".join(f'"{choice}"' for choice in choices)
        return str(self._expect(node, accepted, wanted, default))

    def flag(self, node: Located | None, default: bool = False) -> bool:
        return bool(self._expect(node, bool(node and isinstance(node.value, bool)), "true or false", default))

    def number(self, node: Located | None, default: float = 0) -> float:
        accepted = bool(node and is_number(node.value) and math.isfinite(node.value))
        number: float = self._expect(node, accepted, "a finite number", default)
        return number

    def integer(self, node: Located | None, least: int, default: int = 0) -> int:
        accepted = bool(node and is_whole(node.value) and node.value >= least)
        return int(self._expect(node, accepted, f"an integer of at least {least}", default))

    def strings(self, node: Located | None) -> tuple[Located, ...]:
        """A non-empty list of non-empty strings, such as a clause list."""
        if node and not (isinstance(node.value, list) and node.value):
            self.invalid(node, f"`{_key_of(node)}` must be a non-empty list of strings, or be left out")
            return ()
        return tuple(item for item in self.items(node) if self.text(item))

    def unique(self, named: list[tuple[str, Located]], what: str) -> None:
        seen = set()
        for name, node in named:
            if name in seen:
                self.report.error(Code.DUPLICATE_NAME, f"there is already {what} `{name}`", node.span)
            seen.add(name)


def _key_of(node: Located) -> str:
    source, start, end = node.name_span
    return source.text[start:end].strip('"')
