"""From a model to programs: the stages in order."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx_ir as ir

from kernelc.onnx.calls import host_positions
from kernelc.onnx.errors import UnsupportedNodesError
from kernelc.onnx.folding import fold
from kernelc.onnx.graph import (
    Array,
    Dims,
    has_known_outputs,
    new_constant,
    read_model,
    size_combinations,
    uses_float16,
    with_sizes,
)
from kernelc.onnx.lowering import lower
from kernelc.onnx.program import Program
from kernelc.planning.catalog import Catalog
from kernelc.planning.targets import Target, most_capable


def host_inputs(model: ir.Model, catalog: Catalog) -> dict[str, list[tuple[ir.Node, int]]]:
    """The model's inputs whose values decide shapes, each with the places where it does."""
    places: dict[str, list[tuple[ir.Node, int]]] = {}
    for value in model.graph.inputs:
        for node, position in value.uses():
            if position in host_positions(node, catalog):
                places.setdefault(str(value.name), []).append((node, position))
    return places


def compile_model(
    model: ir.Model,
    dims: Dims,
    catalog: Catalog,
    targets: Sequence[Target],
    host_values: Mapping[str, Array] | None = None,
) -> list[Program]:
    """One program for each target. `host_values` fixes the `host_inputs`."""

    def folded() -> ir.Model:
        sized = with_sizes(model, dims)
        if host_values:
            for name, places in host_inputs(sized, catalog).items():
                for node, position in places:
                    node.replace_input_with(position, new_constant(name, host_values[name]))
        fold(sized, catalog)
        return sized

    fused = folded()
    new_nodes: set[ir.Node] = set()
    if len(fused.graph) > 1 and all(map(has_known_outputs, fused.graph)):
        from kernelc.onnx.fusion import fuse  # onnxscript takes a while to load.

        new_nodes = fuse(fused, catalog)
    try:
        return [lower(fused.graph, dims, catalog, target) for target in targets]
    except UnsupportedNodesError as error:
        if new_nodes.isdisjoint(error.nodes):
            raise
    # The library refused a fused node. The model's own nodes may still do, and if not they are the ones to report.
    plain = folded()
    return [lower(plain.graph, dims, catalog, target) for target in targets]


def compile_sizes(
    path: Path, dims: Mapping[str, Sequence[int]], catalog: Catalog, targets: Sequence[Target]
) -> list[Program]:
    """A program for each combination of sizes and each target, the most capable targets first.

    A float16 model leaves out the targets without float16, unless none has it.
    """
    model = read_model(path)
    with_f16 = [target for target in targets if "shader-f16" in target.features]
    remaining, ordered = list(with_f16 if with_f16 and uses_float16(model) else targets), []
    while remaining:
        ordered.append(most_capable(remaining))
        remaining.remove(ordered[-1])
    by_size = [compile_model(model, sizes, catalog, ordered) for sizes in size_combinations(model, dims)]
    return [program for same_target in zip(*by_size, strict=True) for program in same_target]
