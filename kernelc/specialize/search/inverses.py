"""For an operation that should give another result: which operand to change, and to what.

An inverse takes the wanted result, the present one and the operands' values, and yields pairs of an
operand's position and its new value. It need not be exact: a step in the right direction will do,
since the search comes back until the goal holds.
"""

from collections.abc import Callable, Iterator, Sequence
from math import ceil, floor, gcd, prod
from random import Random

from ...planning.checks import MAX_RANK
from ...planning.values import MAX_EXACT, UNDEFINED, Value, is_number, narrow

Changes = Iterator[tuple[int, Value]]
Inverse = Callable[..., Changes]

NUMERIC: dict[str, Inverse] = {}
"""Inverses for when the wanted result and every operand are finite numbers."""
STRUCTURAL: dict[str, Inverse] = {}
"""Inverses that take a list first, and check the rest themselves."""

FAILED = object()
"""The present result of an operation that fails; as the wanted result, it stands for any but that."""


def is_finite(value: Value) -> bool:
    """Whether it is a number, and small enough to compute with."""
    return (value.__class__ is int or value.__class__ is float) and -MAX_EXACT < value < MAX_EXACT


def _inverts(table: dict[str, Inverse], *ops: str) -> Callable[[Inverse], Inverse]:
    def register(inverse: Inverse) -> Inverse:
        table.update(dict.fromkeys(ops, inverse))
        return inverse

    return register


def _past(exact: float, present: float) -> float:
    """`exact`, but a whole number moves on to a whole number, rounded so as to get all the way."""
    if present.__class__ is not int:
        return narrow(float(exact))
    return ceil(exact) if exact > present else floor(exact)


# Numbers


def _ordering(least_gap: int, flipped: bool) -> Inverse:
    """`a < b` needs a gap of 1, `a <= b` of 0. The boundary is tried most, since faults gather there."""

    def inverse(random: Random, wanted: bool, _present: bool, *sides: float) -> Changes:
        small, large = (1, 0) if flipped == wanted else (0, 1)
        gap = (least_gap if wanted else 1 - least_gap) + random.choice((0, 0, 0, 0, 1, 3))
        yield small, floor(sides[large]) - gap
        yield large, ceil(sides[small]) + gap

    return inverse


NUMERIC.update({"<": _ordering(1, False), "<=": _ordering(0, False), ">": _ordering(1, True), ">=": _ordering(0, True)})


@_inverts(NUMERIC, "+")
def _sum(_random: Random, wanted: float, _present: float, a: float, b: float) -> Changes:
    yield from ((0, wanted - b), (1, wanted - a))


@_inverts(NUMERIC, "-")
def _difference(_random: Random, wanted: float, _present: float, a: float, b: float) -> Changes:
    yield from ((0, wanted + b), (1, a - wanted))


@_inverts(NUMERIC, "*")
def _product(_random: Random, wanted: float, _present: float, *factors: float) -> Changes:
    for position in (0, 1):
        if other := factors[1 - position]:
            yield position, _past(wanted / other, factors[position]) or int(wanted != 0)


@_inverts(NUMERIC, "/")
def _quotient(_random: Random, wanted: float, _present: float, a: float, b: float) -> Changes:
    yield 0, _past(wanted * b, a)
    if wanted:
        yield 1, _past(a / wanted, b) or 1


@_inverts(NUMERIC, "//")
def _floor_quotient(random: Random, wanted: float, present: float, a: float, b: float) -> Changes:
    yield 0, wanted * b + (0 if wanted > present else random.choice((0, b - 1)))
    yield 1, (floor(a / wanted) or 1) if wanted else a + 1


@_inverts(NUMERIC, "ceilDiv")
def _ceiling_quotient(random: Random, wanted: float, present: float, a: float, b: float) -> Changes:
    yield 0, wanted * b - (random.choice((0, b - 1, b - 1)) if wanted > present else 0)
    if wanted:
        yield 1, _past(a / wanted, b) or 1


