"""The type of each operation's result, from the types of its operands.

Ranges matter three times over: they show which values are few enough to enumerate, which checks
can be dropped, and where Python's own arithmetic gives the same result as doubles do.
"""

from collections.abc import Callable
from functools import cache, reduce
from math import ceil, floor, inf, isinf, nan

from ..planning import functions
from ..planning.values import MAX_EXACT, MAX_LIST_ITEMS, truthy
from .types import (
    ANY_NUMBER,
    ANY_STRING,
    ANYTHING,
    BOOL,
    BOOLEAN,
    FLOAT,
    INT,
    LIST,
    NAN,
    NEGATIVE_ZERO,
    NONE_TYPE,
    NULLISH,
    NUMBER,
    OBJECT,
    STRING,
    UNDEFINED_TYPE,
    Type,
    number,
    one_of,
    type_of,
    union,
    without,
)

Rule = Callable[..., Type]


def _whole(*types: Type) -> bool:
    return not any(operand.kinds & FLOAT for operand in types)


def _nan(*types: Type) -> int:
    """Infinities count: each operator has a way to make NaN of them."""
    return 0 if all(operand.finite for operand in types) else NAN


def _signed_zero(*types: Type) -> int:
    return NEGATIVE_ZERO if any(operand.low < 0 or operand.kinds & NEGATIVE_ZERO for operand in types) else 0


def _corners(a: Type, b: Type, operation: Callable[[float, float], float]) -> tuple[float, float]:
    results = [operation(float(x), float(y)) for x in (a.low, a.high) for y in (b.low, b.high)]
    if any(result != result for result in results):
        return (0 if a.low >= 0 and b.low >= 0 else -inf), inf
    return min(results), max(results)


def _rounded(operand: Type, rounding: Callable[[float], float], extra: int = 0) -> Type:
    low, high = (bound if isinf(bound) else rounding(bound) for bound in (operand.low, operand.high))
    return number(low, high, True, operand.kinds & (NAN | NEGATIVE_ZERO) | extra)


def coerced(operand: Type) -> Type:
    """An argument once a function has made a number of it."""
    if operand.only(NUMBER):
        return operand
    if operand.kinds & (STRING | LIST):
        return ANY_NUMBER
    converted = [0, 1] if operand.kinds & BOOL else []
    return union([without(operand, ~NUMBER), one_of([*converted, *[nan] * bool(operand.kinds & (NULLISH | OBJECT))])])


def add(a: Type, b: Type) -> Type:
    results = [ANY_STRING] if (a.kinds | b.kinds) & STRING else []
    if a.kinds & NUMBER and b.kinds & NUMBER:
        extra = _nan(a, b) | a.kinds & b.kinds & NEGATIVE_ZERO
        results.append(number(*_corners(a, b, float.__add__), _whole(a, b), extra))
    if a.kinds & b.kinds & LIST:
        lengths = a.shortest + b.shortest, min(a.longest + b.longest, MAX_LIST_ITEMS)
        results.append(Type(LIST, 0, 0, None, union([a.items, b.items]), *lengths, float(a.product) * b.product))
    return union(results)


def subtract(a: Type, b: Type) -> Type:
    low, high = a.low - b.high, a.high - b.low
    bounds = (low, high) if low <= high else (-inf, inf)
    return number(*bounds, _whole(a, b), _nan(a, b) | a.kinds & NEGATIVE_ZERO)


def negate(a: Type) -> Type:
    a = coerced(a)
    return number(-a.high, -a.low, _whole(a), a.kinds & NAN | NEGATIVE_ZERO)


def multiply(a: Type, b: Type) -> Type:
    return number(*_corners(a, b, float.__mul__), _whole(a, b), _nan(a, b) | _signed_zero(a, b))


def divide(a: Type, b: Type) -> Type:
    if b.low <= 0 <= b.high:
        return ANY_NUMBER if _signed_zero(a, b) else number(0, inf, False, NAN)
    return number(*_corners(a, b, float.__truediv__), False, _nan(a, b) | _signed_zero(a, b))


def floor_divide(a: Type, b: Type) -> Type:
    exact = _whole(a, b) and b.low > 0 and not a.kinds & NEGATIVE_ZERO
    return without(_rounded(divide(a, b), floor), NEGATIVE_ZERO if exact else 0)


def remainder(a: Type, b: Type) -> Type:
    whole = _whole(a, b)
    bound = max(0, max(abs(b.low), abs(b.high)) - whole)
    extra = _nan(a, b) | (NAN if b.low <= 0 <= b.high else 0) | _signed_zero(a)
    return number(max(min(a.low, 0), -bound), min(max(a.high, 0), bound), whole, extra)


def round_up(a: Type) -> Type:
    return _rounded(coerced(a), ceil, _signed_zero(coerced(a)))


def round_down(a: Type) -> Type:
    return _rounded(coerced(a), floor)


def ceil_div(a: Type, b: Type) -> Type:
    return round_up(divide(coerced(a), coerced(b)))


def power(base: Type, exponent: Type) -> Type:
    if base.only(INT) and exponent.only(INT) and base.low >= 1 and exponent.low >= 0:
        return number(1, functions.pow_(base.high, exponent.high), True)
    return ANY_NUMBER


def log2ceil(a: Type) -> Type:
    a = coerced(a)
    return number(functions.log2ceil(a.low), functions.log2ceil(a.high), True, a.kinds & NAN)


