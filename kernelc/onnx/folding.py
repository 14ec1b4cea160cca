"""One walk through a graph with fixed input shapes: infer every shape, and compute whatever is constant."""

import contextlib
import math

import numpy as np
import onnx
import onnx_ir as ir
from onnx import shape_inference
from onnx_ir.passes.common import RemoveUnusedNodesPass

from kernelc.onnx.calls import bind
from kernelc.onnx.expansion import expand
from kernelc.onnx.graph import (
    Array,
    constant_array,
    dtype_of,
    has_known_outputs,
    is_constant,
    is_known,
    is_used,
    op_id,
    opset_of,
    set_constant,
    set_type,
    shape_of,
)
from kernelc.onnx.ports import schema_of
from kernelc.planning.catalog import Catalog
from kernelc.planning.errors import KernelcError
from kernelc.planning.targets import most_capable

MAX_FOLDED_ELEMENTS = 2**28
FAULT = "kernelc.fault"
"""The key in a node's `meta` that says why ONNX could not infer or compute its outputs."""

_LARGEST_SHAPE_OPERAND = 1024
_READS_ONLY_SHAPES = {"Shape", "Size"}
_NEVER_FOLDED = {"Attention", "ConvTranspose", "MaxPool"}
"""The reference evaluator gets some of their cases wrong, so kernels run them even on constants."""


def fold(model: ir.Model, catalog: Catalog) -> None:
    """Afterwards a value is unknown only downstream of a faulty or unsupported node, which lowering reports."""
    for node in model.graph:
        for output in node.outputs:
            output.type = output.shape = None
        if not all(is_known(value) for value in node.inputs if value is not None):
            continue
        if op_id(node) == "ai.onnx.If" and is_constant(node.inputs[0]):
            _take_branch(node)
            continue
        if (schema := schema_of(node.domain, node.op_type, opset_of(node))) and schema.deprecated:
            expand(node, catalog)  # ONNX will not infer with such a schema.
            continue
        _infer_with_onnx(node)
        if _is_foldable(node):
            _replace_with_constants(node)
        elif not has_known_outputs(node):
            _infer_with_library(node, catalog)
        elif FAULT not in node.meta:
            expand(node, catalog)
    RemoveUnusedNodesPass()(model)


def _take_branch(node: ir.Node) -> None:
    """Exporters branch on sizes, which are constants by now."""
    assert node.graph is not None and node.inputs[0] is not None
    branch = node.attributes.get_graph("then_branch" if constant_array(node.inputs[0]).any() else "else_branch")
    if branch is None or len(branch.outputs) != len(node.outputs):
        node.meta[FAULT] = "its branch does not give its outputs"
        return
    nodes = list(branch)
    copies = [ir.node("Identity", [value], name=node.name) for value in branch.outputs]
    branch.outputs.clear()
    branch.remove(nodes)
    for weight in list(branch.initializers.values()):
        del branch.initializers[str(weight.name)]
        set_constant(weight, constant_array(weight))
    for inner in nodes:
        inner.name = inner.name or inner.outputs[0].name
    # The other branch must let go of the tensors that it reads, or they would stay alive.
    for attribute in node.attributes.values():
        for dead in attribute.as_graph().all_nodes():
            dead.resize_inputs(0)
    results = [copy.outputs[0] for copy in copies]
    ir.convenience.replace_nodes_and_values(node.graph, node, [node], [*nodes, *copies], node.outputs, results)


def _infer_with_onnx(node: ir.Node) -> None:
    schema = schema_of(node.domain, node.op_type, opset_of(node))
    if schema is None:
        return
    inputs = {value.name: value for value in node.inputs if value is not None and value.name}
    types = {name: ir.serde.serialize_value(value).type for name, value in inputs.items()}
    operands = {
        name: onnx.numpy_helper.from_array(constant_array(value))
        for name, value in inputs.items()
        if is_constant(value) and math.prod(shape_of(value)) <= _LARGEST_SHAPE_OPERAND
    }
    opsets = [onnx.helper.make_opsetid(node.domain, schema.since_version)]
    try:
        inferred = shape_inference.infer_node_outputs(schema, ir.to_proto(node), types, operands, opset_imports=opsets)
    except (shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        node.meta[FAULT] = str(error).splitlines()[0]
        return
    for output in node.outputs:
        if output.name in inferred:
            output.type = ir.serde.deserialize_type_proto_for_type(inferred[output.name])
            output.shape = ir.serde.deserialize_type_proto_for_shape(inferred[output.name])


def _infer_with_library(node: ir.Node, catalog: Catalog) -> None:
    """ONNX has no schema for other vendors' ops, leaves some sizes open, and trips over some valid nodes."""
    with contextlib.suppress(KernelcError):
        call = bind(node, catalog)
        plan = catalog.plan(**call.request(), target=most_capable(catalog.targets.values()))
        dtypes = {port.type: dtype_of(value) for port, value in call.tensors() if value.dtype}
        for port, value in call.outputs.items():
            storage, shape = plan.outputs[port.name]
            set_type(value, dtypes.get(port.type, port.dtypes[0] if port.storage else storage), shape)
        node.meta.pop(FAULT, None)


def _is_foldable(node: ir.Node) -> bool:
    schema = schema_of(node.domain, node.op_type, opset_of(node))
    if schema is None or FAULT in node.meta or "seed" in schema.attributes or node.op_type in _NEVER_FOLDED:
        return False
    if any(attribute.type == ir.AttributeType.GRAPH for attribute in node.attributes.values()):
        return False
    if any(is_known(value) and math.prod(shape_of(value)) > MAX_FOLDED_ELEMENTS for value in node.outputs):
        node.meta[FAULT] = f"its result has more than {MAX_FOLDED_ELEMENTS:,} elements"
        return False
    return node.op_type in _READS_ONLY_SHAPES or all(is_constant(value) for value in node.inputs if value is not None)


def _evaluate(node: ir.Node) -> list[Array]:
    if tensor := ir.convenience.get_const_tensor(node.outputs[0]):
        return [tensor.numpy()]
    from onnx.reference import ReferenceEvaluator

    # A stand-in without memory is all that Shape and Size need.
    feeds = {
        str(value.name): constant_array(value) if is_constant(value) else np.broadcast_to(0, shape_of(value))
        for value in node.inputs
        if value is not None
    }
    opsets = {node.domain: opset_of(node) or onnx.defs.onnx_opset_version()}
    # Given a bare node, the evaluator would ignore the opset.
    graph = onnx.GraphProto(node=[ir.to_proto(node)])
    names = [str(value.name) for value in node.outputs if is_used(value)]
    with np.errstate(all="ignore"):
        return [np.asarray(result) for result in ReferenceEvaluator(graph, opsets).run(names, feeds)]


def _replace_with_constants(node: ir.Node) -> None:
    graph = node.graph
    assert graph is not None
    try:
        results = _evaluate(node)
    except Exception as error:  # The evaluator passes on whatever NumPy raises.
        node.meta[FAULT] = f"its inputs are constants, and computing it failed: {error}"
        return
    for output, result in zip(list(filter(is_used, node.outputs)), results, strict=False):
        constant = ir.Value(name=output.name)
        set_constant(constant, result.astype(output.dtype.numpy(), copy=False) if output.dtype else result)
        output.replace_all_uses_with(constant, replace_graph_outputs=True)
        graph.register_initializer(constant)
    graph.remove(node, safe=True)
