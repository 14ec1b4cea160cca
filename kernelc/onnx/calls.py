"""A node as a call of a library op: its tensors by port, and its attributes."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import onnx_ir as ir

from kernelc.onnx.errors import ModelError
from kernelc.onnx.graph import constant_array, dtype_of, is_constant, is_known, is_used, op_id, opset_of, shape_of
from kernelc.onnx.ports import Slot, input_slots, output_slots, schema_of
from kernelc.planning.catalog import Catalog
from kernelc.planning.dtypes import DTYPES, ONNX_CODES
from kernelc.planning.signature import Port, Signature

OLDEST_OPSET = 11
NARROW_INT64 = "int32"
"""What stands in for int64 in an op that does more than move it."""

_PLAIN_ATTRIBUTES = {ir.AttributeType[name] for name in ("FLOAT", "INT", "STRING", "FLOATS", "INTS", "STRINGS")}


@dataclass(frozen=True, eq=False)
class Call:
    node: ir.Node
    signature: Signature
    inputs: dict[Port, ir.Value]
    outputs: dict[Port, ir.Value]
    attrs: dict[str, Any]

    def tensors(self) -> Iterator[tuple[Port, ir.Value]]:
        yield from self.inputs.items()
        yield from self.outputs.items()

    def storage(self, port: Port, value: ir.Value, narrowed: Collection[str]) -> str:
        """The dtype in which a port sees its tensor. `narrowed` holds the type keys whose int64 is 32 bits wide."""
        dtype = dtype_of(value)
        if port.storage and dtype in ("int64", "int32"):
            return port.storage
        if dtype == "int64" and (port.type in narrowed or dtype not in port.dtypes):
            return NARROW_INT64
        return dtype

    def request(self, narrowed: Collection[str] = ()) -> dict[str, Any]:
        """The keyword arguments of `Catalog.plan`."""
        for _, value in self.tensors():
            if value.dtype is not None and dtype_of(value) not in DTYPES:
                raise ModelError(f"`{value.name}` is {dtype_of(value)}, which WebGPU kernels do not have")
        inputs = {
            port.name: (self.storage(port, value, narrowed), shape_of(value)) for port, value in self.inputs.items()
        }
        outputs = {
            port.name: (
                None if value.dtype is None else self.storage(port, value, narrowed),
                shape_of(value) if is_known(value) and not port.inferred else None,
            )
            for port, value in self.outputs.items()
        }
        attrs = self.attrs
        if attrs.get("to") == ONNX_CODES["int64"] and any(dtype == NARROW_INT64 for dtype, _ in outputs.values()):
            attrs = attrs | {"to": ONNX_CODES[NARROW_INT64]}
        return {"op": self.signature.id, "inputs": inputs, "outputs": outputs, "attrs": attrs}


def find_signature(node: ir.Node, catalog: Catalog) -> Signature | None:
    return catalog.signature(op_id(node)) if op_id(node) in catalog.ops else None


def host_positions(node: ir.Node, catalog: Catalog) -> list[int]:
    """Which of a node's inputs the library takes as attributes, because they decide shapes."""
    signature = find_signature(node, catalog)
    slots = input_slots(signature)[: len(node.inputs)] if signature else []
    return [position for position, slot in enumerate(slots) if slot.port is None]


def bind(node: ir.Node, catalog: Catalog) -> Call:
    signature = find_signature(node, catalog)
    if signature is None:
        raise ModelError(f"the library has no op {op_id(node)}")
    _require_recent_opset(node)
    if any(name in signature.inputs for name in signature.outputs):
        raise ModelError("its manifest works in place, which a graph cannot use")
    attrs = {name: _attribute_value(attribute) for name, attribute in node.attributes.items()}
    inputs, outputs = {}, {}
    for slot, value in _pair(input_slots(signature), node.inputs, "inputs"):
        if slot.port:
            inputs[slot.port] = value
        elif slot.name not in signature.attributes:
            raise ModelError(f"its input `{slot.name}` is not supported")
        elif is_constant(value):
            attrs[slot.name] = _host_value(slot.name, value)
        elif is_known(value):
            raise ModelError(f"its input `{slot.name}` decides a shape, but `{value.name}` is known only at run time")
    used = [value if is_used(value) else None for value in node.outputs]
    for slot, value in _pair(output_slots(signature), used, "outputs"):
        if slot.port is None:
            raise ModelError(f"its output `{slot.name}` is not supported")
        outputs[slot.port] = value
    return Call(node, signature, inputs, outputs, attrs)


def _pair(slots: list[Slot], values: Sequence[ir.Value | None], what: str) -> list[tuple[Slot, ir.Value]]:
    if any(value is not None for value in values[len(slots) :]):
        raise ModelError(f"it has {len(values)} {what}, and the op takes at most {len(slots)}")
    return [(slot, value) for slot, value in zip(slots, values, strict=False) if value is not None]


def _require_recent_opset(node: ir.Node) -> None:
    version = opset_of(node)
    if node.domain or version is None or version >= OLDEST_OPSET:
        return
    then, oldest = (schema_of(node.domain, node.op_type, opset) for opset in (version, OLDEST_OPSET))
    if then is None or oldest is None or then.since_version != oldest.since_version:
        raise ModelError(f"opset {version} is older than {OLDEST_OPSET}; convert the model with onnx.version_converter")


def _attribute_value(attribute: ir.Attr) -> Any:
    if attribute.type not in _PLAIN_ATTRIBUTES:
        raise ModelError(f"its attribute `{attribute.name}` is a {attribute.type.name.lower()}")
    return list(attribute.value) if isinstance(attribute.value, tuple) else attribute.value


def _host_value(name: str, value: ir.Value) -> Any:
    if math.prod(shape_of(value)) > 2**16:
        raise ModelError(f"its input `{name}` decides a shape, but has shape {list(shape_of(value))}")
    return constant_array(value).tolist()
