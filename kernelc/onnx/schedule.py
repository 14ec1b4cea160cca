"""Programs as the static schedules of model.json, over one set of modules and weights."""

import hashlib
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from kernelc.onnx.graph import Array
from kernelc.onnx.program import Program, Step, Tensor
from kernelc.planning.plan import Pass
from kernelc.planning.targets import BUFFER_LIMITS, DEFAULT_LIMITS
from kernelc.runtime.layout import encode
from kernelc.runtime.model import SCHEDULE_VERSION, WEIGHTS_FILE

Json = dict[str, Any]


class Weights:
    """Constants in the GPU's layout. Equal ones are kept once, however many sizes and targets use them."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self._by_content: dict[tuple[str, bytes], str] = {}
        self._by_identity: dict[tuple[int, str, str | None], tuple[str, Array]] = {}

    def add(self, tensor: Tensor) -> str:
        assert tensor.constant is not None
        identity = (id(tensor.constant), tensor.storage, tensor.narrowing)
        if identity not in self._by_identity:
            # The array is kept so that its id stays its own.
            self._by_identity[identity] = (self._store(tensor, tensor.constant), tensor.constant)
        return self._by_identity[identity][0]

    def _store(self, tensor: Tensor, constant: Array) -> str:
        array = encode(constant, tensor.storage, tensor.narrowing, f"the constant `{tensor.name}`")
        digest = hashlib.sha256(array.reshape(-1).view(np.uint8).data).digest()
        taken = tensor.name in self.arrays or tensor.name == "__metadata__"
        fresh_name = f"{tensor.name}#{len(self.arrays)}" if taken else tensor.name
        name = self._by_content.setdefault((array.dtype.name, digest), fresh_name)
        self.arrays.setdefault(name, array)
        return name


def assign_buffers(program: Program) -> tuple[list[int], dict[Tensor, int]]:
    """The sizes of the buffers for computed tensors, and which one each tensor has.

    Whole buffers are reused, because a dispatch cannot read one part of a buffer and write another.
    """
    touched = [
        dict.fromkeys(tensor.owner for tensor in (*step.tensors.values(), *step.scratch.values()))
        for step in program.steps
    ]
    last_use = {tensor: index for index, tensors in enumerate(touched) for tensor in tensors}
    last_use |= {tensor.owner: len(touched) for tensor in program.outputs}
    inputs = set(program.inputs)
    sizes: list[int] = []
    places: dict[Tensor, int] = {}
    free: list[int] = []
    for index, tensors in enumerate(touched):
        computed = [tensor for tensor in tensors if tensor.constant is None and tensor not in inputs]
        for tensor in sorted((tensor for tensor in computed if tensor not in places), key=lambda new: -new.size):
            if not free:
                free.append(len(sizes))
                sizes.append(0)
            # The tightest fit, or failing that the buffer that has to grow least.
            _, _, best = min((sizes[buffer] < tensor.size, abs(sizes[buffer] - tensor.size), buffer) for buffer in free)
            free.remove(best)
            sizes[best] = max(sizes[best], tensor.size)
            places[tensor] = best
        free += [places[tensor] for tensor in computed if last_use[tensor] == index]
    return sizes, places


class _Writer:
    def __init__(self, program: Program, modules: dict[str, int], weights: Weights) -> None:
        self.program = program
        self.modules = modules
        self.weights = weights
        sizes, self.places = assign_buffers(program)
        self.buffers: list[Json] = [{"size": size} for size in sizes]
        self.weight_buffers: dict[str, int] = {}

    def schedule(self) -> Json:
        program, target = self.program, self.program.target
        inputs, outputs = ([self._port(tensor) for tensor in side] for side in (program.inputs, program.outputs))
        steps = [self._step(step) for step in program.steps]
        largest = max(buffer["size"] for buffer in self.buffers)
        limits = target.limits | dict.fromkeys(BUFFER_LIMITS, largest)
        return {
            "target": {
                "name": target.name,
                "features": sorted(target.features),
                "limits": {name: value for name, value in limits.items() if value > DEFAULT_LIMITS.get(name, 0)},
            },
            "dims": program.dims,
            "buffers": self.buffers,
            "inputs": inputs,
            "outputs": outputs,
            "steps": steps,
        }

    def _range(self, tensor: Tensor) -> list[int]:
        owner = tensor.owner
        if owner not in self.places:
            self.places[owner] = self._source_buffer(owner)
        return [self.places[owner], tensor.offset, tensor.size]

    def _source_buffer(self, tensor: Tensor) -> int:
        index = len(self.buffers)
        if tensor.constant is None:
            self.buffers.append({"size": tensor.size})
            return index
        name = self.weights.add(tensor)
        if self.weight_buffers.setdefault(name, index) == index:
            self.buffers.append({"size": tensor.size, "weight": name})
        return self.weight_buffers[name]

    def _port(self, tensor: Tensor) -> Json:
        return {
            "name": tensor.name,
            "dtype": tensor.dtype,
            "storage": tensor.storage,
            "narrowing": tensor.narrowing,
            "shape": list(tensor.shape),
            "at": self._range(tensor),
        }

    def _step(self, step: Step) -> Json:
        plan = step.plan
        return {
            "node": step.node,
            "op": step.request["op"],
            "variant": plan.variant if plan else None,
            "clears": [
                self._range(step.scratch[key]) for key, _, _, zeroed in (plan.scratch if plan else ()) if zeroed
            ],
            "passes": [self._pass(step, planned) for planned in (plan.passes if plan else ()) if not planned.skipped],
        }

    def _pass(self, step: Step, planned: Pass) -> Json:
        bindings: list[Json] = []
        for binding in planned.bindings:
            if binding.buffer == "uniform":
                words = [word for (word,) in struct.iter_unpack("<I", planned.uniforms[binding.name])]
                bindings.append({"type": binding.buffer, "words": words})
            else:
                tensor = step.scratch[binding.scratch] if binding.scratch else step.tensors[str(binding.port)]
                bindings.append({"type": binding.buffer, "at": self._range(tensor)})
        module = self.modules.setdefault(planned.wgsl, len(self.modules))
        return {"module": module, "dispatch": list(planned.dispatch), "bindings": bindings}


def write_schedules(programs: Iterable[Program], weights: Weights) -> Json:
    """The contents of model.json. The constants that it names are added to `weights`."""
    modules: dict[str, int] = {}
    schedules = [_Writer(program, modules, weights).schedule() for program in programs]
    return {"version": SCHEDULE_VERSION, "weights": WEIGHTS_FILE, "modules": list(modules), "schedules": schedules}
