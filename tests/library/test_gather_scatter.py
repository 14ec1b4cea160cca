"""Gathers and scatters, against NumPy."""

import numpy as np
import pytest

from kernelc.planning.errors import PlanError
from tests.library.harness import check_variants, library
from tests.library.movement import DTYPES, WIDTHS, check_exact, sample

UFUNCS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum, "mean": np.add}
OUT_OF_RANGE = [3, -4, 2**31 - 1, -(2**31), 2**30]


def picks(shape, size, seed=0):
    return np.random.default_rng(seed).integers(-size, size, shape)


def scattered(data, where, updates, reduction):
    """`data` with `updates` reduced into `where`, in a type wide enough to show rounding and overflow."""
    floating = data.dtype.kind == "f"
    total = data.astype("float64" if floating else "int64")
    UFUNCS[reduction].at(total, where, updates.astype(total.dtype))
    if reduction == "mean":
        terms = np.ones(data.shape, "int64")
        np.add.at(terms, where, 1)
        total = total / terms if floating else total // terms
    return total.astype(data.dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("run", [1, 6, 12, 40])
def test_gather(dtype, run):
    data, indices = sample((3, 7, run), dtype), picks((5, 9), 7)
    check_exact("Gather", {"data": data, "indices": indices}, data[:, indices], axis=-2)


@pytest.mark.parametrize("shape", [(), (0,), (2, 1, 2)])
def test_gather_with_indices_of_any_rank(shape):
    data, indices = sample(5), picks(shape, 5).astype("int32")
    check_exact("Gather", {"data": data, "indices": indices}, data[indices])


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("depth", [1, 3, 7])
def test_gather_nd_in_batches(dtype, depth):
    data, indices = sample((3,) + (2,) * 7, dtype), picks((3, 5, depth), 2)
    expected = data[(np.arange(3)[:, None], *np.moveaxis(indices, -1, 0))]
    check_exact("GatherND", {"data": data, "indices": indices}, expected, batch_dims=1)


def test_gather_nd_of_rank_five():
    data = np.arange(128, dtype="float16").reshape(1, 1, 4, 4, 8)
    expected = np.tile(np.arange(48, 56, dtype="float16"), (1, 1, 8, 1))
    check_exact("GatherND", {"data": data, "indices": np.tile([1, 2], (1, 1, 8, 1))}, expected, batch_dims=2)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_elements_with_indices_smaller_than_the_data(dtype, axis):
    data = sample((9, 10, 11), dtype)
    indices = np.argsort(sample((7, 9, 10)), axis) - 1
    where = list(np.indices(indices.shape))
    where[axis] = indices
    check_exact("GatherElements", {"data": data, "indices": indices}, data[tuple(where)], axis=axis)
    updates, expected = sample(indices.shape, dtype, seed=1), data.copy()
    expected[tuple(where)] = updates
    check_exact("ScatterElements", {"data": data, "indices": indices, "updates": updates}, expected, axis=axis)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("run", [1, 2, 4, 24])
def test_scatter_nd_replaces(dtype, run):
    data, updates = sample((5, 3, run), dtype), sample((3, run), dtype, seed=1)
    indices, expected = np.array([[4, 0], [-4, -1], [2, 1]]), data.copy()
    expected[tuple(indices.T)] = updates
    check_exact("ScatterND", {"data": data, "indices": indices, "updates": updates}, expected)


def test_scatter_nd_with_empty_tuples_or_no_updates():
    data, updates = sample((2, 4)), sample((1, 2, 4), seed=1)
    check_exact("ScatterND", {"data": data, "indices": picks((1, 0), 1), "updates": updates}, updates[0])
    nothing = {"data": data, "indices": picks((0, 1), 1), "updates": sample((0, 4))}
    check_exact("ScatterND", nothing, data, reduction="add")


@pytest.mark.parametrize(
    ("dtype", "reduction"), [(d, r) for d in DTYPES if d != "int64" for r in UFUNCS if (d, r) != ("bool", "mean")]
)
def test_reductions_with_duplicate_indices(dtype, reduction):
    attrs = {"reduction": reduction}
    data, indices, updates = sample((9, 8), dtype), picks((30, 1), 4), sample((30, 8), dtype, seed=1)
    expected = scattered(data, indices[:, 0], updates, reduction)
    check_variants("ScatterND", {"data": data, "indices": indices, "updates": updates}, expected, attrs=attrs)
    indices = picks((30, 8), 4)
    expected = scattered(data, (indices, np.arange(8)), updates, reduction)
    check_variants("ScatterElements", {"data": data, "indices": indices, "updates": updates}, expected, attrs=attrs)


def test_float16_updates_accumulate_in_float32():
    inputs = {"data": np.float16([0, 5, 7]), "indices": np.zeros(4096, "int64"), "updates": np.ones(4096, "float16")}
    check_exact("ScatterElements", inputs, np.float16([4096, 5, 7]), reduction="add")


@pytest.mark.parametrize("reduction", UFUNCS)
def test_reductions_carry_nan_and_infinity(reduction):
    data, indices = np.float32([1, np.nan, 2, 4]), np.array([0, 0, 1, 2, 3, 3])
    updates = np.float32([np.nan, 3, 1, np.inf, np.inf, -np.inf])
    with np.errstate(invalid="ignore"):
        expected = scattered(data, indices, updates, reduction)
    inputs = {"data": data, "indices": indices, "updates": updates}
    check_exact("ScatterElements", inputs, expected, reduction=reduction)


@pytest.mark.parametrize("index", OUT_OF_RANGE)
def test_an_index_out_of_range_touches_nothing(index):
    data = sample((2, 3, 4))
    elements, tuples = np.full((2, 1, 4), index), np.array([[0, index], [1, index]])
    check_exact("Gather", {"data": data, "indices": np.array([index])}, np.zeros((2, 1, 4), "float32"), axis=1)
    check_exact("GatherElements", {"data": data, "indices": elements}, np.zeros((2, 1, 4), "float32"), axis=1)
    check_exact("GatherND", {"data": data, "indices": tuples}, np.zeros((2, 4), "float32"))
    for reduction in ("none", "mean"):
        inputs = {"data": data, "indices": elements, "updates": sample((2, 1, 4), seed=1)}
        check_exact("ScatterElements", inputs, data, axis=1, reduction=reduction)
        inputs = {"data": data, "indices": tuples, "updates": sample((2, 4), seed=1)}
        check_exact("ScatterND", inputs, data, reduction=reduction)


@pytest.mark.parametrize(
    ("op", "indices", "updates", "attrs"),
    [
        ("Gather", (2,), None, {"axis": 2}),
        ("GatherElements", (2, 4), None, {}),
        ("GatherND", (1, 3), None, {}),
        ("GatherND", (3, 1), None, {"batch_dims": 1}),
        ("ScatterElements", (2, 3), (2, 2), {}),
        ("ScatterND", (2, 1), (2, 2), {}),
    ],
)
def test_invalid_requests_are_refused(op, indices, updates, attrs):
    inputs = {"data": sample((2, 3)), "indices": picks(indices, 1)} | ({"updates": sample(updates)} if updates else {})
    with pytest.raises(PlanError):
        library.run(op, inputs, attrs=attrs)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_thousands_of_collisions(dtype):
    indices = picks(5000, 3)
    inputs = {"data": np.zeros(3, dtype), "indices": indices, "updates": np.ones(5000, dtype)}
    ran = check_exact("ScatterElements", inputs, np.bincount(indices % 3).astype(dtype), reduction="add")
    assert ran == {"atomic", "lists"}
