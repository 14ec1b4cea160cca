"""The parts of the comparison with ONNX Runtime's WebGPU provider."""
