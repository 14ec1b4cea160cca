"""LayerNormalization and RMSNormalization, as exporters write them for opsets without those ops."""

from collections.abc import Callable
from typing import Any

import onnx_ir as ir
from onnxscript.rewriter.pattern import RewriteRule

from kernelc.onnx.fusion.matching import Builder, equals, is_float, operands, scalar
from kernelc.onnx.graph import constant_array, is_constant, shape_of


def _mean(op: Builder, x: Any, name: str) -> Any:
    """The axes are an attribute up to opset 17, and an input after it."""
    return op.ReduceMean(x, _allow_other_inputs=True, _outputs=[name])


def _root_mean_square(op: Builder, x: Any, two: Any, epsilon: Any) -> Any:
    return op.Sqrt(op.Add(_mean(op, op.Pow(x, two), "mean_square"), epsilon))


def _layer(op: Builder, x: Any, two: Any, epsilon: Any, scale: Any, bias: Any) -> Any:
    centred = op.Sub(x, _mean(op, x, "mean"))
    return op.Add(op.Mul(op.Div(centred, _root_mean_square(op, centred, two, epsilon)), scale), bias)


def _rms_divided(op: Builder, x: Any, two: Any, epsilon: Any, scale: Any) -> Any:
    return op.Mul(op.Div(x, _root_mean_square(op, x, two, epsilon)), scale)


def _rms_reciprocal(op: Builder, x: Any, two: Any, epsilon: Any, scale: Any) -> Any:
    return op.Mul(op.Mul(x, op.Reciprocal(_root_mean_square(op, x, two, epsilon))), scale)


def _rms_one_over(op: Builder, x: Any, one: Any, two: Any, epsilon: Any, scale: Any) -> Any:
    return op.Mul(op.Mul(x, op.Div(one, _root_mean_square(op, x, two, epsilon))), scale)


def _first_reduced_axis(mean: ir.Value, rank: int) -> int | None:
    """Where the reduced axes start, if they are the trailing ones and are kept."""
    node = mean.producer()
    assert node is not None
    _, *given = operands(node)
    axes = constant_array(given[0]).tolist() if given and is_constant(given[0]) else node.attributes.get_ints("axes")
    if not axes or not node.attributes.get_int("keepdims", 1):
        return None
    first = rank - len(axes)
    return first if sorted(axis % rank for axis in axes) == list(range(first, rank)) else None


def _normalization(op_type: str) -> Callable[..., Any]:
    def replace(op: Builder, x: ir.Value, two: ir.Value, epsilon: ir.Value, **bound: ir.Value) -> Any:
        shape = shape_of(x)
        axis, *others = {
            _first_reduced_axis(bound[name], len(shape)) for name in ("mean", "mean_square") if name in bound
        }
        weights = [bound[name] for name in ("scale", "bias") if name in bound]
        if axis is None or others or any(shape_of(weight) != shape[axis:] for weight in weights):
            return None
        if (
            not is_float(x)
            or scalar(two) != 2
            or scalar(epsilon) is None
            or ("one" in bound and not equals(bound["one"], 1))
        ):
            return None
        return getattr(op, op_type)(x, *weights, axis=axis, epsilon=scalar(epsilon))

    return replace


LAYER_RULES = [RewriteRule(_layer, _normalization("LayerNormalization"))]
RMS_RULES = [
    RewriteRule(pattern, _normalization("RMSNormalization"))
    for pattern in (_rms_divided, _rms_reciprocal, _rms_one_over)
]
