"""The most that a device can do, measured with kernels that do nothing else."""

from functools import cache

import numpy as np

from kernelc.bench.timing import measure
from kernelc.runtime import Device, Dispatch

_WORKGROUP = 256
_COPY = f"""
@group(0) @binding(0) var<storage, read> source: array<vec4<u32>>;
@group(0) @binding(1) var<storage, read_write> copy: array<vec4<u32>>;
@compute @workgroup_size({_WORKGROUP})
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) grid: vec3<u32>) {{
  let i = id.x + id.y * grid.x * {_WORKGROUP};
  copy[i] = source[i];
}}
"""

_CHAINS, _ROUNDS, _UNROLLED = 4, 64, 16


def _fma_shader(element: str) -> str:
    """Independent chains of multiply-adds, on values that the compiler cannot know."""
    chains = range(_CHAINS)
    return f"""{"enable f16;" if element == "f16" else ""}
@group(0) @binding(0) var<storage, read_write> values: array<vec4<f32>>;
@compute @workgroup_size({_WORKGROUP})
fn main(@builtin(global_invocation_id) id: vec3<u32>) {{
  let given = vec4<{element}>(values[id.x]);
  {" ".join(f"var sum{chain} = given + {chain};" for chain in chains)}
  for (var round = 0; round < {_ROUNDS}; round++) {{
    {" ".join(f"sum{chain} = fma(sum{chain}, given.x * vec4(1), given.y * vec4(1));" for chain in chains) * _UNROLLED}
  }}
  values[id.x] = vec4<f32>({" + ".join(f"sum{chain}" for chain in chains)});
}}
"""


@cache
def copy_rate(device: Device) -> float:
    """Bytes read and written a second, on buffers too large for the caches."""
    size = 32 << 20 if device.is_cpu else 128 << 20
    source, copy = device.allocate(size), device.allocate(size)
    # Some memory systems compress zeros.
    device.write(source, np.random.default_rng(0).bytes(size))
    grid = (1024, size // 16 // _WORKGROUP // 1024, 1)
    sequence = device.prepare([Dispatch(_COPY, [("read-only-storage", source), ("storage", copy)], grid)])
    return 2 * size / measure(sequence).fastest


@cache
def flop_rate(device: Device, element: str) -> float:
    """Floating-point operations a second, in `f32` or `f16`. A multiply-add counts as two."""
    workgroups = 16 if device.is_cpu else 16_384
    values = device.allocate(workgroups * _WORKGROUP * 16)
    device.write(values, bytes(values.size))
    sequence = device.prepare([Dispatch(_fma_shader(element), [("storage", values)], (workgroups, 1, 1))])
    return workgroups * _WORKGROUP * _ROUNDS * _UNROLLED * _CHAINS * 4 * 2 / measure(sequence).fastest
