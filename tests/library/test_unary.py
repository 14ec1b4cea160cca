"""Unary ops against their definitions in 64-bit arithmetic."""

import math

import numpy as np
import pytest

from kernelc.planning.errors import PlanError
from tests.library.elementwise_data import (
    FLOATS,
    INTEGERS,
    NUMBERS,
    SIGNED,
    edge_values,
    exactly,
    magnitudes,
    random_values,
)
from tests.library.harness import check_variants, library

erfc = np.vectorize(math.erfc)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softplus(x):
    return np.logaddexp(0, x)


def elu(x, alpha):
    return np.where(x > 0, x, alpha * np.expm1(x))


def shrink(x, bias, lambd):
    return np.where(x < -lambd, x + bias, np.where(x > lambd, x - bias, 0))


def tanh_gelu(x):
    return x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


REAL_FUNCTIONS = [
    ("Abs", {}, np.abs),
    ("Acos", {}, np.arccos),
    ("Acosh", {}, np.arccosh),
    ("Asin", {}, np.arcsin),
    ("Asinh", {}, np.arcsinh),
    ("Atan", {}, np.arctan),
    ("Atanh", {}, np.arctanh),
    ("Ceil", {}, np.ceil),
    ("Celu", {"alpha": 2.0}, lambda x: 2 * elu(x / 2, 1)),
    ("Cos", {}, np.cos),
    ("Cosh", {}, np.cosh),
    ("Elu", {"alpha": 0.5}, lambda x: elu(x, 0.5)),
    ("Erf", {}, np.vectorize(math.erf)),
    ("Exp", {}, np.exp),
    ("Floor", {}, np.floor),
    ("Gelu", {}, lambda x: x * erfc(-x / math.sqrt(2)) / 2),
    ("Gelu", {"approximate": "tanh"}, tanh_gelu),
    ("HardSigmoid", {"alpha": 0.25, "beta": 0.75}, lambda x: np.clip(x / 4 + 0.75, 0, 1)),
    ("HardSwish", {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    ("LeakyRelu", {"alpha": 0.125}, lambda x: np.where(x < 0, x / 8, x)),
    ("Log", {}, np.log),
    ("Mish", {}, lambda x: x * np.tanh(softplus(x))),
    ("Neg", {}, np.negative),
    ("QuickGelu", {}, lambda x: x * sigmoid(1.702 * x)),
    ("Reciprocal", {}, np.reciprocal),
    ("Relu", {}, lambda x: np.maximum(x, 0)),
    ("Round", {}, np.rint),
    ("Selu", {"alpha": 2.0, "gamma": 3.0}, lambda x: 3 * elu(x, 2)),
    ("Shrink", {"bias": 0.25}, lambda x: shrink(x, 0.25, 0.5)),
    ("Sigmoid", {}, sigmoid),
    ("Sign", {}, np.sign),
    ("Sin", {}, np.sin),
    ("Sinh", {}, np.sinh),
    ("Softplus", {}, softplus),
    ("Softsign", {}, lambda x: x / (1 + np.abs(x))),
    ("Sqrt", {}, np.sqrt),
    ("Swish", {"alpha": 0.5}, lambda x: x * sigmoid(x / 2)),
    ("Tan", {}, np.tan),
    ("Tanh", {}, np.tanh),
    ("ThresholdedRelu", {"alpha": 2.0}, lambda x: np.where(x > 2, x, 0)),
]
INTEGER_FUNCTIONS = [
    ("Abs", {}, np.abs, INTEGERS),
    ("BitwiseNot", {}, np.invert, INTEGERS),
    ("Neg", {}, np.negative, SIGNED),
    ("Not", {}, np.logical_not, ["bool"]),
    ("Relu", {}, lambda x: np.maximum(x, 0), SIGNED),
    ("Shrink", {"bias": 2.5, "lambd": 2.5}, lambda x: shrink(x, 2.5, 2.5), INTEGERS),
    ("Sign", {}, np.sign, INTEGERS),
]
# Purely relative, down to results that are subnormal or have a subnormal factor.
TOLERANCES = {"float32": {"rtol": 2e-5, "atol": 1e-35}, "float16": {"rtol": 1e-3, "atol": 6e-8}}
ONNX_CODES = {"float32": 1, "uint8": 2, "int8": 3, "int16": 5, "int32": 6, "bool": 9, "float16": 10, "uint32": 12}


def sample(dtype):
    """Return edge cases and random values, as many as every variant takes."""
    parts = [edge_values(dtype), random_values(dtype, 1000)]
    if dtype in FLOATS:
        near_one = 1 + np.outer([1, -1], np.geomspace(1e-7, 0.5, 100)).ravel()
        halves = np.arange(-200, 200) / 2
        parts += [magnitudes(dtype, 1000), near_one, -near_one, halves, halves * np.pi]
    values = np.concatenate(parts).astype(dtype)
    return np.resize(values, (4, len(values) // 4 + 1))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("op", "attrs", "function"), REAL_FUNCTIONS, ids=[case[0] for case in REAL_FUNCTIONS])
def test_real_function_is_accurate_over_the_whole_range(op, attrs, function, dtype):
    x = sample(dtype)
    ran = check_variants(op, {"x": x}, exactly(function, dtype, x), attrs=attrs, **TOLERANCES[dtype])
    assert ran == {"vec4", "words"}


@pytest.mark.parametrize(
    ("op", "attrs", "function", "dtypes"), INTEGER_FUNCTIONS, ids=[c[0] for c in INTEGER_FUNCTIONS]
)
def test_integer_function_wraps(op, attrs, function, dtypes):
    for dtype in dtypes:
        x = sample(dtype)
        check_variants(op, {"x": x}, exactly(function, dtype, x), attrs=attrs)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "shape", [(), (0,), (3, 0, 2), (1,), (2,), (3,), (5,), (1025,), (4099,), (1, 2, 1, 3, 1, 1, 2, 1)]
)
def test_any_count_is_covered(shape, dtype):
    x = random_values(dtype, shape)
    check_variants("Neg", {"x": x}, -x, rtol=0, atol=0)


def test_whole_roots_are_exact():
    roots = np.arange(4096, dtype="float32")
    check_variants("Sqrt", {"x": roots * roots}, roots, rtol=0, atol=0)


def test_a_folded_grid_covers_every_element():
    x = random_values("float32", 65536 * 4 + 5)
    y = library.run("Relu", {"x": x}, tunables={"WORKGROUP_SIZE": 4, "WORDS": 1})["y"]
    np.testing.assert_array_equal(y, np.maximum(x, 0))


@pytest.mark.parametrize("dtype", FLOATS)
def test_non_finite_values_are_detected(dtype):
    x = sample(dtype)
    check_variants("IsNaN", {"x": x}, np.isnan(x))
    check_variants("IsInf", {"x": x}, np.isinf(x))
    check_variants("IsInf", {"x": x}, np.isposinf(x), attrs={"detect_negative": 0})
    check_variants("IsInf", {"x": x}, np.isneginf(x), attrs={"detect_positive": 0})


@pytest.mark.parametrize("source", ONNX_CODES)
def test_cast_converts_between_all_dtypes(source):
    for dtype, code in ONNX_CODES.items():
        x = sample(source)
        if source in FLOATS and dtype in INTEGERS:
            limits = np.iinfo(dtype)  # ONNX leaves values out of range undefined.
            x = np.where((x.astype(float) >= limits.min) & (x.astype(float) <= limits.max), x, 0)
        check_variants("Cast", {"x": x}, exactly(np.asarray, dtype, x), attrs={"to": code}, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [*NUMBERS, "bool", "int64"])
def test_identity_copies(dtype):
    for count in (12, 13):
        x = random_values(dtype, count)
        check_variants("Identity", {"x": x}, x, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize(("low", "high"), [(1, 7), (7, 1), (2, None), (None, 2), (None, None)])
def test_clip_takes_either_bound(low, high, dtype):
    bounds = {name: np.array(value, dtype) for name, value in (("min", low), ("max", high)) if value is not None}
    for x in (sample(dtype), np.resize(edge_values(dtype), 15)):
        check_variants("Clip", {"x": x, **bounds}, np.clip(x, low, high), rtol=0, atol=0)


def test_clip_takes_an_infinite_bound():
    x = np.float32([-5, 5])
    check_variants("Clip", {"x": x, "min": np.float32(-np.inf), "max": np.float32(3e38)}, x, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("op", "inputs", "options"),
    [
        ("Exp", {}, {"outputs": {"y": ("float32", (3, 2))}}),
        ("Cast", {}, {"attrs": {"to": 6}, "outputs": {"y": ("float16", (2, 3))}}),
        ("Clip", {"min": np.zeros(3, "float32")}, {}),
    ],
)
def test_invalid_request_is_refused(op, inputs, options):
    with pytest.raises(PlanError):
        library.run(op, {"x": np.zeros((2, 3), "float32"), **inputs}, **options)
