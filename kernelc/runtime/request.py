"""Reads what callers give for a port: a device tensor, an array, or a description of one."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from kernelc.planning.signature import Port, Signature
from kernelc.runtime import layout
from kernelc.runtime.errors import MisuseError
from kernelc.runtime.tensor import Tensor

Inputs = Mapping[str, Any]
"""By port: a `Tensor` or an array. None leaves an optional port out."""
Outputs = Mapping[str, Any] | Iterable[str]
"""By port: a `Tensor` to write, a `(dtype, shape)` to allocate, or None to have both inferred. Or only names."""
Scalars = Mapping[str, Any]


def named_outputs(outputs: Outputs | None) -> Mapping[str, Any]:
    if isinstance(outputs, str):
        return {outputs: None}
    return outputs if isinstance(outputs, Mapping) else dict.fromkeys(outputs or ())


def describe_inputs(signature: Signature, inputs: Inputs) -> dict[str, Any]:
    """The `(dtype, shape)` that a planner takes for each input."""
    if not isinstance(inputs, Mapping):
        raise MisuseError(f"{signature.id}: inputs must map port names ({', '.join(signature.inputs)}) to arrays")
    described = {}
    for name, value in inputs.items():
        if isinstance(value, Tensor):
            described[name] = _describe(signature.inputs.get(name), value.dtype, value.shape)
        elif _is_description(value):
            described[name] = _describe(signature.inputs.get(name), *value)
        elif value is not None:
            array, dtype = layout.as_array(value, f"{signature.id}: input `{name}`")
            described[name] = _describe(signature.inputs.get(name), dtype, array.shape)
    return described


def describe_outputs(signature: Signature, outputs: Outputs | None) -> dict[str, Any]:
    described: dict[str, Any] = {}
    for name, value in named_outputs(outputs).items():
        if value is None:
            described[name] = None
        elif isinstance(value, Tensor):
            described[name] = _describe(signature.outputs.get(name), value.dtype, value.shape)
        elif isinstance(value, tuple | list) and len(value) == 2:
            described[name] = _describe(signature.outputs.get(name), *value)
        else:
            raise MisuseError(f"{signature.id}: output `{name}` must be a device tensor, a (dtype, shape) or None")
    return described


def _is_description(value: object) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2 and isinstance(value[0], str | np.dtype | type)


def _describe(port: Port | None, dtype: Any, shape: Any) -> tuple[str | None, Any]:
    name = dtype if dtype is None or isinstance(dtype, str) else np.dtype(dtype).name
    return port.storage if port and port.storage and name == "int64" else name, shape
