"""Pooling, against a direct reading of the specification."""

import itertools
import math

import numpy as np
import pytest

from kernelc.planning.errors import PlanError
from tests.library.harness import check_variants, library
from tests.library.movement import check_exact, sample


def windows(x, kernel_shape, strides=None, dilations=None, pads=None, ceil_mode=0):
    """For each output position: its taps inside the image, and how many there are with the padding."""
    rank = x.ndim - 2
    ones, pads = [1] * rank, pads or [0] * 2 * rank
    axes = []
    for size, kernel, stride, dilation, begin, end in zip(
        x.shape[2:], kernel_shape, strides or ones, dilations or ones, pads[:rank], pads[rank:], strict=True
    ):
        span = (kernel - 1) * dilation + 1
        count = (math.ceil if ceil_mode else math.floor)((size + begin + end - span) / stride) + 1
        starts = [start for start in range(-begin, count * stride - begin, stride) if start < size or not ceil_mode]
        taps = [range(start, start + span, dilation) for start in starts]
        axes.append([([tap for tap in padded if 0 <= tap < size], len(padded)) for padded in taps])
    shape = x.shape[:2] + tuple(map(len, axes))
    cells = [tuple(zip(*cell, strict=True)) for cell in itertools.product(*axes)]
    return shape, [((..., *np.ix_(*taps)), math.prod(counts)) for taps, counts in cells]


def check_average(x, count_include_pad=0, **attrs):
    shape, cells = windows(x, **attrs)
    values = [(x[taps].reshape(*shape[:2], -1).astype("float64"), padded) for taps, padded in cells]
    means = [window.sum(-1) / (padded if count_include_pad else window.shape[-1]) for window, padded in values]
    expected = np.stack(means, -1).reshape(shape).astype(x.dtype)
    return check_variants("AveragePool", {"x": x}, expected, attrs=attrs | {"count_include_pad": count_include_pad})


def check_maximum(x, storage_order=0, **attrs):
    shape, cells = windows(x, **attrs)
    spatial = x.shape[2:]
    numbers = np.arange(math.prod(spatial)).reshape(spatial, order="F" if storage_order else "C")
    numbers = numbers + numbers.size * np.arange(math.prod(shape[:2])).reshape(shape[:2] + (1,) * len(spatial))

    def at_maxima(tensor):
        flat = [[array[taps].reshape(*shape[:2], -1) for array in (x, tensor)] for taps, _ in cells]
        return np.stack([np.take_along_axis(b, a.argmax(-1, keepdims=True), -1) for a, b in flat], 2).reshape(shape)

    expected = {"y": at_maxima(x), "indices": at_maxima(numbers)}
    check_exact("MaxPool", {"x": x}, expected, storage_order=storage_order, **attrs)
    return check_exact("MaxPool", {"x": x}, expected["y"], **attrs)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "uint8"])
@pytest.mark.parametrize("side", [2, 3, 5])
@pytest.mark.parametrize("stride", [1, 2])
def test_square_windows(dtype, side, stride):
    x = sample((2, 3, 14, 11), dtype)
    attrs = {"kernel_shape": [side, side], "strides": [stride, stride], "pads": [1, side // 2, 0, 1], "ceil_mode": 1}
    assert check_maximum(x, **attrs) >= {"strips", "windows"}
    if x.dtype.kind == "f":
        assert check_average(x, **attrs) == {"strips", "separable", "windows"}
        check_average(x, count_include_pad=1, **attrs)


def test_random_windows():
    rng = np.random.default_rng(0)
    for trial in range(24):
        rank = [1, 2, 3, 2, 6, 2][trial % 6]
        kernel = rng.integers(1, 3 if rank > 3 else 5, rank)
        attrs = {
            "kernel_shape": kernel.tolist(),
            "strides": rng.integers(1 + (rank > 3), 4, rank).tolist(),
            "dilations": rng.integers(1, 3, rank).tolist(),
            "pads": rng.integers(0, kernel, (2, rank)).ravel().tolist(),
            "ceil_mode": trial // 6 % 2,
        }
        x = sample((2, 2, *(2 * kernel + rng.integers(-1, 2, rank) + 1)), "float16" if trial % 5 == 0 else "float32")
        check_maximum(x, storage_order=trial // 12, **attrs)
        check_average(x, count_include_pad=trial // 12, **attrs)


@pytest.mark.parametrize(("auto_pad", "pads"), [("SAME_UPPER", [0, 1]), ("SAME_LOWER", [1, 0]), ("VALID", [0, 0])])
def test_automatic_padding(auto_pad, pads):
    x, attrs = sample((1, 2, 8)), {"kernel_shape": [3], "strides": [2]}
    explicit = library.run("MaxPool", {"x": x}, attrs=attrs | {"pads": pads})["y"]
    check_exact("MaxPool", {"x": x}, explicit, auto_pad=auto_pad, **attrs)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_non_finite_values_and_ties(dtype):
    x = np.full((1, 4, 6, 6), -np.inf, dtype)
    x[0, 1] = np.where(sample((6, 6), "bool"), 0.0, -0.0)
    x[0, 2:] = sample((2, 6, 6))
    x[0, 2, 0, 0], x[0, 2, 4, 4], x[0, 3, 2, 2] = np.nan, -np.nan, np.inf
    check_maximum(x, kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    check_average(x, kernel_shape=[3, 3], pads=[1, 1, 1, 1])


def test_float16_sums_do_not_overflow():
    check_average(np.full((1, 1, 5, 5), 60000, "float16"), kernel_shape=[3, 3])


def test_empty_batch():
    check_exact("MaxPool", {"x": sample((0, 2, 4, 4))}, sample((0, 2, 3, 3)), kernel_shape=[2, 2])


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("shape", [(3, 5, 7, 7), (1, 2, 8), (1, 2, 201, 203), (2, 1, 2, 3, 4)])
def test_global_pools(dtype, shape):
    x, spatial = sample(shape, dtype) + 3, tuple(range(2, len(shape)))
    check_variants("GlobalAveragePool", {"x": x}, x.mean(spatial, "float64", keepdims=True).astype(dtype))
    check_exact("GlobalMaxPool", {"x": x}, x.max(spatial, keepdims=True))


@pytest.mark.parametrize(
    "attrs",
    [{"kernel_shape": [2]}, {"kernel_shape": [5, 1]}, {"strides": [0, 1]}, {"pads": [1, 1]}, {"pads": [-1] * 4}],
)
def test_invalid_requests_are_refused(attrs):
    with pytest.raises(PlanError):
        library.run("MaxPool", {"x": sample((1, 1, 4, 4))}, attrs={"kernel_shape": [2, 2]} | attrs)
