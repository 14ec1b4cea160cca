"""Where int64 travels as 32 bits.

Kernels can move int64 but not compute with it. An op that does more gets int32 instead, range-checked on the host,
and so do the ops that move that tensor around. This is exact only while no op makes a value beyond int32.
"""

import math
from collections.abc import Sequence

import onnx_ir as ir

from kernelc.onnx.calls import Call
from kernelc.onnx.errors import ModelError
from kernelc.onnx.graph import dtype_of, shape_of

_STAYS_IN_RANGE = {"Clip", "Max", "Min", "Mod", "ReduceMax", "ReduceMin", "Relu", "Sign", "TopK", "Where"}
_FITS_INT32 = {"bool", "int8", "uint8", "int16", "int32", "int64"}


def narrowed_types(calls: Sequence[Call]) -> dict[Call, set[str]]:
    """For each call, the type keys under which it sees int64 as 32 bits."""
    narrowed: dict[Call, set[str]] = {call: set() for call in calls}
    sites: dict[ir.Value, list[tuple[Call, str]]] = {}
    pending = []
    for call in calls:
        for port, value in call.tensors():
            if value.dtype == ir.DataType.INT64:
                # Inputs and weights are uploaded once for each way they are stored, so they link nothing.
                if value.producer():
                    sites.setdefault(value, []).append((call, port.type))
                if port.storage or "int64" not in port.dtypes or call.signature.name == "Cast":
                    pending.append((call, port.type))
    while pending:
        call, key = pending.pop()
        if key not in narrowed[call]:
            narrowed[call].add(key)
            pending += [site for port, value in call.tensors() if port.type == key for site in sites.get(value, ())]
    return narrowed


def require_exact(call: Call, narrowed: set[str]) -> None:
    for port, value in call.outputs.items():
        if port.type in narrowed and not port.storage and not _stays_in_range(call, moves="int64" in port.dtypes):
            raise ModelError(f"`{value.name}` needs 64-bit integer arithmetic, which WebGPU does not have")


def _stays_in_range(call: Call, moves: bool) -> bool:
    name, first = call.signature.name, next(iter(call.inputs.values()))
    if name == "Cast":
        return dtype_of(first) in _FITS_INT32
    if name.startswith("Reduce") and math.prod(shape_of(first)) == 0:
        return False  # The result would be an end of int64's range.
    return name in _STAYS_IN_RANGE or (moves and call.attrs.get("reduction", "none") in ("none", "max", "min"))
