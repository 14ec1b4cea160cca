"""Nodes that the library cannot take as they stand, rewritten as nodes that it can."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import onnx_ir as ir

from kernelc.onnx.calls import find_signature
from kernelc.onnx.graph import constant_array, dtype_of, is_constant, is_used, new_constant, opset_of, shape_of
from kernelc.onnx.ports import input_slots, output_slots
from kernelc.planning.catalog import Catalog

_WRITTEN_IN_OPSET = 21


class _Expansion:
    """The nodes that will take one node's place."""

    def __init__(self, node: ir.Node, catalog: Catalog) -> None:
        self.node = node
        self.inputs = [value for value in node.inputs if value is not None]
        self.attributes = {name: attribute.value for name, attribute in node.attributes.items()}
        self.nodes: list[ir.Node] = []
        signature = find_signature(node, catalog)
        self.input_ports = len(input_slots(signature)) if signature else len(node.inputs)
        self.output_ports = len(output_slots(signature)) if signature else len(node.outputs)

    def add(self, op_type: str, *inputs: ir.Value | Sequence[int], **attributes: Any) -> ir.Value:
        name = f"{self.node.name}.{len(self.nodes)}"
        values = [
            value if isinstance(value, ir.Value) else new_constant(f"{name}.{position}", value, "int64")
            for position, value in enumerate(inputs)
        ]
        node = ir.node(op_type, values, attributes, name=name, version=_WRITTEN_IN_OPSET)
        node.outputs[0].name = name
        self.nodes.append(node)
        return node.outputs[0]


def _chain(new: _Expansion) -> list[ir.Value] | None:
    """More inputs than the op has ports: combine the first ones, and pass the result on with the rest."""
    if len(new.inputs) <= new.input_ports or new.input_ports < 2:
        return None
    first = new.add(new.node.op_type, *new.inputs[: new.input_ports], **new.attributes)
    return [new.add(new.node.op_type, first, *new.inputs[new.input_ports :], **new.attributes)]


def _long_mean(new: _Expansion) -> list[ir.Value] | None:
    if len(new.inputs) <= new.input_ports:
        return None
    # In float32, since a float16 sum can overflow where the mean does not.
    total = new.add("Sum", *(new.add("Cast", value, to=ir.DataType.FLOAT) for value in new.inputs))
    mean = new.add("Div", total, new_constant(f"{new.node.name}.count", len(new.inputs), "float32"))
    return [new.add("Cast", mean, to=new.inputs[0].dtype)]


def _split(new: _Expansion) -> list[ir.Value] | None:
    """Before opset 18 an even split did not say into how many. More outputs than ports become slices."""
    node, (data, *given), count = new.node, new.inputs, len(new.node.outputs)
    sizes = node.attributes.get_ints("split")
    if given and not is_constant(given[0]):
        return None
    if not given and sizes is None and "num_outputs" not in node.attributes:
        node.attributes.add(ir.AttrInt64("num_outputs", count))
    if count <= new.output_ports and all(map(is_used, node.outputs)):
        return None
    axis = node.attributes.get_int("axis", 0)
    ends = list(itertools.accumulate(shape_of(part)[axis] for part in node.outputs))
    return [new.add("Slice", data, [start], [end], [axis]) for start, end in itertools.pairwise([0, *ends])]


def _flattening_softmax(new: _Expansion) -> list[ir.Value] | None:
    """Before opset 13, everything from `axis` on was one row."""
    if (opset_of(new.node) or _WRITTEN_IN_OPSET) >= 13:
        return None
    data, axis = new.inputs[0], new.node.attributes.get_int("axis", 1)
    if axis in (-1, len(shape_of(data)) - 1):
        new.node.attributes.add(ir.AttrInt64("axis", -1))
        return None
    rows = new.add(new.node.op_type, new.add("Flatten", data, axis=axis), axis=-1)
    return [new.add("Reshape", rows, shape_of(data), allowzero=1)]


def _scale_for_each_group(new: _Expansion) -> list[ir.Value] | None:
    """Before opset 21, GroupNormalization's scale and bias had one element for each group, not each channel."""
    data, *vectors = new.inputs
    groups = new.node.attributes.get_int("num_groups")
    if (opset_of(new.node) or 21) >= 21 or not groups or len(shape_of(data)) < 2:
        return None
    repeats = [groups, shape_of(data)[1] // groups]
    spread = [new.add("Reshape", new.add("Expand", new.add("Unsqueeze", x, [1]), repeats), [-1]) for x in vectors]
    return [new.add("GroupNormalization", data, *spread, **new.attributes)]


def _cast(new: _Expansion) -> list[ir.Value] | None:
    data, result = new.inputs[0], new.node.outputs[0]
    if dtype_of(data) == dtype_of(result):
        return [new.add("Identity", data)]
    return [new.add("Cast", data, to=result.dtype)] if new.node.op_type == "CastLike" else None


def _inference_dropout(new: _Expansion) -> list[ir.Value] | None:
    training = [value for value in new.node.inputs[2:] if value is not None]
    if any(map(is_used, new.node.outputs[1:])) or any(
        not is_constant(flag) or constant_array(flag) for flag in training
    ):
        return None
    return [new.add("Identity", new.inputs[0])]


_RULES: dict[str, Callable[[_Expansion], list[ir.Value] | None]] = {
    "Cast": _cast,
    "CastLike": _cast,
    "Concat": _chain,
    "Dropout": _inference_dropout,
    "GroupNormalization": _scale_for_each_group,
    "LogSoftmax": _flattening_softmax,
    "Max": _chain,
    "Mean": _long_mean,
    "Min": _chain,
    "Softmax": _flattening_softmax,
    "Split": _split,
    "Sum": _chain,
}


def expand(node: ir.Node, catalog: Catalog) -> None:
    """Replace a node if it needs it. The new nodes come right after it."""
    if node.domain or node.op_type not in _RULES:
        return
    new = _Expansion(node, catalog)
    if results := _RULES[node.op_type](new):
        assert node.graph is not None
        replaced = node.outputs[: len(results)]
        ir.convenience.replace_nodes_and_values(node.graph, node, [node], new.nodes, replaced, results)
