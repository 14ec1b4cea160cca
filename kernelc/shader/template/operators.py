"""The formula language's operators, with the integer and float labels that templates keep."""

from collections.abc import Callable
from functools import partial
from math import isfinite

from ...planning import operators as formula
from ...planning.values import FeatureSet, Value, is_number
from .faults import Fault, spend_on_list, spend_on_text
from .methods import OBJECT_METHODS, STRING_METHODS, utf16_length
from .values import (
    Function,
    Missing,
    Namespace,
    as_float,
    as_integer,
    concatenated,
    describe,
    is_float,
    is_integer,
    is_nullish,
    plain,
)

Operator = Callable[[Value, Value], Value]

_BY_IDENTITY = (tuple, dict, Namespace, Function)


def _mismatch(symbol: str, left: Value, right: Value) -> Fault:
    return Fault(f"`{symbol}` does not work on {describe(left)} and {describe(right)}")


def _arithmetic(symbol: str, operate: Operator) -> Operator:
    def apply(left: Value, right: Value) -> Value:
        if left.__class__ is int is right.__class__:
            result = operate(left, right)
            return result if result.__class__ is int else as_integer(result)
        if not (is_number(left) and is_number(right)):
            raise _mismatch(symbol, left, right)
        label = as_float if is_float(left) or is_float(right) else as_integer
        return label(operate(plain(left), plain(right)))

    return apply


def _on_numbers(symbol: str, operate: Operator) -> Operator:
    def apply(left: Value, right: Value) -> Value:
        if not (left.__class__ is int is right.__class__ or (is_number(left) and is_number(right))):
            raise _mismatch(symbol, left, right)
        return operate(left, right)

    return apply


_add_numbers = _arithmetic("+", formula.add)


def _add(left: Value, right: Value) -> Value:
    if isinstance(left, str) or isinstance(right, str):
        return _concat(left, right, "+")
    if isinstance(left, tuple) and isinstance(right, tuple):
        spend_on_list(len(left) + len(right))
        return left + right
    return _add_numbers(left, right)


def _concat(left: Value, right: Value, symbol: str = "~") -> str:
    if is_nullish(left) or is_nullish(right):
        raise _mismatch(symbol, left, right)
    start, end = concatenated(left), concatenated(right)
    spend_on_text(len(start) + len(end))
    return start + end


def _power(left: Value, right: Value) -> Value:
    result = formula.power(plain(left), plain(right))
    return as_float(result) if is_float(left) or is_float(right) or right < 0 else as_integer(result)


def _equal(left: Value, right: Value) -> bool:
    if left.__class__ is right.__class__ and (left.__class__ is int or (left.__class__ is str and len(left) < 1024)):
        return bool(left == right)
    if is_nullish(left) or is_nullish(right):
        return is_nullish(left) and is_nullish(right)
    if isinstance(left, _BY_IDENTITY) and isinstance(right, _BY_IDENTITY):
        raise Fault("the format compares lists and objects by identity, not by content; use `sameShape(a, b)`")
    return formula.equal(*(plain(concatenated(side) if isinstance(side, tuple) else side) for side in (left, right)))


def _contains(item: Value, container: Value) -> bool:
    if isinstance(container, Missing):
        return False
    if is_nullish(item) or isinstance(item, _BY_IDENTITY):
        raise _mismatch("in", item, container)
    return formula.contains(plain(item), container if isinstance(container, dict) else plain(container))


def _sign(operate: Callable[[Value], Value], operand: Value) -> Value:
    if not isinstance(operand, int | float):
        raise Fault(f"a sign does not work on {describe(operand)}")
    return (as_float if is_float(operand) else as_integer)(operate(plain(operand)))


def logical_not(value: Value) -> bool:
    return not (value or isinstance(value, tuple | dict))


BINARY: dict[str, Operator] = {
    "+": _add,
    "-": _arithmetic("-", formula.subtract),
    "*": _arithmetic("*", formula.multiply),
    "//": _arithmetic("//", formula.floor_divide),
    "%": _arithmetic("%", formula.remainder),
    "/": _on_numbers("/", lambda left, right: as_float(formula.divide(left, right))),
    "**": _power,
    "~": _concat,
    "<": _on_numbers("<", formula.less),
    "<=": _on_numbers("<=", formula.at_most),
    ">": _on_numbers(">", formula.greater),
    ">=": _on_numbers(">=", formula.at_least),
    "==": _equal,
    "!=": lambda left, right: not _equal(left, right),
    "in": _contains,
    "not in": lambda item, container: not _contains(item, container),
}
UNARY: dict[str, Callable[[Value], Value]] = {
    "+": partial(_sign, formula.positive),
    "-": partial(_sign, formula.negate),
    "not ": logical_not,  # jinja's spelling
}


def member(owner: Value, key: Value, spelling: str = "") -> Value:
    """`owner.key` and `owner[key]`. Never a Python attribute. `spelling` names the result if it is undefined."""
    if not isinstance(key, str):
        return _item(owner, key, spelling)
    if isinstance(owner, dict):
        if key in owner:
            return owner[key]
        if key == "has" and isinstance(owner, FeatureSet):
            return Function(key, lambda name: name in owner.names)
        if key in OBJECT_METHODS:
            return Function(key, partial(OBJECT_METHODS[key], owner))
    elif isinstance(owner, Namespace):
        if key in owner.members:
            return owner.members[key]
    elif key == "length" and isinstance(owner, str | tuple):
        return utf16_length(owner) if isinstance(owner, str) else len(owner)
    elif key in STRING_METHODS and isinstance(owner, str):
        spend_on_text(len(owner))
        return Function(key, partial(STRING_METHODS[key], owner))
    elif isinstance(owner, Missing) and owner.name:
        return owner
    return Missing(spelling or key)


def _item(sequence: Value, index: Value, spelling: str) -> Value:
    if not (isinstance(sequence, tuple | str) and is_integer(index) and isfinite(index)):
        advice = "; `//` and `| int` give integers" if is_float(index) else ""
        raise Fault(f"{describe(sequence)} cannot be indexed by {describe(index)}{advice}")
    inside = -len(sequence) <= index < len(sequence)
    if isinstance(sequence, str) and not (inside and utf16_length(sequence) == len(sequence)):
        raise Fault("a string index must be in range, and the string free of characters past U+FFFF")
    return sequence[int(index)] if inside else Missing(spelling or f"item {int(index)}")


def sliced(sequence: Value, start: Value, stop: Value, step: Value) -> Value:
    if not isinstance(sequence, tuple | str):
        raise Fault(f"{describe(sequence)} cannot be sliced")
    if any(map(is_float, (start, stop, step))):
        raise Fault("the bounds of a slice must be integers; `//` and `| int` give them")
    (spend_on_text if isinstance(sequence, str) else spend_on_list)(len(sequence))
    return formula.sliced(sequence, plain(start), plain(stop), plain(step))
