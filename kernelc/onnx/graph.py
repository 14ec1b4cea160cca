"""Reading a model, fixing its symbolic sizes, and asking what is known about its values."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError
from numpy.typing import ArrayLike, NDArray
from onnx_ir.passes import PassError
from onnx_ir.passes.common import InlinePass, RemoveUnusedNodesPass

from kernelc.onnx.errors import ModelError
from kernelc.onnx.ports import STANDARD_DOMAIN
from kernelc.planning.plan import Shape
from kernelc.planning.signature import suggestion

Array = NDArray[Any]
Dims = Mapping[str, int]

MAX_SIZES = 256

_UNREADABLE = (OSError, ValueError, TypeError, DecodeError, PassError, ir.serde.SerdeError)


def read_model(source: Path | onnx.ModelProto) -> ir.Model:
    """A model with its functions inlined, its nodes named and in order, and its weights as arrays."""
    try:
        model = ir.load(source, format="protobuf") if isinstance(source, Path) else ir.from_proto(source)
        graph = model.graph
        if not graph.outputs:
            raise ValueError("it has no outputs")
        for weight in graph.initializers.values():
            set_constant(weight, constant_array(weight))
            if weight in graph.inputs:
                graph.inputs.remove(weight)
        graph.sort()
        InlinePass()(model)
        RemoveUnusedNodesPass()(model)
        for node in graph:
            node.name = node.name or node.outputs[0].name
        _require_definitions(graph)
    except _UNREADABLE as error:
        where = source if isinstance(source, Path) else "the model"
        raise ModelError(f"cannot read {where} as ONNX: {error}") from None
    return model


def _require_definitions(graph: ir.Graph) -> None:
    for value in itertools.chain(graph.outputs, *(node.inputs for node in graph)):
        if value is not None and not (value.producer() or value.is_graph_input() or value.is_initializer()):
            raise ValueError(f"nothing defines the tensor `{value.name}`")
    for value in graph.inputs:
        if not isinstance(value.type, ir.TensorType):
            raise ValueError(f"the input `{value.name}` is not a tensor")


def dimension_names(value: ir.Value) -> list[int | str]:
    """An input's declared sizes. One that the model leaves unnamed is called `<input>:<axis>`."""
    if value.shape is None:
        raise ModelError(f"the input `{value.name}` declares no shape")
    return [
        size if isinstance(size, int) and size >= 0 else getattr(size, "value", None) or f"{value.name}:{axis}"
        for axis, size in enumerate(value.shape)
    ]


def size_combinations(model: ir.Model, dims: Mapping[str, Sequence[int]]) -> list[dict[str, int]]:
    """Every way of giving each symbolic size one of its values in `dims`."""
    users: dict[str, list[str]] = {}
    for value in model.graph.inputs:
        for size in dimension_names(value):
            if isinstance(size, str):
                users.setdefault(size, []).append(f"`{value.name}`")
    problems = [f"the model has no size `{name}`{suggestion(name, users)}" for name in dims if name not in users]
    problems += [
        f"`{name}`, a size of {', '.join(inputs)}, needs a value: add `--dim {name}=N`"
        for name, inputs in users.items()
        if name not in dims
    ]
    if problems:
        raise ModelError("\n  ".join(["the model's sizes are not settled:", *problems]))
    choices = [dict.fromkeys(dims[name]) for name in users]
    if (count := math.prod(map(len, choices))) > MAX_SIZES:
        raise ModelError(f"the `--dim` options give {count:,} combinations of sizes, and a build takes {MAX_SIZES}")
    return [dict(zip(users, sizes, strict=True)) for sizes in itertools.product(*choices)]


def with_sizes(model: ir.Model, dims: Dims) -> ir.Model:
    """A copy of the model whose inputs have fixed shapes. The weights are shared."""
    sized = model.clone()
    for value in sized.graph.inputs:
        value.shape = ir.Shape([dims[size] if isinstance(size, str) else size for size in dimension_names(value)])
    return sized


def uses_float16(model: ir.Model) -> bool:
    graph, half = model.graph, ir.DataType.FLOAT16
    casts = (node.attributes.get_int("to") for node in graph if node.op_type == "Cast")
    return half in casts or any(value.dtype == half for value in (*graph.inputs, *graph.initializers.values()))


def op_id(node: ir.Node) -> str:
    return f"{node.domain or STANDARD_DOMAIN}.{node.op_type}"


def opset_of(node: ir.Node) -> int | None:
    assert node.graph is not None
    return node.version or node.graph.opset_imports.get(node.domain)


def is_used(value: ir.Value) -> bool:
    return bool(value.uses()) or value.is_graph_output()


def is_known(value: ir.Value) -> bool:
    """Whether a value's dtype and all its sizes are known."""
    return isinstance(value.type, ir.TensorType) and value.shape is not None and value.shape.is_static()


def has_known_outputs(node: ir.Node) -> bool:
    return all(map(is_known, filter(is_used, node.outputs)))


def shape_of(value: ir.Value) -> Shape:
    assert value.shape is not None
    return tuple(value.shape.numpy())


def dtype_of(value: ir.Value) -> str:
    assert value.dtype is not None
    return "string" if value.dtype == ir.DataType.STRING else value.dtype.numpy().name


def set_type(value: ir.Value, dtype: str | np.dtype[Any], shape: Sequence[int]) -> None:
    value.type = ir.TensorType(ir.DataType.from_numpy(np.dtype(dtype)))
    value.shape = ir.Shape(shape)


def is_constant(value: ir.Value | None) -> bool:
    return value is not None and value.const_value is not None


def constant_array(value: ir.Value) -> Array:
    assert value.const_value is not None
    return value.const_value.numpy()


def set_constant(value: ir.Value, array: Array) -> None:
    value.const_value = ir.tensor(array, name=value.name)
    set_type(value, array.dtype, array.shape)


def new_constant(name: str, data: ArrayLike, dtype: str | None = None) -> ir.Value:
    value = ir.Value(name=name)
    set_constant(value, np.asarray(data, dtype))
    return value
