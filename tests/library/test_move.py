"""Views, strided copies, padding, Concat and Split, against NumPy."""

import numpy as np
import pytest

from kernelc.planning.errors import PlanError
from tests.library.harness import library
from tests.library.movement import DTYPES, WIDTHS, check_exact, sample


def random_shape(rng, rank):
    return tuple(int(size) for size in rng.choice([1, 2, 3, 4, 8] if rank < 5 else [1, 2, 3], rank))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("last", [3, 6, 12, 8])
def test_reshape_copies_in_every_unit(dtype, last):
    data = sample((5, 37, last), dtype)
    check_exact("Reshape", data, data.reshape(5, -1), shape=[0, -1])


@pytest.mark.parametrize(
    ("op", "shape", "attrs", "result"),
    [
        ("Reshape", (1, 1), {"shape": []}, ()),
        ("Reshape", (0, 3), {"shape": [3, 0], "allowzero": 1}, (3, 0)),
        ("Reshape", (0, 3), {"shape": [-1, 3]}, (0, 3)),
        ("Flatten", (), {"axis": 0}, (1, 1)),
        ("Flatten", (2, 3, 4), {"axis": 3}, (24, 1)),
        ("Flatten", (2, 3, 4), {"axis": -1}, (6, 4)),
        ("Squeeze", (1, 3, 1, 2), {}, (3, 2)),
        ("Squeeze", (1, 3, 1, 2), {"axes": [-2]}, (1, 3, 2)),
        ("Squeeze", (), {}, ()),
        ("Unsqueeze", (), {"axes": [0]}, (1,)),
        ("Unsqueeze", (2, 3), {"axes": [-1, 0, 2]}, (1, 2, 1, 3, 1)),
    ],
)
def test_views(op, shape, attrs, result):
    data = sample(shape)
    check_exact(op, data, data.reshape(result), **attrs)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_transpose_variant(dtype):
    data = sample((3, 36, 2, 68), dtype)
    ran = check_exact("Transpose", data, data.transpose(0, 3, 2, 1), perm=[0, 3, 2, 1])
    assert ran == ({"strided"} if dtype == "int64" else {"blocks", "tiles", "strided"})


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("shape", [(67, 131), (2, 1500), (1500, 3), (4, 600), (600, 4), (), (5,), (0, 3)])
def test_transpose_of_awkward_matrices(dtype, shape):
    data = sample(shape, dtype)
    check_exact("Transpose", data, data.T)


def test_random_permutations():
    rng = np.random.default_rng(1)
    for trial in range(60):
        data = sample(random_shape(rng, 2 + trial % 7), WIDTHS[trial % 3])
        perm = rng.permutation(data.ndim).tolist()
        check_exact("Transpose", data, data.transpose(perm), perm=perm)


def test_transpose_of_rank_five():
    data = np.arange(8, dtype="float32").reshape(2, 1, 2, 1, 2)
    check_exact("Transpose", data, np.float32([0, 4, 2, 6, 1, 5, 3, 7]).reshape(data.shape))


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("block", [1, 3, 4])
@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_depth_and_space_are_inverses(dtype, block, mode):
    deep = sample((2, 3 * block * block, 5, 12), dtype)
    if mode == "DCR":
        blocks = deep.reshape(2, block, block, 3, 5, 12).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = deep.reshape(2, 3, block, block, 5, 12).transpose(0, 1, 4, 2, 5, 3)
    wide = blocks.reshape(2, 3, 5 * block, 12 * block)
    check_exact("DepthToSpace", deep, wide, blocksize=block, mode=mode)
    check_exact("SpaceToDepth", wide, deep, blocksize=block, mode=mode)


