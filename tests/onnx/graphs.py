"""Small models from ONNX's text syntax, checked against ONNX Runtime on the CPU."""

import functools

import numpy as np
import onnx
import onnxruntime

import kernelc
from kernelc.onnx import Backend
from kernelc.onnx.compiler import compile_model
from kernelc.onnx.graph import read_model

library = functools.cache(kernelc.compile)


def normal(*shape, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape), np.float32)


def parse(text, opset=18, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}, "com.microsoft": 1]> g {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in weights.items())
    return model


def random_feeds(model):
    shapes = {value.name: [d.dim_value for d in value.type.tensor_type.shape.dim] for value in model.graph.input}
    return {name: normal(*shape, seed=seed) for seed, (name, shape) in enumerate(shapes.items())}


def cpu_results(model, feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options).run(None, feeds)


def assert_close(result, expected):
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(result, expected, rtol=0, atol=1e-4 * np.abs(expected).max(initial=0))
    else:
        np.testing.assert_array_equal(result, expected)


def assert_matches_cpu(model, feeds=None):
    feeds = random_feeds(model) if feeds is None else feeds
    results = Backend.run_model(model, feeds, library=library())
    for result, expected in zip(results, cpu_results(model, feeds), strict=True):
        assert_close(result, expected)


def program_of(model, **dims):
    (program,) = compile_model(read_model(model), dims, library().catalog, [library().catalog.target("default")])
    return program


def kernels_of(model, **dims):
    """The ops that do any work, in order."""
    return [step.request["op"].rpartition(".")[2] for step in program_of(model, **dims).steps if step.plan]
