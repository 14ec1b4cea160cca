"""What a compiled model does, node by node."""

from kernelc.onnx.program import Program, Step, Tensor
from kernelc.onnx.schedule import Json, assign_buffers


def describe(program: Program, wgsl: bool = False) -> Json:
    sizes, places = assign_buffers(program)
    weights = {
        tensor.owner for step in program.steps for tensor in step.tensors.values() if tensor.owner.constant is not None
    }
    return {
        "target": program.target.name,
        "dims": program.dims,
        "weightBytes": sum(tensor.size for tensor in weights),
        "buffers": len(sizes),
        "bufferBytes": sum(sizes),
        "bytesWithoutReuse": sum(tensor.size for tensor in places),
        "nodes": [_describe_step(step, places, wgsl) for step in program.steps],
    }


def _describe_step(step: Step, places: dict[Tensor, int], wgsl: bool) -> Json:
    passes = [planned for planned in step.plan.passes if not planned.skipped] if step.plan else []
    outputs = [tensor for port, tensor in step.tensors.items() if port not in step.request["inputs"]]
    return {
        "name": step.node,
        "op": step.request["op"],
        "attrs": step.request["attrs"],
        "variant": step.plan.variant if step.plan else None,
        "dispatches": [list(planned.dispatch) for planned in passes],
        "inputs": {port: {"dtype": dtype, "shape": shape} for port, (dtype, shape) in step.request["inputs"].items()},
        "outputs": [
            {
                "name": tensor.name,
                "dtype": tensor.dtype,
                "shape": list(tensor.shape),
                "place": f"buffer {places[tensor.owner]}" if tensor.owner in places else tensor.owner.name,
            }
            for tensor in outputs
        ],
        "bytes": sum(tensor.size for tensor in outputs if tensor.base is None),
        "scratchBytes": sum(tensor.size for tensor in step.scratch.values()),
        **({"wgsl": [planned.wgsl for planned in passes]} if wgsl else {}),
    }
