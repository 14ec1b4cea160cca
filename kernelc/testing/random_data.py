"""Random inputs that are valid for an op.

A manifest says nothing about values, so what ONNX asks of them (indices in range, divisors that are
not zero, variances that are not negative) is listed here, by op and ONNX input name.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from kernelc.planning.plan import Shape, TensorType
from kernelc.planning.signature import Signature
from kernelc.runtime.layout import Array
from kernelc.testing.case import NotRunError

# Floats are multiples of this. float16 holds them exactly, and their sums round little in any order.
_GRAIN = 1 / 64


@dataclass(frozen=True)
class _Draw:
    """One input to be made, and the request around it."""

    rng: np.random.Generator
    dtype: np.dtype[Any]
    shape: Shape
    shapes: Mapping[str, Shape]
    """By ONNX input name."""
    attrs: Mapping[str, Any]

    def between(self, low: float, high: float) -> Array:
        """Both ends are included. An unsigned dtype starts at 0."""
        if self.dtype.kind == "f":
            steps = self.rng.integers(round(low / _GRAIN), round(high / _GRAIN), self.shape, np.int16, True)
            return np.asarray(steps * np.float32(_GRAIN))
        low = np.ceil(low) if self.dtype.kind == "i" else max(0, np.ceil(low))
        return self.rng.integers(int(low), int(high), self.shape, np.int64, True)

    def below(self, sizes: Any) -> Array:
        if prod(self.shape) and np.min(sizes) == 0:
            raise NotRunError("no index is valid for an empty axis")
        return self.rng.integers(0, np.maximum(sizes, 1), self.shape)

    def from_either_end(self, indices: Array, sizes: Any) -> Array:
        backwards = self.rng.integers(0, 2, self.shape) if self.dtype.kind == "i" else 0
        return np.asarray(indices - np.asarray(sizes, np.int64) * backwards)


_Rule = Callable[[_Draw], Array]


def _ordinary(draw: _Draw) -> Array:
    return draw.between(*{"f": (-2, 2), "b": (0, 1)}.get(draw.dtype.kind, (-9, 9)))


def _within(low: float, high: float) -> _Rule:
    return lambda draw: draw.between(low, high)


def _any_bits(draw: _Draw) -> Array:
    if draw.dtype.kind not in "iu":
        return _ordinary(draw)
    return draw.between(np.iinfo(draw.dtype).min, np.iinfo(draw.dtype).max)


def _nonzero(draw: _Draw) -> Array:
    values = _ordinary(draw)
    return np.where(values == 0, 1, values)


def _near_one(draw: _Draw) -> Array:
    """Signs, and about four factors of 2, so that no product overflows whatever its length."""
    doubled = draw.rng.random(draw.shape) * prod(draw.shape) < 4
    return np.asarray(np.where(draw.between(-1, 1) < 0, -1, 1) * np.where(doubled, 2, 1))


def _averaged(draw: _Draw) -> Array:
    if draw.dtype.kind != "f" and not prod(draw.shape):
        raise NotRunError("the mean of no integers is not defined")
    return _ordinary(draw)


def _power_of_two(draw: _Draw) -> Array:
    """Dividing by one is exact, so rounding afterwards has one right answer."""
    return np.asarray(2.0 ** (draw.rng.integers(0, 4, draw.shape) - 4 * (draw.dtype.kind == "f")))


def _axis_indices(draw: _Draw) -> Array:
    size = draw.shapes["data"][int(draw.attrs.get("axis", 0))]
    return draw.from_either_end(draw.below(size), size)


def _distinct_axis_indices(draw: _Draw) -> Array:
    if draw.attrs.get("reduction", "none") != "none" or not prod(draw.shape):
        return _axis_indices(draw)
    axis = int(draw.attrs.get("axis", 0))
    size, count = draw.shapes["data"][axis], draw.shape[axis]
    lines = np.broadcast_to(_distinct(draw, size, count), np.moveaxis(np.empty(draw.shape, bool), axis, -1).shape)
    return draw.from_either_end(np.moveaxis(draw.rng.permuted(lines, axis=-1), -1, axis), size)


def _coordinates(draw: _Draw) -> Array:
    sizes = draw.shapes["data"][int(draw.attrs.get("batch_dims", 0)) :][: draw.shape[-1]]
    return draw.from_either_end(draw.below(sizes), sizes) if sizes else np.zeros(draw.shape)


def _distinct_coordinates(draw: _Draw) -> Array:
    if draw.attrs.get("reduction", "none") != "none":
        return _coordinates(draw)
    sizes = draw.shapes["data"][: draw.shape[-1]]
    places = _distinct(draw, prod(sizes), prod(draw.shape[:-1]))
    if not prod(draw.shape):
        return np.zeros(draw.shape)
    return draw.from_either_end(np.stack(np.unravel_index(places, sizes), -1).reshape(draw.shape), sizes)


def _distinct(draw: _Draw, size: int, count: int) -> Array:
    if count > size:
        raise NotRunError("some indices must repeat, and then the result is not defined")
    return draw.rng.choice(size, count, replace=False)


def _key_lengths(draw: _Draw) -> Array:
    return draw.between(min(1, draw.shapes["K"][-2]), draw.shapes["K"][-2])


_POSITIVE = _within(0.25, 3)
_RULES: dict[str, Mapping[str, _Rule]] = {
    **{op: {"input": _within(-0.98, 0.98)} for op in ("Acos", "Asin", "Atanh", "Tan")},
    **{op: {"A": _any_bits, "B": _any_bits} for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")},
    **{op: {"indices": _axis_indices} for op in ("Gather", "GatherElements")},
    "Acosh": {"input": _within(1, 4)},
    "Attention": {"nonpad_kv_seqlen": _key_lengths},
    "BatchNormalization": {"input_var": _POSITIVE},
    "BitShift": {"X": _any_bits, "Y": _within(0, 7)},
    "BitwiseNot": {"X": _any_bits},
    "Cast": {"input": _within(0, 100)},
    "DequantizeLinear": {"x_scale": _POSITIVE},
    "Div": {"B": _nonzero},
    "GatherND": {"indices": _coordinates},
    "Log": {"input": _POSITIVE},
    "Mod": {"B": _nonzero},
    "Pow": {"X": _within(1, 3), "Y": _within(0, 3)},
    "QuantizeLinear": {"y_scale": _power_of_two},
    "Reciprocal": {"X": _nonzero},
    "ReduceLogSum": {"data": _POSITIVE},
    "ReduceMean": {"data": _averaged},
    "ReduceProd": {"data": _near_one},
    "RotaryEmbedding": {"position_ids": lambda draw: draw.below(draw.shapes["cos_cache"][0])},
    "ScatterElements": {"indices": _distinct_axis_indices},
    "ScatterND": {"indices": _distinct_coordinates},
    "Sqrt": {"X": _POSITIVE},
}


def random_inputs(
    signature: Signature,
    inputs: Mapping[str, TensorType],
    attrs: Mapping[str, Any],
    seed: int = 0,
    given: Mapping[str, Array] | None = None,
) -> dict[str, Array]:
    """Arrays of these types, added to those `given`. Raises `NotRunError` where no valid values are known."""
    rng = np.random.default_rng(seed)
    rules = _RULES.get(signature.name, {}) if signature.domain == "ai.onnx" else {}
    rules = {name.lower(): rule for name, rule in rules.items()}
    shapes = {signature.inputs[name].onnx: tuple(shape) for name, (_, shape) in inputs.items()}
    arrays = dict(given or {})
    for name, (dtype, shape) in inputs.items():
        if name in arrays:
            continue
        port = signature.inputs[name]
        rule = rules.get(port.onnx.lower())
        if rule is None and port.narrowing:
            # Projected int64 holds indices, ids or lengths.
            raise NotRunError(f"which values of `{name}` are valid is not known")
        draw = _Draw(rng, np.dtype(dtype), tuple(shape), shapes, {**signature.defaults, **attrs})
        try:
            arrays[name] = np.asarray((rule or (_any_bits if port.packed else _ordinary))(draw)).astype(dtype)
        except LookupError, TypeError, ValueError:
            raise NotRunError(f"no values of `{name}` are valid for these shapes and attributes") from None
    return arrays