@_inverts(NUMERIC, "%")
def _remainder(_random: Random, wanted: float, _present: float, a: float, b: float) -> Changes:
    if b > 0 and 0 <= wanted < b:
        yield 0, narrow(float(a + (wanted - a) % b))
        yield 0, narrow(float(a - (a - wanted) % b or b))
    if wanted == 0 and a.__class__ is int is b.__class__ and b:
        # Scaling reaches a multiple in one step even when `a` is a product.
        yield from ((0, a * b // gcd(a, b)), (1, gcd(a, b)))


def _extreme(sign: int) -> Inverse:
    def inverse(_random: Random, wanted: float, _present: float, *operands: float) -> Changes:
        blocking = [position for position, value in enumerate(operands) if (value - wanted) * sign > 0]
        for position in blocking[:1] or range(len(operands)):
            yield position, wanted

    return inverse


NUMERIC.update({"max": _extreme(1), "min": _extreme(-1)})


@_inverts(NUMERIC, "floor", "ceil", "pow2ceil", "positive", "|int", "|float", "|abs")
def _nearly_same(_random: Random, wanted: float, _present: float, _operand: float) -> Changes:
    yield 0, wanted


@_inverts(NUMERIC, "negate")
def _negation(_random: Random, wanted: float, _present: float, _operand: float) -> Changes:
    yield 0, -wanted


@_inverts(NUMERIC, "log2ceil")
def _logarithm(_random: Random, wanted: float, _present: float, _operand: float) -> Changes:
    yield 0, 2 ** max(0, min(wanted, 40))


# Lists


def _replaced(items: Sequence[Value], position: int, item: Value) -> tuple[Value, ...]:
    return (*items[:position], item, *items[position:][1:])


def resized(random: Random, items: tuple[Value, ...], length: float) -> tuple[Value, ...]:
    """With items dropped or added, at either end."""
    extra = int(max(0, min(length, 2 * MAX_RANK + 1))) - len(items)
    added = tuple(random.choices((1, 1, 2), k=max(extra, 0)))
    if random.random() < 0.5:
        return (*items, *added)[: len(items) + extra]
    return (*added, *items)[max(-extra, 0) :]


@_inverts(STRUCTURAL, "rank", "|length")
def _length(random: Random, wanted: Value, _present: Value, items: tuple[Value, ...]) -> Changes:
    if is_finite(wanted):
        yield 0, resized(random, items, wanted)
    elif wanted is UNDEFINED:
        yield 0, UNDEFINED


@_inverts(STRUCTURAL, "dim")
def _size(random: Random, wanted: Value, _present: Value, shape: tuple[Value, ...], axis: Value) -> Changes:
    if axis.__class__ is int:
        yield 0, _replaced(shape, axis % max(1, len(shape)), wanted)


@_inverts(STRUCTURAL, "[]")
def _member(random: Random, wanted: Value, present: Value, items: tuple[Value, ...], key: Value) -> Changes:
    if key == "length":
        yield from _length(random, wanted, present, items)
    elif key.__class__ is int:
        in_range = -len(items) <= key < len(items)
        yield 0, _replaced(items, key, wanted) if in_range else resized(random, items, max(key + 1, -key))


def _product_of(chosen: Callable[[int, int], bool]) -> Inverse:
    def inverse(random: Random, wanted: Value, _present: Value, shape: tuple[Value, ...], axis: Value = 0) -> Changes:
        if not (is_finite(wanted) and axis.__class__ is int and all(map(is_finite, shape))):
            return
        axes = [at for at in range(len(shape)) if chosen(at, axis % len(shape))]
        if not axes:
            yield from ((0, (*shape, ceil(wanted))), (0, (ceil(wanted), *shape)))
        filled = tuple((size or 1) if at in axes else size for at, size in enumerate(shape))
        rests = {at: prod(filled[other] for other in axes if other != at) for at in axes}
        exact = [at for at in axes if wanted % rests[at] == 0]
        for at in exact if exact and random.random() < 0.7 else axes:
            yield 0, _replaced(filled, at, _past(wanted / rests[at], shape[at]) or int(wanted != 0))
        if len(axes) > 1 and not exact:
            ones = tuple(1 if at in axes else size for at, size in enumerate(shape))
            yield 0, _replaced(ones, random.choice(axes), ceil(wanted))

    return inverse


STRUCTURAL.update(
    numel=_product_of(lambda _at, _axis: True),
    rows=_product_of(int.__ne__),
    outer=_product_of(int.__lt__),
    inner=_product_of(int.__gt__),
)


@_inverts(STRUCTURAL, "prefix")
def _prefix(_random: Random, wanted: Value, present: Value, items: tuple[Value, ...], count: Value) -> Changes:
    if isinstance(wanted, tuple) and isinstance(present, tuple):
        yield 0, wanted + items[len(present) :]
        if len(wanted) != len(present):
            yield 1, len(wanted)


@_inverts(STRUCTURAL, "suffix")
def _suffix(_random: Random, wanted: Value, present: Value, items: tuple[Value, ...], start: Value) -> Changes:
    if isinstance(wanted, tuple) and isinstance(present, tuple):
        yield 0, items[: len(items) - len(present)] + wanted
        if len(wanted) != len(present):
            yield 1, len(items) - len(wanted)


@_inverts(STRUCTURAL, "+")
def _concatenation(_random: Random, wanted: Value, _present: Value, left: tuple[Value, ...], right: Value) -> Changes:
    if isinstance(wanted, tuple) and isinstance(right, tuple):
        yield from ((0, wanted[: max(0, len(wanted) - len(right))]), (1, wanted[len(left) :]))


@_inverts(STRUCTURAL, "sameShape")
def _same_shape(_random: Random, wanted: Value, _present: Value, a: tuple[Value, ...], b: Value) -> Changes:
    if wanted is True and isinstance(b, tuple):
        yield from ((0, b), (1, a))


def _fitted(shape: tuple[Value, ...], onto: tuple[Value, ...], keep: Callable[[Value], bool]) -> tuple[Value, ...]:
    """`shape` with the sizes of `onto`, aligned at the right, but for those that it keeps."""
    offset = len(onto) - len(shape)
    return tuple(size if at + offset < 0 or keep(size) else onto[at + offset] for at, size in enumerate(shape))


@_inverts(STRUCTURAL, "broadcastable")
def _broadcastable(_random: Random, wanted: Value, _present: Value, a: tuple[Value, ...], b: Value) -> Changes:
    if wanted is True and isinstance(b, tuple):
        yield 0, _fitted(a[max(0, len(a) - len(b)) :], b, lambda size: size == 1)
        yield 1, a[: max(0, len(a) - len(b))] + _fitted(b, a, lambda _: False)


@_inverts(STRUCTURAL, "broadcastShape")
def _broadcast(_random: Random, wanted: Value, _present: Value, *shapes: Value) -> Changes:
    if all(isinstance(shape, tuple) for shape in shapes):
        for position, shape in enumerate(shapes):
            if wanted is FAILED:
                yield position, _fitted(shape, shapes[1 - position], lambda size: size == 1)
            else:
                yield position, wanted


@_inverts(STRUCTURAL, "matmulShape")
def _matrix_product(_random: Random, wanted: Value, _present: Value, a: tuple[Value, ...], b: Value) -> Changes:
    if not (a and b and isinstance(b, tuple)):
        return
    depth = max(0, len(b) - 2)
    if isinstance(wanted, tuple) and wanted:
        yield from ((0, (*wanted[:-1], a[-1])), (1, (*b[:-1], wanted[-1])))
    elif a[-1] != b[depth]:
        yield from ((0, (*a[:-1], b[depth])), (1, _replaced(b, depth, a[-1])))
    else:
        yield from ((0, _fitted(a[:-2], b[:-2], lambda _: False) + a[-2:]), (1, b[-2:]))


@_inverts(STRUCTURAL, "permuteShape")
def _permutation(random: Random, wanted: Value, _present: Value, shape: tuple[Value, ...], perm: Value) -> Changes:
    if wanted is FAILED:
        yield 1, tuple(random.sample(range(len(shape)), len(shape)))
    elif isinstance(wanted, tuple) and len(wanted) == len(shape):
        yield 0, tuple(size for _, size in sorted(zip((axis % len(shape) for axis in perm), wanted, strict=True)))
    else:
        yield 0, wanted


@_inverts(STRUCTURAL, "isUniqueIntList")
def _unique(random: Random, wanted: Value, _present: Value, items: tuple[Value, ...], *bounds: Value) -> Changes:
    if wanted is True and all(bound.__class__ is int for bound in bounds):
        allowed = range(max(bounds[0], 0), bounds[1])
        yield 0, tuple(random.sample(allowed, min(len(items), len(allowed))))


@_inverts(STRUCTURAL, "asShape", "asScratchShape")
def _valid_shape(_random: Random, wanted: Value, _present: Value, shape: tuple[Value, ...], _what: str) -> Changes:
    if wanted is FAILED:
        wanted = tuple(size if size.__class__ is int and 0 <= size < 2**16 else 1 for size in shape[:MAX_RANK])
    yield 0, wanted


def neighbours(random: Random, value: Value, hints: Sequence[Value]) -> list[Value]:
    """Values to try in place of `value` where no inverse helps. `hints` are the values around it."""
    numbers = [item for hint in hints for item in (hint if isinstance(hint, tuple) else (hint,)) if is_finite(item)][:6]
    if is_number(value):
        near = (value + 1, value - 1, value * 2) if is_finite(value) else ()
        return [*near, *numbers, 0, 1, -1, random.randint(2, MAX_RANK), UNDEFINED]
    if not isinstance(value, tuple):
        return [*hints, 1, (1,), (), UNDEFINED]
    at, other = (random.randrange(len(value) or 1) for _ in range(2))
    swapped = _replaced(_replaced(value, at, value[other]), other, value[at]) if value else ()
    item = value[at] if value and is_finite(value[at]) else 1
    return [
        *(_replaced(value, at, new) for new in (item + 1, item - 1, 1, *numbers)),
        *(resized(random, value, len(value) + step) for step in (-1, 1)),
        *((*value, number) for number in numbers[:3]),
        *(hint for hint in hints if isinstance(hint, tuple)),
        swapped,
        UNDEFINED,
    ]
