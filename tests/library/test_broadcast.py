"""Broadcast ops against their definitions in 64-bit arithmetic."""

import math
from functools import reduce

import numpy as np
import pytest

from kernelc.planning.errors import PlanError
from tests.library.elementwise_data import (
    FLOATS,
    INTEGERS,
    NUMBERS,
    edge_values,
    exactly,
    magnitudes,
    random_values,
)
from tests.library.harness import check_variants, library

EXACT = {"rtol": 0, "atol": 0}


def divide(a, b):
    return a / b if a.dtype.kind == "f" else np.sign(a) * np.sign(b) * (abs(a) // abs(b))


def shift_left(a, b):
    return np.where((b >= 0) & (b < 32), a << b, 0)


def shift_right(a, b):
    return a >> np.where((b >= 0) & (b < 32), b, 32)


BINARY_FUNCTIONS = [
    ("Add", {}, np.add, NUMBERS),
    ("Sub", {}, np.subtract, NUMBERS),
    ("Mul", {}, np.multiply, NUMBERS),
    ("Div", {}, divide, NUMBERS),
    ("Mod", {"fmod": 0}, np.mod, INTEGERS),
    ("Mod", {"fmod": 1}, np.fmod, NUMBERS),
    ("PRelu", {}, lambda a, b: np.where(a < 0, a * b, a), [*FLOATS, "int32", "uint32"]),
    ("BitwiseAnd", {}, np.bitwise_and, INTEGERS),
    ("BitwiseOr", {}, np.bitwise_or, INTEGERS),
    ("BitwiseXor", {}, np.bitwise_xor, INTEGERS),
    ("BitShift", {"direction": "LEFT"}, shift_left, INTEGERS),
    ("BitShift", {"direction": "RIGHT"}, shift_right, INTEGERS),
    ("And", {}, np.logical_and, ["bool"]),
    ("Or", {}, np.logical_or, ["bool"]),
    ("Xor", {}, np.logical_xor, ["bool"]),
    ("Equal", {}, np.equal, [*NUMBERS, "bool"]),
    ("Greater", {}, np.greater, NUMBERS),
    ("GreaterOrEqual", {}, np.greater_equal, NUMBERS),
    ("Less", {}, np.less, NUMBERS),
    ("LessOrEqual", {}, np.less_equal, NUMBERS),
]
VARIADIC_FUNCTIONS = {
    "Max": (lambda *xs: reduce(np.maximum, xs), NUMBERS),
    "Min": (lambda *xs: reduce(np.minimum, xs), NUMBERS),
    "Sum": (lambda *xs: sum(xs), FLOATS),
    "Mean": (lambda *xs: sum(xs) / len(xs), FLOATS),
}
SHAPE_PAIRS = [
    ((), ()),
    ((2, 0), (2, 1)),
    ((4099,), (4099,)),
    ((1, 8), (8,)),
    ((3, 1367), ()),
    ((), (4, 1367)),
    ((4, 6, 19, 19), (6, 1, 1)),
    ((5, 7, 33), (5, 7, 1)),
    ((4, 343, 3), (3,)),
    ((2, 3, 9, 36), (2, 1, 1, 36)),
    ((130, 1), (1, 2)),
    ((2097155,), (2097155,)),
    ((699051, 3), (3,)),
    ((13, 1), (1, 161323)),
    ((2, 1, 2, 1, 3, 1, 2, 1), (3, 1, 2, 1, 2, 1, 3)),
]


def pairs(dtype):
    """Return every pair of edge values and some random pairs, as many as every variant takes."""
    edges = np.meshgrid(edge_values(dtype), edge_values(dtype))
    return [np.concatenate([edge.ravel(), random_values(dtype, 600, seed)])[:600] for seed, edge in enumerate(edges)]


def check_binary(op, function, a, b, attrs=None, **tolerance):
    dtype = "bool" if op.startswith(("Equal", "Greater", "Less")) else a.dtype
    return check_variants(op, {"a": a, "b": b}, exactly(function, dtype, a, b), attrs=attrs, **(tolerance or EXACT))


def check_variadic(op, operands):
    expected = exactly(VARIADIC_FUNCTIONS[op][0], operands[0].dtype, *operands)
    return check_variants(op, {f"x{i}": x for i, x in enumerate(operands)}, expected)


@pytest.mark.parametrize(("op", "attrs", "function", "dtypes"), BINARY_FUNCTIONS, ids=[c[0] for c in BINARY_FUNCTIONS])
def test_binary_op_is_exact_on_edge_values(op, attrs, function, dtypes):
    for dtype in dtypes:
        assert check_binary(op, function, *pairs(dtype), attrs) >= {"same_shape_vec4", "broadcast"}


@pytest.mark.parametrize("dtype", [*FLOATS, "int32"])
@pytest.mark.parametrize(("a_shape", "b_shape"), SHAPE_PAIRS)
def test_operands_broadcast(a_shape, b_shape, dtype):
    check_binary("Sub", np.subtract, random_values(dtype, a_shape), random_values(dtype, b_shape, 1))


@pytest.mark.parametrize("dtype", FLOATS)
def test_random_shapes_broadcast(dtype):
    rng = np.random.default_rng(5)
    for seed in range(100):
        shape = rng.integers(1, 5, rng.integers(1, 9))
        a_shape, b_shape = (np.where(rng.random(len(shape)) < 0.6, shape, 1)[rng.integers(2) :] for _ in range(2))
        check_binary("Sub", np.subtract, random_values(dtype, a_shape, seed), random_values(dtype, b_shape, seed + 1))


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize(
    ("b_shape", "variant"), [((), "scalar_b_vec4"), ((5,), "last_axis_broadcast_vec4"), ((120, 1), "broadcast")]
)
def test_mod_variants_agree(b_shape, variant, dtype):
    a, b = pairs(dtype)[0].reshape(120, 5), random_values(dtype, b_shape)
    assert variant in check_binary("Mod", np.fmod, a, b, {"fmod": 1})
    if dtype in INTEGERS:
        check_binary("Mod", np.mod, a, b)


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_mod_is_exact_at_any_ratio(dtype):
    values = magnitudes(dtype, 150)
    check_binary("Mod", np.fmod, values[:, None], values, {"fmod": 1})


def test_mod_of_reported_operands():
    check_binary("Mod", np.fmod, np.float32([1e10, 16777216, 7]), np.float32([3, 0.1, np.inf]), {"fmod": 1})
    check_binary("Mod", np.fmod, np.int32([-1, -5, -769]), np.int32([768]), {"fmod": 1})
    check_binary("Mod", np.mod, np.int32([-1, -5, -769]), np.int32([768]))


def test_whole_quotients_are_exact():
    divisors = np.arange(1, 201, dtype="float32")
    check_binary("Div", divide, np.outer(divisors, divisors), divisors)
    check_binary("Div", divide, np.float32([3e38, 1e10]), np.float32([2e38, -3e38]))


@pytest.mark.parametrize("exponent_dtype", NUMBERS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_real_powers_follow_c(dtype, exponent_dtype):
    bases = np.concatenate([edge_values(dtype), np.array([1.001, 0.999, -2, 7.5, 0.01], dtype)])
    a, b = (grid.ravel() for grid in np.meshgrid(bases, edge_values(exponent_dtype)))
    check_binary("Pow", np.power, a, b, rtol=2e-5 if dtype == "float32" else 1e-3, atol=1e-35)


def test_small_whole_powers_are_exact():
    check_binary("Pow", np.power, np.float32([-2, -3, -2000, 10]), np.float32([2, 3, 2, 7]))


@pytest.mark.parametrize("exponent_dtype", NUMBERS)
def test_integer_powers_wrap(exponent_dtype):
    a, b = np.int32([[-3], [-1], [0], [1], [2], [7]]), np.array([0, 1, 2, 3, 19, 22], exponent_dtype)
    check_variants("Pow", {"a": a, "b": b}, a ** b.astype("int32"))


def test_integer_powers_truncate():
    check_variants("Pow", {"a": np.int32([2, 1, -1, -1]), "b": np.int32([-1, -5, -3, -2])}, np.int32([0, 1, -1, 1]))
    check_binary("Pow", np.power, np.arange(1000, dtype="int32"), np.float32(0.5))


@pytest.mark.parametrize("dtype", [*NUMBERS, "bool", "int64"])
@pytest.mark.parametrize("shapes", [[(3, 8)] * 3, [(2, 4), (1,), (2, 4)], [(3, 1, 1), (5, 1), (7,)]])
def test_where_broadcasts_all_three(shapes, dtype):
    condition, a, b = map(random_values, ["bool", dtype, dtype], shapes, range(3), strict=True)
    check_variants("Where", {"condition": condition, "a": a, "b": b}, np.where(condition, a, b), **EXACT)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_where_covers_a_large_odd_count(dtype):
    condition, a, b = map(random_values, ["bool", dtype, dtype], [(2049, 1), (2049, 1025), ()], strict=True)
    check_variants("Where", {"condition": condition, "a": a, "b": b}, np.where(condition, a, b), **EXACT)


@pytest.mark.parametrize("op", VARIADIC_FUNCTIONS)
def test_variadic_op_on_edge_values(op):
    for dtype in VARIADIC_FUNCTIONS[op][1]:
        a, b = pairs(dtype)
        assert check_variadic(op, [a, b]) == {"same_shape_2", "broadcast", "chain"}
        assert check_variadic(op, [a[1:], b[1:], a[:0:-1]]) == {"same_shape_3", "chain"}
        assert check_variadic(op, [a, b, a[::-1], b[::-1]]) == {"same_shape_4", "chain"}


@pytest.mark.parametrize("op", VARIADIC_FUNCTIONS)
@pytest.mark.parametrize("arity", [1, 3, 9, 16])
def test_variadic_op_takes_more_operands_than_bindings(op, arity):
    shapes = [(5,), (3, 1), (), (7, 1, 5)]
    check_variadic(op, [random_values("float32", shapes[i % 4], i) for i in range(arity)])


@pytest.mark.parametrize("arity", [2, 3, 6])
def test_float16_mean_does_not_overflow(arity):
    check_variadic("Mean", [np.full(8, 60000, "float16")] * arity)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(2, 5, 320), (3, 7, 33), (2, 2, 1), (2, 0, 4)])
