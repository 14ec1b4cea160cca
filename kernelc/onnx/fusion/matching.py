"""Questions that the fusion rules ask of a graph."""

import math
from typing import Any

import onnx_ir as ir

from kernelc.onnx.graph import constant_array, dtype_of, is_constant, shape_of

Builder = Any
"""onnxscript's `op`, which has a method for every op."""

_CONSTANT_TOLERANCE = {"float32": 1e-5, "float16": 1e-3}


def is_float(value: ir.Value) -> bool:
    return dtype_of(value) in _CONSTANT_TOLERANCE


def scalar(value: ir.Value | None) -> float | None:
    """A constant's only element, if broadcasting it cannot raise the rank of a tensor."""
    if value is None or not is_constant(value) or shape_of(value) not in ((), (1,)):
        return None
    return float(constant_array(value).item())


def equals(value: ir.Value, expected: float) -> bool:
    """Whether a constant is `expected`, as far as its dtype can say."""
    actual = scalar(value)
    return actual is not None and math.isclose(actual, expected, rel_tol=_CONSTANT_TOLERANCE.get(dtype_of(value), 0))


def made_by(value: ir.Value | None, *op_types: str) -> ir.Node | None:
    node = value.producer() if value is not None else None
    return node if node is not None and not node.domain and node.op_type in op_types else None


def operands(node: ir.Node) -> list[ir.Value]:
    return [value for value in node.inputs if value is not None]
