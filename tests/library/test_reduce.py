import numpy as np
import pytest

from kernelc.planning.errors import PlanError
from tests.library.harness import check_variants, library

INF, NAN = np.inf, np.nan
PACKINGS = {"rows_vec4", "columns_vec4", "scalar"}

REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceProd": np.prod,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceL1": lambda x, **how: np.abs(x).sum(**how),
    "ReduceL2": lambda x, **how: np.sqrt(np.square(x).sum(**how)),
    "ReduceSumSquare": lambda x, **how: np.square(x).sum(**how),
    "ReduceLogSum": lambda x, **how: np.log(x.sum(**how)),
    "ReduceLogSumExp": np.logaddexp.reduce,
}


def with_dtypes(*ops):
    return [(op, dtype) for op in ops for dtype in library.signature(op).inputs["x"].dtypes]


def sample(shape, dtype, seed=0):
    """Small whole numbers: every sum is exact, and ties are common."""
    low = -9 if np.dtype(dtype).kind in "fi" else 0
    return np.random.default_rng(seed).integers(low, 2 if dtype == "bool" else 10, shape).astype(dtype)


def check_reduction(op, x, axes, keepdims=1):
    wide = x.astype(np.float64 if x.dtype.kind == "f" else np.int64)
    with np.errstate(all="ignore"):
        expected = np.asarray(REDUCTIONS[op](wide, axis=tuple(axes), keepdims=bool(keepdims))).astype(x.dtype)
    return check_variants(op, {"x": x}, expected, attrs={"axes": list(axes), "keepdims": keepdims})


@pytest.mark.parametrize(("op", "dtype"), with_dtypes(*REDUCTIONS))
def test_every_variant_of_a_reduction(op, dtype):
    ran = set()
    for shape, axes in [((3, 33000), [1]), ((2, 37, 12), [1]), ((5, 3, 8), [0, 2])]:
        x = sample(shape, dtype)
        if op == "ReduceLogSum":
            x = np.abs(x)
        elif op == "ReduceProd":
            x = np.where(np.random.default_rng(1).random(shape) < 8 / x.size, 3, 1).astype(dtype)
        elif op in ("ReduceMax", "ReduceMin") and dtype != "bool":
            x.flat[7], x.flat[-1] = 100, 101 if np.dtype(dtype).kind == "u" else -100
        elif dtype == "float16":
            x /= 16
        ran |= check_reduction(op, x, axes)
    assert ran == PACKINGS | {f"strided_{packing}" for packing in PACKINGS}


def test_random_shapes_and_axes():
    random = np.random.default_rng(2)
    for seed in range(60):
        rank = random.integers(1, 9)
        shape = random.choice([1, 2, 3, 4] if rank > 4 else [1, 3, 4, 8, 17, 20], rank)
        axes = [
            int(axis - rank * random.integers(2)) for axis in random.permutation(rank)[: random.integers(1, rank + 1)]
        ]
        check_reduction("ReduceSum", sample(shape, "int32", seed), axes, keepdims=seed % 2)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((100,), [0]),
        ((300007,), [0]),
        ((9001, 36), [0]),
        ((3, 20011, 3), [1]),
        ((70, 3, 1004), [0, 2]),
        ((2, 3, 2, 3, 2, 3, 2, 4), [1, 3, 5, 7]),
        ((2, 3, 2, 3, 2, 3, 2, 4), [0, 2, 4, 6]),
    ],
)
def test_long_and_alternating_axes(shape, axes):
    check_reduction("ReduceSum", sample(shape, "float32"), axes)


def test_no_axes_means_all_of_them_or_none():
    x = sample((3, 4), "float32")
    check_variants("ReduceSumSquare", {"x": x}, np.square(x).sum(keepdims=True))
    check_variants("ReduceSumSquare", {"x": x}, np.square(x), attrs={"noop_with_empty_axes": 1})
    check_variants("ReduceSumSquare", {"x": np.float32(3)}, np.float32(9))


@pytest.mark.parametrize(
    ("op", "dtype", "identity"),
    [
        ("ReduceSum", "float32", 0),
        ("ReduceProd", "int32", 1),
        ("ReduceLogSum", "float32", -INF),
        ("ReduceLogSumExp", "float16", -INF),
        *(
            ("ReduceMax", *case)
            for case in [("float16", -INF), ("int32", -(2**31)), ("int8", -128), ("uint32", 0), ("bool", False)]
        ),
        *(
            ("ReduceMin", *case)
            for case in [("float32", INF), ("int32", 2**31 - 1), ("int8", 127), ("uint8", 255), ("bool", True)]
        ),
    ],
)
def test_an_empty_set_gives_the_identity(op, dtype, identity):
    check_variants(op, {"x": np.zeros((2, 0, 4), dtype)}, np.full((2, 1, 4), identity, dtype), attrs={"axes": [1]})


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin", "ReduceSum", "ReduceLogSumExp"])
def test_nan_and_infinities(op):
    rows = [[1, NAN, 3, 2], [-INF] * 4, [INF, 1, INF, 0], [-INF, 2, INF, 1], [-INF, 1000, 1000, -5]]
    check_reduction(op, np.float32(rows), [1])


def test_float16_accumulates_in_float32():
    check_reduction("ReduceMean", np.full((2, 4096), 1000, np.float16), [1])
    check_reduction("ReduceL2", np.full((2, 64), 300, np.float16), [1])


