"""Filling in `{name}` placeholders, for families and for `$for`, within a budget."""

import re
from collections.abc import Mapping
from typing import NoReturn

from ..diagnostics import Code, CompileError, Diagnostic, Span
from ..limits import MAX_EXPANDED_CHARACTERS, MAX_EXPANDED_VALUES
from ..planning.values import from_host, to_text
from .located import Located

PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_]*)([+-][0-9]{1,6})?\}")


def refuse(message: str, span: Span) -> NoReturn:
    raise CompileError(Diagnostic(Code.INVALID_EXPANSION, message, span))


class Budget:
    """What one manifest may grow to."""

    def __init__(self) -> None:
        self._values = MAX_EXPANDED_VALUES
        self._characters = MAX_EXPANDED_CHARACTERS

    def spend(self, span: Span, characters: int = 0) -> None:
        self._values -= 1
        self._characters -= characters
        if self._values < 0 or self._characters < 0:
            limit = f"{MAX_EXPANDED_VALUES} values" if self._values < 0 else f"{MAX_EXPANDED_CHARACTERS} characters"
            raise CompileError(Diagnostic(Code.LIMIT_EXCEEDED, f"the manifest expands past the limit of {limit}", span))

    def spend_on(self, node: Located) -> Located:
        self.spend(node.span, len(node.value) if isinstance(node.value, str) else 0)
        if isinstance(node.value, (list, dict)):
            for child in node.value.values() if isinstance(node.value, dict) else node.value:
                self.spend_on(child)
        return node


class Substitution:
    """A family's case must fill every placeholder. A `$for` is `partial`: it leaves others, and takes `{i+1}`."""

    def __init__(self, values: Mapping[str, Located], budget: Budget, partial: bool) -> None:
        self._values = values
        self._budget = budget
        self._partial = partial

    def apply(self, node: Located) -> Located:
        self._budget.spend(node.span, len(node.value) if isinstance(node.value, str) else 0)
        if isinstance(node.value, str):
            if whole := self._whole(node):
                return self._budget.spend_on(whole)._replace(key_span=node.key_span)
            return node.with_value(self._text(node.value, node.span))
        if isinstance(node.value, list):
            return node.with_value([filled for item in node.value for filled in self._items(item)])
        if isinstance(node.value, dict):
            return node.with_value(self._members(node.value))
        return node

    def _items(self, item: Located) -> list[Located]:
        filled = self.apply(item)
        if isinstance(item.value, str) and filled.value is None:
            refuse(f"`{item.value}` is null, which cannot be an item of a list", item.span)
        return filled.value if isinstance(item.value, str) and isinstance(filled.value, list) else [filled]

    def _members(self, members: dict[str, Located]) -> dict[str, Located]:
        result: dict[str, Located] = {}
        for key, member in members.items():
            name, filled = self._text(key, member.name_span), self.apply(member)
            if isinstance(member.value, str) and filled.value is None:
                if name in ("id", "passes"):
                    refuse(f"`{member.value}` is null, which would remove `{name}`", member.span)
            elif result.setdefault(name, filled) is not filled:
                refuse(f"filling in placeholders gives the key `{name}` twice", member.name_span)
        return result

    def _whole(self, node: Located) -> Located | None:
        match = PLACEHOLDER.fullmatch(node.value)
        return self._look_up(match, node.span) if match else None

    def _look_up(self, match: re.Match[str], span: Span) -> Located | None:
        name, offset = match.groups()
        if name not in self._values and not (self._partial or offset):
            refuse(f"the case has no value for `{match[0]}`", span)
        found = self._values.get(name)
        if found and self._partial:
            if offset and not isinstance(found.value, int):
                refuse(f"`{match[0]}` needs `{name}` to be a number", span)
            return Located(found.value + int(offset) if offset else found.value, span)
        return None if offset else found

    def _text(self, text: str, span: Span) -> str:
        def fill(match: re.Match[str]) -> str:
            found = self._look_up(match, span)
            if found is None:
                return match[0]
            if not isinstance(found.value, (str, int, float)):
                refuse(f"`{match[0]}` is inside a longer string, so it must be a string, number or boolean", span)
            filled = to_text(from_host(found.value))
            self._budget.spend(span, len(filled))
            return filled

        return PLACEHOLDER.sub(fill, text) if "{" in text else text
