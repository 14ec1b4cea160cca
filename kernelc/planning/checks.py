"""What the results of formulas must be before they size a tensor, a dispatch or a uniform.

Each check returns its value, so a plan program uses them as ordinary operations and the
compiler drops those that types already prove.
"""

from math import inf, isfinite, prod

from .errors import FormulaError
from .values import Value, is_number, is_whole, show

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

MAX_PASSES = 131_072
MAX_RANK = 8
MAX_SIZE = 2**32 - 1
MAX_ELEMENTS = 2**40
FOLD_WIDTH = 65_535
FLOAT32_OVERFLOW = 2.0**128 - 2.0**103
"""The least double that rounds to an infinite float32."""


def as_integer(value: Value, low: int, high: int, what: str) -> int:
    if value.__class__ is int and low <= value <= high:
        return value
    if is_whole(value) and low <= value <= high:
        return int(value)
    raise FormulaError(f"{what} is {show(value)}, but must be a whole number from {low} to {high}")


def as_finite(value: Value, what: str) -> Value:
    if is_number(value) and isfinite(value):
        return value
    raise FormulaError(f"{what} is {show(value)}, but must be a finite number")


def as_float32(value: Value, what: str) -> Value:
    if not is_number(value) or value != value:
        raise FormulaError(f"{what} is {show(value)}, but must be a number")
    return value if abs(value) < FLOAT32_OVERFLOW else value * inf


def plain_size(shape: Value) -> int:
    """The element count of an ordinary shape; 0 for an empty tensor or anything that needs `as_shape`."""
    if shape.__class__ is not tuple or len(shape) > MAX_RANK:
        return 0
    count = 1
    for size in shape:
        if size.__class__ is not int or size <= 0:
            return 0
        count *= size
    return count if count <= MAX_SIZE else 0


def as_shape(value: Value, what: str) -> tuple[int, ...]:
    if plain_size(value):
        return tuple(value)
    if not isinstance(value, tuple) or not all(is_whole(size) and size >= 0 for size in value):
        raise FormulaError(f"{what} is {show(value)}, but must be a list of non-negative integers")
    if len(value) > MAX_RANK:
        raise FormulaError(f"{what} has rank {len(value)}, but the limit is {MAX_RANK}")
    if any(size > MAX_SIZE for size in value) or prod(size for size in value if size) > MAX_ELEMENTS:
        raise FormulaError(
            f"{what} is {show(value)}, far past any maxBufferSize (the limits are 2^32 - 1 an axis and 2^40 elements)"
        )
    return tuple(map(int, value))


def as_scratch_shape(value: Value, what: str) -> tuple[int, ...]:
    if value == ():
        raise FormulaError(f"{what} is [], but must have at least one size")
    return as_shape((value,) if is_number(value) else value, what)


def folded_grid(workgroups: Value, limit: int, what: str) -> tuple[int, int, int]:
    count = as_integer(workgroups, 0, FOLD_WIDTH * FOLD_WIDTH, what)
    width, height = min(count, FOLD_WIDTH), -(-count // FOLD_WIDTH)
    return as_integer(width, 0, limit, what), height, 1


def refuse(message: str, *values: Value) -> Value:
    """Fail with `message`, each `{}` standing for one of `values`."""
    parts = message.split("{}", len(values))
    texts = [value if value.__class__ is str else show(value) for value in values]
    raise FormulaError("".join(part + text for part, text in zip(parts, [*texts, ""], strict=False)))


class Unrolled(list[Value]):
    """The passes of a variant that has repeat groups, kept within the format's limits."""

    __slots__ = ("_turns",)

    def __init__(self) -> None:
        self._turns = 0

    def turns(self, count: int) -> Iterator[int]:
        for index in range(count):
            self._turns += 1
            if len(self) > MAX_PASSES or self._turns > 8 * MAX_PASSES:
                raise FormulaError(f"the variant unrolls past the limit of {MAX_PASSES} passes")
            yield index

    def finish(self) -> tuple[Value, ...]:
        if not 1 <= len(self) <= MAX_PASSES:
            raise FormulaError(f"the variant unrolls to {len(self)} passes, but must have from 1 to {MAX_PASSES}")
        return tuple(self)