def pow2ceil(a: Type) -> Type:
    exponents = log2ceil(a)
    return _powers_of_two(int(min(exponents.low, 1024)), int(min(exponents.high, 1024)), exponents.kinds & NAN)


@cache
def _powers_of_two(low: int, high: int, with_nan: int) -> Type:
    return one_of([*(functions.pow_(2, exponent) for exponent in range(low, high + 1)), *[nan] * bool(with_nan)])


def extreme(choose: Callable[[float, float], float]) -> Rule:
    """`min` or `max`: one of the operands, so their values carry over."""

    def of_two(a: Type, b: Type) -> Type:
        low, high = choose(a.low, b.low), choose(a.high, b.high)
        if a.values is not None and b.values is not None:
            return one_of(value for value in a.values + b.values if not (value < low or value > high))
        return number(low, high, _whole(a, b), (a.kinds | b.kinds) & (NAN | NEGATIVE_ZERO))

    return lambda *operands: reduce(of_two, map(coerced, operands))


def length(sequence: Type) -> Type:
    return number(sequence.shortest, sequence.longest, True) if sequence.only(LIST | NULLISH) else Type(INT, 0, 2**31)


def rank(shape: Type) -> Type:
    return length(shape) if shape.only(LIST) else union([length(shape), UNDEFINED_TYPE])


def product(shape: Type, axis: Type | None = None) -> Type:
    """`numel`, or with an axis `rows`, `outer` and `inner`."""
    if not (shape.items.only(INT) and shape.items.low >= 0):
        return ANY_NUMBER
    return number(0, shape.product, True, NAN if axis and not (axis.only(NUMBER) and axis.finite) else 0)


def dim(shape: Type, axis: Type) -> Type:
    found = shape.shortest > 0 and axis.only(INT) and not shape.items.kinds & NULLISH
    return shape.items if found else union([shape.items, NONE_TYPE])


def member(container: Type, key: Type) -> Type:
    if not (container.only(LIST | NULLISH) and key.only(NUMBER | NULLISH)):
        return ANYTHING
    in_range = -container.shortest <= key.low and key.high < container.shortest
    return container.items if in_range else union([container.items, UNDEFINED_TYPE])


def part(sequence: Type, *_: Type) -> Type:
    """Some of a list's items."""
    items = sequence._replace(kinds=LIST, values=None, shortest=0)
    return union([items, ANY_STRING]) if sequence.kinds & STRING else items


def reordered(sequence: Type, *_: Type) -> Type:
    return sequence._replace(kinds=LIST, values=None)


def list_of(*items: Type) -> Type:
    bound = reduce(lambda total, item: total * max(1.0, item.high), items, 1.0)
    return Type(LIST, 0, 0, None, union(items), len(items), len(items), bound)


def fill(item: Type, count: Type) -> Type:
    shortest, longest = (int(max(0, min(bound, MAX_LIST_ITEMS))) for bound in (count.low, count.high))
    return Type(LIST, 0, 0, None, item, shortest, longest, functions.pow_(max(1, item.high), longest))


def reversed_axes(count: Type) -> Type:
    return fill(number(0, max(0, min(count.high, MAX_LIST_ITEMS) - 1), True), count)


def combined_shape(a: Type, b: Type) -> Type:
    """`broadcastShape` and `matmulShape`: sizes drawn from both."""
    return Type(LIST, 0, 0, None, union([a.items, b.items]), 0, max(a.longest, b.longest), float(a.product) * b.product)


def can_be(operand: Type, truth: bool) -> bool:
    return operand.values is None or any(truthy(value) == truth for value in operand.values)


def short_circuit(stop_at: bool) -> Rule:
    """`and` stops at a falsy operand and `or` at a truthy one; either gives that operand, or else the last."""

    def rule(*operands: Type) -> Type:
        stops = [
            operand if operand.values is None else one_of(v for v in operand.values if truthy(v) == stop_at)
            for operand in operands[:-1]
        ]
        return union([*stops, operands[-1]])

    return rule


def comparison(strict: bool, flipped: bool) -> Rule:
    """`<`, `<=`, `>` and `>=`, decided when the ranges do not overlap."""

    def rule(a: Type, b: Type) -> Type:
        if flipped:
            a, b = b, a
        if a.low > b.high or (strict and a.low == b.high):
            return type_of(False)
        always = a.high < b.low or (not strict and a.high == b.low)
        return type_of(True) if always and not (a.kinds | b.kinds) & NAN else BOOLEAN

    return rule


def equal(a: Type, b: Type) -> Type:
    apart = a.only(NUMBER) and b.only(NUMBER) and (a.high < b.low or b.high < a.low)
    return type_of(False) if apart else BOOLEAN


def kind_test(kinds: int) -> Rule:
    return lambda a: type_of(True) if a.only(kinds) else BOOLEAN if a.kinds & kinds else type_of(False)


def is_whole(a: Type) -> Type:
    return type_of(True) if a.only(INT) else BOOLEAN if a.kinds & NUMBER else type_of(False)


def as_integer(value: Type, low: Type, high: Type, _what: Type) -> Type:
    bounds = max(value.low, low.low, -MAX_EXACT), min(value.high, high.high, MAX_EXACT)
    return Type(INT, ceil(bounds[0]), floor(bounds[1])) if bounds[0] <= bounds[1] else union([])
