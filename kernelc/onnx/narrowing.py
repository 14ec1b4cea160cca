"""Where int64 travels as 32 bits.

Kernels can move int64 but not compute with it. An op that does more gets int32 instead, range-checked on the host,
and so do the ops that move that tensor around. This is exact only while no op makes a value beyond int32.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import onnx_ir as ir

from kernelc.onnx.calls import Call
from kernelc.onnx.graph import constant_array, dtype_of, is_constant, is_known, shape_of
from kernelc.planning.signature import Port

_TYPE_BOUNDS = {"bool": 1, "int8": 2**7, "uint8": 2**8, "int16": 2**15, "int32": 2**31 - 1, "int64": 2**31 - 1}
"""int64 counts as int32, since that is what the host lets through. The highest bound also stands for -2**31."""
_SELECTING = {"Cast", "Clip", "Max", "Min", "Mod", "ReduceMax", "ReduceMin", "Relu", "Sign", "TopK", "Where"}
"""Ops whose results are no larger than their operands."""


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


def overflowing(calls: Sequence[Call], narrowed: Mapping[Call, set[str]]) -> Iterator[tuple[Call, ir.Value]]:
    """Each narrowed result that could leave int32, by a bound on every signed tensor's magnitude."""
    bounds: dict[ir.Value, float] = {}
    for call in calls:
        if not all(map(is_known, call.inputs.values())):
            continue
        for port, value in call.outputs.items():
            if value.dtype is None or not dtype_of(value).startswith("int"):
                continue
            bound = _result_bound(call, port, bounds)
            if bound <= _type_bound(value):
                bounds[value] = bound
            elif port.type in narrowed[call] and not port.storage:
                yield call, value


def _type_bound(value: ir.Value) -> float:
    return _TYPE_BOUNDS.get(dtype_of(value), math.inf)


def _result_bound(call: Call, result: Port, bounds: Mapping[ir.Value, float]) -> float:
    def bound_of(value: ir.Value) -> float:
        if is_constant(value) and dtype_of(value).startswith("int"):
            return min(np.abs(constant_array(value).astype(float)).max(initial=0), _type_bound(value))
        return bounds.get(value, _type_bound(value))

    name, count = call.signature.name, math.prod(shape_of(next(iter(call.inputs.values()))))
    operands = [bound_of(value) for port, value in call.inputs.items() if port.type == result.type or name == "Cast"]
    if result.storage:
        return count  # An index.
    if name in ("Add", "Sub"):
        return sum(operands)
    if name == "Mul":
        return math.prod(operands)
    if name in ("CumSum", "ReduceSum"):
        return count * operands[0]
    if name in ("Abs", "Div", "Neg"):
        return operands[0] + 1  # The negation of -2**31 does not fit.
    moves = "int64" in result.dtypes and call.attrs.get("reduction", "none") == "none"
    selects = name in _SELECTING and (count > 0 or not name.startswith("Reduce"))
    return max(operands) if operands and (moves or selects) else math.inf
