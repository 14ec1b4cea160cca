"""MatMul, Gemm and MatMulNBits."""

import numpy as np
import pytest

from kernelc.planning.errors import PlanError
from tests.library.contraction import ACTIVATIONS, FLOATS, TILES, assert_tuned, tensors, widened
from tests.library.harness import check_variants, library


def matmul(inputs, activation="none"):
    wide = widened(inputs)
    return ACTIVATIONS[activation](wide["a"] @ wide["b"] + wide.get("bias", 0) + wide.get("residual", 0))


@pytest.mark.parametrize("dtype", [*FLOATS, "int32", "uint32"])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((37, 45), (45, 67)),
        ((1, 600), (600, 68)),
        ((1, 301), (301, 7)),
        ((19, 260), (260,)),
        ((131,), (131,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5, 7), (7, 9)),
        ((2, 1, 3, 1, 2, 1, 3, 4), (2, 1, 2, 1, 3, 4, 5)),
        ((3, 0), (0, 4)),
        ((0, 4), (4, 4)),
        ((2, 0, 3, 4), (1, 4, 4)),
    ],
)
def test_matmul(dtype, a, b):
    inputs = tensors(dtype, a=a, b=b)
    assert {"tiled", "direct"} <= check_variants("MatMul", inputs, matmul(inputs))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    "addends",
    [{"bias": (10,)}, {"bias": (3, 1, 10)}, {"residual": (3, 5, 10)}, {"bias": (5, 1), "residual": (3, 5, 10)}],
)
def test_matmul_fuses_bias_residual_and_activation(activation, addends):
    for a, b in [((1, 5, 150), (3, 150, 10)), ((3, 5, 9), (9, 10))]:
        inputs = tensors("float32", a=a, b=b, **addends)
        assert len(check_variants("MatMul", inputs, matmul(inputs, activation), attrs={"activation": activation})) == 3


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("tile", TILES)
@pytest.mark.parametrize("splits", [1, 5])
def test_every_tile_whole_and_split(dtype, tile, splits):
    inputs = tensors(dtype, a=(2, 131, 53), b=(2, 53, 133), bias=(133,), residual=(2, 131, 133))
    attrs = {"activation": "relu"}
    assert_tuned("MatMul", inputs, matmul(inputs, "relu"), attrs, "tiled_bias_residual", TILE=tile, SPLITS=splits)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("columns", [1, 12, 13])
def test_split_vector(dtype, columns):
    inputs = tensors(dtype, a=(2, 700), b=(700, columns), bias=(columns,))
    assert_tuned("MatMul", inputs, matmul(inputs, "gelu"), {"activation": "gelu"}, "vector_bias", SPLITS=3)


def test_float16_accumulates_in_float32():
    a = np.repeat([100, -100], 2048).astype("float16")[None]
    check_variants("MatMul", {"a": a, "b": np.ones((4096, 4), "float16")}, np.zeros((1, 4)))


def test_infinity_and_nan_stay_in_their_rows_and_columns():
    inputs = tensors("float32", a=(5, 19), b=(19, 6))
    inputs["a"][1, 0], inputs["b"][18, 2] = np.inf, np.nan
    with np.errstate(invalid="ignore"):
        check_variants("MatMul", inputs, matmul(inputs, "relu"), attrs={"activation": "relu"})


def test_a_row_of_ones_fits_in_workgroup_memory():
    inputs = {"a": np.ones((1, 256), "float32"), "b": np.ones((256, 256), "float32")}
    check_variants("MatMul", inputs, np.full((1, 256), 256.0))


def test_more_tiles_than_one_grid_axis_holds():
    inputs = tensors("float32", a=(65540, 1, 1), b=(65540, 1, 1))
    assert_tuned("MatMul", inputs, matmul(inputs), variant="vector")


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("transpose_a", [0, 1])
@pytest.mark.parametrize("transpose_b", [0, 1])
def test_gemm(dtype, transpose_a, transpose_b):
    for m, k, n, c in [(35, 21, 34, (35, 34)), (2, 132, 8, (8,)), (3, 133, 5, (3, 1)), (4, 8, 1, ())]:
        inputs = tensors(dtype, a=(k, m) if transpose_a else (m, k), b=(n, k) if transpose_b else (k, n), c=c)
        a, b, c = widened(inputs).values()
        expected = 0.5 * (a.T if transpose_a else a) @ (b.T if transpose_b else b) - 2 * c
        attrs = {"alpha": 0.5, "beta": -2.0, "transA": transpose_a, "transB": transpose_b}
        check_variants("Gemm", inputs, expected, attrs=attrs)


