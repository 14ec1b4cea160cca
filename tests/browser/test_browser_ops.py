"""The browser module in Chromium, against NumPy."""

import json
import re

import numpy as np
import pytest

from tests.browser.chromium import ScriptError
from tests.support import ROOT

RUN = "return kernels.run(op, inputs, options)"


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def whole(dtype, *shape, low=-100, high=100):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def assert_equal(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        largest = np.abs(expected).max(initial=0, where=np.isfinite(expected))
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5 * largest)
    else:
        np.testing.assert_array_equal(found, expected)


def four_bit_product(a, b, scales):
    nibbles = np.stack([b & 15, b >> 4], -1).reshape(len(b), -1, 16).astype(np.float32)
    return a @ ((nibbles - 8) * scales[..., None]).reshape(len(b), -1).T


# An op, its inputs, its attributes, and NumPy's outputs from those inputs.
CASES = {
    "broadcast": ("Mod", {"a": whole("int32", 2, 3, 4), "b": np.int32([3, -5, 7, 2])}, {}, lambda a, b: {"c": a % b}),
    "float uniform": ("LeakyRelu", {"x": normal(7)}, {"alpha": -0.3}, lambda x: {"y": np.where(x < 0, x * -0.3, x)}),
    "scalar": ("Neg", {"x": np.array(2.5, np.float32)}, {}, lambda x: {"y": -x}),
    "matrices": ("MatMul", {"a": normal(33, 20), "b": normal(20, 17)}, {}, lambda a, b: {"y": a @ b}),
    "repeat group": ("Add", {"a": normal(3, 1), "b": normal(40003)}, {}, lambda a, b: {"c": a + b}),
    "scratch": ("Softmax", {"x": normal(1, 70001)}, {}, lambda x: {"y": softmax(x)}),
    "scan": ("CumSum", {"x": whole("int32", 70001)}, {"axis": 0}, lambda x: {"y": x.cumsum(dtype="int32")}),
    "int8": ("Add", {"a": whole("int8", 5), "b": whole("int8", 3, 1)}, {}, lambda a, b: {"c": a + b}),
    "int16": ("Mul", {"a": whole("int16", 5), "b": whole("int16", 1)}, {}, lambda a, b: {"c": a * b}),
    "uint8": ("Cast", {"x": whole("uint8", 7)}, {"to": 1}, lambda x: {"y": x.astype("float32")}),
    "bool": ("Less", {"a": normal(7), "b": normal(1)}, {}, lambda a, b: {"c": a < b}),
    "int64 data and indices": (
        "Gather",
        {"data": whole("int64", 5, 2, low=-(2**62), high=2**62), "indices": np.int64([4, -1, 0])},
        {},
        lambda data, indices: {"output": data[indices]},
    ),
    "int64 output": (
        "TopK",
        {"x": normal(2, 3000)},
        {"K": 3},
        lambda x: {"values": -np.sort(-x)[:, :3], "indices": np.argsort(-x)[:, :3]},
    ),
    "packed": (
        "MatMulNBits",
        {"a": normal(2, 32), "b": whole("uint8", 3, 2, 8), "scales": normal(3, 2)},
        {"K": 32, "N": 3, "bits": 4, "block_size": 16},
        lambda **inputs: {"y": four_bit_product(**inputs)},
    ),
    "empty output": ("Relu", {"x": normal(0, 3)}, {}, lambda x: {"y": x}),
    # WGSL leaves log(0) open, and Chromium's software adapter makes it finite.
    "log": ("Log", {"x": np.float32([0, -1, 1])}, {}, lambda x: {"y": np.float32([-np.inf, np.nan, 0])}),
    "log of no sum": ("ReduceLogSum", {"x": normal(0)}, {}, lambda x: {"y": np.float32([-np.inf])}),
    "log of no exponentials": ("ReduceLogSumExp", {"x": normal(0)}, {}, lambda x: {"y": np.float32([-np.inf])}),
    "empty input": ("ReduceSum", {"x": normal(2, 0)}, {"axes": [1]}, lambda x: {"y": x.sum(1, keepdims=True)}),
}


@pytest.mark.parametrize("case", CASES)
def test_typed_arrays(browser, case):
    op, inputs, attrs, reference = CASES[case]
    found, expected = browser.run(RUN, op=op, inputs=inputs, options={"attrs": attrs}), reference(**inputs)
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        assert_equal(found[name], array)


@pytest.mark.parametrize("op", "Exp Sigmoid Cosh Softplus Elu Celu Selu Softmax LogSoftmax ReduceLogSumExp".split())
def test_nan_survives_an_exponential(browser, op):
    x = np.float32([1, np.nan, 2] if "max" in op or "Reduce" in op else [np.nan])
    (found,) = browser.run(RUN, op=op, inputs={"x": x}, options={}).values()
    assert np.isnan(found).all()


def test_optional_outputs_and_pinned_variants(browser):
    x = normal(3, 8)
    options = {"outputs": {"mean": None}, "variant": "split_scalar"}
    found = browser.run(RUN, op="LayerNormalization", inputs={"x": x, "scale": normal(8)}, options=options)
    assert found.keys() == {"y", "mean"}
    assert_equal(found["mean"], x.mean(-1, keepdims=True))


def test_float16_of_odd_length_goes_to_the_device_and_back(browser):
    x = normal(5).astype(np.float16)
    script = """
    const asFloats = { ...x, data: new Float16Array(x.data.buffer) };
    return Promise.all([x, asFloats].map((tensor) => kernels.read(kernels.upload(tensor))));
    """
    for found in browser.run(script, x=x):
        assert found.tobytes() == x.tobytes()


