"""Ops run on arrays and on device tensors."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kernelc import PlanError
from kernelc.planning.dtypes import DTYPES
from kernelc.runtime import Device, Library, MisuseError, Tensor

ONES = np.ones(5, np.float32)


def assert_same(actual, expected):
    assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (1,), (3,), (5, 7)])
def test_every_dtype_survives_the_trip(toys, dtype, shape):
    bits = np.random.default_rng(0).integers(-(2**62), 2**62, shape)
    x = np.asarray(bits % 2001 - 1000 if "float" in dtype else bits % 2 if dtype == "bool" else bits).astype(dtype)
    assert_same(toys.run("Copy", {"x": x})["y"], x)
    assert_same(toys.tensor(x).numpy(), x)


def test_strided_and_big_endian_arrays(toys):
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    for view in (x.T, x[::2, ::-3], np.broadcast_to(x[0], (3, 6)), x.astype(">f4")):
        assert_array_equal(toys.run("Copy", {"x": view})["y"], view)


def test_a_folded_grid(toys):
    x = np.arange(65_535 * 64 + 100, dtype=np.int32)
    assert toys.plan("Copy", {"x": x}).passes[0].dispatch == (65_535, 2, 1)
    assert_same(toys.run("Copy", {"x": x})["y"], x)


def test_zeroed_scratch_is_zeroed_for_every_call(toys):
    x = toys.tensor(np.arange(100, dtype=np.int32))
    before = toys.device.queue.submissions
    totals = [toys.run("Total", {"x": x})["y"] for _ in range(3)]
    assert toys.device.queue.submissions - before == 3, "the first pass asks for a submission"
    assert [total.numpy().item() for total in totals] == [4950] * 3


def test_an_in_place_port_changes_a_tensor_but_not_an_array(toys):
    array = np.int32([1, 2])
    assert_same(toys.run("Increment", {"x": array})["x"], np.int32([2, 3]))
    tensor = toys.tensor(array)
    assert toys.run("Increment", {"x": tensor})["x"] is tensor
    assert_same(tensor.numpy(), array + 1)


def test_a_view_op_shares_memory_unless_given_an_output(toys):
    x = toys.tensor(np.ones((2, 3), np.float32))
    view = toys.run("Flatten", {"x": x})["y"]
    copy = toys.run("Flatten", {"x": x}, outputs={"y": toys.empty("float32", [6])})["y"]
    assert not toys.prepare("Flatten", {"x": x}, outputs={"y": x.reshape([6])}).commands
    x.write(np.zeros((2, 3), np.float32))
    assert (view.numpy().tolist(), copy.numpy().tolist()) == ([0] * 6, [1] * 6)


def test_optional_ports(toys):
    assert list(toys.run("Optional", {"x": ONES, "bias": None})) == ["y"]
    assert_same(toys.run("Optional", {"x": ONES, "bias": np.float32([2])})["y"], ONES + 2)
    for outputs in (["twice"], {"twice": None}, {"twice": (np.float32, (5,))}):
        assert_same(toys.run("Optional", {"x": ONES}, outputs=outputs)["twice"], ONES * 2)


def test_int64_projection(toys):
    fits, huge = np.int64([-(2**31), 2**31 - 1]), np.int64([2**31, -(2**40)])
    assert_same(toys.run("Checked", {"x": fits})["y"], fits)
    assert_same(toys.run("Checked", {"x": fits.astype(np.int32)})["y"], fits)
    assert_same(toys.run("Checked", {"x": toys.tensor(fits)})["y"].numpy(), fits)
    assert_same(toys.run("Saturating", {"x": huge})["y"], fits[::-1])
    for value in (huge, toys.tensor(huge)):
        with pytest.raises(MisuseError, match=r"input `x` holds -1099511627776, which does not fit the int32"):
            toys.run("Checked", {"x": value})


def test_packed_bytes(toys):
    x = np.arange(249, 256, dtype=np.uint8)
    assert toys.upload("Unpack", {"x": x})["x"].nbytes == 7
    assert_same(toys.run("Unpack", {"x": x})["y"], x)
    assert_same(toys.run("Unpack", {"x": toys.tensor(x)})["y"].numpy(), x)


def test_attributes_that_compare_equal_are_not_confused(toys):
    signs = [np.signbit(toys.run("Scale", {"x": ONES}, attrs={"by": by})["y"][0]) for by in (0.0, -0.0, 0.0)]
    assert signs == [False, True, False]


def test_variant_pinning(toys):
    assert toys.prepare("Add", {"x": ONES, "z": ONES}, variant="backward").plan.variant == "backward"
    with pytest.raises(PlanError, match="did you mean `backward`"):
        toys.run("Add", {"x": ONES, "z": ONES}, variant="backwards")


def test_calls_on_tensors_are_batched_and_reuse_their_bindings(toys):
    total = one = toys.tensor(ONES)
    toys.device.synchronize()
    submissions, bound = toys.device.queue.submissions, len(toys.device.bound)
    for _ in range(200):
        total = toys.run("Add", {"x": total, "z": one})["y"]
    assert isinstance(total, Tensor)
    assert toys.device.queue.submissions - submissions <= 4
    assert len(toys.device.bound) - bound <= 3
    assert_same(np.asarray(total), ONES * 201)


def test_a_recording_is_one_submission_and_replays_on_new_data(toys):
    x = toys.tensor(ONES)
    triple = toys.prepare("Scale", {"x": x}, attrs={"by": 3})
    before = toys.device.queue.submissions
    with toys.record() as sequence:
        triple.run()
        total = triple.outputs["y"]
        for _ in range(100):
            total = toys.run("Add", {"x": total, "z": x})["y"]
    assert toys.device.queue.submissions - before == 1
    assert_same(total.numpy(), ONES * 103)
    bystanders = [toys.tensor(ONES) for _ in range(10)]
    x.write(ONES * 2)
    sequence.run()
    assert_same(total.numpy(), ONES * 206)
    assert all((each.numpy() == 1).all() for each in bystanders)


def test_a_failed_recording_runs_nothing(toys):
    x = toys.tensor(np.int32([0]))
    with pytest.raises(MisuseError, match="cannot be read inside"), toys.record():
        toys.run("Increment", {"x": x})
        x.numpy()
    assert x.numpy().item() == 0


def test_random_programs_on_recycled_memory_equal_numpy(toys):
    rng = np.random.default_rng(1)
    arrays = [rng.integers(-9, 9, 70, np.int32) for _ in range(4)]
    tensors = [toys.tensor(array) for array in arrays]
    for action, a, b, c in rng.integers(0, 4, (600, 4)):
        if action == 0:
            arrays[a] = rng.integers(-9, 9, 70, np.int32)
            tensors[a].write(arrays[a])
        elif action == 1:
            arrays[a] = arrays[a] + 1
            toys.run("Increment", {"x": tensors[a]})
        else:
            arrays[c] = arrays[a] + arrays[b]
            tensors[c] = toys.run("Add", {"x": tensors[a], "z": tensors[b]})["y"]
        if a == b == c:
            assert_same(tensors[a].numpy(), arrays[a])


def test_threads_share_a_library(toys):
    def total(count):
        return [toys.run("Total", {"x": np.full(count, each, np.int32)})["y"].item() for each in range(10)]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(total, range(1, 25))) == [[count * each for each in range(10)] for count in range(1, 25)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lib, x: lib.run("Add", {"x": x, "z": ONES}, outputs={"y": x}), "`y` shares memory with `x`"),
        (lambda lib, x: lib.run("Copy", {"x": x}, outputs={"y": x.reshape([5])}), "`y` shares memory with `x`"),
        (
            lambda lib, x: lib.run("Add", {"x": x, "z": x}, outputs={"y": lib.empty("float32", [4])}),
            r"`y` has shape \[4\], but the inputs give it \[5\]",
        ),
        (lambda lib, x: lib.run("Copy", {"x": x}, outputs={"y": lib.empty("int32", [5])}), "`y` is int32"),
        (lambda lib, x: lib.run("Copy", {"x": x}, outputs={"y": ONES}), "must be a device tensor"),
        (lambda lib, x: lib.run("Copy", {"x": np.ones(3)}), "input `x` is float64"),
        (lambda lib, x: lib.run("Copy", {"x": [[1], [2, 3]]}), "is not an array"),
        (lambda lib, x: lib.run("Copy", {"x": ("float32", (3,))}), "is not an array"),
        (lambda lib, x: lib.run("Copy", [x]), "must map port names"),
        (lambda lib, x: lib.run("Copy", {"x": x}, attrs=[1]), "attrs must map"),
        (lambda lib, x: lib.run("Copy", {"X": x}), "did you mean `x`"),
        (
            lambda lib, x: lib.run("Copy", {"x": np.broadcast_to(np.int8(0), (2**31,))}),
            "max(StorageBufferBinding|Buffer)Size",
        ),
        (lambda lib, x: lib.tensor(ONES, storage="int32"), "float32 cannot be stored as int32"),
        (lambda lib, x: lib.empty("float32", [-1]), "negative"),
        (lambda lib, x: x.write(np.ones(4, np.float32)), "cannot write"),
        (lambda lib, x: x.reshape([6]), "cannot view"),
    ],
)
def test_misuse_is_an_error_that_leaves_the_device_working(toys, call, message):
    x = toys.tensor(ONES)
    queued = toys.run("Add", {"x": x, "z": x})["y"]
    with pytest.raises((MisuseError, PlanError), match=message):
        call(toys, x)
    assert_same(queued.numpy(), ONES * 2)


def test_a_tensor_of_another_device_is_refused(toys):
    foreign = Library(toys.catalog, Device()).tensor(ONES)
    with pytest.raises(MisuseError, match="another device"):
        toys.run("Copy", {"x": foreign})


def test_the_device_maps_to_the_best_target_with_its_own_buffer_limits(toys):
    assert toys.target.name == "shader-f16+subgroups"
    assert toys.target.limits["maxBufferSize"] == toys.device.limits["maxBufferSize"]
    with pytest.raises(PlanError):
        Library(toys.catalog, target="default").run("Copy", {"x": np.ones(2, np.float16)})


def test_planning_does_not_load_wgpu(toy_folder):
    code = f"""
import sys, kernelc
print(kernelc.compile({str(toy_folder)!r}).plan("Copy", {{"x": ("int8", (3,))}}).variant)
print("kernelc.runtime.c_api" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["only", "False"]
