"""Planning every node of a folded graph for one target."""

import itertools
import math
from dataclasses import replace
from typing import Any

import onnx_ir as ir

from kernelc.catalog.on_demand import OnDemandCatalog
from kernelc.explain.explainer import ManifestExplainer
from kernelc.onnx.calls import Call, bind
from kernelc.onnx.errors import ModelError, UnsupportedNodesError
from kernelc.onnx.folding import FAULT
from kernelc.onnx.graph import Dims, constant_array, dtype_of, is_constant, is_known, set_type, shape_of
from kernelc.onnx.narrowing import narrowed_types, overflowing
from kernelc.onnx.program import Program, Step, Tensor
from kernelc.planning.catalog import Catalog
from kernelc.planning.dtypes import DTYPES
from kernelc.planning.errors import IneligibleError, KernelcError, PlanError
from kernelc.planning.plan import Plan
from kernelc.planning.signature import Port
from kernelc.planning.targets import Target
from kernelc.runtime.layout import PACKED, byte_length
from kernelc.runtime.memory import OFFSET_ALIGNMENT
from kernelc.specialize.request import Request


def lower(graph: ir.Graph, dims: Dims, catalog: Catalog, target: Target) -> Program:
    """Raises one `ModelError` that lists every node that cannot be planned."""
    problems: dict[ir.Node, str] = {}
    calls = []
    for node in graph:
        try:
            if FAULT in node.meta:
                raise ModelError(node.meta[FAULT])
            calls.append(bind(node, catalog))
        except (ModelError, PlanError) as error:
            problems[node] = str(error)
    lowering = _Lowering(catalog, target)
    steps = []
    narrowed = narrowed_types(calls)
    for call, value in overflowing(calls, narrowed):
        problems[call.node] = f"`{value.name}` needs 64-bit integer arithmetic, which WebGPU does not have"
    for call in calls:
        if call.node not in problems and all(is_known(value) for value in call.node.inputs if value is not None):
            try:
                steps.append(lowering.step(call, narrowed[call]))
            except KernelcError as error:
                problems[call.node] = str(error)
    if problems:
        raise UnsupportedNodesError(target.name, {node: problems[node] for node in graph if node in problems})
    outputs = [
        replace(tensor, name=str(value.name), base=tensor.owner)
        for value in graph.outputs
        for tensor in [lowering.result(value)]
    ]
    inputs = [tensor for tensor in lowering.sources.values() if tensor.constant is None]
    return Program(target, dict(dims), inputs, outputs, steps)


