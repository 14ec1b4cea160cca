"""What an op should give, according to ONNX's reference evaluator."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, defs, helper
from onnx.reference import ReferenceEvaluator

from kernelc.onnx.graph import Array
from kernelc.onnx.ports import Slot, input_slots, is_variadic, output_slots, schema_of
from kernelc.planning.errors import KernelcError
from kernelc.planning.signature import Signature


class NoReferenceError(KernelcError):
    """ONNX cannot say what this request should give."""


def expected_outputs(
    signature: Signature,
    inputs: Mapping[str, Array],
    attrs: Mapping[str, Any] | None = None,
    args: Mapping[str, Any] | None = None,
    outputs: Collection[str] = (),
) -> dict[str, Array]:
    """The required outputs and those named in `outputs`, by port, in their logical dtypes.

    float16 is evaluated in float32 and rounded once at the end.
    """
    schema = schema_of(signature.domain, signature.name)
    if schema is None:
        raise NoReferenceError(f"ONNX does not define {signature.id}")
    attrs = {name: value for name, value in (attrs or {}).items() if value != signature.defaults.get(name)}
    scalars = {**signature.defaults, **attrs}
    scalars |= {signature.args[name].get("onnx", name): value for name, value in (args or {}).items()}
    slots = input_slots(signature)
    results = [
        slot for slot in output_slots(signature) if slot.port and (not slot.port.optional or slot.port.name in outputs)
    ]
    extensions = [name for name in attrs if name not in schema.attributes and name not in dict(slots)]
    extensions += [slot.name for slot in slots[schema.max_input :] if slot.port and slot.port.name in inputs]
    extensions += [slot.name for slot in output_slots(signature)[schema.max_output :] if slot in results]
    if extensions:
        raise NoReferenceError(f"ONNX's {signature.name} has no `{extensions[0]}`")

    feeds = {slot.name: array for slot in slots if (array := _operand(slot, schema, inputs, scalars)) is not None}
    wanted = [slot.name for slot in results]
    finish = _avoid_evaluator_faults(signature.name, feeds, scalars, wanted)
    operands = _positions(schema.inputs, slots, feeds)
    node = helper.make_node(signature.name, operands, _positions(schema.outputs, output_slots(signature), wanted))
    try:
        node.attribute.extend(
            _attribute(schema.attributes[name], value)
            for name, value in scalars.items()
            if name in schema.attributes and value is not None
        )
        with warnings.catch_warnings(action="ignore"):
            arrays = ReferenceEvaluator(node, {"": defs.onnx_opset_version()}).run(wanted, feeds)
    except Exception as error:  # The evaluator passes on whatever NumPy raises.
        raise NoReferenceError(f"ONNX's reference evaluator failed on {signature.name}: {error}") from error
    dtypes = {
        signature.inputs[name].type: array.dtype for name, array in inputs.items() if not signature.inputs[name].storage
    }
    with np.errstate(over="ignore"):
        return {
            slot.port.name: np.asarray(finish(np.asarray(array)), dtypes.get(slot.port.type))
            for slot, array in zip(results, arrays, strict=True)
            if slot.port
        }


def _operand(
    slot: Slot, schema: defs.OpSchema, inputs: Mapping[str, Array], scalars: Mapping[str, Any]
) -> Array | None:
    if slot.port and slot.port.name in inputs:
        array = np.asarray(inputs[slot.port.name])
        if slot.port.storage:
            return array.astype(slot.port.dtypes[0])
        return array.astype(np.float32) if array.dtype == np.float16 else array
    value = scalars.get(slot.name)
    if value is None or (schema.name == "Resize" and not np.size(value)):
        return None
    allowed = next((parameter.types for parameter in schema.inputs if parameter.name == slot.name), ())
    return np.array(value, np.float32 if "tensor(float)" in allowed else np.int64)


def _avoid_evaluator_faults(
    op: str, feeds: dict[str, Array], scalars: dict[str, Any], wanted: list[str]
) -> Callable[[Array], Array]:
    """Where onnx 1.24's evaluator departs from the specification. Edits the call, and says what to do to a result."""
    if op == "MaxPool":
        shape = feeds["X"].shape
        if len(set(scalars.get("pads") or ())) > 1 or ("Indices" in wanted and (shape[:2] != (1, 1) or len(shape) > 5)):
            raise NoReferenceError("ONNX's reference evaluator is wrong for MaxPool with such pads or Indices")
    if op == "Attention":
        _restate_attention(feeds, scalars)
    if op == "ConvTranspose" and (bias := feeds.pop("B", None)) is not None:
        return lambda y: y + bias.reshape(-1, *[1] * (y.ndim - 2))  # It would give every group the first one's bias.
    return lambda result: result


def _restate_attention(feeds: dict[str, Array], scalars: dict[str, Any]) -> None:
    scalars.pop("softmax_precision", None)  # Like float16, it is evaluated in float32.
    if feeds["Q"].ndim == 4:  # Opset 23 allows the head counts beside such inputs, and the newest does not.
        scalars.update(q_num_heads=None, kv_num_heads=None)
    if (scalars.get("scale") or 0) < 0:  # It would take the square root.
        feeds["Q"], scalars["scale"] = -feeds["Q"], -scalars["scale"]
    if (mask := feeds.get("attn_mask")) is not None:
        # It would pad an integer mask with int(-inf), and give every query the causal bound of a mask's only row.
        mask = mask.astype(np.float32) if mask.dtype.kind in "iu" else mask
        feeds["attn_mask"] = np.broadcast_to(mask, (*mask.shape[:-2], feeds["Q"].shape[-2], mask.shape[-1]))


def _positions(
    parameters: Sequence[defs.OpSchema.FormalParameter], slots: list[Slot], given: Collection[str]
) -> list[str]:
    if any(map(is_variadic, parameters)):
        return [slot.name for slot in slots if slot.name in given]
    names = [slot.name if slot.name in given else "" for slot in slots]
    while names and not names[-1]:
        names.pop()
    return names


def _attribute(declared: defs.OpSchema.Attribute, value: Any) -> AttributeProto:
    kind: Any = int(declared.type)  # type: ignore[call-overload]
    return helper.make_attribute(declared.name, float(value) if kind == AttributeProto.FLOAT else value, attr_type=kind)
