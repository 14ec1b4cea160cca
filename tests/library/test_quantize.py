"""QuantizeLinear and DequantizeLinear, against NumPy's correctly rounded arithmetic."""

import numpy as np
import pytest

from kernelc.planning.errors import PlanError
from tests.library.harness import check_variants, library
from tests.library.movement import check_exact, sample

# The input's shape, the scale's, and the attributes.
GRANULARITIES = [
    ((), (), {}),
    ((5, 260), (1,), {}),
    ((3, 7, 51), (7,), {}),
    ((6, 10), (10,), {"axis": -1}),
    ((2, 7, 6), (2, 3, 6), {"block_size": 3}),
    ((3, 5, 8), (5,), {}),
    ((3, 20), (3, 3), {"block_size": 8}),
    ((3, 33), (3, 2), {"block_size": 32}),
]


def spread(values, shape, attrs):
    """Scales or zero points, ready to broadcast against the input."""
    if values.size == 1:
        return values.reshape(())
    axis = attrs.get("axis", 1) % len(shape)
    if "block_size" in attrs:
        return values.take(np.arange(shape[axis]) // attrs["block_size"], axis)
    return values.reshape(-1, *[1] * (len(shape) - axis - 1))


def quantized(x, scale, zero_point):
    precision = "float16" if scale.dtype == "float16" else "float32"
    limits = np.iinfo(zero_point.dtype)
    with np.errstate(over="ignore"):
        steps = np.rint(x.astype(precision) / scale.astype(precision)).astype("float64")
    return np.clip(steps + zero_point, limits.min, limits.max).astype(zero_point.dtype)


@pytest.mark.parametrize(("shape", "scale_shape", "attrs"), GRANULARITIES)
@pytest.mark.parametrize(
    ("source", "precision", "target"),
    [
        ("float32", "float32", "uint8"),
        ("float32", "float16", "int16"),
        ("float16", "float16", "int8"),
        ("float16", "float32", "int16"),
        ("int32", "int32", "int8"),
    ],
)
def test_quantize(shape, scale_shape, attrs, source, precision, target):
    x = (sample(shape) * 400).astype(source)
    scale, zero = (abs(sample(scale_shape)) * 3 + 1).astype(precision), sample(scale_shape, target)
    expected = quantized(x, spread(scale, shape, attrs), spread(zero, shape, attrs))
    check_exact("QuantizeLinear", {"x": x, "scale": scale, "zero_point": zero}, expected, **attrs)
    expected = quantized(x, spread(scale, shape, attrs), np.zeros((), target))
    attrs = attrs | {"output_dtype": {"uint8": 0, "int8": 3, "int16": 5}[target]}
    check_variants("QuantizeLinear", {"x": x, "scale": scale}, expected, attrs=attrs, outputs={"y": (target, shape)})


@pytest.mark.parametrize(("shape", "scale_shape", "attrs"), GRANULARITIES)
@pytest.mark.parametrize("source", ["uint8", "int8", "int16", "int32"])
@pytest.mark.parametrize("target", ["float32", "float16"])
def test_dequantize(shape, scale_shape, attrs, source, target):
    x, zero = sample(shape, source), sample(scale_shape, source, seed=1)
    scale = (sample(scale_shape) * (2.0**-18 if source == "int32" else 0.125)).astype(target)
    factor = spread(scale, shape, attrs).astype("float64")
    check_variants("DequantizeLinear", {"x": x, "scale": scale}, (x * factor).astype(target), attrs=attrs)
    if source != "int32":
        expected = ((x.astype("float64") - spread(zero, shape, attrs)) * factor).astype(target)
        check_variants("DequantizeLinear", {"x": x, "scale": scale, "zero_point": zero}, expected, attrs=attrs)


def test_quotients_at_and_beside_ties():
    scale = np.abs(sample(97)) + np.float32(0.01)
    scale[:30] = np.arange(1, 31)
    ties = (np.arange(-100, 100, dtype="float32")[:, None] + 0.5) * scale
    x, zero = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)]), np.zeros(97, "int8")
    check_exact("QuantizeLinear", {"x": x, "scale": scale, "zero_point": zero}, quantized(x, scale, zero))


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_huge_values_saturate(precision):
    inputs = {"x": np.float32([np.inf, -np.inf, 3e38, -3e38]), "scale": np.array(0.25, precision)}
    check_exact("QuantizeLinear", inputs | {"zero_point": np.int8(3)}, np.int8([127, -128, 127, -128]))


def test_precision_overrides_the_scale():
    inputs = {"x": np.float32([2049]), "scale": np.float32(1), "zero_point": np.int16(0)}
    check_exact("QuantizeLinear", inputs, np.int16([2048]), precision=10)
    check_exact("QuantizeLinear", inputs | {"scale": np.float16(1)}, np.int16([2049]), precision=1)


@pytest.mark.parametrize(
    ("scale", "zero", "attrs"),
    [((4,), (4,), {}), ((6,), (), {}), ((6,), (6,), {"axis": 2}), ((4, 2), (4, 2), {"block_size": 2})],
)
def test_invalid_requests_are_refused(scale, zero, attrs):
    inputs = {"x": sample((4, 6), "uint8"), "scale": sample(scale), "zero_point": sample(zero, "uint8")}
    with pytest.raises(PlanError):
        library.run("DequantizeLinear", inputs, attrs=attrs)
