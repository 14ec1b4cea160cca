"""`$for` and `$join`, our extension for what the format makes an author write once an axis.

{"$for i in range(2)": {"size{i}": "dim(s, {i})"}}     ->   {"size0": "dim(s, 0)", "size1": "dim(s, 1)"}
{"$join": "*", "$for p in [a, b]": "ranks.{p}"}        ->   "(ranks.a) * (ranks.b)"
"""

import re
from collections.abc import Iterable, Iterator

from ..planning.values import from_host, to_text
from .located import Located
from .placeholders import Budget, Substitution, refuse

_LOOP = re.compile(r"\$for ([A-Za-z_]\w*) in (?:range\((-?\d{1,9}(?:, *-?\d{1,9}){0,2})\)|\[([^\]]*)\])", re.ASCII)


def expand_repetition(node: Located, budget: Budget) -> Located:
    if isinstance(node.value, list):
        return node.with_value([expanded for item in node.value for expanded in _items(item, budget)])
    if not isinstance(node.value, dict):
        return node
    if "$join" in node.value:
        return _join(node, budget)
    members: dict[str, Located] = {}
    for key, member in _members(node, budget):
        if members.setdefault(key, member) is not member:
            refuse(f"`$for` gives the key `{key}` twice", member.name_span)
    return node.with_value(members)


def _is_loop(key: str) -> bool:
    return key.startswith("$for")


def _turns(key: str, body: Located, budget: Budget) -> Iterator[Located]:
    loop = _LOOP.fullmatch(key)
    if not loop:
        refuse("expected `$for NAME in range(...)` or `$for NAME in [a, b]`", body.name_span)
    name, bounds, words = loop.groups()
    values: Iterable[int | str]
    if bounds:
        numbers = [int(bound) for bound in bounds.split(",")]
        if numbers[2:] == [0]:
            refuse("the step of a range cannot be 0", body.name_span)
        values = range(*numbers)
    else:
        values = [int(word) if re.fullmatch(r"-?[0-9]{1,9}", word) else word for word in re.findall(r"[^\s,]+", words)]
    for value in values:
        yield Substitution({name: Located(value, body.span)}, budget, partial=True).apply(body)


def _members(node: Located, budget: Budget) -> Iterator[tuple[str, Located]]:
    for key, member in node.value.items():
        if not _is_loop(key):
            yield key, expand_repetition(member, budget)
        elif not isinstance(member.value, dict):
            refuse("in an object, `$for` must hold an object of the entries to repeat", member.span)
        else:
            for turn in _turns(key, member, budget):
                yield from _members(turn, budget)


def _items(item: Located, budget: Budget) -> Iterator[Located]:
    if not (isinstance(item.value, dict) and len(item.value) == 1 and _is_loop(*item.value)):
        yield expand_repetition(item, budget)
        return
    [(key, body)] = item.value.items()
    for turn in _turns(key, body, budget):
        for inner in turn.value if isinstance(turn.value, list) else [turn]:
            yield from _items(inner, budget)


def _join(node: Located, budget: Budget) -> Located:
    operator = node.value["$join"].value
    loop = {key: member for key, member in node.value.items() if key not in ("$join", "$comment")}
    if not isinstance(operator, str) or len(loop) != 1 or not _is_loop(*loop):
        refuse("`$join` takes an operator, beside one `$for`", node.span)
    parts = list(_items(node.with_value(loop), budget))
    if not parts or not all(isinstance(part.value, (str, int, float)) for part in parts):
        refuse("`$join` needs at least one part, each a formula", node.span)
    budget.spend(node.span, len(parts) * len(operator))
    text = f" {operator.strip()} ".join(f"({to_text(from_host(part.value))})" for part in parts)
    return Located(text, parts[0].span, node.key_span)