def test_tensors_stay_on_the_device(browser):
    script = """
    const buffer = device.createBuffer({ size: 1024, usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC });
    const mine = { dtype: "float32", shape: [4, 6], buffer, offset: 256 };
    const { mapAsync } = GPUBuffer.prototype;
    let reads = 0;
    GPUBuffer.prototype.mapAsync = function (mode) { return reads++, mapAsync.call(this, mode); };
    const { y } = await kernels.run("MatMul", { a: kernels.upload(a), b });
    const { y: indices } = await kernels.run("ArgMax", { x: y }, { attrs: { axis: 1, keepdims: 0 } });
    const { output } = await kernels.run("Gather", { data: b, indices }, { outputs: { output: mine } });
    const view = { ...output, shape: [24] };
    await kernels.run("Reshape", { data: output }, { attrs: { shape: [24] }, outputs: { output: view } });
    GPUBuffer.prototype.mapAsync = mapAsync;
    return [reads, output.buffer === buffer, await kernels.read(view)];
    """
    a, b = normal(4, 6), normal(6, 6)
    reads, is_mine, found = browser.run(script, a=a, b=b)
    assert (reads, is_mine) == (0, True)
    assert_equal(found, b[(a @ b).argmax(1)].ravel())


def test_a_run_on_typed_arrays_leaves_no_buffer_behind(browser):
    script = """
    const live = new Set();
    device.createBuffer = (descriptor) => {
      const buffer = GPUDevice.prototype.createBuffer.call(device, descriptor);
      live.add(buffer);
      return Object.assign(buffer, { destroy: () => live.delete(buffer) });
    };
    const running = kernels.run("Softmax", { x });
    await running.finally(() => delete device.createBuffer);
    return live.size;
    """
    assert browser.run(script, x=normal(1, 70001)) == 0


def test_after_a_warm_up_nothing_is_downloaded_or_compiled(browser):
    warm_up = """
    globalThis.warm = new kernelc.Kernels(await kernelc.loadCatalog(), device);
    await warm.warmUp([{ op: "Tanh", inputs: { x: { dtype: "float32", shape: [8] } } }]);
    """
    run = """
    device.createShaderModule = () => { throw new Error("compiled again"); };
    return warm.run("Tanh", { x }).finally(() => delete device.createShaderModule);
    """
    browser.run(warm_up)
    browser.fetched.clear()
    assert_equal(browser.run(run, x=normal(64))["y"], np.tanh(normal(64)))
    assert browser.fetched == []


MISUSES = {
    'kernels.run("Nope", {})': "there is no op `Nope`",
    'kernels.run("Relu", { input: x })': "ai.onnx.Relu: there is no input `input`",
    'kernels.run("Add", { a: x })': "input `b` is required",
    'kernels.run("Add", { a: x, b: index })': '`b` is "int64", but must be float32',
    'kernels.run("Relu", { x: { ...x, shape: [5] } })': "must be a Float32Array of length 5",
    'kernels.run("Relu", { x: { ...x, data: [1, 2, 3, 4] } })': "must be a Float32Array of length 4",
    'kernels.run("Mod", { a: x, b: x }, { attrs: { fmod: 2 } })': "attribute `fmod` is 2, but must be one of [0, 1]",
    'kernels.run("Mod", { a: x, b: x })': "no variant accepts this request",
    'kernels.run("Gather", { data: x, indices: index })': "`indices` holds 4294967296, which does not fit int32",
    'kernels.run("Gather", { data: x, indices: onDevice(index) })': "must be uploaded with the storage int32",
    'kernels.run("Relu", { x: { ...x, shape: [2 ** 31] } })': "maxStorageBufferBindingSize",
    'kernels.run("Relu", { x: { ...onDevice(x), shape: [400] } })': "is larger than the size (16)",
    'kernels.run("Relu", { x: (x = onDevice(x)) }, { outputs: { y: x } })': "includes writable usage and another",
    'kernels.upload({ ...x, storage: "int32" })': "float32 has no storage int32",
    "kernels.read({ ...onDevice(x), shape: [400] })": "does not fit in",
}


@pytest.mark.parametrize("call", MISUSES)
def test_misuse_is_an_error(browser, call):
    script = f"const onDevice = (tensor) => kernels.upload(tensor); await {call};"
    with pytest.raises(ScriptError, match=f"^KernelcError: .*{re.escape(MISUSES[call])}"):
        browser.run(script, x=normal(4), index=np.int64([2**32]))


def test_the_example_is_right_and_downloads_only_its_three_ops(browser, site):
    (site / "examples").symlink_to(ROOT / "examples")
    browser.fetched.clear()
    text = browser.read_page("/examples/browser/", until="Done|Failed")
    x = np.float32([[1, 2, 3], [-1, 0, 1]])
    w = np.float32([[0.1, 0.2, 0.3, 0.4], [0, -1, 0, 1], [0.5, 0, -0.5, 0]])
    shown = np.float32(re.findall(r"\d\.\d{5}", text))
    np.testing.assert_allclose(shown, softmax(np.maximum(x @ w, 0)).ravel(), atol=1e-5, err_msg=text)

    index = json.loads((site / "out" / "catalog.json").read_text())
    ops = {f"/out/{index['ops'][f'ai.onnx.{name}']['file']}" for name in ("MatMul", "Relu", "Softmax")}
    modules = [path for path in browser.fetched if path.endswith(".wgsl")]
    assert len(modules) == 3
    rest = ["/examples/browser/", "/out/kernelc.js", "/out/catalog.json", *ops]
    assert sorted(browser.fetched) == sorted(modules + rest)
