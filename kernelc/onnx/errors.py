"""Why a model, or some of its nodes, cannot be compiled."""

from collections.abc import Mapping

import onnx_ir as ir

from kernelc.planning.errors import KernelcError


class ModelError(KernelcError):
    """A model that is faulty, or that the library cannot run."""


class UnsupportedNodesError(ModelError):
    """Every node that cannot be compiled, each with its reason."""

    def __init__(self, target: str, reasons: Mapping[ir.Node, str]) -> None:
        heading = f"{len(reasons)} node{'s' * (len(reasons) > 1)} cannot be compiled for target `{target}`:"
        lines = [f"`{node.name}` ({node.op_type}): {reason}" for node, reason in reasons.items()]
        super().__init__("\n  ".join([heading, *lines]))
        self.nodes = list(reasons)
