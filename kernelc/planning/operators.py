"""The operators of the formula language, on any operands."""

import math

from .errors import FormulaError
from .values import (
    MAX_EXACT,
    UNDEFINED,
    Record,
    Value,
    bounded,
    check_size,
    is_nullish,
    is_number,
    is_whole,
    kind_of,
    narrow,
    show,
    to_number,
    to_text,
    truthy,
)

_PLAIN = (int, float)


def _mismatch(symbol: str, left: Value, right: Value) -> FormulaError:
    return FormulaError(f"`{symbol}` does not work on {kind_of(left)} and {kind_of(right)}")


def _doubles(symbol: str, left: Value, right: Value) -> tuple[float, float]:
    if (left.__class__ in _PLAIN and right.__class__ in _PLAIN) or (is_number(left) and is_number(right)):
        return float(left), float(right)
    raise _mismatch(symbol, left, right)


def quotient(left: float, right: float) -> float:
    """IEEE division, which Python refuses for a zero divisor."""
    return left / right if right else left * math.copysign(math.inf, right)


def round_down(number: float) -> float:
    if 0 < number < MAX_EXACT:
        return math.floor(number)
    return narrow(math.copysign(math.floor(number), number)) if math.isfinite(number) else number


def round_up(number: float) -> float:
    if 0 < number < MAX_EXACT:
        return math.ceil(number)
    return narrow(math.copysign(math.ceil(number), number)) if math.isfinite(number) else number


def raised(base: float, exponent: float) -> float:
    """JavaScript's `Math.pow`."""
    if exponent != exponent or (abs(base) == 1 and math.isinf(exponent)):
        return math.nan
    try:
        return narrow(math.pow(base, exponent))
    except OverflowError, ValueError:
        if base < 0 and not exponent.is_integer():
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


def add(left: Value, right: Value) -> Value:
    if left.__class__ is int is right.__class__ and -MAX_EXACT <= left + right <= MAX_EXACT:
        return left + right
    if left.__class__ in _PLAIN and right.__class__ in _PLAIN and 0 < (total := left + right) < MAX_EXACT:
        return total if total % 1 else int(total)
    if isinstance(left, tuple) and isinstance(right, tuple):
        return bounded(left + right)
    if left.__class__ is str or right.__class__ is str:
        return concat(left, right)
    a, b = _doubles("+", left, right)
    return narrow(a + b)


def subtract(left: Value, right: Value) -> Value:
    if left.__class__ is int is right.__class__ and -MAX_EXACT <= left - right <= MAX_EXACT:
        return left - right
    a, b = _doubles("-", left, right)
    return narrow(a - b)


def multiply(left: Value, right: Value) -> Value:
    if left.__class__ is int is right.__class__ and 0 < (whole := left * right) <= MAX_EXACT:
        return whole
    if left.__class__ in _PLAIN and right.__class__ in _PLAIN and 0 < (product := left * right) < MAX_EXACT:
        return product if product % 1 else int(product)
    a, b = _doubles("*", left, right)
    return narrow(a * b)


def divide(left: Value, right: Value) -> Value:
    if left.__class__ is int is right.__class__ and 0 < left <= MAX_EXACT and 0 < right <= MAX_EXACT:
        return left / right if left % right else left // right
    return narrow(quotient(*_doubles("/", left, right)))


def floor_divide(left: Value, right: Value) -> Value:
    if left.__class__ is int is right.__class__ and right > 0 and -MAX_EXACT < left < MAX_EXACT:
        return left // right
    return round_down(quotient(*_doubles("//", left, right)))


def remainder(left: Value, right: Value) -> Value:
    if left.__class__ is int is right.__class__ and left >= 0 < right:
        return left % right
    a, b = _doubles("%", left, right)
    return math.nan if b == 0 or math.isinf(a) else narrow(math.fmod(a, b))


def power(left: Value, right: Value) -> Value:
    if not (isinstance(left, (int, float)) and isinstance(right, (int, float))):
        raise _mismatch("**", left, right)
    result = raised(float(left), float(right))
    if not math.isfinite(result) or (left == 0 and right < 0):
        raise FormulaError(f"{show(left)} ** {show(right)} is not a finite number")
    return result


def positive(value: Value) -> Value:
    if not isinstance(value, (int, float)):
        raise FormulaError(f"a sign does not work on {kind_of(value)}")
    return narrow(float(value))


