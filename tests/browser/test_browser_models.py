"""Built models in Chromium, against ONNX Runtime on the CPU."""

import json
import shutil

import numpy as np
import onnx
import pytest

from benchmarks.comparison import networks
from tests.browser.chromium import ScriptError
from tests.onnx.graphs import assert_close, cpu_results, normal, parse
from tests.support import LIBRARY, kernelc

RUN_ALL = """
const model = await kernelc.loadModel(folder, device);
await model.warmUp();
return Promise.all(feeds.map((inputs) => model.run(inputs))).finally(() => model.destroy());
"""
SMALL = """(int64[n, 5] ids) => (float[n, 5, 3] scores, int64[n, 5] best) {
    embedded = Gather(table, ids)
    hidden = MatMul(embedded, w)
    scores = Softmax(hidden)
    best = ArgMax<axis = 2, keepdims = 0>(scores)
}"""


def build(model, out, *dims):
    result = kernelc("build", LIBRARY, "-o", out, "--model", model, "--target=default", *(f"--dim={d}" for d in dims))
    assert result.returncode == 0, result.stderr


def assert_matches(model, feeds, results):
    names = [output.name for output in onnx.load(model).graph.output]
    for inputs, found in zip(feeds, results, strict=True):
        for name, expected in zip(names, cpu_results(model, inputs), strict=True):
            assert_close(found[name], expected)


def ids(rows, seed=0):
    return {"ids": np.random.default_rng(seed).integers(0, 11, (rows, 5))}


@pytest.fixture(scope="module")
def small(site):
    onnx.save(parse(SMALL, table=normal(11, 8), w=normal(8, 3)), path := site / "small.onnx")
    build(path, site / "small", "n=1,4")
    return path


def test_overlapping_runs_of_two_sizes(browser, small):
    feeds = [ids(4), ids(1), ids(4, seed=1)]
    assert_matches(small, feeds, browser.run(RUN_ALL, folder="small", feeds=feeds))


def test_another_size_is_refused(browser, small):
    with pytest.raises(ScriptError, match=r"KernelcError: the model was built for ids \[1, 5\] or ids \[4, 5\]"):
        browser.run(RUN_ALL, folder="small", feeds=[ids(2)])


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.safetensors", lambda data: data[:-4], "model.safetensors is damaged"),
        ("model.json", lambda data: data[:-9], "model.json is damaged"),
        ("model.json", lambda data: json.dumps(json.loads(data) | {"version": 2}).encode(), "version 2, newer"),
    ],
)
def test_unreadable_models(browser, site, small, tmp_path, file, change, message):
    copy = shutil.copytree(site / "small", site / tmp_path.name)
    (copy / file).write_bytes(change((copy / file).read_bytes()))
    with pytest.raises(ScriptError, match=f"KernelcError: .*{message}"):
        browser.run(RUN_ALL, folder=copy.name, feeds=[])


def test_minilm_in_chromium(browser, site):
    model, feeds = networks.download_minilm(), [networks.minilm_inputs(1, 16)]
    build(model, site / "minilm", "batch_size=1", "sequence_length=16")
    assert_matches(model, feeds, browser.run(RUN_ALL, folder="minilm", feeds=feeds))
