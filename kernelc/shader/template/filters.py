"""Filters, tests and global functions. A filter that is written with parentheses has them in its name."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from typing import NoReturn

from ...expression.builtins import FUNCTIONS
from ...planning import filters as formula
from ...planning.functions import is_f16
from ...planning.values import MAX_LIST_ITEMS, Record, Value, is_number, to_number
from .faults import Fault, spend, spend_on_list, spend_on_text
from .methods import OBJECT_METHODS, STRING_METHODS, WHITESPACE, require, sorted_by, utf16_length
from .operators import logical_not, member, sliced
from .values import (
    BLANK,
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
    joined,
    labelled,
    plain,
    printed,
    to_json,
)

_LEADING_INTEGER = re.compile(r"[+-]?[0-9]+")
_LEADING_FLOAT = re.compile(r"[+-]?(?:Infinity|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)")
_STEPS_PER_ITEM = 8


def _identity(value: Value, /) -> Value:
    return value


def _default(value: Value, fallback: Value = "", /, boolean: Value = False) -> Value:
    require(isinstance(boolean, bool), "the flag of `default` must be a boolean", boolean)
    return fallback if isinstance(value, Missing) or (boolean and not value) else value


def _converted(convert: Callable[[Value], Value], value: Value, /, default: Value = None) -> Value:
    """`int` and `float` on an operand that cannot need the default."""
    return convert(value)


def _parse_integer(text: str, /, default: Value = 0) -> Value:
    digits = _LEADING_INTEGER.match(text.lstrip(WHITESPACE))
    return as_integer(float(digits[0])) if digits else default


def _parse_float(text: str, /, default: Value = 0.0) -> Value:
    digits = _LEADING_FLOAT.match(text.lstrip(WHITESPACE))
    return float(digits[0]) if digits else default


def _indent(text: str, /, width: Value = 4, first: Value = False, blank: Value = False) -> str:
    require(width.__class__ is int and width >= 0, "`indent` needs a width from 0 up", width)
    count = text.count("\n") + 1
    spend(count)
    spend_on_text(len(text) + count * width)
    margin, skip_first, skip_blank = " " * width, logical_not(first), logical_not(blank)
    return "\n".join(
        line if (skip_first and index == 0) or (skip_blank and not line) else margin + line
        for index, line in enumerate(text.split("\n"))
    )


def _join(items: tuple[Value, ...] | str, /, separator: Value = "") -> str:
    require(isinstance(separator, str), "`join` needs a string", separator)
    spend(_STEPS_PER_ITEM * len(items))
    return joined(separator, ("" if is_nullish(item) else concatenated(item) for item in items))


def _unique(items: tuple[Value, ...], /) -> tuple[Value, ...]:
    firsts: dict[tuple[bool, Value], Value] = {}
    for item in items:
        require(isinstance(item, int | float | str), "`unique` needs numbers, strings or booleans", item)
        spend(_STEPS_PER_ITEM)
        firsts.setdefault((isinstance(item, bool), plain(item) if item == item else ()), item)
    return tuple(firsts.values())


def _at_path(path: Value, item: Value) -> Value:
    require(isinstance(path, str) or path.__class__ is int, "an attribute must be a string", path)
    spend(_STEPS_PER_ITEM + len(str(path)))
    for key in str(path).split("."):
        if isinstance(item, tuple):
            index = _parse_integer(key, -1)
            item = member(item, index) if 0 <= index < len(item) else Missing(key)
        else:
            item = _members(item).get(key, Missing(key)) if isinstance(item, dict | Namespace) else Missing(key)
    return item


def _members(item: Value) -> dict[str, Value]:
    require(isinstance(item, dict | Namespace), "this filter needs a list of objects", item)
    members: dict[str, Value] = item.members if isinstance(item, Namespace) else item
    return members


def _sort(items: Value, /, reverse: Value = False, case_sensitive: Value = False, attribute: Value = None) -> Value:
    return sorted_by(_identity if attribute is None else partial(_at_path, attribute), items, reverse, case_sensitive)


def _map(items: tuple[Value, ...], /, *, attribute: Value, default: Value = BLANK) -> Value:
    values = [_at_path(attribute, _members(item)) for item in items]
    return tuple(values if default is BLANK else (_default(value, default) for value in values))


def _select(wanted: bool, items: tuple[Value, ...], key: Value, test: Value = "", operand: Value = "", /) -> Value:
    for argument in (key, test, operand):
        require(isinstance(argument, str), "this filter takes strings", argument)
    spend(len(items) * (_STEPS_PER_ITEM + len(operand)))
    holds = (lambda value: value == operand) if test in ("eq", "equalto") else find_test(test) if test else bool
    return tuple(item for item in items if (key in _members(item) and holds(_members(item)[key])) == wanted)


_ON_ANYTHING: dict[str, Callable[..., Value]] = {
    "default()": _default,
    "tojson": lambda value: to_json(value),
    "tojson()": lambda value: to_json(value),
    "safe": _identity,
}
_BY_OPERAND: dict[type, dict[str, Callable[..., Value]]] = {
    tuple: {
        "length": len,
        "first": formula.first,
        "last": formula.last,
        "list": _identity,
        "reverse": lambda items: sliced(items, BLANK, BLANK, -1),
        "unique": _unique,
        "string": printed,
        **dict.fromkeys(("sort", "sort()"), _sort),
        **dict.fromkeys(("join", "join()"), _join),
        "selectattr()": partial(_select, True),
        "rejectattr()": partial(_select, False),
        "map()": _map,
    },
    str: {
        "length": utf16_length,
        **{name: STRING_METHODS[name] for name in ("upper", "lower", "title", "capitalize")},
        "trim": STRING_METHODS["strip"],
        "string": _identity,
        **dict.fromkeys(("int", "int()"), _parse_integer),
        **dict.fromkeys(("float", "float()"), _parse_float),
        **dict.fromkeys(("indent", "indent()"), _indent),
        **dict.fromkeys(("join", "join()"), _join),
        "replace()": STRING_METHODS["replace"],
    },
    bool: {
        "bool": _identity,
        "string": printed,
        **dict.fromkeys(("int", "int()"), partial(_converted, int)),
        **dict.fromkeys(("float", "float()"), partial(_converted, float)),
    },
    float: {
        "abs": lambda number: (as_float if is_float(number) else as_integer)(abs(number)),
        "string": printed,
        "int": lambda number: as_integer(formula.to_int(number)),
        "float": as_float,
        # With parentheses these two convert strings only.
        **dict.fromkeys(("int()", "float()"), partial(_converted, _identity)),
    },
    dict: {"length": len, **OBJECT_METHODS, **{f"{name}()": method for name, method in OBJECT_METHODS.items()}},
}
_BY_OPERAND[int] = _BY_OPERAND[float]
_FILTER_NAMES = frozenset(_ON_ANYTHING).union(*_BY_OPERAND.values())


def apply_filter(name: str, operand: Value, /, *args: Value, **kwargs: Value) -> Value:
    implementation = _ON_ANYTHING.get(name)
    if implementation is None:
        for_operand = next((table for kind, table in _BY_OPERAND.items() if isinstance(operand, kind)), {})
        implementation = for_operand.get(name) or _no_such_filter(name, operand)
        if isinstance(operand, str):
            spend_on_text(len(operand))
    return Function(name, implementation).call({}, (operand, *args), kwargs)


def _no_such_filter(name: str, operand: Value) -> NoReturn:
    if name in _FILTER_NAMES:
        raise Fault(f"the filter `{name}` does not work on {describe(operand)}")
    advice = "".join(f"; did you mean `{other}`?" for other in get_close_matches(name, sorted(_FILTER_NAMES), 1))
    raise Fault(f"this format has no filter `{name}`{advice}")


def _is_odd(number: Value) -> bool:
    require(is_integer(number), "`odd` and `even` need an integer", number)
    return bool(number % 2 != 0)


def _has_case(convert: Callable[[str], str], value: Value) -> bool:
    return isinstance(value, str) and value == convert(plain(value))


_TESTS: dict[str, Callable[[Value], bool]] = {
    "defined": lambda value: value.__class__ is not Missing,
    "undefined": lambda value: value.__class__ is Missing,
    "none": lambda value: value is None,
    "boolean": lambda value: isinstance(value, bool),
    "true": lambda value: value is True,
    "false": lambda value: value is False,
    "number": is_number,
    "integer": is_integer,
    "string": lambda value: isinstance(value, str),
    "mapping": lambda value: isinstance(value, dict),
    "iterable": lambda value: value.__class__ is tuple or isinstance(value, str),
    "sequence": lambda value: isinstance(value, tuple | dict | str),
    "callable": lambda value: isinstance(value, Function),
    "odd": _is_odd,
    "even": lambda number: not _is_odd(number),
    "lower": partial(_has_case, str.lower),
    "upper": partial(_has_case, str.upper),
}


def find_test(name: str) -> Callable[[Value], bool]:
    if name not in _TESTS:
        raise Fault(f"this format has no test `{name}`; it has {', '.join(_TESTS)}")
    return _TESTS[name]


def _range(start: Value, stop: Value = BLANK, step: Value = BLANK, /) -> tuple[Value, ...]:
    if is_nullish(stop):
        start, stop = 0, start
    if is_nullish(step):
        step = 1
    require(is_number(step) and step != 0, "the step of `range` must be a number other than 0", step)
    if start.__class__ is stop.__class__ is step.__class__ is int:
        spend_on_list(len(range(start, stop, step)))
        return tuple(range(start, stop, step))
    if is_nullish(start):
        return ()
    require(is_number(start), "`range` must start at a number", start)
    require(not isinstance(stop, tuple), "`range` must stop at a number", stop)
    end, number = to_number(plain(stop)), float(start)
    numbers: list[float] = []
    while (number < end if step > 0 else number > end) and len(numbers) <= MAX_LIST_ITEMS:
        numbers.append(number)
        number += step
    spend(_STEPS_PER_ITEM * len(numbers))
    return tuple(labelled(tuple(numbers)))


def _namespace(source: Value = (), /, **members: Value) -> Namespace:
    require(isinstance(source, dict | tuple), "`namespace` starts from an object or a list of pairs", source)
    spend(_STEPS_PER_ITEM * len(source))
    for pair in () if isinstance(source, dict) else source:
        is_pair = isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], str)
        require(is_pair, "`namespace` needs [name, value] pairs", pair)
    return Namespace(dict(source) | members)


def _raise_exception(message: Value = "", /) -> NoReturn:
    raise Fault(f"the template raised: {concatenated(message)[:500]}")


def _strftime_now(*_: Value) -> NoReturn:
    raise Fault("`strftime_now` is refused, because a build must give the same shaders every time")


class _FormulaFunction(Function):
    __slots__ = ()

    def call(self, scope: dict[str, Value], args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
        if kwargs:
            raise Fault(f"`{self.name}` takes no keyword arguments")
        spend(_STEPS_PER_ITEM * len(args))
        return labelled(super().call(scope, tuple(map(plain, args)), {}))


def f16_ok_on(device: Record) -> Function:
    return _FormulaFunction("f16Ok", lambda dtype: not is_f16(dtype) or "shader-f16" in device["features"].names)


GLOBALS: dict[str, Function] = {
    **{name: _FormulaFunction(name, function) for name, function in FUNCTIONS.items()},
    "range": Function("range", _range),
    "namespace": Function("namespace", _namespace),
    "raise_exception": Function("raise_exception", _raise_exception),
    "strftime_now": Function("strftime_now", _strftime_now),
}
