"""The values of the formula language, and JavaScript's conversions between them.

A value is a number, `bool`, `str`, `tuple` (a list), `Record`, `None` or `UNDEFINED`. Every number
means an IEEE double: an `int` is just a whole one held in the form that Python is quickest with.
"""

from math import copysign, inf, nan

from .errors import FormulaError, LimitError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    type Value = Any
else:
    Value = object

MAX_EXACT = 2**53
MAX_LIST_ITEMS = 65_536
MAX_TEXT_LENGTH = 2**20


class Undefined:
    __slots__ = ()

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "undefined"

    def __reduce__(self) -> str:
        return "UNDEFINED"


UNDEFINED = Undefined()


class Record(dict[str, Value]):
    """An object. Never changed once built, so it can be hashed."""

    __slots__ = ()

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))


class FeatureSet(Record):
    """`device.features`: its contents show only through `.has(name)`."""

    __slots__ = ("names",)

    def __init__(self, names: Iterable[str]) -> None:
        self.names = tuple(sorted(names))
        super().__init__(size=len(self.names))

    def __repr__(self) -> str:
        return f"FeatureSet({self.names})"

    def __reduce__(self) -> tuple[type[FeatureSet], tuple[tuple[str, ...]]]:
        return FeatureSet, (self.names,)


def is_number(value: Value) -> bool:
    return isinstance(value, (int, float)) and value.__class__ is not bool


def is_nullish(value: Value) -> bool:
    return value is None or value is UNDEFINED


def is_whole(value: Value) -> bool:
    return value.__class__ is int or (is_number(value) and float(value).is_integer())


def kind_of(value: Value) -> str:
    """A value's kind, as messages name it."""
    if is_nullish(value):
        return "none" if value is None else "undefined"
    if is_number(value):
        return "a number"
    return {bool: "a boolean", str: "a string", tuple: "a list"}.get(value.__class__, "an object")


def narrow(number: float) -> float:
    """The double as an `int` when that loses nothing."""
    if number.is_integer() and -MAX_EXACT <= number <= MAX_EXACT and (number or copysign(1.0, number) > 0):
        return int(number)
    return number


def from_host(value: Value) -> Value:
    """A value from JSON, Python or NumPy."""
    kind = value.__class__
    if kind is int:
        return value if -MAX_EXACT <= value <= MAX_EXACT else float(str(value))
    if kind is float:
        return narrow(value)
    if isinstance(value, (list, tuple)):
        return tuple([from_host(item) for item in value])
    if kind is str or kind is bool or is_nullish(value):
        return value
    if isinstance(value, dict):
        return Record({key: from_host(item) for key, item in value.items()})
    if hasattr(value, "tolist"):
        return from_host(value.tolist())
    raise FormulaError(f"{kind.__name__} is not a number, string, boolean, list or object")


def bounded(value: Value) -> Value:
    """Refuse a huge value. Shared sublists count each time, as they would when printed."""
    pending, items, characters = [value], 0, 0
    while pending:
        item = pending.pop()
        if item.__class__ is int:
            continue
        if item.__class__ is str:
            characters += len(item)
        elif isinstance(item, (tuple, dict)):
            items += len(item)
            pending.extend(item.values() if isinstance(item, dict) else item)
        check_size(items, characters)
    return value


def check_size(items: float, characters: int = 0) -> None:
    if items > MAX_LIST_ITEMS:
        raise LimitError(f"a formula builds a list of over {MAX_LIST_ITEMS} items, which is the limit")
    if characters > MAX_TEXT_LENGTH:
        raise LimitError(f"a formula builds a string of over {MAX_TEXT_LENGTH} characters, which is the limit")


def truthy(value: Value) -> bool:
    return bool(value) and value == value


def number_text(number: float) -> str:
    """ECMAScript's Number::toString."""
    if isinstance(number, int) and -MAX_EXACT <= number <= MAX_EXACT:
        return str(int(number))
    number = float(number)
    if number != number or number == 0:
        return "NaN" if number else "0"
    if number < 0:
        return "-" + number_text(-number)
    if number == inf:
        return "Infinity"
    mantissa, _, exponent = repr(number).partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).lstrip("0")
    point = len(digits) - len(fraction) + int(exponent or 0)
    digits = digits.rstrip("0")
    if len(digits) <= point <= 21:
        return digits.ljust(point, "0")
    if 0 < point <= 21:
        return f"{digits[:point]}.{digits[point:]}"
    if -6 < point <= 0:
        return f"0.{'0' * -point}{digits}"
    return f"{digits[0]}.{digits[1:]}".rstrip(".") + f"e{point - 1:+d}"


def to_text(value: Value) -> str:
    """What `~` makes of a value."""
    if value.__class__ is str:
        return value
    if value.__class__ is bool:
        return "true" if value else "false"
    if isinstance(value, tuple):
        return ",".join(map(to_text, value))
    if isinstance(value, dict):
        return "[object Map]"
    return "undefined" if is_nullish(value) else number_text(value)


def to_number(value: Value) -> float:
    """JavaScript's `Number(value)`, as functions apply it to their arguments."""
    if isinstance(value, (int, float)):
        return float(value)
    text = to_text(value).strip()
    if text.lstrip("+-") != "Infinity" and (not text.isascii() or "_" in text or "n" in text.lower()):
        return nan
    try:
        return float(int(text, 0) if text[:2].lower() in ("0x", "0o", "0b") else text or 0)
    except ValueError, OverflowError:
        return nan


def show(value: Value) -> str:
    """A value as it would be written in a formula. Different values give different text."""
    if value.__class__ is str:
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    if isinstance(value, (tuple, list)):
        return "[" + ", ".join(map(show, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{show(key)}: {show(item)}" for key, item in value.items()) + "}"
    if is_number(value) and value == 0 and copysign(1.0, value) < 0:
        return "-0"
    return "none" if value is None else to_text(value)
