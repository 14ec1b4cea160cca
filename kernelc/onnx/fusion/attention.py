"""Scaled dot-product attention, and then the reshaping into heads around it."""

import math
from typing import Any

import onnx_ir as ir
from onnxscript.rewriter.pattern import RewriteRule

from kernelc.onnx.fusion.matching import Builder, is_float, made_by, operands, scalar
from kernelc.onnx.graph import shape_of

_SWAP_HEADS_AND_POSITIONS = [0, 2, 1, 3]


def _unscaled(value: ir.Value) -> tuple[ir.Value, float]:
    """A value as another times a constant."""
    if node := made_by(value, "Mul", "Div"):
        left, right = operands(node)
        if node.op_type == "Mul" and scalar(right) is None:
            left, right = right, left
        if factor := scalar(right):
            source, earlier = _unscaled(left)
            return source, earlier * factor if node.op_type == "Mul" else earlier / factor
    return value, 1.0


def _product_and_mask(scores: ir.Value) -> tuple[ir.Node, float, ir.Value | None] | None:
    """Scores as `scale * MatMul + mask`."""
    readings: list[tuple[ir.Value, ir.Value | None]] = [(scores, None)]
    if add := made_by(scores, "Add"):
        left, right = operands(add)
        readings = [(left, right), (right, left)]
    for scaled, mask in readings:
        product, scale = _unscaled(scaled)
        if (matmul := made_by(product, "MatMul")) and shape_of(product) == shape_of(scores):
            return matmul, scale, mask
    return None


def _transposed_back(op: Builder, keys: ir.Value) -> Any:
    """The keys with their last two axes swapped again, merged with the transpose that made them."""
    perm = [0, 1, 2, 3]
    if transpose := made_by(keys, "Transpose"):
        keys, perm = operands(transpose)[0], list(transpose.attributes.get_ints("perm") or reversed(perm))
    perm[2:] = perm[3], perm[2]
    return keys if perm == sorted(perm) else op.Transpose(keys, perm=perm)


def _weighted_values(op: Builder, scores: Any, values: Any) -> Any:
    return op.MatMul(op.Softmax(scores, _outputs=["weights"]), values)


def _attention(op: Builder, scores: ir.Value, values: ir.Value, weights: ir.Value) -> Any:
    softmax, found = made_by(weights, "Softmax"), _product_and_mask(scores)
    if not found or not softmax or softmax.attributes.get_int("axis", -1) not in (-1, 3) or not is_float(scores):
        return None
    matmul, scale, mask = found
    (queries, query_scale), (keys, key_scale) = map(_unscaled, operands(matmul))
    scale *= query_scale * key_scale
    shapes = [shape_of(value) for value in (scores, queries, keys, values)]
    if any(len(shape) != 4 or shape[:2] != shapes[0][:2] for shape in shapes) or not 0 < scale < math.inf:
        return None
    # Attention pads a mask that is shorter than the keys, where Add would broadcast it.
    if mask is not None and (len(shape_of(mask)) < 2 or shape_of(mask)[-1] != shapes[0][-1]):
        return None
    return op.Attention(queries, _transposed_back(op, keys), values, mask, scale=scale)


def _in_heads(op: Builder, q: Any, k: Any, v: Any, q_shape: Any, k_shape: Any, v_shape: Any, shape: Any) -> Any:
    heads = [
        op.Transpose(op.Reshape(x, split, _outputs=[name]), perm=_SWAP_HEADS_AND_POSITIONS)
        for x, split, name in ((q, q_shape, "q_heads"), (k, k_shape, "k_heads"), (v, v_shape, "v_heads"))
    ]
    attended = op.Attention(*heads, _allow_other_inputs=True, _outputs=["attended"])
    return op.Reshape(op.Transpose(attended, perm=_SWAP_HEADS_AND_POSITIONS), shape, _outputs=["joined"])


def _without_heads(op: Builder, attended: ir.Value, joined: ir.Value, **bound: ir.Value) -> Any:
    """Attention can split [batch, position, heads * size] itself."""
    node = attended.producer()
    assert node is not None
    flat = [shape_of(bound[name]) for name in "qkv"]
    split = [shape_of(bound[f"{name}_heads"]) for name in "qkv"]
    if flat != [(*shape[:2], shape[2] * shape[3]) for shape in split] or len(node.inputs) > 4:
        return None
    if shape_of(joined) != (*split[0][:2], split[0][2] * split[2][3]):
        return None
    attributes = {**node.attributes, "q_num_heads": split[0][2], "kv_num_heads": split[1][2]}
    return op.Attention(*(bound[name] for name in "qkv"), *node.inputs[3:], **attributes)


CORE_RULE = RewriteRule(_weighted_values, _attention)
HEADS_RULE = RewriteRule(_in_heads, _without_heads)
