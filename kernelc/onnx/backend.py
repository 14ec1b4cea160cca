"""ONNX's backend interface over the bundled library."""

import functools
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnx import helper
from onnx.backend import base

import kernelc
from kernelc.onnx.compiler import compile_model, host_inputs
from kernelc.onnx.errors import ModelError
from kernelc.onnx.graph import Array, dimension_names, dtype_of, read_model
from kernelc.onnx.schedule import Weights, write_schedules
from kernelc.runtime import Library, Range
from kernelc.runtime.model import Model

_KEPT_SIZES = 8


@functools.cache
def _bundled_library() -> Library:
    return kernelc.compile()


class PreparedModel(base.BackendRep):
    """Compiles the model for each set of input shapes that it meets, and keeps the latest few."""

    def __init__(self, model: onnx.ModelProto, library: Library) -> None:
        self._model = read_model(model)
        self._library = library
        self._inputs = {str(value.name): value for value in self._model.graph.inputs}
        self._host_inputs = list(host_inputs(self._model, library.catalog))
        self._output_names = [output.name for output in model.graph.output]
        self._outputs = base.namedtupledict("Outputs", self._output_names)
        self._weights = Weights()
        self._uploaded: dict[str, Range] = {}
        self._compiled: dict[object, Model] = {}
        self._lock = threading.Lock()

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a list in the graph's order, a dict by name, or the only array."""
        arrays = self._named(inputs)
        dims = self._sizes(arrays)
        host_values = {name: arrays[name] for name in self._host_inputs}
        key = (tuple(dims.items()), tuple((array.shape, array.tobytes()) for array in host_values.values()))
        with self._lock:
            compiled = self._compiled.pop(key, None) or self._compile(dims, host_values)
            self._compiled = dict([*self._compiled.items(), (key, compiled)][-_KEPT_SIZES:])
        results = compiled.run(arrays)
        outputs: tuple[Any, ...] = self._outputs(*(results[name] for name in self._output_names))
        return outputs

    def _compile(self, dims: dict[str, int], host_values: dict[str, Array]) -> Model:
        library = self._library
        programs = compile_model(self._model, dims, library.catalog, [library.target], host_values)
        document = write_schedules(programs, self._weights)
        return Model(document, self._weights.arrays, library.device, self._uploaded)

    def _named(self, inputs: Any) -> dict[str, Array]:
        if not isinstance(inputs, Mapping):
            listed = inputs if isinstance(inputs, Sequence) else [inputs]
            if len(listed) != len(self._inputs):
                raise ModelError(f"the model takes {len(self._inputs)} inputs, not {len(listed)}")
            inputs = dict(zip(self._inputs, listed, strict=True))
        if inputs.keys() != self._inputs.keys():
            raise ModelError(f"the model takes the inputs {list(self._inputs)}, not {list(inputs)}")
        return {name: np.asarray(inputs[name]) for name in self._inputs}

    def _sizes(self, arrays: Mapping[str, Array]) -> dict[str, int]:
        dims: dict[str, int] = {}
        for name, array in arrays.items():
            value = self._inputs[name]
            if value.shape is None:
                value.shape = ir.Shape([None] * array.ndim)
            declared = dimension_names(value)
            settled = [
                dims.setdefault(size, actual) if isinstance(size, str) else size
                for size, actual in zip(declared, array.shape, strict=False)
            ]
            if (array.dtype.name, array.ndim, list(array.shape)) != (dtype_of(value), len(declared), settled):
                raise ModelError(
                    f"input `{name}` is {array.dtype} {list(array.shape)}, "
                    f"but the model wants {dtype_of(value)} {[dims.get(str(size), size) for size in declared]}"
                )
        return dims


class Backend(base.Backend):
    """Runs models and single nodes on the WebGPU adapter. What the library cannot run raises `ModelError`.

    ONNX's device names know nothing of WebGPU, so `device` only says where the arrays are: "CPU".
    The keyword `library` takes a `kernelc.compile(...)` to use in place of the bundled one.
    """

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        if not cls.supports_device(device):
            raise ModelError(f'arrays must be on the device "CPU", not "{device}"')
        return PreparedModel(model, kwargs.get("library") or _bundled_library())

    @classmethod
    def run_model(cls, model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """`inputs` is a dict by name, or has an array for each input that the node does not omit."""
        names = [name for name in node.input if name]
        if not isinstance(inputs, Mapping):
            if len(inputs) != len(names):
                raise ModelError(f"the node takes {len(names)} inputs, not {len(inputs)}")
            inputs = dict(zip(names, inputs, strict=True))
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        graph = helper.make_graph(
            [node],
            node.op_type,
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
                for name, array in arrays.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        versions = {node.domain: 1, "": kwargs.get("opset_version", onnx.defs.onnx_opset_version())}
        opsets = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
        return cls.run_model(helper.make_model(graph, opset_imports=opsets), arrays, device, **kwargs)
