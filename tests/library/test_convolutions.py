"""Conv and ConvTranspose."""

import numpy as np
import pytest

from kernelc.planning.errors import PlanError
from tests.library.contraction import ACTIVATIONS, FLOATS, TILES, assert_tuned, tensors, widened
from tests.library.harness import check_variants, library


def convolve(op, inputs, attrs):
    """Adds one tap at a time: Conv gathers a strided window of x, and ConvTranspose scatters into one of y."""
    wide = widened(inputs)
    x, w, groups = wide["x"], wide["w"], attrs.get("group", 1)
    rank = x.ndim - 2
    strides, dilations = (np.array(attrs.get(name, [1] * rank)) for name in ("strides", "dilations"))
    before, after = np.reshape(attrs.get("pads", [0] * 2 * rank), (2, rank))
    span = (np.array(w.shape[2:]) - 1) * dilations + 1
    x, w = x.reshape(len(x), groups, -1, *x.shape[2:]), w.reshape(groups, -1, *w.shape[1:])

    def window(tap, counts):
        starts = tap * dilations
        return (..., *map(slice, starts, starts + (counts - 1) * strides + 1, strides, strict=True))

    if op == "Conv":
        x = np.pad(x, [(0, 0)] * 3 + list(zip(before, after, strict=True)))
        sizes = (x.shape[3:] - span) // strides + 1
        y = sum(np.einsum("ngc...,gmc->ngm...", x[window(t, sizes)], w[..., *t]) for t in np.ndindex(w.shape[3:]))
    else:
        sizes = np.array(x.shape[3:])
        whole = (sizes - 1) * strides + span + attrs.get("output_padding", 0)
        y = np.zeros((len(x), groups, w.shape[2], *whole))
        for tap in np.ndindex(w.shape[3:]):
            y[window(tap, sizes)] += np.einsum("ngc...,gcm->ngm...", x, w[..., *tap])
        y = y[..., *map(slice, before, whole - after, strict=True)]
    y = y.reshape(len(y), -1, *y.shape[3:]) + np.reshape(wide.get("bias", 0), (-1, *[1] * rank))
    return ACTIVATIONS[attrs.get("activation", "none")](y + wide.get("residual", 0))


def check(op, inputs, **attrs):
    return check_variants(op, inputs, convolve(op, inputs, attrs), attrs=attrs)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("x", "w", "attrs"),
    [
        ((2, 19, 9, 7), (35, 19, 3, 3), {"pads": [1, 1, 1, 1]}),
        ((2, 5, 9, 7), (6, 5, 1, 1), {"strides": [2, 3]}),
        ((2, 5, 4, 3), (6, 5, 1, 1), {"pads": [0, 0, 1, 0]}),
        ((1, 3, 20, 21), (5, 3, 7, 7), {"pads": [3, 3, 3, 3], "strides": [2, 2]}),
        ((3, 4, 31), (6, 2, 5), {"group": 2, "dilations": [3], "pads": [2, 7]}),
        ((1, 2, 4, 5, 6), (3, 2, 2, 3, 2), {"pads": [1, 0, 1, 0, 2, 1], "strides": [2, 1, 2]}),
        ((1, 2, 2, 3, 2, 3, 2, 3), (2, 2, 2, 2, 1, 2, 2, 3), {"pads": [1, 0] * 6}),
    ],
)
def test_conv(dtype, x, w, attrs):
    assert {"tiled_bias", "direct_bias"} <= check("Conv", tensors(dtype, x=x, w=w, bias=w[:1]), **attrs)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("side", [3, 5, 7])
@pytest.mark.parametrize("stride", [1, 2])
def test_depthwise(dtype, side, stride):
    inputs = tensors(dtype, x=(2, 3, 13, 10), w=(6, 1, side, side), bias=(6,))
    assert "depthwise_bias" in check("Conv", inputs, group=3, strides=[stride] * 2, pads=[1, 2, 3, 0])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("pads", [[0, 0, 0, 0], [1, 1, 1, 1], [2, 0, 5, 3]])
def test_winograd(dtype, pads):
    y = (3, 7, 9 + pads[0] + pads[2], 12 + pads[1] + pads[3])
    inputs = tensors(dtype, x=(3, 5, 11, 14), w=(7, 5, 3, 3), bias=(7,), residual=y)
    assert "winograd_bias_residual" in check("Conv", inputs, pads=pads, activation="relu")


def test_infinity_and_nan_reach_only_the_windows_that_hold_them():
    inputs = tensors("float32", x=(2, 3, 9, 9), w=(2, 3, 3, 3))
    inputs["x"][0, 1, 0, 0], inputs["x"][0, 2, 5, 4], inputs["x"][1, 0, 8, 7] = np.inf, -np.inf, np.nan
    assert "winograd" in check("Conv", inputs, pads=[1] * 4)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("seed", range(30))
def test_random_geometry(op, seed):
    rng = np.random.default_rng(seed)
    rank, groups, channels, filters, images = rng.integers(1, 4, 5)
    kernel, strides, dilations = rng.integers(1, 5, (3, rank))
    sizes = rng.integers(3, 7, rank) + ((kernel - 1) * dilations if op == "Conv" else 0)
    attrs = {"group": groups, "strides": strides, "dilations": dilations, "pads": rng.integers(0, 2, 2 * rank)}
    w = (groups * filters, channels) if op == "Conv" else (groups * channels, filters)
    if op == "ConvTranspose":
        attrs["output_padding"] = rng.integers(0, strides)
    inputs = tensors("float32", x=(images, groups * channels, *sizes), w=(*w, *kernel), bias=(groups * filters,))
    check(op, inputs, **{name: value.tolist() for name, value in attrs.items()})


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("addends", [(), ("bias",), ("residual",), ("bias", "residual")])
def test_fused_residual_and_activation(op, dtype, addends):
    shapes = {"bias": (4,), "residual": (2, 4, 5, 6)}
    inputs = tensors(dtype, x=(2, 4, 5, 6), w=(4, 1, 3, 3), **{name: shapes[name] for name in addends})
    check(op, inputs, group=4, pads=[1] * 4, activation="relu")