def test_biased_ops(shape, dtype):
    x, skip, bias = map(random_values, [dtype] * 3, [shape, shape, shape[-1:]], range(3), strict=True)

    def gelu(x):
        return x * np.vectorize(math.erfc, otypes=[float])(-x / math.sqrt(2)) / 2

    def fast_gelu(x):
        return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2

    inputs = {"X": x, "bias": bias}
    check_variants("BiasAdd", {**inputs, "skip": skip}, exactly(lambda *xs: sum(xs), dtype, x, bias, skip))
    check_variants("BiasGelu", inputs, exactly(lambda x, bias: gelu(x + bias), dtype, x, bias))
    check_variants("FastGelu", inputs, exactly(lambda x, bias: fast_gelu(x + bias), dtype, x, bias))
    check_variants("FastGelu", {"X": x}, exactly(fast_gelu, dtype, x))


@pytest.mark.parametrize(
    ("op", "shapes", "outputs"),
    [
        ("Add", {"a": (2, 3), "b": (2,)}, None),
        ("Add", {"a": (2, 3), "b": (3,)}, {"c": ("float32", (3, 3))}),
        ("Mod", {"a": (4,), "b": (4,)}, None),
        ("PRelu", {"a": (3,), "b": (2, 3)}, None),
        ("Sum", {"x0": (2,), "x1": (2,), "x2": (3,)}, None),
        ("Sum", {"x0": (2,), "x2": (2,)}, None),
        ("BiasAdd", {"X": (1, 2, 4), "bias": (2,), "skip": (1, 2, 4)}, None),
        ("BiasAdd", {"X": (2, 4), "bias": (4,), "skip": (2, 4)}, None),
        ("BiasGelu", {"X": (), "bias": (1,)}, None),
    ],
)
def test_invalid_request_is_refused(op, shapes, outputs):
    with pytest.raises(PlanError):
        library.run(op, {port: np.zeros(shape, "float32") for port, shape in shapes.items()}, outputs=outputs)
