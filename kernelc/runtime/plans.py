"""Turns a plan and the memory for its tensors into commands."""

from collections.abc import Mapping
from math import prod

from kernelc.planning.dtypes import binding_bytes
from kernelc.planning.plan import Pass, Plan
from kernelc.runtime.commands import Clear, Command, Dispatch, Submit
from kernelc.runtime.errors import MisuseError
from kernelc.runtime.memory import Range


def scratch_sizes(plan: Plan) -> dict[str, int]:
    """Bytes by intermediate id, leaving out those that only skipped passes bind."""
    used = {binding.scratch for step in plan.passes if not step.skipped for binding in step.bindings}
    return {name: binding_bytes(dtype, prod(shape)) for name, dtype, shape, _ in plan.scratch if name in used}


def alias_pairs(step: Pass) -> list[tuple[str, str]]:
    """The (read, written) tensors of a pass that only copies, and so need not run if they share memory."""
    tensors = {binding.name: binding.scratch or binding.port or "" for binding in step.bindings}
    return [(tensors[source], tensors[target]) for source, target in step.layout.view_alias]


def plan_commands(plan: Plan, memory: Mapping[str, Range], dtypes: Mapping[str, str] | None = None) -> list[Command]:
    """`memory` holds a range for each port and intermediate that a pass binds.

    `dtypes` is needed only if two of them share a range but differ in dtype.
    """
    zeroed = [name for name, _, _, zero_init in plan.scratch if zero_init and name in memory]
    commands: list[Command] = [Clear(memory[name]) for name in zeroed]
    for step in plan.passes:
        if step.skipped or _is_aliased(step, memory, dtypes or {}):
            continue
        commands.append(_dispatch(step, memory))
        if step.layout.submit_after:
            commands.append(Submit())
    return commands


def _is_aliased(step: Pass, memory: Mapping[str, Range], dtypes: Mapping[str, str]) -> bool:
    return bool(step.layout.view_alias) and all(
        source in memory
        and target in memory
        and memory[source].coincides_with(memory[target])
        and dtypes.get(source) == dtypes.get(target)
        for source, target in alias_pairs(step)
    )


def _dispatch(step: Pass, memory: Mapping[str, Range]) -> Dispatch:
    label = step.layout.name
    bindings: list[tuple[str, Range | bytes]] = []
    earlier: list[tuple[str, str, Range]] = []
    for binding in step.bindings:
        name = binding.scratch or binding.port
        if name is None:
            bindings.append((binding.buffer, step.uniforms[binding.name]))
            continue
        if name not in memory:
            raise MisuseError(f"{label} binds `{name}`, which this request leaves out")
        bound = memory[name]
        for other_name, other_kind, other in earlier:
            # WebGPU keeps reading apart from writing by whole buffers, and two writers by ranges.
            conflicts = other_kind != binding.buffer or (other_kind == "storage" and bound.overlaps(other))
            if other.buffer is bound.buffer and conflicts:
                raise MisuseError(f"{label}: `{other_name}` and `{name}` share a buffer, and one of them is written")
        earlier.append((name, binding.buffer, bound))
        bindings.append((binding.buffer, bound))
    return Dispatch(step.wgsl, bindings, step.dispatch, label)