def negate(value: Value) -> Value:
    return narrow(-float(positive(value)))


def concat(left: Value, right: Value) -> str:
    if is_nullish(left) or is_nullish(right):
        raise _mismatch("~", left, right)
    text = to_text(left) + to_text(right)
    check_size(0, len(text))
    return text


def less(left: Value, right: Value) -> bool:
    if left.__class__ not in _PLAIN or right.__class__ not in _PLAIN:
        left, right = _doubles("<", left, right)
    return bool(left < right)


def at_most(left: Value, right: Value) -> bool:
    if left.__class__ not in _PLAIN or right.__class__ not in _PLAIN:
        left, right = _doubles("<=", left, right)
    return bool(left <= right)


def greater(left: Value, right: Value) -> bool:
    return less(right, left)


def at_least(left: Value, right: Value) -> bool:
    return at_most(right, left)


def logical_not(value: Value) -> bool:
    """`not []` and `not {}` are false, although both are falsy elsewhere."""
    return not (isinstance(value, (tuple, dict)) or truthy(value))


def identical(left: Value, right: Value) -> bool:
    """JavaScript's `===`, for values that are not the same list or object."""
    if isinstance(left, (tuple, dict)) or (left.__class__ is bool) != (right.__class__ is bool):
        return False
    return bool(left == right)


def equal(left: Value, right: Value) -> bool:
    """JavaScript's `==`, for values that are not the same list or object."""
    if left.__class__ is int is right.__class__:
        return bool(left == right)
    if is_nullish(left) or is_nullish(right):
        return is_nullish(left) and is_nullish(right)
    if isinstance(left, (int, float)) or isinstance(right, (int, float)):
        return to_number(left) == to_number(right)
    return (left.__class__ is str or right.__class__ is str) and to_text(left) == to_text(right)


def contains(item: Value, container: Value) -> bool:
    if container is UNDEFINED:
        return False
    if item.__class__ is int and container.__class__ is tuple:
        if item not in container:
            return False
        if container[container.index(item)].__class__ is int:
            return True
    if isinstance(container, tuple) and not (is_nullish(item) or isinstance(item, tuple)):
        return any(identical(item, member) for member in container)
    if item.__class__ is str and isinstance(container, (str, dict)):
        return item in container
    raise _mismatch("in", item, container)


def member(container: Value, key: Value) -> Value:
    """`container[key]` and `container.key`. The caller has dealt with the key's integer label."""
    if key.__class__ is int and container.__class__ is tuple and -len(container) <= key < len(container):
        return container[key]
    if key.__class__ is str:
        if isinstance(container, dict):
            return container.get(key, UNDEFINED)
        return len(container) if key == "length" and isinstance(container, (tuple, str)) else UNDEFINED
    if isinstance(container, (tuple, str)) and is_whole(key):
        return container[int(key)] if -len(container) <= key < len(container) else UNDEFINED
    raise FormulaError(f"{kind_of(container)} cannot be indexed by {show(key)}")


def sliced(sequence: Value, start: Value, stop: Value, step: Value) -> Value:
    if not isinstance(sequence, (tuple, str)):
        raise FormulaError(f"{kind_of(sequence)} cannot be sliced")
    if not all(bound is UNDEFINED or is_whole(bound) for bound in (start, stop, step)):
        raise FormulaError("the bounds of a slice must be integers")
    if step == 0:
        return sequence[:0]
    if stop == -1 and step is not UNDEFINED and step < 0:
        stop = UNDEFINED  # Going backwards, the reference reads -1 as "before the first item".
    return sequence[slice(*(None if bound is UNDEFINED else int(bound) for bound in (start, stop, step)))]


def make_list(*items: Value) -> Value:
    return bounded(items)


def make_object(*keys_and_values: Value) -> Value:
    keys = keys_and_values[::2]
    if any(key.__class__ is not str for key in keys):
        raise FormulaError("the keys of an object must be strings")
    return bounded(Record(zip(keys, keys_and_values[1::2], strict=True)))


def make_namespace(*keys_and_values: Value) -> Record:
    """An object of the scope, such as `attrs`, which has no key for what the request left out."""
    pairs = zip(keys_and_values[::2], keys_and_values[1::2], strict=True)
    return Record({key: value for key, value in pairs if value is not UNDEFINED})
