"""How much an op must move and compute, whatever its kernels do."""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any, NamedTuple

from kernelc.diagnostics import Report
from kernelc.expression.checker import check_formula
from kernelc.expression.graph import Graph
from kernelc.expression.typed import Scope
from kernelc.manifest.fields import Reader
from kernelc.planning.plan import Shape
from kernelc.planning.signature import Signature
from kernelc.planning.values import from_host
from kernelc.runtime import Call
from kernelc.testing.case_files import WrittenCase

_Shapes = Mapping[str, Shape]


class Work(NamedTuple):
    bytes: float
    flops: float = 0


def _attention(shapes: _Shapes, _: Mapping[str, Any]) -> int:
    keys = shapes["K"][-2] + (shapes["past_key"][-2] if "past_key" in shapes else 0)
    return keys * (prod(shapes["Q"]) + prod(shapes["Y"]))


# Multiply-adds, from shapes by ONNX name. Any other op is judged by its bytes alone.
_MULTIPLY_ADDS: dict[str, Callable[[_Shapes, Mapping[str, Any]], int]] = {
    "ai.onnx.Attention": _attention,
    "ai.onnx.Conv": lambda shapes, _: prod(shapes["Y"]) * prod(shapes["W"][1:]),
    "ai.onnx.ConvTranspose": lambda shapes, _: prod(shapes["X"]) * prod(shapes["W"][1:]),
    "ai.onnx.Gemm": lambda shapes, attrs: prod(shapes["Y"]) * shapes["A"][0 if attrs.get("transA") else 1],
    "ai.onnx.MatMul": lambda shapes, _: prod(shapes["Y"]) * shapes["A"][-1],
    "com.microsoft.MatMulNBits": lambda shapes, _: prod(shapes["Y"]) * shapes["A"][-1],
}
# These read only as much of their first input as they write.
_SELECTING = {f"ai.onnx.{name}" for name in ("Gather", "GatherElements", "GatherND", "Slice")}


def work_of(signature: Signature, call: Call, attrs: Mapping[str, Any]) -> Work:
    """Each input is read once and each output written once."""
    read = [call.inputs[name].nbytes for name in signature.inputs if name in call.inputs]
    produced = sum(tensor.nbytes for tensor in call.outputs.values())
    if signature.id in _SELECTING:
        read[0] = min(read[0], produced)
    shapes = {signature.ports[name].onnx: tensor.shape for name, tensor in (call.inputs | call.outputs).items()}
    try:
        flops = 2 * _MULTIPLY_ADDS[signature.id](shapes, attrs)
    except LookupError:
        flops = 0
    return Work(sum(read) + produced, flops)


def work_of_case(signature: Signature, call: Call, written: WrittenCase) -> Work:
    """As the case's metrics state it, where they do."""
    work, stated = work_of(signature, call, written.request.attrs), _stated_metrics(written, call)
    return Work(stated.get("bandwidth", work.bytes), stated.get("flops", work.flops))


def _stated_metrics(written: WrittenCase, call: Call) -> dict[str, float]:
    """Each metric's amount by its `type`. Its formula reads the case's `vars` as `args`."""
    reader, graph = Reader(Report()), Graph()
    shapes = {name: tensor.shape for name, tensor in (call.inputs | call.outputs).items()}
    variables = {name: value.plain() for name, value in reader.entries(written.members.get("vars")).items()}
    scope = Scope(graph, {}, {}, {})
    for name, values in {
        "args": {**written.request.args, **variables},
        "attrs": written.request.attrs,
        "shapes": shapes,
    }.items():
        scope = scope.with_namespace(name, {key: graph.const(from_host(value)) for key, value in values.items()})
    amounts: dict[str, float] = {}
    for metric in reader.items(reader.entries(written.members.get("bench")).get("metrics"), allow_empty=True):
        parts = reader.entries(metric)
        if "value" in parts:
            node = check_formula(parts["value"], scope, reader.report).node
            reader.report.raise_if_failed()
            amount = parts["value"].with_value(node.value if node.is_constant else None)
            amounts.setdefault(reader.text(parts.get("type")), reader.number(amount))
    reader.report.raise_if_failed()
    return amounts
