"""The layer beneath libraries: memory, commands and sequences."""

import os
import subprocess
import sys

import numpy as np
import pytest

from kernelc.runtime import Clear, Copy, Device, DeviceError, Dispatch, MisuseError, Submit, default_device, memory

ADD = """
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@group(0) @binding(1) var<uniform> amount: u32;
@compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3<u32>) { x[id.x] += amount; }
"""


@pytest.fixture
def device():
    return default_device()


def add(target, amount, wgsl=ADD):
    return Dispatch(wgsl, [("storage", target), ("uniform", amount.to_bytes(4, "little"))], (target.size // 4, 1, 1))


def words(device, source):
    return device.read([source])[0].view(np.uint32).tolist()


def test_commands_run_in_order(device):
    first, second = device.allocate(8), device.allocate(8)
    device.prepare([Clear(first), add(first, 3), Copy(first, second), Submit(), add(second, 4), Clear(first)]).run()
    assert (words(device, first), words(device, second)) == ([0, 0], [7, 7])


def test_a_write_waits_for_work_queued_before_it(device):
    source, target = device.allocate(4), device.allocate(4)
    device.write(source, np.uint32([1]))
    device.prepare([Copy(source, target)]).run()
    device.write(source, np.uint32([2]))
    assert (words(device, target), words(device, source)) == ([1], [2])


def test_slices_bind_only_their_part(device):
    whole = device.allocate(512)
    device.prepare([Clear(whole), add(whole.slice(256, 8), 5)]).run()
    assert np.flatnonzero(words(device, whole)).tolist() == [64, 65]
    for offset, length in [(4, 4), (256, 260), (-256, 4)]:
        with pytest.raises(MisuseError):
            whole.slice(offset, length)


def test_a_long_sequence_is_one_submission_each_time(device):
    total = device.allocate(4)
    device.write(total, bytes(4))
    sequence = device.prepare([add(total, 1)] * 300)
    before = device.queue.submissions
    for _ in range(3):
        sequence.run()
    assert device.queue.submissions - before == 3
    assert words(device, total) == [900]


def test_timing_runs_the_work(device):
    total = device.allocate(4)
    device.write(total, bytes(4))
    spare = device.allocate(4)
    assert device.prepare([Clear(spare), add(total, 1), Copy(total, spare)]).time(repeats=5) > 0
    assert words(device, spare) == [5]


def test_each_shader_is_compiled_once(device):
    target, before = device.allocate(4), len(device.pipelines)
    shaders = [f"{ADD}// {number}" for number in range(4)]
    device.prepare([Clear(target), *(add(target, 1, wgsl) for wgsl in shaders * 2)]).run()
    assert len(device.pipelines) - before == 4
    assert words(device, target) == [8]


@pytest.mark.parametrize("directive", ["enable subgroups;", "enable f16, subgroups;", "enable subgroups, f16;"])
def test_the_subgroups_directive_is_accepted(device, directive):
    target = device.allocate(4)
    device.prepare(
        [Clear(target), add(target, 6, directive + ADD.replace("+= amount", "+= subgroupAdd(amount)"))]
    ).run()
    assert words(device, target) == [6]


def test_refused_work_spares_what_was_queued(device):
    target = device.allocate(4)
    device.prepare([Clear(target), add(target, 2)]).run()
    refused = [
        add(target, 1, "not wgsl"),
        add(target, 1, ADD.replace("array<u32>", "array<u32, 64>")),
        Dispatch(ADD, [("storage", target), ("uniform", target)], (1, 1, 1)),
        Copy(target, target),
    ]
    for command in refused:
        with pytest.raises(DeviceError, match="refused"):
            device.prepare([command])
    with pytest.raises(MisuseError, match="maxComputeWorkgroupsPerDimension"):
        device.prepare([Dispatch(ADD, add(target, 1).bindings, (2**31, 1, 1))])
    with pytest.raises(DeviceError, match="maxBufferSize"):
        device.allocate(2**50)
    with pytest.raises(MisuseError, match="do not fit"):
        device.write(target, bytes(8))
    assert words(device, target) == [2]


def test_memory_is_reused_only_once_its_slices_are_gone(device):
    part = device.allocate(70_000).slice(256, 4)
    buffer = part.buffer
    other = device.allocate(70_000)
    assert other.buffer is not buffer
    del part
    assert device.allocate(70_001).buffer is buffer


def test_the_pool_lets_go_of_idle_memory(monkeypatch):
    monkeypatch.setattr(memory, "MAX_IDLE_BYTES", 1000)
    created, released = [], []
    pool = memory.BufferPool(created.append, 1 << 20, lambda: released.append(True))
    for size in (2048, 4096, 2048):
        pool.lease(size)
    assert created == [2048, 4096, 2048]
    assert released


def test_an_unknown_adapter_name_lists_the_known_ones(device):
    with pytest.raises(DeviceError, match="there are: .*" + device.name[:5]):
        Device("no such adapter")


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True, timeout=60
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux can the drivers be hidden")
def test_without_a_driver_the_error_says_what_to_install(tmp_path):
    missing = str(tmp_path / "none.json")
    result = python("from kernelc.runtime import Device; Device()", VK_DRIVER_FILES=missing, VK_ICD_FILENAMES=missing)
    assert "DeviceError" in result.stderr
    assert "mesa-lavapipe" in result.stderr


def test_the_cached_header_may_be_absent_damaged_or_unwritable(tmp_path):
    def opens(folder):
        result = python("from kernelc.runtime import Device; Device()", KERNELC_CACHE_DIR=str(folder))
        return (result.returncode, result.stdout) == (0, "")

    assert opens(tmp_path)
    (cached,) = tmp_path.iterdir()
    whole = cached.read_bytes()
    cached.write_bytes(whole[:-100])
    assert opens(tmp_path)
    assert cached.read_bytes() == whole
    assert opens(cached / "not a folder")


def test_objects_may_outlive_the_modules_at_exit():
    code = "import kernelc.runtime as r; d = r.default_device(); x = d.allocate(8); r.Device.keep = lambda: 0"
    assert python(code).returncode == 0


def test_exiting_with_work_in_flight_is_clean():
    result = python(f"""
from kernelc.runtime import Dispatch, default_device
device = default_device()
bindings = [("storage", device.allocate(4096)), ("uniform", bytes(4))]
device.prepare([Dispatch({ADD!r}, bindings, (1024, 64, 1))] * 50).run()
""")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_is_told_instead_of_hanging():
    result = python("""
import os
from kernelc.runtime import DeviceError, default_device
device = default_device()
if os.fork():
    os.wait()
else:
    try:
        device.synchronize()
    except DeviceError as error:
        print(error, flush=True)
    os._exit(0)
""")
    assert "spawn" in result.stdout
