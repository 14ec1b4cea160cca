"""What is known of a value before any request: its possible kinds, its range, and its values if they are few."""

from collections.abc import Hashable, Iterable
from math import copysign, inf, prod
from typing import NamedTuple

from ..planning.checks import MAX_ELEMENTS, MAX_RANK, MAX_SIZE
from ..planning.values import MAX_EXACT, MAX_LIST_ITEMS, UNDEFINED, Value

# Kinds are bits. INT promises a Python `int` that a double holds exactly, so native arithmetic is safe on it.
INT, FLOAT, NAN, NEGATIVE_ZERO, BOOL, STRING, LIST, OBJECT, NONE, MISSING = (1 << bit for bit in range(10))
NUMBER = INT | FLOAT | NAN | NEGATIVE_ZERO
NULLISH = NONE | MISSING
SCALAR = NUMBER | BOOL | STRING | NULLISH
ANY = SCALAR | LIST | OBJECT

FEW = 32
"""A value with at most this many possibilities is enumerated rather than left open."""

_KIND_NAMES = {NUMBER: "a number", BOOL: "a boolean", STRING: "a string", LIST: "a list", OBJECT: "an object"}
_KINDS_BY_CLASS = {int: INT, bool: BOOL, str: STRING, tuple: LIST, type(None): NONE, type(UNDEFINED): MISSING}


class Type(NamedTuple):
    """The values that an expression can give when it does not fail."""

    kinds: int
    low: float = -inf
    high: float = inf
    """Bounds on any number but NaN."""
    values: tuple[Value, ...] | None = None
    item: Type | None = None
    """For a list, its items; None if nothing is known of them."""
    shortest: int = 0
    longest: int = MAX_LIST_ITEMS
    product: float = inf
    """For a list of sizes, a bound on the product of any of them."""

    def only(self, kinds: int) -> bool:
        return not self.kinds & ~kinds

    @property
    def items(self) -> Type:
        return self.item or ANYTHING

    @property
    def finite(self) -> bool:
        return not self.kinds & NAN and -inf < self.low and self.high < inf

    def few_values(self) -> tuple[Value, ...] | None:
        """Its values, if they are few. NaN is left out: nobody means to build a shader for it."""
        if self.values is not None:
            values = tuple(value for value in self.values if value == value)
        elif self.only(INT | NAN | NULLISH) and self.high - self.low < FEW:
            nullish = [value for kind, value in ((NONE, None), (MISSING, UNDEFINED)) if self.kinds & kind]
            values = (*range(int(self.low), int(self.high) + 1), *nullish)
        else:
            return None
        return values if len(values) <= FEW else None


NEVER = Type(0, 0, 0, ())
ANYTHING = Type(ANY)
ANY_NUMBER = Type(NUMBER)
ANY_STRING = Type(STRING)
BOOLEAN = Type(BOOL, values=(False, True))
SIZE = Type(INT, 0, MAX_SIZE)
SHAPE = Type(LIST, item=SIZE, longest=MAX_RANK, product=MAX_ELEMENTS)


def describe_kinds(kinds: int) -> str:
    names = [name for kind, name in _KIND_NAMES.items() if kinds & kind]
    return " or ".join(names) or ("undefined" if kinds & MISSING else "none")


def identity(value: Value) -> Hashable:
    """A key that tells apart what Python's `==` does not: true and 1, 0 and -0."""
    return value if value.__class__ is str or value.__class__ is int else (repr(value),)


def number(low: float, high: float, whole: bool, extra: int = 0) -> Type:
    """Numbers in a range. `extra` adds NAN or NEGATIVE_ZERO."""
    exact = whole and low >= -MAX_EXACT and high < MAX_EXACT
    if low > 0 or high < 0:
        extra &= ~NEGATIVE_ZERO
    return Type(INT | extra | (0 if exact else FLOAT), low, high)


def type_of(value: Value) -> Type:
    kind = _KINDS_BY_CLASS.get(value.__class__, OBJECT)
    if kind == INT:
        return Type(INT, value, value, (value,))
    if kind == LIST:
        item = union(map(type_of, value))
        product = prod(max(1.0, float(size)) for size in value) if item.only(INT) else inf
        return Type(LIST, -inf, inf, (value,), item, len(value), len(value), product)
    if not isinstance(value, float):
        return Type(kind, values=(value,))
    if value != value:
        return Type(NAN, 0, 0, (value,))
    return Type(NEGATIVE_ZERO if value == 0 and copysign(1, value) < 0 else FLOAT, value, value, (value,))


def one_of(values: Iterable[Value]) -> Type:
    return union(map(type_of, values))


def union(types: Iterable[Type]) -> Type:
    kinds, low, high = 0, inf, -inf
    values: dict[Hashable, Value] | None = {}
    lists = []
    for member in types:
        kinds |= member.kinds
        if member.kinds & NUMBER & ~NAN:
            low, high = min(low, member.low), max(high, member.high)
        if member.kinds & LIST:
            lists.append(member)
        if member.values is None:
            values = None
        elif values is not None:
            values.update({identity(value): value for value in member.values})
    if low > high:
        low = high = 0
    known = None if values is None else tuple(values.values())
    if not lists:
        return Type(kinds, low, high, known)
    item = union([member.item for member in lists if member.item]) if all(member.item for member in lists) else None
    shortest, longest = min(member.shortest for member in lists), max(member.longest for member in lists)
    return Type(kinds, low, high, known, item, shortest, longest, max(member.product for member in lists))


def without(original: Type, kinds: int) -> Type:
    if not original.kinds & kinds:
        return original
    if original.values is not None:
        return union(member for member in map(type_of, original.values) if not member.kinds & kinds)
    return original._replace(kinds=original.kinds & ~kinds)


NONE_TYPE = type_of(None)
UNDEFINED_TYPE = type_of(UNDEFINED)