def test_integers_wrap_around():
    check_reduction("ReduceSum", np.int32([2**31 - 1, 5, 0, 1]), [0])
    check_reduction("ReduceProd", np.uint32([2**16 + 1, 2**16 + 3, 1, 1]), [0])


@pytest.mark.parametrize(("op", "dtype"), with_dtypes("ArgMax", "ArgMin"))
def test_positions_of_extremes(op, dtype):
    find = np.argmax if op == "ArgMax" else np.argmin
    ran = set()
    for shape in [(3, 33000), (2, 37, 12)]:
        x = sample(shape, dtype)
        ran |= check_variants(op, {"x": x}, find(x, 1), attrs={"axis": 1, "keepdims": 0})
        last = shape[1] - 1 - find(np.flip(x, 1), 1, keepdims=True)
        check_variants(op, {"x": x}, last, attrs={"axis": 1 - len(shape), "select_last_index": 1})
    assert ran == PACKINGS


@pytest.mark.parametrize(("op", "find"), [("ArgMax", np.argmax), ("ArgMin", np.argmin)])
def test_positions_at_the_ends_of_the_range(op, find):
    floats = np.float32([[1, NAN, INF, NAN], [-INF] * 4, [INF] * 4, [-0.0, 0, -0.0, 0], [0, -0.0, 0, -0.0]])
    for x in [floats, np.int32([[-(2**31)] * 4, [0, 2**31 - 1, -(2**31), 0]]), np.uint32([[0] * 4, [2**32 - 1] * 4])]:
        check_variants(op, {"x": x}, find(x, 1, keepdims=True), attrs={"axis": 1})


def check_scan(x, axis, exclusive=0, reverse=0):
    ordered = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    sums = np.cumsum(ordered, 0, np.float64 if x.dtype.kind == "f" else np.int64)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    expected = np.moveaxis(sums[:: -1 if reverse else 1], 0, axis).astype(x.dtype)
    return check_variants(
        "CumSum", {"x": x}, expected, attrs={"axis": axis, "exclusive": exclusive, "reverse": reverse}
    )


@pytest.mark.parametrize("dtype", library.signature("CumSum").inputs["x"].dtypes)
def test_every_variant_of_the_scan(dtype):
    assert check_scan(sample((2, 40004), dtype), 1) | check_scan(sample((2, 3001, 36), dtype), -2) == PACKINGS


@pytest.mark.parametrize("reverse", [0, 1])
@pytest.mark.parametrize("exclusive", [0, 1])
def test_scan_directions(exclusive, reverse):
    for shape, axis in [
        ((1,), 0),
        ((301, 20), 1),
        ((3, 7004), 1),
        ((50008,), 0),
        ((2500, 40), 0),
        ((5, 9, 3), 1),
        ((2, 0), 1),
    ]:
        check_scan(sample(shape, "int32"), axis, exclusive, reverse)
    x = sample((400,), "float32")
    x[200] = INF
    check_scan(x, 0, exclusive, reverse)


def check_top(x, k, axis=-1, largest=1):
    _, ranks = np.unique(x, return_inverse=True)
    order = np.argsort(-ranks.reshape(x.shape) if largest else ranks.reshape(x.shape), axis, kind="stable").take(
        range(k), axis
    )
    expected = {"values": np.take_along_axis(x, order, axis), "indices": order}
    return check_variants(
        "TopK", {"x": x}, expected, attrs={"K": [k], "axis": axis, "largest": largest}, rtol=0, atol=0
    )


@pytest.mark.parametrize("dtype", library.signature("TopK").inputs["x"].dtypes)
def test_every_variant_of_top_k(dtype):
    assert check_top(sample((2, 7001), dtype), 50) | check_top(sample((3, 37, 5), dtype), 4, 1, largest=0) == {
        "select",
        "merge_sort",
    }


@pytest.mark.parametrize(
    ("shape", "k"),
    [
        ((1,), 1),
        ((301, 9), 2),
        ((70, 64), 64),
        ((3, 3073), 128),
        ((80001,), 128),
        ((2, 5003), 300),
        ((17001,), 17001),
        ((2, 5), 0),
    ],
)
def test_top_k_sizes(shape, k):
    check_top(np.random.default_rng(3).standard_normal(shape, np.float32), k)


def test_top_k_when_the_best_values_share_lanes():
    check_top(-(np.arange(3072, dtype=np.int32) % 256), 128)
    check_top(np.zeros(6200, np.uint32), 100)


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_ranks_nan_highest(largest):
    check_top(np.float32([0, NAN, -INF, INF, -0.0, NAN, 1]), 6, largest=largest)


@pytest.mark.parametrize(
    ("op", "shape", "attrs"),
    [
        ("ReduceSum", (2, 3), {"axes": [2]}),
        ("ReduceSum", (2, 3), {"axes": [1, -1]}),
        ("ArgMax", (2, 3), {"axis": -3}),
        ("ArgMax", (2, 0), {"axis": 1}),
        ("CumSum", (), {"axis": 0}),
        ("TopK", (2, 3), {"K": [4]}),
        ("TopK", (2, 3), {"K": [-1]}),
    ],
)
def test_invalid_requests_are_refused(op, shape, attrs):
    with pytest.raises(PlanError):
        library.run(op, {"x": np.zeros(shape, np.float32)}, attrs=attrs)