class _Lowering:
    def __init__(self, catalog: Catalog, target: Target) -> None:
        self.catalog = catalog
        self.target = target
        self.sources: dict[tuple[ir.Value, str, str | None], Tensor] = {}
        """Inputs and weights, once for each way they are stored."""
        self.explainers: dict[str, ManifestExplainer] = {}
        self.computed: dict[ir.Value, Tensor] = {}

    def step(self, call: Call, narrowed: set[str]) -> Step:
        request = call.request(narrowed)
        tensors = {
            port.name: self._operand(port, value, request["inputs"][port.name][0])
            for port, value in call.inputs.items()
        }
        for port, value in call.outputs.items():
            if is_known(value):
                self._require_fit(_tensor(value, call.storage(port, value, narrowed)))
        plan = self._plan(request)
        name = str(call.node.name)
        values = {port.name: value for port, value in call.outputs.items()}
        for port_name, (storage, shape) in plan.outputs.items():
            # An output that the op always writes needs memory even when the graph ignores it.
            value = values.get(port_name) or ir.Value(name=f"{name}:{port_name}")
            if is_known(value) and value.uses() and shape_of(value) != shape:
                raise ModelError(
                    f"ONNX gives `{value.name}` the shape {list(shape_of(value))}, the library {list(shape)}"
                )
            set_type(value, dtype_of(value) if value.dtype else storage, shape)
            tensors[port_name] = _tensor(value, storage)
        views = _aliases(plan, tensors) or self._split_views(call, tensors)
        for port_name, (source, offset) in views.items():
            tensors[port_name] = replace(tensors[port_name], base=source.owner, offset=source.offset + offset)
        self.computed |= {value: tensors[port_name] for port_name, value in values.items()}
        if views:
            return Step(name, request, None, tensors, {})
        scratch = {key: Tensor(f"{name}:{key}", dtype, dtype, shape) for key, dtype, shape, _ in plan.scratch}
        return Step(name, request, plan, tensors, scratch)

    def _plan(self, request: dict[str, Any]) -> Plan:
        try:
            return self.catalog.plan(**request, target=self.target)
        except IneligibleError as error:
            if not isinstance(self.catalog, OnDemandCatalog):
                raise
            op = request["op"]
            if op not in self.explainers:
                self.explainers[op] = ManifestExplainer(self.catalog.manifests[op], self.target)
            # The last variant is the most general, so its objection says most.
            verdicts = self.explainers[op].explain(Request(**request)).verdicts
            raise ModelError(f"it does not meet `{verdicts[-1].reason}` ({error})") if verdicts else error from None

    def result(self, value: ir.Value) -> Tensor:
        if dtype_of(value) not in DTYPES:
            raise ModelError(f"the output `{value.name}` is {dtype_of(value)}, which WebGPU kernels do not have")
        return self.computed.get(value) or self._source(value, dtype_of(value), None)

    def _operand(self, port: Port, value: ir.Value, storage: str) -> Tensor:
        if value.producer() is None:
            narrowing = None if storage == dtype_of(value) else port.narrowing or "checked"
            return self._source(value, PACKED if port.packed else storage, narrowing)
        if port.packed:
            raise ModelError(f"`{port.name}` is read as packed bytes, so it must be a weight or an input of the model")
        # A tensor is missing only when its producer was refused; this node may have a fault of its own to report.
        return self.computed.get(value) or _tensor(value, storage)

    def _source(self, value: ir.Value, storage: str, narrowing: str | None) -> Tensor:
        constant = constant_array(value) if is_constant(value) else None
        tensor = replace(_tensor(value, storage), narrowing=narrowing, constant=constant)
        self._require_fit(tensor)
        return self.sources.setdefault((value, storage, narrowing), tensor)

    def _require_fit(self, tensor: Tensor) -> None:
        if tensor.size > self.target.byte_limit:
            raise ModelError(
                f"`{tensor.name}` {list(tensor.shape)} takes {tensor.size:,} bytes, "
                f"over the target's {self.target.byte_limit_name} of {self.target.byte_limit:,}"
            )

    def _split_views(self, call: Call, tensors: dict[str, Tensor]) -> dict[str, tuple[Tensor, int]]:
        """The parts of a split along the outermost axis lie end to end, and can be bound where they are."""
        if call.signature.id != "ai.onnx.Split":
            return {}
        (whole,) = (tensors[port.name] for port in call.inputs)
        parts = [port.name for port in call.outputs]
        sizes = [byte_length(whole.storage, tensors[part].shape) for part in parts]
        if math.prod(whole.shape[: call.attrs.get("axis", 0)]) != 1 or any(
            size == 0 or size % OFFSET_ALIGNMENT for size in sizes
        ):
            return {}
        return {part: (whole, offset) for part, offset in zip(parts, itertools.accumulate([0, *sizes]), strict=False)}


def _tensor(value: ir.Value, storage: str) -> Tensor:
    return Tensor(str(value.name), dtype_of(value), storage, shape_of(value))


def _aliases(plan: Plan, tensors: dict[str, Tensor]) -> dict[str, tuple[Tensor, int]]:
    """Each output's input, when all that the plan does is to copy them."""
    views = {}
    for step in plan.passes:
        if not step.layout.view_alias:
            return {}
        ports = {binding.name: binding.port for binding in step.bindings}
        for source_name, view_name in step.layout.view_alias:
            source, view = tensors.get(ports[source_name] or ""), ports[view_name]
            if (
                source is None
                or view is None
                or (source.storage, source.size) != (tensors[view].storage, tensors[view].size)
            ):
                return {}
            views[view] = (source, 0)
    return views if views.keys() == plan.outputs.keys() else {}
