"""Resize, against ONNX's reference and, where that rounds, against exact fractions."""

import numpy as np
import pytest

from kernelc.planning.errors import PlanError
from tests.library.harness import check_variants, library
from tests.library.movement import DTYPES, check_exact, sample

TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = {
    "floor": lambda n, d: n // d,
    "ceil": lambda n, d: -(-n // d),
    "round_prefer_ceil": lambda n, d: (2 * n + d) // (2 * d),
    "round_prefer_floor": lambda n, d: -((d - 2 * n) // (2 * d)),
}


def check_resize(data, **attrs):
    return check_variants("Resize", {"data": data}, attrs=attrs, atol=2e-5 if data.dtype == "float32" else None)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_every_transform(mode, transform):
    attrs = {"mode": mode, "coordinate_transformation_mode": transform}
    ran = check_resize(sample((1, 11, 7, 9)), scales=[1, 1, 2.375, 0.625], **attrs)
    assert ran == {"planes", "nearest" if mode == "nearest" else "separable"}
    check_resize(sample((2, 5, 8, 3)), sizes=[1, 16], axes=[1, -2], **attrs)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize(("antialias", "exclude_outside"), [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize("sizes", [[4, 5, 17, 3], [4, 5, 6, 31], [4, 5, 20, 40], [7, 2, 9, 8]])
def test_filters_along_one_to_four_axes(dtype, mode, antialias, exclude_outside, sizes):
    data = sample((4, 5, 17, 23), dtype)
    check_resize(data, sizes=sizes, mode=mode, antialias=antialias, exclude_outside=exclude_outside)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("roi", [[-0.25, 0.125, 0.75, 1.5], [1, 0, 0, 1], [0.25, 2, 0.25, 2]])
def test_cropping_flips_and_extrapolates(mode, roi):
    attrs = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.5}
    check_resize(sample((2, 6, 7)), roi=roi, sizes=[9, 5], axes=[1, 2], mode=mode, **attrs)


@pytest.mark.parametrize("dtype", DTYPES)
def test_nearest_moves_every_dtype_unchanged(dtype):
    data = sample((9, 3, 5), dtype)
    check_exact("Resize", data, data.repeat(2, 1).repeat(4, 2), scales=[1, 2, 4])
    assert "unchanged" in check_exact("Resize", data, data, scales=[1, 1, 1])


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int16", "int8", "uint8"])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_integers_round_and_saturate(dtype, mode):
    limits = np.iinfo(dtype)
    data = np.where(sample((2, 5, 6), "bool"), min(limits.max, 127 if limits.min else 255), max(limits.min, -128))
    for scales in ([1, 2, 2], [1, 1, 2]):
        check_resize(data.astype(dtype), scales=scales, mode=mode, coordinate_transformation_mode="asymmetric")


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(("before", "after"), [(14, 6), (6, 21), (49, 7), (100_002, 300_009)])
def test_nearest_breaks_ties_exactly(rounding, before, after):
    numerators = (2 * np.arange(after) + 1) * before - after
    expected = ROUNDINGS[rounding](numerators, 2 * after).clip(0, before - 1).astype("int32")
    check_exact("Resize", np.arange(before, dtype="int32"), expected, sizes=[after], nearest_mode=rounding)


def test_linear_keeps_fractions_on_a_long_axis():
    check_resize(sample(50_001), sizes=[70_003], mode="linear")


def test_linear_of_rank_three():
    check_exact("Resize", np.ones((1, 2, 2), "float32"), np.ones((1, 4, 4), "float32"), sizes=[1, 4, 4], mode="linear")


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_aspect_ratio(policy):
    check_resize(sample((2, 6, 9)), sizes=[10, 11], axes=[1, 2], mode="linear", keep_aspect_ratio_policy=policy)


def test_empty_results():
    check_exact("Resize", sample((0, 2, 2)), sample((0, 4, 4)), sizes=[0, 4, 4], mode="linear")
    check_exact("Resize", sample((2, 2)), sample((2, 0)), scales=[1, 0.25])


@pytest.mark.parametrize(
    "attrs",
    [
        {},
        {"scales": [2]},
        {"scales": [2, 2], "sizes": [4, 4]},
        {"scales": [1, 0]},
        {"sizes": [4], "axes": [2]},
        {"sizes": [4, 4], "coordinate_transformation_mode": "tf_crop_and_resize"},
    ],
)
def test_invalid_requests_are_refused(attrs):
    with pytest.raises(PlanError):
        library.run("Resize", {"data": sample((2, 3))}, attrs=attrs)
