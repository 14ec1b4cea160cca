"""The cases of cases.json, as one-node ONNX models with seeded data.

An input is a shape (normal data in the case's dtype), `{"shape", "range"}` (uniform data, the upper end left out),
`{"value"}` (a constant of the model) or null (omitted). The two object forms may give their own `dtype`.
"""

import json
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Case:
    family: str
    op: str
    inputs: list[Any]
    dtype: str = "float32"
    attrs: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1
    opset: int = 21
    peer: dict[str, Any] = field(default_factory=dict)
    note: str = ""

    @property
    def name(self) -> str:
        parts = [self.op.rpartition(".")[2], self.dtype]
        for spec in self._specs().values():
            parts.append("x".join(map(str, spec["shape"])) if "shape" in spec else _compact(spec["value"]))
        return " ".join([*parts, *(f"{name}={_compact(value)}" for name, value in self.attrs.items())])

    def _specs(self) -> dict[str, dict[str, Any]]:
        return {
            f"x{index}": {"dtype": self.dtype, **({"shape": spec} if isinstance(spec, list) else spec)}
            for index, spec in enumerate(self.inputs)
            if spec is not None
        }

    def feeds(self) -> Arrays:
        random = np.random.default_rng(zlib.crc32(self.name.encode()))
        return {name: _sample(random, spec) for name, spec in self._specs().items() if "shape" in spec}

    def model(self) -> onnx.ModelProto:
        specs = self._specs()
        domain, _, op_type = self.op.rpartition(".")
        inputs = [f"x{index}" if spec is not None else "" for index, spec in enumerate(self.inputs)]
        outputs = [f"y{index}" for index in range(self.outputs)]
        graph = helper.make_graph(
            [helper.make_node(op_type, inputs, outputs, domain=domain, **self.attrs)],
            self.name,
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(np.dtype(spec["dtype"])), spec["shape"]
                )
                for name, spec in specs.items()
                if "shape" in spec
            ],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            [
                numpy_helper.from_array(np.array(spec["value"], spec["dtype"]), name)
                for name, spec in specs.items()
                if "value" in spec
            ],
        )
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def for_peer(self) -> Case:
        """The same computation under the peer's own op, where it lacks the standard one."""
        return replace(self, **self.peer)

    def for_reference(self) -> Case:
        """In float32, and with BiasAdd, which ONNX Runtime lacks on the CPU, as the sum that it is."""
        op = "Sum" if self.op == "com.microsoft.BiasAdd" else self.op
        return replace(self, op=op, dtype="float32" if self.dtype == "float16" else self.dtype)


def _compact(value: object) -> str:
    return str(value).replace(" ", "")


def _sample(random: np.random.Generator, spec: dict[str, Any]) -> NDArray[Any]:
    dtype, shape = np.dtype(spec["dtype"]), spec["shape"]
    if "range" not in spec:
        return np.asarray(random.standard_normal(shape, np.float32), dtype)
    low, high = spec["range"]
    if dtype.kind == "f":
        return np.asarray(low + (high - low) * random.random(shape, np.float32), dtype)
    return np.asarray(random.integers(low, high, shape), dtype)


def load_cases() -> list[Case]:
    families = json.loads(Path(__file__).with_name("cases.json").read_text(encoding="utf-8"))
    return [Case(family, **case) for family, cases in families.items() for case in cases]
