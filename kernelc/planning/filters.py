"""The filters and tests that a manifest's formulas may use."""

from .errors import FormulaError, LimitError
from .operators import round_down
from .values import UNDEFINED, Value, check_size, is_nullish, is_number, is_whole, kind_of, narrow, to_text, truthy


def _require(accepted: bool, name: str, value: Value) -> None:
    if not accepted:
        raise FormulaError(f"`{name}` does not work on {kind_of(value)}")


def _require_supported(supported: bool, what: str) -> None:
    if not supported:
        raise LimitError(f"kernelc does not support {what} in a manifest")


def length(value: Value) -> int:
    _require(isinstance(value, (tuple, str, dict)), "length", value)
    return len(value)


def _filled(items: Value, name: str) -> Value:
    _require(isinstance(items, tuple), name, items)
    if not items:
        raise FormulaError(f"`{name}` does not work on an empty list")
    return items


def first(items: Value) -> Value:
    return _filled(items, "first")[0]


def last(items: Value) -> Value:
    return _filled(items, "last")[-1]


def reverse(items: Value) -> Value:
    _require(isinstance(items, tuple), "reverse", items)
    return items[::-1]


def sort(items: Value) -> Value:
    _require(isinstance(items, tuple), "sort", items)
    _require_supported(all(map(is_number, items)), "`sort` on anything but numbers")
    return tuple(sorted(items))


def join(items: Value, separator: Value = "") -> str:
    _require(isinstance(items, (tuple, str)), "join", items)
    _require(separator.__class__ is str, "join", separator)
    check_size(0, len(items) * len(separator))
    return str(separator).join("" if is_nullish(item) else to_text(item) for item in items)


def absolute(number: Value) -> Value:
    _require(is_number(number), "abs", number)
    return narrow(abs(float(number)))


def to_int(value: Value) -> Value:
    _require_supported(value.__class__ is not str, "`int` on a string")
    _require(isinstance(value, (int, float)), "int", value)
    return round_down(float(value))


def to_float(value: Value) -> Value:
    _require_supported(value.__class__ is not str, "`float` on a string")
    _require(isinstance(value, (int, float)), "float", value)
    return narrow(float(value))


def default(value: Value, fallback: Value = "", when_falsy: Value = False) -> Value:
    _require(when_falsy.__class__ is bool, "default", when_falsy)
    return fallback if value is UNDEFINED or (when_falsy and not truthy(value)) else value


def is_odd(number: Value) -> bool:
    _require(is_whole(number), "odd", number)
    return bool(number % 2)


def get(container: Value, key: Value, fallback: Value = None) -> Value:
    _require(isinstance(container, dict), "get", container)
    _require(key.__class__ is str, "get", key)
    return container.get(key, fallback)


def is_undefined(value: Value) -> bool:
    return value is UNDEFINED


def is_none(value: Value) -> bool:
    return value is None


def is_boolean(value: Value) -> bool:
    return value.__class__ is bool


def is_string(value: Value) -> bool:
    return value.__class__ is str


def is_mapping(value: Value) -> bool:
    return isinstance(value, dict)


def is_iterable(value: Value) -> bool:
    return isinstance(value, (tuple, str))
