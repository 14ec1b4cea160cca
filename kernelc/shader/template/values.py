"""What templates add to the formula language's values, and how each value prints.

In a template a number is labelled integer or float, and the label shows: `8 / 2` prints as `4.0`.
The label is the Python type: `int` and `WideInteger` are integers, and other floats are floats.
"""

import json
from collections.abc import Callable, Iterable
from math import copysign, isfinite, nan

from ...planning.values import UNDEFINED, FeatureSet, Record, Value, is_number, kind_of, narrow, number_text, to_text
from .faults import Fault, UndefinedFault, spend, spend_on_list, spend_on_text

_STEPS_PER_CONVERSION = 4


class _FalsyIfNaN(float):
    """Python's truth agrees with the format's on everything but NaN."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return abs(self) > 0


class WideInteger(_FalsyIfNaN):
    """An integer-labelled double that no `int` stands for: -0, NaN, or one past 2**53."""

    __slots__ = ()


NAN = _FalsyIfNaN(nan)


class Missing:
    """Undefined. It has a name if it came from a failed lookup, and only then is printing it a fault."""

    __slots__ = ("name",)

    def __init__(self, name: str = "") -> None:
        self.name = name

    def __bool__(self) -> bool:
        return False


BLANK = Missing()


class TupleLiteral(tuple[Value, ...]):
    """`(a, b)`: a list that can be neither printed nor unpacked by a loop."""

    __slots__ = ()


class Namespace:
    """The one mutable value."""

    __slots__ = ("members",)

    def __init__(self, members: dict[str, Value]) -> None:
        self.members = members


class Function:
    """A builtin or a bound method. A template can call nothing but these and macros."""

    __slots__ = ("implementation", "name")

    def __init__(self, name: str, implementation: Callable[..., Value]) -> None:
        self.name = name
        self.implementation = implementation

    def call(self, scope: dict[str, Value], args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
        try:
            return self.implementation(*args, **kwargs)
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:
                raise
            raise Fault(f"`{self.name}` cannot be called with these arguments") from None


def is_nullish(value: Value) -> bool:
    return value is None or value.__class__ is Missing


def is_integer(value: Value) -> bool:
    return value.__class__ is int or value.__class__ is WideInteger


def is_float(value: Value) -> bool:
    return isinstance(value, float) and value.__class__ is not WideInteger


def as_integer(number: float) -> float:
    number = narrow(float(number))
    return number if number.__class__ is int else WideInteger(number)


def as_float(number: float) -> float:
    return float(number) if number == number else NAN


def labelled(value: Value, name: str = "") -> Value:
    """A value from the scope or from a function: a number is an integer exactly when it is whole."""
    kind = value.__class__
    if kind is int or kind is str or kind is bool or kind is FeatureSet:
        return value
    if isinstance(value, float):
        return as_integer(value) if value.is_integer() else as_float(value)
    if isinstance(value, tuple):
        spend_on_list(len(value))
        return tuple([labelled(item, name) for item in value])
    if isinstance(value, dict):
        return Record({key: labelled(item, f"{name}.{key}") for key, item in value.items()})
    return Missing(name) if value is UNDEFINED else value


def plain(value: Value) -> Value:
    """A value as the formula language holds it. Shared sublists are paid for each time."""
    kind = value.__class__
    if kind is int or kind is bool or value is None:
        return value
    if isinstance(value, float):
        return narrow(float(value))
    if isinstance(value, str):
        spend_on_text(len(value))
        return str(value)
    if isinstance(value, tuple):
        spend(_STEPS_PER_CONVERSION * len(value))
        return tuple(map(plain, value))
    if isinstance(value, dict):
        spend(_STEPS_PER_CONVERSION * len(value))
        return Record({key: plain(item) for key, item in value.items()})
    if kind is Missing:
        return UNDEFINED
    raise Fault(f"{describe(value)} cannot be used here")


def describe(value: Value) -> str:
    """A value's kind, for messages."""
    if isinstance(value, Missing):
        return f"undefined (`{value.name}`)" if value.name else "undefined"
    if is_number(value):
        return "an integer" if is_integer(value) else "a float"
    kinds = {str: "a string", TupleLiteral: "a tuple", Namespace: "a namespace", Function: "a function"}
    return next((text for kind, text in kinds.items() if isinstance(value, kind)), kind_of(value))


def printed(value: Value) -> str:
    """What `{{ value }}` writes."""
    if isinstance(value, str):
        return value
    if value.__class__ is int:
        return str(value)
    if isinstance(value, Missing) and value.name:
        raise UndefinedFault(value.name)
    if is_nullish(value):
        return ""
    if is_float(value) and value.is_integer() and abs(value) < 1e21:
        return "-0.0" if value == 0 and copysign(1, value) < 0 else f"{value:.1f}"
    if isinstance(value, int | float):
        return to_text(value)
    return to_json(value, undefined="undefined")


def concatenated(value: Value) -> str:
    """What `~` and `join` make of a value."""
    if isinstance(value, str):
        return value
    if isinstance(value, tuple):
        return joined(",", map(_list_item_text, value))
    return to_text(Record() if isinstance(value, dict) else plain(value))


def _list_item_text(item: Value) -> str:
    spend(_STEPS_PER_CONVERSION)
    return "undefined" if is_nullish(item) else printed(item)


def joined(separator: str, pieces: Iterable[str]) -> str:
    pieces = list(pieces)
    spend_on_text(sum(map(len, pieces)) + len(separator) * len(pieces))
    return separator.join(pieces)


def to_json(value: Value, undefined: str = "null") -> str:
    spend(2 * _STEPS_PER_CONVERSION)
    if isinstance(value, Missing):
        return undefined
    if is_number(value):
        return number_text(value) if isfinite(value) else "null"
    if value is None or isinstance(value, str | bool):
        return json.dumps(plain(value), ensure_ascii=False)
    if value.__class__ is tuple:
        return "[" + joined(", ", (to_json(item, undefined) for item in value)) + "]"
    if value.__class__ is Record or value.__class__ is Namespace:
        members = value.members if isinstance(value, Namespace) else value
        return "{" + joined(", ", (f"{to_json(k)}: {to_json(v, undefined)}" for k, v in members.items())) + "}"
    raise Fault(f"{'a feature set' if isinstance(value, FeatureSet) else describe(value)} cannot be printed")