def test_random_slices():
    rng = np.random.default_rng(2)
    for trial in range(80):
        data = sample(tuple(rng.choice([1, 5, 8, 16], 1 + trial % 4)), WIDTHS[trial % 3])
        axes = rng.permutation(data.ndim)[: rng.integers(1, 3)].tolist()
        steps = rng.choice([1, 1, 1, 2, 3, -1, -2], len(axes)).tolist()
        starts = [int(rng.choice([0, 1, 2, 4, -(2**63)] if step > 0 else [-1, 3, 2**63 - 1])) for step in steps]
        ends = [int(rng.choice([-1, 4, 12, 2**63 - 1] if step > 0 else [0, 1, -(2**63)])) for step in steps]
        ranges = dict(zip(axes, map(slice, starts, ends, steps, strict=True), strict=True))
        expected = data[tuple(ranges.get(axis, slice(None)) for axis in range(data.ndim))]
        axes = [axis - data.ndim * (trial % 2) for axis in axes]
        check_exact("Slice", data, expected, starts=starts, ends=ends, axes=axes, steps=steps)


def test_random_expansions_and_tilings():
    rng = np.random.default_rng(3)
    for trial in range(36):
        shape = random_shape(rng, trial % 9)
        data = sample([size if rng.random() < 0.6 else 1 for size in shape[trial % 2 :]], WIDTHS[trial % 4 % 3])
        check_exact("Expand", data, np.broadcast_to(data, shape), shape=list(shape))
        repeats = rng.integers(1, 4, data.ndim).tolist()
        check_exact("Tile", data, np.tile(data, repeats), repeats=repeats)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_expanded_booleans_keep_their_tail(width):
    data = np.array([[True], [False], [True]])
    check_exact("Expand", data, np.repeat(data, width, axis=1), shape=[1, width])


def test_tile_zero_times():
    check_exact("Tile", sample((2, 3)), sample((0, 6)), repeats=[0, 2])


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_random_padding_and_cropping(mode):
    rng = np.random.default_rng(4)
    for trial in range(30):
        data = sample(tuple(rng.choice([3, 5, 8], 1 + trial % 4)), WIDTHS[trial % 3])
        pads = rng.choice([0, 0, 0, -1, 1, 2, 4, 8], (2, data.ndim))
        cropped = data[tuple(map(slice, -pads[0].clip(max=0), data.shape + pads[1].clip(max=0), strict=True))]
        check_exact("Pad", data, np.pad(cropped, pads.clip(min=0).T, mode), pads=pads.ravel().tolist(), mode=mode)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("margin", [1, 2, 4, 8])
def test_pad_with_a_value(dtype, margin):
    data, value = sample((3, 8), dtype), sample((), dtype, seed=3)
    expected = np.pad(data, [(0, 0), (margin, 8)], constant_values=value)
    check_exact("Pad", {"data": data, "constant_value": value}, expected, pads=[margin, 8], axes=[-1])


@pytest.mark.parametrize("dtype", WIDTHS)
def test_pad_of_nothing_is_all_margin(dtype):
    empty, value = sample((0, 8), dtype), sample((), dtype)
    check_exact("Pad", empty, np.zeros((3, 8), dtype), pads=[1, 0, 2, 0])
    check_exact("Pad", {"data": empty, "constant_value": value}, np.full((3, 8), value), pads=[1, 0, 2, 0])
    check_exact("Pad", sample(3, dtype), np.zeros(1, dtype), pads=[-4, 2])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(2, 19, 23), (3, 9, 8)])
def test_trilu(dtype, shape):
    data = sample(shape, dtype)
    for k in (-40, -2, 0, 3, 40):
        check_exact("Trilu", data, np.triu(data, k), k=k)
        check_exact("Trilu", data, np.tril(data, k), k=k, upper=0)


def check_parts(lengths, run, dtype):
    parts = {f"part{i}": sample((3, length, run), dtype, seed=i) for i, length in enumerate(lengths)}
    whole = np.concatenate(list(parts.values()), axis=1)
    joined = check_exact("Concat", parts, whole, axis=-2)
    assert check_exact("Split", {"whole": whole}, parts, axis=1, split=list(lengths)) == joined
    return joined


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("run", [1, 2, 4, 24])
def test_concat_and_split_in_every_unit(dtype, run):
    assert check_parts([5, 1, 71], run, dtype) == {"together_3", "one_by_one"}


