"""Workgroup memory starts as zeros, as WGSL says, although wgpu-native leaves it as it was."""

import numpy as np
import pytest

from kernelc.runtime import Dispatch, default_device
from kernelc.runtime.workgroup_memory import OPT_OUT, with_zeroed_workgroup_memory

SHADER = """
@group(0) @binding(0) var<storage, read_write> seen: array<atomic<u32>>;
const N = 5;
alias Row = array<vec2<u32>, (1 << 2) + N>;
struct Tally {{ @align(16) count: atomic<u32>, @size(128) rows: Row, flag: bool, }}
struct Ids {{ @builtin(local_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) index: u32 }}
var<workgroup> memory: {type}; // var<workgroup> commented: u32;
@compute @workgroup_size({size})
fn main({parameters}) {{
  atomicOr(&seen[0], {read});
  workgroupBarrier();
  {write};
}}
"""


def stale_bits(wgsl):
    """What any of many workgroups finds in memory that all of them soil."""
    device = default_device()
    seen = device.allocate(4)
    device.write(seen, bytes(4))
    device.prepare([Dispatch(wgsl, [("storage", seen)], (4096, 1, 1))]).run()
    return device.read([seen])[0].view(np.uint32).item()


@pytest.mark.parametrize(
    ("kind", "read", "write", "size", "parameters"),
    [
        ("u32", "memory", "memory = 7", "4", ""),
        ("atomic<u32>", "atomicLoad(&memory)", "atomicStore(&memory, 7)", "2, 2", "ids: Ids"),
        (
            "array<u32, 100>",
            "memory[99]",
            "memory[99] = 7",
            "max(N, 2), 1, 2,",
            "@builtin(local_invocation_index) i: u32",
        ),
        ("array<Row, N,>", "memory[4][8].y", "memory[4][8].y = 7", "3", "@builtin(workgroup_id) id: vec3<u32>"),
        ("Tally", "memory.rows[8].x", "memory.rows[8].x = 7", "4", ""),
        ("array<Tally, 3>", "atomicLoad(&memory[2].count)", "atomicAdd(&memory[2].count, 1)", "2", "ids: Ids"),
    ],
)
def test_it_starts_as_zeros(kind, read, write, size, parameters):
    wgsl = SHADER.format(type=kind, read=read, write=write, size=size, parameters=parameters)
    assert stale_bits(wgsl) == 0
    assert with_zeroed_workgroup_memory(wgsl).count("\n") == wgsl.count("\n")


def test_a_shader_may_opt_out():
    wgsl = OPT_OUT + SHADER.format(type="u32", read="memory", write="memory = 7", size="4", parameters="")
    assert with_zeroed_workgroup_memory(wgsl) == wgsl
