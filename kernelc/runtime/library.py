"""A catalog's ops, run on a device."""

import pickle
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from kernelc.planning.catalog import Catalog
from kernelc.planning.errors import IneligibleError, PlanError
from kernelc.planning.plan import Plan
from kernelc.planning.signature import Signature
from kernelc.planning.targets import Target, target_for_device
from kernelc.runtime.cache import BoundedCache
from kernelc.runtime.device import Device, default_device
from kernelc.runtime.errors import MisuseError
from kernelc.runtime.kernel import Kernel, upload_input
from kernelc.runtime.request import Inputs, Outputs, Scalars, describe_inputs, describe_outputs, named_outputs
from kernelc.runtime.sequence import Recording, Sequence
from kernelc.runtime.tensor import Tensor, download

_NO_OUTPUTS: Mapping[str, Any] = {}


class Call(Sequence):
    """One op bound to its tensors. Each `run` reads what `inputs` hold then, and fills `outputs`."""

    def __init__(self, device: Device, kernel: Kernel, tensors: Mapping[str, Tensor]) -> None:
        super().__init__(device, kernel.commands(tensors))
        self.plan = kernel.plan
        self.inputs = {name: tensor for name, tensor in tensors.items() if name in kernel.signature.inputs}
        self.outputs = {name: tensors[name] for name in self.plan.outputs}


