"""Whole networks, built by the command and checked against ONNX Runtime on the CPU."""

from collections import Counter

import onnx

import kernelc
from benchmarks.comparison import networks
from tests import support
from tests.onnx.graphs import assert_close, cpu_results


def build_and_check(path, out, feeds, **dims):
    """Returns how often each op runs."""
    options = [f"--dim={name}={size}" for name, size in dims.items()]
    result = support.kernelc("build", support.LIBRARY, "-o", out, "--model", path, *options)
    assert result.returncode == 0, result.stderr
    model = kernelc.load_model(out)
    for result, expected in zip(model.run(feeds).values(), cpu_results(path, feeds), strict=True):
        assert_close(result, expected)
    return Counter(step["op"].rpartition(".")[2] for step in model.entries[0]["steps"] if step["passes"])


def test_minilm(tmp_path):
    feeds = networks.minilm_inputs(2, 40)
    ops = build_and_check(networks.download_minilm(), tmp_path, feeds, batch_size=2, sequence_length=40)
    assert (ops["MatMul"], ops["Attention"], ops["LayerNormalization"]) == (24, 6, 13)
    assert ops.total() <= 50


def test_resnet(tmp_path):
    onnx.save(networks.resnet18(side=96), path := tmp_path / "resnet.onnx")
    ops = build_and_check(path, tmp_path / "out", networks.resnet_inputs(2, side=96), batch_size=2)
    assert ops == {"Conv": 20, "MaxPool": 1, "GlobalAveragePool": 1, "Gemm": 1}
