"""ONNX models on the kernel library (the `onnx` extra).

A model goes through `graph` (load, fix sizes), `folding` (shapes and constants), `fusion`, `lowering` (a plan for
each node) and `schedule` (buffers and passes). `compiler` runs these in order.
"""

try:
    from kernelc.onnx.backend import Backend
except ModuleNotFoundError as error:
    error.add_note("kernelc.onnx needs the onnx extra: pip install '.[onnx]' in a kernelc checkout")
    raise
from kernelc.onnx.errors import ModelError

__all__ = ["Backend", "ModelError"]
