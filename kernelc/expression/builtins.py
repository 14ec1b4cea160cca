"""Every operation of a plan program, once: its meaning, its signature and the type of its result.

The names are those of the JSON catalog. Functions keep the format's own names; `|` starts a filter,
`.` a method and `is ` a test.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..planning import checks, filters, functions, operators, shapes, values
from ..planning.errors import FormulaError
from ..planning.values import FeatureSet, Value
from . import inference as infer
from .types import (
    ANY,
    ANY_NUMBER,
    ANY_STRING,
    ANYTHING,
    BOOL,
    BOOLEAN,
    INT,
    LIST,
    MISSING,
    NAN,
    NEVER,
    NONE,
    NULLISH,
    NUMBER,
    OBJECT,
    SHAPE,
    STRING,
    Type,
    one_of,
    union,
    without,
)

Fails = Callable[..., bool]
NUMERIC = NUMBER | BOOL
PRESENT = ANY & ~NULLISH


class Builtin(NamedTuple):
    name: str
    function: Callable[..., Value]
    parameters: tuple[int, ...]
    """The kinds that each operand may have; the last goes for any further ones."""
    result: Type | infer.Rule
    fails: bool | Fails | None = None
    """Whether it can fail. None: only on an operand of the wrong kind."""
    optional: int = 0
    variadic: bool = False
    folded_only: bool = False
    """It must be worked out at build time, as catalogs do not carry it."""

    def accepts(self, position: int) -> int:
        return self.parameters[min(position, len(self.parameters) - 1)]

    def result_type(self, operands: list[Type]) -> Type:
        return self.result if isinstance(self.result, Type) else self.result(*operands)

    def can_fail(self, operands: list[Type]) -> bool:
        if self.fails is None:
            return not all(operand.only(self.accepts(position)) for position, operand in enumerate(operands))
        return self.fails if isinstance(self.fails, bool) else self.fails(*operands)


def _lazy(*_: Value) -> Value:
    raise AssertionError("a lazy operation is run by the evaluator itself")


def _has_feature(features: Value, name: Value) -> bool:
    if not isinstance(features, FeatureSet):
        raise FormulaError("only `device.features` and `device.wgslLanguageFeatures` have a method `has`")
    return name in features.names


def _add_fails(a: Type, b: Type) -> bool:
    return not any(a.only(kinds) and b.only(kinds) for kinds in (NUMBER, LIST, STRING))


def _in_fails(item: Type, container: Type) -> bool:
    return not (item.only(NUMERIC | STRING) and container.only(LIST | MISSING))


def _member_fails(container: Type, key: Type) -> bool:
    return not (key.only(STRING) or (container.only(LIST) and key.only(INT)))


def _count_fails(*operands: Type) -> bool:
    return not (operands[-1].only(INT) and operands[-1].low >= 0)


def _integer_fails(value: Type, low: Type, high: Type, _what: Type) -> bool:
    return not (value.only(INT) and low.high <= value.low and value.high <= high.low)


def _finite_fails(value: Type, _what: Type) -> bool:
    return not (value.only(NUMBER) and value.finite)


def _float32_fails(value: Type, _what: Type) -> bool:
    return not (value.only(NUMBER & ~NAN) and max(-value.low, value.high) < checks.FLOAT32_OVERFLOW)


def _shape_fails(value: Type, _what: Type) -> bool:
    sizes = value.items
    within = value.longest <= SHAPE.longest and value.product <= SHAPE.product and sizes.high <= checks.MAX_SIZE
    return not (value.only(LIST) and sizes.only(INT) and sizes.low >= 0 and within)


def _scratch_shape_fails(value: Type, what: Type) -> bool:
    return _shape_fails(value, what) or value.shortest == 0


def _keys_fail(*parts: Type) -> bool:
    return not all(key.only(STRING) for key in parts[::2])


def _shape_may_be_missing(shape: Type, *_: Type) -> bool:
    return not shape.only(LIST)


def _an_item(items: Type) -> Type:
    return items.items


def _may_be_empty(items: Type) -> bool:
    return not (items.only(LIST) and items.shortest > 0)


_SIZES = (LIST, NUMERIC)

_CONTROL = [
    Builtin("and", _lazy, (ANY,), infer.short_circuit(stop_at=False), variadic=True),
    Builtin("or", _lazy, (ANY,), infer.short_circuit(stop_at=True), variadic=True),
    Builtin("if", _lazy, (ANY, ANY, ANY), lambda _, then, otherwise: union([then, otherwise])),
    # Whether each clause in turn is exactly true. A clause that fails counts as false.
    Builtin("holds", _lazy, (ANY,), BOOLEAN, variadic=True),
    # A derive that could fail, at a point where the program has already computed it.
    Builtin("computed", lambda value: value, (ANY,), lambda value: value),
]

_OPERATORS = [
    Builtin("+", operators.add, (PRESENT, PRESENT), infer.add, _add_fails),
    Builtin("-", operators.subtract, (NUMBER, NUMBER), infer.subtract),
    Builtin("*", operators.multiply, (NUMBER, NUMBER), infer.multiply),
    Builtin("/", operators.divide, (NUMBER, NUMBER), infer.divide),
    Builtin("//", operators.floor_divide, (NUMBER, NUMBER), infer.floor_divide),
    Builtin("%", operators.remainder, (NUMBER, NUMBER), infer.remainder),
    Builtin("**", operators.power, (NUMERIC, NUMERIC), infer.power, True),
    Builtin("negate", operators.negate, (NUMERIC,), infer.negate),
    Builtin("positive", operators.positive, (NUMERIC,), infer.coerced),
    Builtin("~", operators.concat, (PRESENT, PRESENT), ANY_STRING),
    Builtin("<", operators.less, (NUMBER, NUMBER), infer.comparison(strict=True, flipped=False)),
    Builtin("<=", operators.at_most, (NUMBER, NUMBER), infer.comparison(strict=False, flipped=False)),
    Builtin(">", operators.greater, (NUMBER, NUMBER), infer.comparison(strict=True, flipped=True)),
    Builtin(">=", operators.at_least, (NUMBER, NUMBER), infer.comparison(strict=False, flipped=True)),
    Builtin("==", operators.equal, (ANY, ANY), infer.equal),
    Builtin("not", operators.logical_not, (ANY,), BOOLEAN),
    Builtin("in", operators.contains, (NUMERIC | STRING, LIST | STRING | OBJECT), BOOLEAN, _in_fails),
    Builtin("[]", operators.member, (ANY, NUMBER | STRING), infer.member, _member_fails),
    Builtin("[:]", operators.sliced, (LIST | STRING, NUMBER), infer.part, True, variadic=True),
    Builtin("list", operators.make_list, (ANY,), infer.list_of, variadic=True),
    Builtin("object", operators.make_object, (ANY,), Type(OBJECT), _keys_fail, variadic=True),
    Builtin("namespace", operators.make_namespace, (ANY,), Type(OBJECT), variadic=True),
    Builtin("isF16", functions.is_f16, (ANY,), BOOLEAN),
    Builtin("rank", shapes.rank_of, (LIST | MISSING,), infer.rank),
]


_FUNCTIONS = [
    Builtin("ceil", functions.ceil, (NUMERIC,), infer.round_up, False),
    Builtin("floor", functions.floor, (NUMERIC,), infer.round_down, False),
    Builtin("pow", functions.pow_, (NUMERIC, NUMERIC), infer.power, False),
    Builtin("min", functions.minimum, (NUMERIC,), infer.extreme(min), False, variadic=True),
    Builtin("max", functions.maximum, (NUMERIC,), infer.extreme(max), False, variadic=True),
    Builtin("ceilDiv", functions.ceil_div, (NUMERIC, NUMERIC), infer.ceil_div, False),
    Builtin("pow2ceil", functions.pow2ceil, (NUMERIC,), infer.pow2ceil, False),
    Builtin("log2ceil", functions.log2ceil, (NUMERIC,), infer.log2ceil, False),
    Builtin("numel", shapes.numel, (LIST,), infer.product),
    Builtin("dim", shapes.dim, _SIZES, infer.dim, _shape_may_be_missing),
    Builtin("rows", shapes.rows, _SIZES, infer.product, _shape_may_be_missing),
    Builtin("outer", shapes.outer, _SIZES, infer.product, _shape_may_be_missing),
    Builtin("inner", shapes.inner, _SIZES, infer.product, _shape_may_be_missing),
    Builtin("prefix", shapes.prefix, _SIZES, infer.part, _shape_may_be_missing),
    Builtin("suffix", shapes.suffix, _SIZES, infer.part, _shape_may_be_missing),
    Builtin("fill", shapes.fill, (ANY, NUMBER), infer.fill, _count_fails),
    Builtin("moveAxis", shapes.move_axis, (LIST, NUMBER, NUMBER), infer.reordered, True),
    Builtin("permuteShape", shapes.permute_shape, (LIST, LIST), infer.reordered, True),
    Builtin("reversedAxes", shapes.reversed_axes, (NUMBER,), infer.reversed_axes, _count_fails),
    Builtin("broadcastShape", shapes.broadcast_shape, (LIST, LIST), infer.combined_shape, True),
    Builtin("matmulShape", shapes.matmul_shape, (LIST, LIST), infer.combined_shape, True),
    Builtin("broadcastable", shapes.broadcastable, (LIST, LIST), BOOLEAN),
    Builtin("sameShape", shapes.same_shape, (LIST, LIST), BOOLEAN),
    Builtin("hasAxis", shapes.has_axis, (LIST, NUMERIC, NUMERIC), BOOLEAN, _shape_may_be_missing),
    Builtin("axisValue", shapes.axis_value, (LIST, LIST, NUMERIC, NUMERIC, ANY), ANYTHING, optional=1),
    Builtin("isUniqueIntList", functions.is_unique_int_list, (ANY, *[NUMBER] * 3), BOOLEAN, False, optional=1),
    Builtin("has", functions.has, (LIST | OBJECT, STRING | NUMBER), BOOLEAN, False),
    Builtin("pick", functions.pick, (LIST, ANY), ANYTHING, True, optional=1),
    Builtin("dtypeBytes", functions.dtype_bytes, (STRING,), one_of([2, 4, 8]), True),
    Builtin("onnxDtypeCode", functions.onnx_dtype_code, (STRING,), Type(INT, 1, 12), True),
]

_FILTERS_AND_METHODS = [
    Builtin("|length", filters.length, (LIST | STRING | OBJECT,), infer.length),
    Builtin("|first", filters.first, (LIST,), _an_item, _may_be_empty),
    Builtin("|last", filters.last, (LIST,), _an_item, _may_be_empty),
    Builtin("|reverse", filters.reverse, (LIST,), infer.reordered),
    Builtin("|sort", filters.sort, (LIST,), infer.reordered, True),
    Builtin("|join", filters.join, (LIST | STRING, STRING), ANY_STRING, optional=1),
    Builtin("|abs", filters.absolute, (NUMBER,), ANY_NUMBER),
    Builtin("|int", filters.to_int, (NUMERIC,), infer.round_down),
    Builtin("|float", filters.to_float, (NUMERIC,), infer.coerced),
    Builtin(
        "|default", filters.default, (ANY, ANY, BOOL), lambda a, b, *_: union([without(a, MISSING), b]), optional=1
    ),
    Builtin("|upper", str.upper, (STRING,), ANY_STRING, folded_only=True),
    Builtin("|lower", str.lower, (STRING,), ANY_STRING, folded_only=True),
    Builtin(".get", filters.get, (OBJECT, STRING, ANY), ANYTHING, optional=1),
    Builtin(".has", _has_feature, (OBJECT, STRING), BOOLEAN, folded_only=True),
    Builtin(".startswith", str.startswith, (STRING, STRING), BOOLEAN, folded_only=True),
    Builtin(".endswith", str.endswith, (STRING, STRING), BOOLEAN, folded_only=True),
]

_TESTS = [
    Builtin("is undefined", filters.is_undefined, (ANY,), infer.kind_test(MISSING)),
    Builtin("is none", filters.is_none, (ANY,), infer.kind_test(NONE)),
    Builtin("is boolean", filters.is_boolean, (ANY,), infer.kind_test(BOOL)),
    Builtin("is number", values.is_number, (ANY,), infer.kind_test(NUMBER)),
    Builtin("is string", filters.is_string, (ANY,), infer.kind_test(STRING)),
    Builtin("is mapping", filters.is_mapping, (ANY,), infer.kind_test(OBJECT)),
    Builtin("is iterable", filters.is_iterable, (ANY,), infer.kind_test(LIST | STRING)),
    Builtin("is integer", values.is_whole, (ANY,), infer.is_whole),
    Builtin("is odd", filters.is_odd, (INT,), BOOLEAN),
]

_CHECKS = [
    Builtin("asInteger", checks.as_integer, (NUMBER, INT, INT, STRING), infer.as_integer, _integer_fails),
    Builtin("asFinite", checks.as_finite, (NUMBER, STRING), ANY_NUMBER, _finite_fails),
    Builtin("asFloat32", checks.as_float32, (NUMBER, STRING), ANY_NUMBER, _float32_fails),
    Builtin("asShape", checks.as_shape, (LIST, STRING), SHAPE, _shape_fails),
    Builtin("asScratchShape", checks.as_scratch_shape, (LIST | NUMBER, STRING), SHAPE, _scratch_shape_fails),
]

_PLAN_STEPS = [
    Builtin("foldedGrid", checks.folded_grid, (NUMBER, INT, STRING), Type(LIST, 0, 0, None, SHAPE.item, 3, 3), True),
    Builtin("show", values.show, (ANY,), ANY_STRING),
    Builtin("refuse", checks.refuse, (STRING, ANY), NEVER, True, variadic=True),
]

BUILTINS = {
    builtin.name: builtin
    for builtin in _CONTROL + _OPERATORS + _FUNCTIONS + _FILTERS_AND_METHODS + _TESTS + _CHECKS + _PLAN_STEPS
}
FUNCTIONS = {builtin.name: builtin.function for builtin in _FUNCTIONS}
"""What manifests and templates can call by name, beside `f16Ok`, which needs the device."""
CHECKS = frozenset(builtin.name for builtin in _CHECKS)
"""Operations that give back their first operand or fail."""
