from itertools import product

import numpy as np
import pytest

from kernelc.planning.errors import PlanError
from tests.library.harness import check_variants, library

INF, NAN = np.inf, np.nan
LOWEST = np.finfo(np.float32).min
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float16"])


def normal(shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def all_variants(op):
    return set(library.signature(op).variants)


def log_softmax(x, axis):
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def unit_norm(x, axis, p=2):
    norm = np.linalg.norm(x, p, axis, keepdims=True)
    return x / np.where(norm == 0, 1, norm)


ALONG_AXIS = {
    "Softmax": lambda x, axis: np.exp(log_softmax(x, axis)),
    "LogSoftmax": log_softmax,
    "LpNormalization": unit_norm,
}


def check_along_axis(op, x, **attrs):
    with np.errstate(all="ignore"):
        expected = ALONG_AXIS[op](x.astype(np.float64), **attrs)
    # Probabilities are small, so the usual absolute tolerance would hide anything.
    return check_variants(op, {"x": x}, expected, attrs=attrs, atol=1e-7 if op == "Softmax" else None)


def standardized(x, axes, epsilon=1e-5, centred=True):
    x = x.astype(np.float64)
    mean = x.mean(axes, keepdims=True) * centred
    inverse = 1 / np.sqrt(np.square(x - mean).mean(axes, keepdims=True) + epsilon)
    return (x - mean) * inverse, mean, inverse


def by_channel(vector, x):
    return vector.astype(np.float64).reshape(-1, *[1] * (x.ndim - 2))


@each_dtype
@pytest.mark.parametrize("op", ALONG_AXIS)
def test_every_variant_along_an_axis(op, dtype):
    ran = set()
    for shape in [(37, 20), (2, 20004), (3, 50, 12)]:
        ran |= check_along_axis(op, normal(shape, dtype) * 3, axis=1)
    assert ran == all_variants(op)


@pytest.mark.parametrize(
    "shape", [(1, 1), (300, 3), (5, 197), (3, 4096), (2, 4100), (1, 16384), (2, 1000, 24), (1, 2500, 7), (0, 3), (3, 0)]
)
def test_softmax_sizes(shape):
    x = normal(shape)
    if x.size:
        check_along_axis("Softmax", x, axis=1)
    else:
        check_variants("Softmax", {"x": x}, x)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_masks_and_non_finite_logits(op):
    rows = [[LOWEST] * 4, [-INF, 0, -INF, 1], [-INF] * 4, [1, NAN, 2, 3], [1, INF, 2, 3], [10000, 10001, 10002, -10000]]
    check_along_axis(op, np.float32(rows), axis=-1)
    check_along_axis(op, np.float32([[LOWEST, LOWEST]]), axis=1)
    check_along_axis(op, np.float32([[-INF] * 19998 + [0, 1]]), axis=1)


def test_log_probabilities_near_zero_keep_their_digits():
    gaps = np.float64([[3], [5], [12], [40]])
    x = np.float32(gaps * [0, -1, -9, -9])
    check_variants("LogSoftmax", {"x": x}, x - np.log1p(np.exp(-gaps) + 2 * np.exp(-9 * gaps)), atol=0)


@pytest.mark.parametrize("p", [1, 2])
def test_norms_neither_overflow_nor_underflow(p):
    rows = np.float32([[3, -4, 0, 1]]) * np.float32([[0], [1e-30], [1e-12], [1], [1e18], [8e37]])
    check_along_axis("LpNormalization", rows, axis=1, p=p)


@each_dtype
def test_batch_normalization(dtype):
    ran = set()
    for shape in [(2, 3, 4, 5), (3, 5, 7), (4, 3, 5), (301, 12), (2, 2, 9004), (5, 3, 1, 1), (0, 3, 2)]:
        x = normal(shape, dtype)
        scale, b, mean, variance = (np.abs(normal(shape[1], dtype, seed)) for seed in range(4))
        expected = (x - by_channel(mean, x)) / np.sqrt(by_channel(variance, x) + 0.01) * by_channel(
            scale, x
        ) + by_channel(b, x)
        inputs = {"x": x, "scale": scale, "b": b, "inputMean": mean, "inputVar": variance}
        ran |= check_variants("BatchNormalization", inputs, expected, attrs={"epsilon": 0.01, "momentum": 0.5})
    assert ran == all_variants("BatchNormalization")


def check_instances(x):
    scale, b = normal((2, x.shape[1]), x.dtype, 1)
    expected = standardized(x, tuple(range(2, x.ndim)))[0] * by_channel(scale, x) + by_channel(b, x)
    return check_variants("InstanceNormalization", {"input": x, "scale": scale, "b": b}, expected)


@each_dtype
def test_instance_normalization(dtype):
    ran = set()
    for shape in [(2, 3, 4, 5), (7, 9, 1), (3, 5, 7, 7), (1, 2, 5000), (1, 2, 200, 202)]:
        ran |= check_instances(normal(shape, dtype))
    assert ran == all_variants("InstanceNormalization")


def test_float16_squares_do_not_overflow():
    check_instances(np.resize(np.float16([10, -10]), (1, 1, 64, 64)))
    check_instances(np.resize(np.float16([60000, -60000]), (1, 1, 64)))


@pytest.mark.parametrize("length", [12, 1000, 50000])
def test_variance_survives_a_large_mean_and_an_outlier(length):
    x = normal((1, 4, length)) + np.float32([[1e4], [-1e6], [0], [0]])
    x[0, 2, 0] = 1e5
    x[0, 3] = 12345.678
    check_instances(x)


@each_dtype
def test_group_normalization(dtype):
    ran = set()
    for shape, groups in [((2, 6, 4, 5), 3), ((3, 8, 7), 2), ((5, 4), 1), ((1, 4, 10004), 2)]:
        x = normal(shape, dtype)
        scale, bias = normal((2, shape[1]), dtype, 1)
        expected = standardized(x.reshape(shape[0], groups, -1), 2)[0].reshape(shape) * by_channel(
            scale, x
        ) + by_channel(bias, x)
        ran |= check_variants(
            "GroupNormalization", {"x": x, "scale": scale, "bias": bias}, expected, attrs={"num_groups": groups}
        )
    assert ran == all_variants("GroupNormalization")


def check_layer(x, axis, scale_shape, bias_shape=None, statistics=()):
    scale = normal(scale_shape, x.dtype, 1)
    b = None if bias_shape is None else normal(bias_shape, x.dtype, 2)
    y, mean, inverse = standardized(x, tuple(range(axis % x.ndim, x.ndim)))
    expected = {"y": y * scale + (0 if b is None else b)} | {
        name: {"mean": mean, "inv_std": inverse}[name] for name in statistics
    }
    return check_variants("LayerNormalization", {"x": x, "scale": scale, "b": b}, expected, attrs={"axis": axis})


@each_dtype
def test_layer_normalization(dtype):
    x = normal((7, 3, 20), dtype)
    ran = check_layer(x, -1, (20,)) | check_layer(x, 1, (1, 3, 20), (3, 20))
    assert ran == all_variants("LayerNormalization")
    check_layer(x, -1, (20,), statistics=["inv_std"])
    check_layer(normal((2, 20001), dtype), 1, (20001,), (20001,), ["mean", "inv_std"])


@pytest.mark.parametrize(
    ("scale_shape", "bias_shape"), [((), (4,)), ((4, 4), (4, 1)), ((2, 1, 4), None), ((4, 1), None)]
)
def test_layer_normalization_broadcasts_its_operands(scale_shape, bias_shape):
    for axis in range(3):
        check_layer(normal((2, 4, 4)), axis, scale_shape, bias_shape, ["mean"])


@each_dtype
@pytest.mark.parametrize("scale_dtype", ["float32", "float16"])
def test_rms_normalization(dtype, scale_dtype):
    ran = set()
    for shape, scale_shape in [
        ((9, 3, 20), (3, 20)),
        ((5, 2, 202), (2, 202)),
        ((2, 2, 1502), (2, 1502)),
        ((2, 2, 9001), (2, 1)),
    ]:
        x, scale = normal(shape, dtype) * 300, normal(scale_shape, scale_dtype, 1)
        expected = standardized(x, (1, 2), centred=False)[0] * scale
        ran |= check_variants("RMSNormalization", {"x": x, "scale": scale}, expected, attrs={"axis": -2})
    assert ran == all_variants("RMSNormalization")


def check_skip(op, shape, skip_shape, dtype, ports):
    inputs = {"input": normal(shape, dtype), "skip": normal(skip_shape, dtype, 1)}
    inputs |= {
        name: normal(shape[-1], dtype, 2 + n)
        for n, name in enumerate(["gamma", "beta", "bias"])
        if name in ["gamma", *ports]
    }
    total = inputs["input"].astype(np.float64) + inputs["skip"] + inputs.get("bias", 0)
    y, mean, inverse = standardized(total, -1, 1e-12, centred=op == "SkipLayerNormalization")
    optional = {name: value for name, value in [("sum", total), ("mean", mean), ("inv_std", inverse)] if name in ports}
    return check_variants(op, inputs, {"output": y * inputs["gamma"] + inputs.get("beta", 0), **optional})


@pytest.mark.parametrize(
    ("op", "optional"),
    [("SkipLayerNormalization", ["beta", "bias", "sum"]), ("SkipSimplifiedLayerNormalization", ["bias", "sum"])],
)
def test_skip_normalization(op, optional):
    ran = set()
    for chosen in product(*([None, name] for name in optional)):
        ran |= check_skip(op, (2, 5, 36), (2, 5, 36), "float32", chosen)
    assert ran == all_variants(op)
    check_skip(op, (3, 5, 36), (1, 5, 36), "float16", optional)
    check_skip(op, (3, 2, 17001), (2, 17001), "float32", [*optional, "mean", "inv_std"])


@pytest.mark.parametrize(
    ("op", "shapes", "attrs"),
    [
        ("Softmax", {"x": (2, 3)}, {"axis": 2}),
        ("InstanceNormalization", {"input": (2, 3), "scale": (3,), "b": (3,)}, {}),
        ("InstanceNormalization", {"input": (2, 3, 4), "scale": (3,), "b": (2,)}, {}),
        ("GroupNormalization", {"x": (2, 6, 4), "scale": (6,), "bias": (6,)}, {"num_groups": 4}),
        ("GroupNormalization", {"x": (2, 6, 4), "scale": (6,), "bias": (6,)}, {"num_groups": 0}),
        ("LayerNormalization", {"x": (2, 3), "scale": (2,)}, {}),
        ("SkipLayerNormalization", {"input": (2, 3, 4), "skip": (2, 1, 4), "gamma": (4,)}, {}),
        (
            "BatchNormalization",
            {"x": (2, 3), "scale": (3,), "b": (3,), "inputMean": (3,), "inputVar": (3,)},
            {"training_mode": 1},
        ),
    ],
)
def test_invalid_requests_are_refused(op, shapes, attrs):
    with pytest.raises(PlanError):
        library.run(op, {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}, attrs=attrs)
