"""One case, with every contender ready to be timed. Each worker process holds one trial at a time."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

import kernelc
from comparison import peer
from comparison.cases import Arrays, Case
from comparison.method import microseconds_a_call, relative_error, tolerance
from kernelc.bench.work import work_of
from kernelc.onnx.compiler import compile_model
from kernelc.onnx.graph import read_model
from kernelc.onnx.program import Step
from kernelc.runtime import Library, Tensor

_LAYOUT_SENSITIVE = ("Conv", "Pool", "BatchNormalization", "InstanceNormalization", "DepthToSpace", "Resize")


@dataclass(frozen=True)
class Options:
    catalogs: dict[str, str | None]
    """A built catalog's folder by label. None plans from the manifests, specializing for each shape."""
    peer: bool = True
    variants: bool = False
    tunables: dict[str, list[Any]] = field(default_factory=dict)


class Contender(Protocol):
    def run(self, calls: int) -> None: ...

    def outputs(self) -> Arrays: ...


class OurRun:
    """A prepared call, or with `prepared=False` a whole `Library.run` each time."""

    def __init__(self, library: Library, step: Step, tensors: dict[str, Tensor], prepared: bool = True, **choice: Any):
        request = {**step.request, "inputs": tensors, **choice}
        self.call = library.prepare(**request)
        self._names = {port: step.tensors[port].name for port in step.request["outputs"]}
        self._once = (
            self.call.run if prepared else functools.partial(library.run, **request | {"outputs": self.call.outputs})
        )
        self._marker = library.tensor(np.zeros(4, np.float32))
        self.run(1)

    def run(self, calls: int) -> None:
        for _ in range(calls):
            self._once()
        self._marker.numpy()

    def outputs(self) -> Arrays:
        return {name: self.call.outputs[port].numpy() for port, name in self._names.items()}


@functools.cache
def _library(folder: str | None) -> Library:
    return kernelc.load(folder) if folder else kernelc.compile()


class Trial:
    def __init__(self, case: Case, options: Options) -> None:
        self.case = case
        self.options = options
        self.feeds = case.feeds()
        self.expected = self._reference()
        self.rounded = {name: self._in_case_dtype(array) for name, array in self.expected.items()}
        self.contenders: dict[str, Contender] = {}
        self.results: dict[str, dict[str, Any]] = {}
        self.work: dict[str, float] = {}
        for label, folder in options.catalogs.items():
            try:
                self._add_ours(label, _library(folder))
            except kernelc.KernelcError as error:
                self.results[label] = {"refused": str(error)}
        if options.peer:
            self._add_peer()

    def _reference(self) -> Arrays:
        """ONNX Runtime's CPU result, with float16 inputs widened to float32."""
        feeds = {name: x.astype(np.float32) if x.dtype == np.float16 else x for name, x in self.feeds.items()}
        return peer.cpu_outputs(self.case.for_reference().model().SerializeToString(), feeds)

    def _in_case_dtype(self, array: Any) -> Any:
        return array.astype(np.float16) if array.dtype == np.float32 and self.case.dtype == "float16" else array

    def _add_ours(self, label: str, library: Library) -> None:
        (program,) = compile_model(read_model(self.case.model()), {}, library.catalog, [library.target])
        (step,) = program.steps
        arrays = {port: self.feeds.get(tensor.name, tensor.constant) for port, tensor in step.tensors.items()}
        tensors = library.upload(step.request["op"], {port: arrays[port] for port in step.request["inputs"]})
        self._enter(label, ours := OurRun(library, step, tensors))
        self.work = work_of(library.signature(step.request["op"]), ours.call, step.request["attrs"])._asdict()
        if label == "default":
            self._enter("unprepared", OurRun(library, step, tensors, prepared=False))
        if label == "specialized":
            for name, choice in self._choices(library, step):
                try:
                    self._enter(name, OurRun(library, step, tensors, **choice))
                except kernelc.PlanError:
                    continue  # Not eligible for this case.

    def _choices(self, library: Library, step: Step) -> Iterator[tuple[str, dict[str, Any]]]:
        variants = library.signature(step.request["op"]).variants if self.options.variants else [None]
        for variant, *values in itertools.product(variants, *self.options.tunables.values()):
            tunables = dict(zip(self.options.tunables, values, strict=True))
            if variant or tunables:
                name = " ".join([variant or "winner", *(f"{key}={value}" for key, value in tunables.items())])
                yield name, {"variant": variant, "tunables": tunables}

    def _enter(self, label: str, ours: OurRun) -> None:
        self.contenders[label] = ours
        self.results[label] = {"variant": ours.call.plan.variant}

    def _add_peer(self) -> None:
        model = self.case.for_peer().model().SerializeToString()
        for settings in peer.settings_to_try(any(word in self.case.op for word in _LAYOUT_SENSITIVE)):
            label = peer.label(settings)
            try:
                self.contenders[label] = peer.PeerRun(peer.webgpu_session(model, settings), self.feeds, self.rounded)
                self.results[label] = {}
            except Exception as error:  # ONNX Runtime's errors have no common base.
                self.results[label] = {"refused": str(error)[:200]}

    def time(self) -> None:
        for label, contender in self.contenders.items():
            self.results[label]["us"] = microseconds_a_call(contender.run)

    def report(self) -> dict[str, Any]:
        for label, contender in self.contenders.items():
            error = relative_error(contender.outputs(), self.expected)
            self.results[label] |= {"error": error, "right": error <= tolerance(self.rounded)}
        return {**self.work, "results": self.results}


_held: list[Trial] = []


def prepare(case: Case, options: Options) -> None:
    _held[:] = [Trial(case, options)]


def time() -> None:
    _held[0].time()


def report() -> dict[str, Any]:
    return _held.pop().report()