@pytest.mark.parametrize(("a", "c"), [((2, 3, 5, 5), (2, 1, 5, 7)), ((2, 5, 5), (7,)), ((5,), (7,))])
@pytest.mark.parametrize("transpose_a", [0, 1])
def test_gemm_of_any_rank(a, c, transpose_a):
    check_variants("Gemm", tensors("float32", a=a, b=(5, 7), c=c), attrs={"transA": transpose_a})


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
def test_integer_gemm_wraps_around(dtype):
    inputs = tensors(dtype, a=(5, 9), b=(9, 7), c=(7,))
    check_variants("Gemm", inputs, 3 * inputs["a"] @ inputs["b"] - inputs["c"], attrs={"alpha": 3.0, "beta": -1.0})


@pytest.mark.parametrize("c", [5, np.nan])
def test_gemm_ignores_c_when_beta_is_zero(c):
    inputs = {name: np.float32([[value]]) for name, value in {"a": 2, "b": 3, "c": c}.items()}
    check_variants("Gemm", inputs, np.float32([[6]]), attrs={"beta": 0.0})


def packed(codes, bits):
    """Packs the last axis into bytes, lowest code first."""
    flags = (codes[..., None] >> np.arange(bits) & 1).reshape(*codes.shape[:-1], -1)
    return np.packbits(flags, axis=-1, bitorder="little")


def quantized_case(dtype, a, columns, bits, block_size, zero_points):
    rng = np.random.default_rng(bits)
    blocks = -(-a[-1] // block_size)
    inputs = tensors(dtype, a=a, scales=(columns, blocks), bias=(columns,))
    inputs["scales"] /= 2**bits
    codes = rng.integers(0, 2**bits, (columns, blocks, block_size))
    inputs["b"] = packed(codes, bits)
    zeros = rng.integers(0, 2**bits, (columns, blocks)) if zero_points else np.full((columns, blocks), 2 ** (bits - 1))
    if zero_points == "packed":
        inputs["zero_points"] = packed(zeros, bits)
    elif zero_points == "float":
        zeros = inputs["zero_points"] = (zeros + 0.25).astype(dtype)
    weights = (codes - zeros[..., None].astype(float)) * inputs["scales"][..., None]
    expected = matmul(inputs | {"b": weights.reshape(columns, -1)[:, : a[-1]].T})
    return inputs, expected, {"K": a[-1], "N": columns, "bits": bits, "block_size": block_size}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zero_points", [None, "packed", "float"])
def test_matmul_nbits(dtype, bits, zero_points):
    for a, columns, block_size in [((2, 3, 48), 7, 16), ((1, 2096), 5, 32), ((9, 75), 35, 32)]:
        inputs, expected, attrs = quantized_case(dtype, a, columns, bits, block_size, zero_points)
        check_variants("MatMulNBits", inputs, expected, attrs=attrs)


@pytest.mark.parametrize("tile", TILES)
def test_every_tile_dequantizes(tile):
    inputs, expected, attrs = quantized_case("float32", (131, 75), 133, 4, 32, "packed")
    assert_tuned("MatMulNBits", inputs, expected, attrs, TILE=tile)


@pytest.mark.parametrize(
    ("op", "dtype", "shapes", "attrs"),
    [
        ("MatMul", "float32", {"a": (2, 3), "b": (4, 2)}, {}),
        ("MatMul", "float32", {"a": (), "b": (4, 2)}, {}),
        ("MatMul", "float32", {"a": (2, 3), "b": (3, 2), "bias": (3,)}, {}),
        ("MatMul", "float32", {"a": (2, 3), "b": (3, 2), "residual": (2,)}, {}),
        ("MatMul", "int32", {"a": (2, 3), "b": (3, 2)}, {"activation": "gelu"}),
        ("Gemm", "float32", {"a": (2, 3), "b": (3, 2)}, {"transA": 1}),
        ("Gemm", "float32", {"a": (2, 3), "b": (1, 3, 2)}, {}),
        ("Gemm", "float32", {"a": (1, 3), "b": (3, 2), "c": (2, 2)}, {}),
        ("Gemm", "int32", {"a": (2, 3), "b": (3, 2)}, {"alpha": 0.5}),
    ],
)
def test_invalid_requests_are_refused(op, dtype, shapes, attrs):
    with pytest.raises(PlanError):
        library.run(op, tensors(dtype, **shapes), attrs=attrs)
