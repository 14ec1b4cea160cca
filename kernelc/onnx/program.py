"""A lowered model: planned steps over tensors that have no place in memory yet."""

from dataclasses import dataclass
from typing import Any

from kernelc.onnx.graph import Array
from kernelc.planning.plan import Plan, Shape
from kernelc.planning.targets import Target
from kernelc.runtime.layout import byte_length
from kernelc.runtime.memory import binding_size


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    dtype: str
    storage: str
    shape: Shape
    narrowing: str | None = None
    constant: Array | None = None
    base: Tensor | None = None
    """For a view, the tensor that owns the memory."""
    offset: int = 0

    @property
    def owner(self) -> Tensor:
        return self.base or self

    @property
    def size(self) -> int:
        return binding_size(byte_length(self.storage, self.shape))


@dataclass(frozen=True)
class Step:
    node: str
    request: dict[str, Any]
    """The keyword arguments of `Catalog.plan`."""
    plan: Plan | None
    """None when the outputs are views."""
    tensors: dict[str, Tensor]
    """By port."""
    scratch: dict[str, Tensor]


@dataclass(frozen=True)
class Program:
    target: Target
    dims: dict[str, int]
    inputs: list[Tensor]
    outputs: list[Tensor]
    steps: list[Step]