class Library:
    """Plans and runs a catalog's ops. It may be used from several threads.

    The device opens when it is first needed. `target` names a built target to use instead of the
    best one that the device satisfies.
    """

    def __init__(self, catalog: Catalog, device: Device | None = None, target: str | None = None) -> None:
        self.catalog = catalog
        self._given_device = device
        self._target_name = target
        self._kernels: BoundedCache[object, Kernel] = BoundedCache()

    @property
    def ops(self) -> Collection[str]:
        return self.catalog.ops

    def signature(self, op: str) -> Signature:
        return self.catalog.signature(op)

    @cached_property
    def device(self) -> Device:
        return self._given_device or default_device()

    @cached_property
    def target(self) -> Target:
        """The built target that `run` plans for, with the device's own buffer limits."""
        built = [self.catalog.target(self._target_name)] if self._target_name else self.catalog.targets.values()
        return target_for_device(built, self.device.describe())

    def plan(
        self,
        op: str,
        inputs: Inputs,
        attrs: Scalars | None = None,
        args: Scalars | None = None,
        outputs: Outputs | None = None,
        variant: str | None = None,
        tunables: Scalars | None = None,
        target: Target | str | Mapping[str, Any] | None = None,
    ) -> Plan:
        """Plan without a device. An input may be a `(dtype, shape)`. `target=library.target` gives `run`'s plan."""
        signature = self.signature(op)
        for what, given in (("attrs", attrs), ("args", args), ("tunables", tunables)):
            if not isinstance(given, Mapping | None):
                raise MisuseError(f"{signature.id}: {what} must map names to values")
        catalog = self.catalog.with_tunables(tunables) if tunables else self.catalog
        wanted = describe_outputs(signature, outputs)
        plan = partial(
            catalog.plan,
            op,
            describe_inputs(signature, inputs),
            attrs,
            args,
            target=target or self._target_name,
            variant=variant,
        )
        try:
            return plan(wanted)
        except IneligibleError:
            if variant is None and any(wanted.values()):
                _blame_output_shape(signature, plan, wanted)
            raise

    def tensor(self, values: ArrayLike, storage: str | None = None) -> Tensor:
        """Copy an array to the device. `storage` projects int64 (`int32`, `uint32`) or packs uint8 (`packed`)."""
        return Tensor.upload(self.device, values, storage)

    def empty(self, dtype: DTypeLike, shape: Iterable[int], storage: str | None = None) -> Tensor:
        """A device tensor of unspecified contents."""
        return Tensor.empty(self.device, dtype if isinstance(dtype, str) else np.dtype(dtype).name, shape, storage)

    def upload(self, op: str, inputs: Inputs) -> dict[str, Tensor]:
        """Copy arrays to the device, each stored as that port of `op` wants it."""
        signature = self.signature(op)
        names = describe_inputs(signature, inputs)
        for name in names:
            if name not in signature.inputs:
                raise signature.error(f"there is no input `{name}`; there is {', '.join(signature.inputs)}")
        return {name: upload_input(self.device, signature, name, inputs[name]) for name in names}

    def run(
        self,
        op: str,
        inputs: Inputs,
        attrs: Scalars | None = None,
        args: Scalars | None = None,
        outputs: Outputs | None = None,
        variant: str | None = None,
        tunables: Scalars | None = None,
    ) -> dict[str, Any]:
        """Run an op and return its outputs by port name.

        Arrays give arrays. If any port is given a device tensor, or inside `record`, the work is only
        queued and the outputs are device tensors.
        """
        outputs = _NO_OUTPUTS if outputs is None else outputs if type(outputs) is dict else named_outputs(outputs)
        kernel = self._kernel(op, inputs, attrs, args, outputs, variant, tunables)
        tensors = kernel.tensors(inputs, outputs)
        results = {name: tensors[name] for name in kernel.output_names}
        device = self.device
        recording = device.thread.recording
        if recording is not None:
            recording += kernel.commands(tensors)
            return results
        device.queue.enqueue(kernel.segments(tensors))
        if kernel.returns_tensors:
            return results
        return dict(zip(results, download(list(results.values())), strict=True))

    def prepare(
        self,
        op: str,
        inputs: Inputs,
        attrs: Scalars | None = None,
        args: Scalars | None = None,
        outputs: Outputs | None = None,
        variant: str | None = None,
        tunables: Scalars | None = None,
    ) -> Call:
        """Do all that `run` does but the running."""
        outputs = named_outputs(outputs)
        kernel = self._kernel(op, inputs, attrs, args, outputs, variant, tunables)
        return Call(self.device, kernel, kernel.tensors(inputs, outputs))

    def record(self) -> Recording:
        """`with library.record() as sequence:` submits the block's ops at once; `sequence.run()` replays them."""
        return Recording(self.device)

    def _kernel(
        self,
        op: str,
        inputs: Inputs,
        attrs: Scalars | None,
        args: Scalars | None,
        outputs: Mapping[str, Any],
        variant: str | None,
        tunables: Scalars | None,
    ) -> Kernel:
        try:
            # Pickling is the quickest key that takes lists and tells 1 from True, and 0.0 from -0.0.
            scalars = pickle.dumps((attrs, args, tunables)) if attrs or args or tunables else None
            key: object = (op, variant, scalars, _input_key(inputs), _output_key(outputs) if outputs else None)
            kernel = self._kernels.get(key)
        except AttributeError, TypeError, ValueError, pickle.PicklingError:
            # Planning says what is wrong with such a request, if anything is.
            key = kernel = None
        if kernel is None:
            plan = self.plan(op, inputs, attrs, args, outputs, variant, tunables, self.target)
            kernel = Kernel(self.device, self.signature(op), plan, inputs, outputs)
            if key is not None:
                self._kernels.keep(key, kernel)
        return kernel


def _blame_output_shape(signature: Signature, plan: Callable[[Any], Plan], wanted: Mapping[str, Any]) -> None:
    """If the op would accept the request with its outputs inferred, say which one has the wrong shape."""
    try:
        inferred = plan({name: tensor and (tensor[0], None) for name, tensor in wanted.items()}).outputs
    except PlanError:
        return
    for name, (_, shape) in inferred.items():
        _, given = wanted.get(name) or (None, None)
        if given is not None and tuple(given) != shape:
            message = f"{signature.id}: output `{name}` has shape {list(given)}, but the inputs give it {list(shape)}"
            raise IneligibleError(message) from None


def _input_key(inputs: Inputs) -> tuple[object, ...]:
    key: list[object] = []
    for name, value in inputs.items():
        key += name, value.form if type(value) is Tensor else None if value is None else (value.dtype, value.shape)
    return tuple(key)


def _output_key(outputs: Mapping[str, Any]) -> tuple[object, ...]:
    key: list[object] = []
    for name, value in outputs.items():
        key += name, value.form if type(value) is Tensor else pickle.dumps(value)
    return tuple(key)
