"""The format's numeric and general functions. Those on shapes are in `shapes`."""

import math

from .dtypes import ELEMENT_BYTES, GPU_BYTES, ONNX_CODES
from .errors import FormulaError
from .operators import quotient, raised, round_down, round_up
from .values import MAX_EXACT, Value, is_nullish, is_whole, narrow, show, to_number, to_text, truthy


def ceil(x: Value) -> float:
    return round_up(to_number(x))


def floor(x: Value) -> float:
    return round_down(to_number(x))


def pow_(base: Value, exponent: Value) -> float:
    return raised(to_number(base), to_number(exponent))


def _extreme(sign: int, values: tuple[Value, ...]) -> Value:
    """The greatest value once each is multiplied by `sign`. NaN wins, and 0 is greater than -0."""
    try:
        # Python orders positive numbers alike. The sum finds a NaN, or an operand that is no number.
        if sum(values) > 0 and 0 < (best := max(values) if sign > 0 else min(values)) < MAX_EXACT:
            return best if best % 1 else int(best)
    except TypeError:
        pass
    best = -sign * math.inf
    for value in values:
        number = value if value.__class__ is float else to_number(value)
        if number != number or sign * number > sign * best or (number == best and math.copysign(1, number) == sign):
            best = number
    return narrow(best)


def minimum(*values: Value) -> Value:
    if len(values) == 2 and values[0].__class__ is int is values[1].__class__:
        return values[0] if values[0] < values[1] else values[1]
    return _extreme(-1, values)


def maximum(*values: Value) -> Value:
    if len(values) == 2 and values[0].__class__ is int is values[1].__class__:
        return values[0] if values[0] > values[1] else values[1]
    return _extreme(1, values)


def ceil_div(a: Value, b: Value) -> Value:
    if a.__class__ is int is b.__class__ and a >= 0 < b:
        return -(-a // b)
    if a.__class__ is float and b.__class__ is int and b > 0:
        return round_up(a / b)
    return round_up(quotient(to_number(a), to_number(b)))


def log2ceil(x: Value) -> float:
    number = to_number(x)
    return 0 if number <= 1 else round_up(math.log2(number))


def pow2ceil(x: Value) -> float:
    if x.__class__ is int and 0 < x < 2**40:
        return 1 << (x - 1).bit_length()
    # Just above a power of two the format's `log2` rounds down to it, so those take the long way.
    if x.__class__ is float and 0 < x < 2**32 and not 0 < x % 1 < 0.001:
        return 1 << (math.ceil(x) - 1).bit_length()
    return raised(2.0, float(log2ceil(x)))


def has(container: Value, key: Value) -> bool:
    if isinstance(container, dict):
        return to_text(key) in container
    if isinstance(container, tuple):
        text = to_text(key)
        return text == "length" or any(text == str(index) for index in range(len(container)))
    return False


def pick(pairs: Value, fallback: Value = None) -> Value:
    if not isinstance(pairs, tuple):
        raise FormulaError("pick needs a list of [condition, value] pairs")
    for pair in pairs:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise FormulaError(f"pick needs [condition, value] pairs, not {show(pair)}")
        if isinstance(pair[0], (tuple, dict)) or truthy(pair[0]):
            fallback = pair[1]
            break
    return None if is_nullish(fallback) else fallback


def is_unique_int_list(items: Value, low: Value, high: Value, modulus: Value = None) -> bool:
    modulus = 0 if is_nullish(modulus) else modulus
    if not (isinstance(items, tuple) and is_whole(low) and is_whole(high) and is_whole(modulus)):
        return False
    distinct = set()
    for item in items:
        if not (is_whole(item) and low <= item < high):
            return False
        distinct.add(item % modulus if modulus > 0 else item)
    return len(distinct) == len(items)


def dtype_bytes(dtype: Value) -> int:
    size = GPU_BYTES.get(dtype) or ELEMENT_BYTES.get(dtype)
    if size is None:
        raise FormulaError(f"dtypeBytes: {show(dtype)} is not a dtype")
    return size


def onnx_dtype_code(dtype: Value) -> int:
    if dtype not in ONNX_CODES:
        raise FormulaError(f'onnxDtypeCode: {show(dtype)} is not a long dtype name such as "float32"')
    return ONNX_CODES[dtype]


def is_f16(dtype: Value) -> bool:
    """The half of `f16Ok` that does not depend on the device."""
    return dtype in ("f16", "float16")