@pytest.mark.parametrize(
    ("op", "w"), [("Conv", (130, 7, 3, 3)), ("Conv", (130, 7, 1, 1)), ("ConvTranspose", (7, 130, 3, 3))]
)
@pytest.mark.parametrize("tile", TILES)
def test_every_tile_whole_and_split(op, w, tile):
    inputs, attrs = tensors("float32", x=(3, 7, 15, 16), w=w, bias=(130,)), {"strides": [2, 2], "activation": "relu"}
    for splits in (1, 3):
        assert_tuned(op, inputs, convolve(op, inputs, attrs), attrs, "tiled_bias", TILE=tile, SPLITS=splits)


@pytest.mark.parametrize(
    ("op", "attrs", "explicit"),
    [
        ("Conv", {"auto_pad": "SAME_UPPER"}, {"pads": [0, 1, 1, 1]}),
        ("Conv", {"auto_pad": "SAME_LOWER"}, {"pads": [1, 1, 0, 1]}),
        ("Conv", {"auto_pad": "VALID"}, {}),
        ("ConvTranspose", {"auto_pad": "SAME_UPPER"}, {"pads": [0, 0, 1, 1]}),
        ("ConvTranspose", {"auto_pad": "SAME_LOWER"}, {"pads": [1, 1, 0, 0]}),
        ("ConvTranspose", {"output_shape": [10, 12]}, {"pads": [2, 0, 1, 0], "output_padding": [0, 1]}),
    ],
)
def test_padding_worked_out_from_sizes(op, attrs, explicit):
    inputs, strides = tensors("float32", x=(1, 2, 6, 5), w=(2, 2, 3, 3)), {"strides": [2, 2]}
    check_variants(op, inputs, convolve(op, inputs, explicit | strides), attrs=attrs | strides)


@pytest.mark.parametrize("channels", [58254, 58255])
def test_taps_on_both_sides_of_the_deepest_reciprocal(channels):
    rng = np.random.default_rng(0)
    x, w = rng.integers(-1, 2, (2, 1, channels, 3, 3)).astype("float32")
    assert_tuned("Conv", {"x": x, "w": w}, np.full((1, 1, 1, 1), np.vdot(x, w)), variant="direct")


def test_a_stride_longer_than_the_output_launches_only_its_phases():
    inputs, attrs = tensors("float32", x=(1, 2, 2), w=(2, 3, 900)), {"strides": [1000], "pads": [899, 998]}
    check("ConvTranspose", inputs, **attrs)
    assert library.plan("ConvTranspose", inputs, attrs, variant="tiled").passes[0].dispatch == (3, 1, 1)


@pytest.mark.parametrize(
    "attrs", [{}, {"strides": [2, 3], "dilations": [2, 2], "pads": [1, 2, 0, 1], "output_padding": [1, 1]}]
)
@pytest.mark.parametrize("height", [1, 2])
def test_transposing_a_lone_input_position(attrs, height):
    check("ConvTranspose", tensors("float32", x=(3, 5, height, 1), w=(5, 2, 4, 4)), **attrs)


def test_empty_tensors():
    inputs = tensors("float32", x=(0, 2, 4, 4), w=(2, 2, 3, 3))
    check_variants("Conv", inputs, np.zeros((0, 2, 2, 2)))
    check_variants("ConvTranspose", inputs, np.zeros((0, 2, 6, 6)))
    inputs = tensors("float32", x=(1, 0, 3, 3), w=(2, 0, 3, 3), bias=(2,))
    check_variants("Conv", inputs, inputs["bias"].reshape(1, 2, 1, 1))


def test_float16_volume():
    ones = np.ones((1, 1, 2, 2, 2), "float16")
    check_variants("Conv", {"x": ones, "w": ones}, np.full((1, 1, 1, 1, 1), 8.0))


def test_bias_follows_the_channel_axis():
    inputs = {
        "x": np.ones((1, 2, 2, 2), "float32"),
        "w": np.ones((2, 2, 1, 1), "float32"),
        "bias": np.float32([10, 20]),
    }
    check_variants("Conv", inputs, np.repeat([12.0, 22.0], 4).reshape(1, 2, 2, 2))


def test_float16_coordinates_past_2048():
    x = (np.arange(2050) % 2).astype("float16").reshape(1, 1, 1, -1)
    check_variants("ConvTranspose", {"x": x, "w": np.ones((1, 1, 1, 1), "float16")}, x)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize(
    ("shapes", "attrs"),
    [
        ({"w": (3, 3, 3, 3)}, {}),
        ({"w": (4, 4, 3)}, {}),
        ({"bias": (3,)}, {}),
        ({"residual": (4,)}, {}),
        ({}, {"group": 3}),
        ({}, {"group": 0}),
        ({}, {"auto_pad": "SAME_LOWER", "pads": [0, 1, 0, 1]}),
        ({}, {"kernel_shape": [2, 2]}),
        ({}, {"strides": [0, 1]}),
        ({}, {"pads": [-1, 0, 0, 0]}),
    ],
)
def test_invalid_requests_are_refused(op, shapes, attrs):
    with pytest.raises(PlanError):
        library.run(op, tensors("float32", **{"x": (1, 4, 5, 5), "w": (4, 4, 3, 3)} | shapes), attrs=attrs)
