"""One planned request, ready to be bound to any tensors of its types."""

from collections.abc import Mapping
from typing import Any

from kernelc.planning.plan import Plan, Shape
from kernelc.planning.signature import Port, Signature
from kernelc.runtime import layout
from kernelc.runtime.commands import Command
from kernelc.runtime.device import Device
from kernelc.runtime.errors import MisuseError
from kernelc.runtime.plans import alias_pairs, plan_commands, scratch_sizes
from kernelc.runtime.steps import Segments
from kernelc.runtime.tensor import Form, Tensor


def output_form(port: Port, storage: str, shape: Shape) -> Form:
    """A projected output is int64 again on the host."""
    return port.dtypes[0] if port.storage else storage, storage, shape


def upload_input(device: Device, signature: Signature, name: str, value: Any) -> Tensor:
    """`value` on the device, stored as the port wants it."""
    port, what = signature.inputs[name], f"{signature.id}: input `{name}`"
    if isinstance(value, Tensor):
        wanted = layout.storage_for(port, value.dtype)
        if value.storage == wanted:
            return value
        if device.thread.recording is not None or name in signature.outputs:
            raise MisuseError(f"{what} must be stored as {wanted}, not {value.storage}; make it with `upload`")
    array, dtype = layout.as_array(value, what)
    return Tensor.upload(device, array, layout.storage_for(port, dtype), port.narrowing, what)


class Kernel:
    """Everything that follows from a request's types is worked out here once, so that calls do little."""

    def __init__(
        self, device: Device, signature: Signature, plan: Plan, inputs: Mapping[str, Any], outputs: Mapping[str, Any]
    ) -> None:
        self.plan = plan
        self.signature = signature
        self.output_names = tuple(plan.outputs)
        self._device = device
        self._verified = False
        inputs = {name: value for name, value in inputs.items() if value is not None}
        supplied = {name: value for name, value in outputs.items() if isinstance(value, Tensor)}
        resident = {name: value for name, value in inputs.items() if isinstance(value, Tensor)}
        self.returns_tensors = bool(resident or supplied)
        self._resident = [
            name
            for name, tensor in resident.items()
            if tensor.storage == layout.storage_for(signature.inputs[name], tensor.dtype)
        ]
        self._uploaded = [name for name in inputs if name not in self._resident]
        self._supplied = list(supplied)
        self._check_supplied(supplied, inputs)
        missing = {
            name: output_form(signature.outputs[name], storage, shape)
            for name, (storage, shape) in plan.outputs.items()
            if name not in supplied and name not in inputs
        }
        self._pairs = {pair for step in plan.passes for pair in alias_pairs(step)}
        sources = self._view_sources(resident, missing)
        self._views = [(name, missing[name], source) for name, source in sources.items()]
        self._allocated = [
            (name, form, layout.byte_length(*form[1:])) for name, form in missing.items() if name not in sources
        ]

    def _check_supplied(self, supplied: Mapping[str, Tensor], inputs: Mapping[str, Any]) -> None:
        for name, tensor in supplied.items():
            what, (storage, _) = f"{self.signature.id}: output `{name}`", self.plan.outputs[name]
            if name in inputs:
                raise MisuseError(f"{what} is updated in place, so give its tensor only as the input")
            if tensor.storage != storage:
                raise MisuseError(f"{what} must be stored as {storage}, not {tensor.storage}")

    def _view_sources(self, resident: Mapping[str, Tensor], missing: Mapping[str, Form]) -> dict[str, str]:
        """If the op only copies whole inputs, its outputs can be views of them, and nothing need run."""
        is_view = all(step.layout.view_alias for step in self.plan.passes) and all(
            source in self._resident
            and target in missing
            and resident[source].storage == missing[target][1]
            and resident[source].nbytes == layout.byte_length(*missing[target][1:])
            for source, target in self._pairs
        )
        return {target: source for source, target in sorted(self._pairs)} if is_view else {}

    def tensors(self, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> dict[str, Tensor]:
        """A device tensor for every port of the request."""
        device = self._device
        tensors = {name: inputs[name] for name in self._resident}
        for name in self._supplied:
            tensors[name] = outputs[name]
        for name in self._uploaded:
            tensors[name] = upload_input(device, self.signature, name, inputs[name])
        for name, form, size in self._allocated:
            tensors[name] = Tensor(device, form, device.allocate(size))
        for name, form, source in self._views:
            tensors[name] = Tensor(device, form, tensors[source].memory)
        return tensors

    def commands(self, tensors: Mapping[str, Tensor]) -> list[Command]:
        self._check_devices(tensors)
        if self._views:
            return []
        self._check_overlaps(tensors)
        sizes = scratch_sizes(self.plan)
        memory = {name: tensor.memory for name, tensor in tensors.items()}
        memory.update(zip(sizes, self._device.scratch(sizes.values()), strict=True))
        return plan_commands(self.plan, memory, {name: tensor.storage for name, tensor in tensors.items()})

    def segments(self, tensors: Mapping[str, Tensor]) -> Segments:
        device = self._device
        key = (self, *[tensor.memory.address for tensor in tensors.values()])
        segments = device.bound.get(key)
        if segments is None:
            segments = device.bound.keep(key, device.bind(self.commands(tensors), verify=not self._verified))
            self._verified = any(segments)
        return segments

    def _check_devices(self, tensors: Mapping[str, Tensor]) -> None:
        for name, tensor in tensors.items():
            if tensor.device is not self._device:
                raise MisuseError(f"{self.signature.id}: `{name}` is on another device than this library's")

    def _check_overlaps(self, tensors: Mapping[str, Tensor]) -> None:
        for name, tensor in tensors.items():
            for written in self.plan.outputs:
                shared = written != name and tensors[written].memory.overlaps(tensor.memory)
                if shared and (name, written) not in self._pairs:
                    raise MisuseError(
                        f"{self.signature.id}: output `{written}` shares memory with `{name}`; give it its own tensor"
                    )
