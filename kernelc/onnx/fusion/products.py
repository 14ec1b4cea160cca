"""Matrix products and convolutions: the ops after them that they can take over, and products that share an operand."""

import numpy as np
import onnx_ir as ir

from kernelc.onnx.calls import find_signature
from kernelc.onnx.fusion.matching import is_float, operands
from kernelc.onnx.graph import constant_array, is_constant, new_constant, shape_of
from kernelc.onnx.ports import input_slots
from kernelc.planning.catalog import Catalog
from kernelc.planning.signature import Signature


def _only_consumer(node: ir.Node) -> ir.Node | None:
    result = node.outputs[0]
    uses = list(result.uses())
    return uses[0].node if len(uses) == 1 and not result.is_graph_output() and not uses[0].node.domain else None


def _activation(node: ir.Node) -> str | None:
    if node.op_type == "Gelu" and node.attributes.get_string("approximate", "none") == "none":
        return "gelu"
    return "relu" if node.op_type == "Relu" else None


def _as_bias(addend: ir.Value, node: ir.Node) -> ir.Value | None:
    """An addend with one element for each output channel, as a vector."""
    result, shape = shape_of(node.outputs[0]), shape_of(addend)
    if not node.op_type.startswith("Conv"):
        return addend if shape == result[-1:] and len(result) > 1 else None
    per_channel = (result[1], *[1] * len(result[2:]))
    if is_constant(addend) and shape in (per_channel, (1, *per_channel)):
        return new_constant(str(addend.name), constant_array(addend).reshape(-1))
    return None


def _absorb(node: ir.Node, follower: ir.Node, signature: Signature) -> ir.Node | None:
    """The node that also does `follower`'s work. The library computes activation(product + bias + residual)."""
    names = [slot.port.name if slot.port else slot.name for slot in input_slots(signature)]
    inputs = dict.fromkeys(names) | dict(zip(names, node.inputs, strict=False))
    attributes = dict(node.attributes)
    result = node.outputs[0]
    if "activation" in attributes or not is_float(result) or follower.outputs[0].shape != result.shape:
        return None
    if activation := _activation(follower):
        if activation not in signature.attributes.get("activation", {}).get("values", ()):
            return None
        attributes["activation"] = ir.AttrString("activation", activation)
    elif follower.op_type == "Add":
        (addend,) = (value for value in operands(follower) if value is not result)
        candidates = {"bias": _as_bias(addend, node), "residual": addend if addend.shape == result.shape else None}
        free = [port for port, value in candidates.items() if value and port in inputs and inputs[port] is None]
        if not free:
            return None
        inputs[free[0]] = candidates[free[0]]
    else:
        return None
    return ir.node(node.op_type, list(inputs.values()), attributes, domain=node.domain, name=node.name)


def absorb_epilogues(graph: ir.Graph, catalog: Catalog) -> None:
    """The fused node takes the follower's place, where its residual is ready and where the walk meets it again."""
    for node in graph:
        signature = find_signature(node, catalog)
        if signature is None or "residual" not in signature.inputs:
            continue
        if (follower := _only_consumer(node)) and (fused := _absorb(node, follower, signature)):
            ir.convenience.replace_nodes_and_values(
                graph, follower, [follower, node], [fused], follower.outputs, fused.outputs
            )


def stack_projections(graph: ir.Graph, catalog: Catalog) -> None:
    """Products of one operand with weights of one shape (Q, K and V, say) become one batched product.

    Its results lie end to end, so splitting them again costs nothing.
    """
    if not {"ai.onnx.MatMul", "ai.onnx.Reshape", "ai.onnx.Split"} <= set(catalog.ops):
        return
    groups: dict[object, list[ir.Node]] = {}
    for node in graph:
        if (node.domain, node.op_type) == ("", "MatMul") and not node.attributes and not any(node.inputs[3:]):
            x, *weights = operands(node)
            shapes = tuple(map(shape_of, weights))
            is_projection = len(shapes[0]) == 2 and shapes[1:] in ((), (shapes[0][1:],))
            if is_projection and all(map(is_constant, weights)) and 0 not in shapes[0]:
                groups.setdefault((x, shapes), []).append(node)
    for nodes in groups.values():
        if len(nodes) > 1:
            _stack(graph, nodes)


def _stack(graph: ir.Graph, nodes: list[ir.Node]) -> None:
    first = nodes[0]
    x, matrix, *_ = operands(first)
    name, (depth, width) = f"{first.name}+{len(nodes) - 1}", shape_of(matrix)
    stacked = [
        new_constant(
            f"{same[0].name}+{len(nodes) - 1}", np.stack([constant_array(value).reshape(-1, width) for value in same])
        )
        for same in zip(*(operands(node)[1:] for node in nodes), strict=True)
    ]

    def reshape(value: ir.Value, shape: tuple[int, ...], label: str) -> ir.Node:
        return ir.node("Reshape", [value, new_constant(f"{label}.shape", shape, "int64")], name=label)

    rows = reshape(x, (1, -1, depth), f"{name}.rows")
    product = ir.node("MatMul", [*rows.outputs, *stacked], name=name)
    split = ir.node("Split", product.outputs, {"num_outputs": len(nodes)}, num_outputs=len(nodes), name=f"{name}.split")
    parts = [
        reshape(part, shape_of(node.outputs[0]), str(node.name))
        for part, node in zip(split.outputs, nodes, strict=True)
    ]
    new_nodes = [rows, product, split, *parts]
    for node in new_nodes:
        for index, value in enumerate(node.outputs):
            value.name = f"{node.name}:{index}"
    old, new = ([node.outputs[0] for node in side] for side in (nodes, parts))
    ir.convenience.replace_nodes_and_values(graph, first, nodes, new_nodes, old, new)
