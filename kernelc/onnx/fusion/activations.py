"""Gelu, in its exact and tanh forms, and Swish."""

import math
from collections.abc import Callable
from typing import Any

import onnx_ir as ir
from onnxscript.rewriter.pattern import RewriteRule

from kernelc.onnx.fusion.matching import Builder, equals
from kernelc.onnx.graph import shape_of

_CONSTANTS = {
    "half": 0.5,
    "one": 1.0,
    "three": 3.0,
    "root_two": math.sqrt(2),
    "root_half": math.sqrt(0.5),
    "cubic": 0.044715,
    "root_two_over_pi": math.sqrt(2 / math.pi),
}
"""What the pattern variable of each name must be."""

_GROUPINGS: list[Callable[..., Any]] = [
    lambda op, x, gate, half: op.Mul(op.Mul(x, gate), half),
    lambda op, x, gate, half: op.Mul(op.Mul(x, half), gate),
    lambda op, x, gate, half: op.Mul(x, op.Mul(gate, half)),
]


def _gelu_rules(product: Callable[..., Any]) -> list[RewriteRule]:
    def divided(op: Builder, x: Any, half: Any, one: Any, root_two: Any) -> Any:
        return product(op, x, op.Add(op.Erf(op.Div(x, root_two)), one), half)

    def multiplied(op: Builder, x: Any, half: Any, one: Any, root_half: Any) -> Any:
        return product(op, x, op.Add(op.Erf(op.Mul(x, root_half)), one), half)

    def approximated(op: Builder, x: Any, half: Any, one: Any, three: Any, cubic: Any, root_two_over_pi: Any) -> Any:
        inner = op.Mul(op.Add(x, op.Mul(op.Pow(x, three), cubic)), root_two_over_pi)
        return product(op, x, op.Add(op.Tanh(inner), one), half)

    return [RewriteRule(pattern, _gelu) for pattern in (divided, multiplied, approximated)]


def _gelu(op: Builder, x: ir.Value, **bound: ir.Value) -> Any:
    constants = {name: bound[name] for name in _CONSTANTS if name in bound}
    if not shape_of(x) or not all(equals(value, _CONSTANTS[name]) for name, value in constants.items()):
        return None
    return op.Gelu(x, approximate="tanh" if "cubic" in constants else "none")


GELU_RULES = [rule for product in _GROUPINGS for rule in _gelu_rules(product)]
SWISH_RULES = [RewriteRule(lambda op, x: op.Mul(x, op.Sigmoid(x)), lambda op, x: op.Swish(x))]
