"""Runs one plan so that its faults show.

Outputs and intermediates start as poison, and the plan runs twice. The first run has the bindings that
users get. WebGPU silently drops what is written past those, so the second run extends every binding
by a guard region of poison: a stray write lands in it, and a stray read brings poison into the result.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from kernelc.planning.plan import Plan
from kernelc.planning.signature import Signature
from kernelc.runtime import Clear, Command, Device, Range, layout, plan_commands, scratch_sizes
from kernelc.runtime.kernel import output_form
from kernelc.runtime.layout import Array
from kernelc.runtime.memory import WORD, binding_size
from kernelc.runtime.steps import Bytes
from kernelc.runtime.tensor import Form
from kernelc.testing.case import Tolerance
from kernelc.testing.compare import describe_elements, difference, first_index

GUARD_BYTES = 4096

# Each is NaN as one float32 and as two float16s. No real result equals both.
_EXACT_POISON = 0x7FDE_7FAD
_GUARDED_POISON = 0xFFBE_FFEF


@dataclass
class Observation:
    outputs: dict[str, Array] = field(default_factory=dict)
    guarded_outputs: dict[str, Array] = field(default_factory=dict)
    """From the second run, where they are not the same bits."""
    faults: list[str] = field(default_factory=list)

    def faults_against(self, expected: Mapping[str, Array], tolerances: Mapping[str, Tolerance]) -> list[str]:
        found = list(self.faults)
        for name, wanted in expected.items() if self.outputs else ():
            if name not in self.outputs:
                found.append(f"`{name}` is not an output")
                continue
            exact, guarded = self.outputs[name], self.guarded_outputs.get(name)
            tolerance = tolerances.get(name, Tolerance())
            if message := difference(exact, wanted, tolerance):
                found.append(f"`{name}` {message}")
            elif guarded is not None and (message := difference(guarded, wanted, tolerance)):
                found.append(f"`{name}` depends on memory that is unwritten or past a buffer's end; it {message}")
        return found


def observe(device: Device, signature: Signature, plan: Plan, inputs: Mapping[str, Array]) -> Observation:
    contents = {name: _input_bytes(signature, name, array) for name, array in inputs.items()}
    forms = {name: output_form(signature.outputs[name], *tensor) for name, tensor in plan.outputs.items()}
    sizes = scratch_sizes(plan)
    sizes |= {name: binding_size(layout.byte_length(*form[1:])) for name, form in forms.items()}
    sizes |= {name: binding_size(len(data)) for name, data in contents.items()}
    # A shader that asks for a binding's length would count the guard in.
    measures_bindings = any("arrayLength" in step.wgsl for step in plan.passes if not step.skipped)
    exact = _run(device, plan, sizes, contents, _EXACT_POISON, 0)
    guarded = _run(device, plan, sizes, contents, _GUARDED_POISON, 0 if measures_bindings else GUARD_BYTES)

    seen = Observation()
    for name, data in guarded.items():
        touched = data[sizes[name] :].view(np.uint32) != _GUARDED_POISON
        if touched.any():
            seen.faults.append(f"`{name}` is written {first_index(touched)[0] * WORD} bytes past its end")
    for name, form in forms.items():
        _inspect_output(seen, name, form, exact[name], guarded[name])
    return seen


def _input_bytes(signature: Signature, name: str, array: Array) -> Bytes:
    port = signature.inputs[name]
    storage = layout.storage_for(port, array.dtype.name)
    return layout.encode(array, storage, port.narrowing, f"input `{name}`").ravel().view(np.uint8)


def _run(
    device: Device, plan: Plan, sizes: Mapping[str, int], contents: Mapping[str, Bytes], poison: int, guard: int
) -> dict[str, Bytes]:
    """The final bytes of every buffer that the plan may write."""
    largest = device.limits["maxStorageBufferBindingSize"] // WORD * WORD
    memory: dict[str, Range] = {}
    for name, size in sizes.items():
        initial = np.full(min(size + guard, largest) // WORD, poison, np.uint32).view(np.uint8)
        if name in contents:
            initial[: len(contents[name])] = contents[name]
        memory[name] = device.allocate(len(initial))
        device.write(memory[name], initial)
    commands = [_without_guard(command, memory, sizes) for command in plan_commands(plan, memory)]
    device.prepare(commands).run()
    written = [name for name in sizes if name in plan.outputs or name not in contents]
    return dict(zip(written, device.read(memory[name] for name in written), strict=True))


def _without_guard(command: Command, memory: Mapping[str, Range], sizes: Mapping[str, int]) -> Command:
    """Zeroing an intermediate must leave its guard region as it is."""
    if not isinstance(command, Clear):
        return command
    return next(Clear(bound.slice(0, sizes[name])) for name, bound in memory.items() if bound is command.target)


def _inspect_output(seen: Observation, name: str, form: Form, exact: Bytes, guarded: Bytes) -> None:
    _, storage, shape = form
    bits = np.dtype(f"u{layout.DEVICE_DTYPES[storage].itemsize}")
    length = layout.byte_length(storage, shape)
    first, second = exact[:length].view(bits), guarded[:length].view(bits)
    seen.outputs[name] = values = layout.decode(exact, *form)
    unwritten = (first == _poison_like(first, _EXACT_POISON)) & (second == _poison_like(second, _GUARDED_POISON))
    if unwritten.any():
        where = describe_elements(unwritten.reshape(shape))
        seen.faults.append(f"`{name}` is never written, or is made from memory that never was, in {where}")
        return
    # The next op would see the whole word, although the host keeps only its low bits.
    stored = first.view(layout.DEVICE_DTYPES[storage]).reshape(shape)
    if values.itemsize < stored.itemsize and (outside := stored != values).any():
        where, example = describe_elements(outside), stored[first_index(outside)]
        seen.faults.append(f"`{name}` is outside the range of {values.dtype} in {where}: {example}")
    if not np.array_equal(first, second):
        seen.guarded_outputs[name] = layout.decode(guarded, *form)


def _poison_like(elements: Array, poison: int) -> Array:
    words = np.full(binding_size(elements.nbytes) // WORD, poison, np.uint32)
    return words.view(np.uint8)[: elements.nbytes].view(elements.dtype)
