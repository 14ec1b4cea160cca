"""The format's functions on shapes and axes."""

from math import nan

from .errors import FormulaError
from .operators import identical, multiply, remainder
from .values import (
    MAX_EXACT,
    UNDEFINED,
    Value,
    bounded,
    check_size,
    is_nullish,
    is_whole,
    kind_of,
    narrow,
    show,
    to_number,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

List = tuple[Value, ...]
_ONLY_INT = frozenset([int])


def _list(value: Value) -> List:
    if not isinstance(value, tuple):
        raise FormulaError(f"expected a list but got {kind_of(value)}")
    return value


def _product(sizes: Iterable[Value]) -> Value:
    product = 1
    for size in sizes:
        if size.__class__ is int and 0 < product * size <= MAX_EXACT:
            product *= size
        else:
            product = multiply(product, to_number(size))
    return narrow(product) if product.__class__ is float else product


def _wrap(axis: Value, rank: Value) -> Value:
    if axis.__class__ is int is rank.__class__ and rank > 0:
        return axis % rank
    rank = to_number(rank)
    return remainder(remainder(to_number(axis), rank) + rank, rank)


def _exact_axis(axis: Value, rank: int) -> int:
    if not (is_whole(axis) and -rank <= axis < rank):
        raise FormulaError(f"{show(axis)} is not an axis of a shape of rank {rank}")
    return int(axis) % rank


def _count(value: Value) -> int:
    if not (is_whole(value) and value >= 0):
        raise FormulaError(f"expected a non-negative integer but got {show(value)}")
    check_size(value)
    return int(value)


def _cut(shape: List, position: Value) -> int:
    position = position if position.__class__ is int else to_number(position)
    return int(min(position, len(shape))) if position > 0 else 0


def rank_of(shape: Value) -> Value:
    """`ranks.x`, which is undefined for an absent port."""
    return shape if shape is UNDEFINED else len(shape)


def numel(shape: Value) -> Value:
    return _product(_list(shape))


def dim(shape: Value, axis: Value) -> Value:
    if axis.__class__ is int and shape.__class__ is tuple and shape:
        size = shape[axis % len(shape)]
        return None if size is UNDEFINED else size
    axis = _wrap(axis, len(_list(shape)))
    return shape[int(axis)] if is_whole(axis) and not is_nullish(shape[int(axis)]) else None


def _around(shape: Value, axis: Value, before: bool, after: bool) -> Value:
    axis = _wrap(axis, len(_list(shape)))
    if axis.__class__ is int:
        return _product(shape[: axis * before] + shape[axis + 1 :] * after)
    if shape and axis != axis:
        return nan
    return _product([size for at, size in enumerate(shape) if (before and at < axis) or (after and at > axis)])


def rows(shape: Value, axis: Value) -> Value:
    return _around(shape, axis, before=True, after=True)


def outer(shape: Value, axis: Value) -> Value:
    return _around(shape, axis, before=True, after=False)


def inner(shape: Value, axis: Value) -> Value:
    if axis.__class__ is int and shape.__class__ is tuple and shape:
        return _product(shape[axis % len(shape) + 1 :])
    return _around(shape, axis, before=False, after=True)


def prefix(shape: Value, count: Value) -> List:
    return _list(shape)[: _cut(shape, count)]


def suffix(shape: Value, start: Value) -> List:
    return _list(shape)[_cut(shape, start) :]


def fill(value: Value, count: Value) -> Value:
    items = (value,) * _count(count)
    return items if value.__class__ is int else bounded(items)


def move_axis(shape: Value, source: Value, destination: Value) -> List:
    sizes = list(_list(shape))
    sizes.insert(_exact_axis(destination, len(shape)), sizes.pop(_exact_axis(source, len(shape))))
    return tuple(sizes)


def permute_shape(shape: Value, perm: Value) -> List:
    rank = len(_list(shape))
    axes = [axis if axis.__class__ is int and 0 <= axis < rank else _exact_axis(axis, rank) for axis in _list(perm)]
    if not len(set(axes)) == len(axes) == rank:
        raise FormulaError(f"{show(perm)} is not a permutation of the axes of {show(shape)}")
    return tuple([shape[axis] for axis in axes])


def reversed_axes(rank: Value) -> List:
    return tuple(reversed(range(_count(rank))))


def broadcast_shape(a: Value, b: Value) -> Value:
    if a.__class__ is not tuple or b.__class__ is not tuple:
        a, b = _list(a), _list(b)
    longer, shorter = (a, b) if len(a) >= len(b) else (b, a)
    axis = len(longer) - len(shorter)
    if longer[axis:] == shorter:
        return longer
    for size in shorter:
        if size != 1 and size != longer[axis]:
            if longer[axis] != 1:
                raise FormulaError(f"{show(a)} and {show(b)} do not broadcast")
            longer = (*longer[:axis], size, *longer[axis + 1 :])
        axis += 1
    return longer


def matmul_shape(a: Value, b: Value) -> List:
    if not _list(a) or not _list(b) or a[-1] != b[-min(2, len(b))]:
        raise FormulaError(f"{show(a)} and {show(b)} cannot be multiplied as matrices")
    return (*broadcast_shape(a[:-2], b[:-2]), *a[-2:-1], *b[1:][-1:])


def broadcastable(a: Value, b: Value) -> bool:
    if a.__class__ is not tuple or b.__class__ is not tuple:
        a, b = _list(a), _list(b)
    axis = len(b) - len(a)
    if axis < 0:
        return False
    for size in a:
        if size != 1 and size != b[axis]:
            return False
        axis += 1
    return True


def same_shape(a: Value, b: Value) -> bool:
    if _list(a) != _list(b):
        return False
    # Python's equality is the looser: it matches true with 1, and a list or NaN with itself.
    return _ONLY_INT.issuperset(map(type, a + b)) or all(map(identical, a, b, strict=True))


def _find_axis(axes: Value, axis: Value, rank: Value) -> int:
    wanted = _wrap(axis, rank)
    for index, candidate in enumerate(_list(axes)):
        if _wrap(candidate, rank) == wanted:
            return index
    return -1


def has_axis(axes: Value, axis: Value, rank: Value) -> bool:
    return _find_axis(axes, axis, rank) >= 0


def axis_value(values: Value, axes: Value, axis: Value, rank: Value, fallback: Value = None) -> Value:
    index = _find_axis(axes, axis, rank)
    found = values[index] if 0 <= index < len(_list(values)) else fallback
    return None if is_nullish(found) else found