@pytest.mark.parametrize("dtype", WIDTHS)
def test_concat_and_split_with_an_empty_part(dtype):
    check_parts([0, 3], 8, dtype)


@pytest.mark.parametrize("count", [1, 2, 4, 5, 6, 7, 16])
def test_concat_and_split_of_many_parts(count):
    check_parts([1 + 3 * i % 5 for i in range(count)], 2, "float16")


def test_concat_of_more_inputs_than_bindings():
    check_exact("Concat", {f"part{i}": np.float32([i]) for i in range(8)}, np.arange(8, dtype="float32"), axis=0)


def test_concat_of_large_images():
    parts = {f"part{i}": np.full((1, 64, 440, 440), i + 1, "float32") for i in range(2)}
    whole = library.run("Concat", parts, attrs={"axis": 1})["whole"]
    assert (whole[:, :64] == 1).all()
    assert (whole[:, 64:] == 2).all()


def test_uneven_split():
    whole = sample(7)
    check_exact("Split", {"whole": whole}, {f"part{i}": whole[2 * i : 2 * i + 2] for i in range(4)}, num_outputs=4)


@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        ("Reshape", {"shape": [5, -1]}),
        ("Reshape", {"shape": [-1, -1, 24]}),
        ("Reshape", {"shape": [-2, -12]}),
        ("Flatten", {"axis": 4}),
        ("Squeeze", {"axes": [0]}),
        ("Unsqueeze", {"axes": [0, -5]}),
        ("Transpose", {"perm": [0, 1, 1]}),
        ("Transpose", {"perm": [0, 1]}),
        ("Expand", {"shape": [5]}),
        ("Tile", {"repeats": [2, 2]}),
        ("Tile", {"repeats": [1.5, 1, 1]}),
        ("Flatten", {"axis": 0.5}),
        ("Slice", {"starts": [0.5], "ends": [2]}),
        ("Pad", {"pads": [0.5, 0.5], "axes": [0]}),
        ("Slice", {"starts": [0], "ends": [1], "steps": [0]}),
        ("Slice", {"starts": [0], "ends": [1], "axes": [3]}),
        ("Pad", {"pads": [1, 1]}),
        ("Pad", {"pads": [-3, 0], "axes": [0]}),
        ("Pad", {"pads": [-2, 1], "axes": [0], "mode": "edge"}),
        ("DepthToSpace", {"blocksize": 1}),
    ],
)
def test_invalid_requests_are_refused(op, attrs):
    with pytest.raises(PlanError):
        library.run(op, {"data": sample((2, 3, 4))}, attrs=attrs)


def test_mismatched_parts_are_refused():
    with pytest.raises(PlanError):
        library.run("Concat", {"part0": sample((2, 3)), "part1": sample((3, 3))}, attrs={"axis": 1})
    with pytest.raises(PlanError):
        library.run("Split", {"whole": sample(6)}, attrs={"split": [2, 3]}, outputs={"part1": None})


@pytest.mark.parametrize("width", [383, 384, 385, 1001])
def test_rows_about_as_long_as_an_invocation_reaches(width):
    data = sample((2, 5, width), "float16")
    check_exact("Slice", data, data[:, 1:, ::-1], starts=[1, -1], ends=[5, -2000], axes=[1, 2], steps=[1, -1])
    check_exact("Tile", data, np.tile(data, (2, 1, 3)), repeats=[2, 1, 3])
    check_exact("Trilu", data, np.triu(data, width - 9), k=width - 9)
    check_exact("Pad", data, np.pad(data, [(0, 0), (2, 1), (0, 1)], "edge"), pads=[0, 2, 0, 0, 1, 1], mode="edge")
