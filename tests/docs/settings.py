"""What each page takes for granted: the files and variables that its examples use without making them."""

import json
import re
import shutil
from pathlib import Path

import numpy as np

import kernelc
from kernelc.manifest.discovery import find_manifests
from tests.docs.pages import blocks_in, text_of
from tests.support import LIBRARY, ROOT
from tests.support import kernelc as command


def prepare(page, reader):
    _copy_library(page)
    if setting := globals().get(f"_{page.lower().replace('-', '_')}"):
        setting(reader)


def _copy_library(page):
    """Only the ops that the page's examples name, so that `build manifests/` is quick."""
    words = set(re.findall(r"\w+", "".join(block.text for block in blocks_in(text_of(page)))))
    wanted = words | _OPS.get(page, set())
    shutil.copytree(LIBRARY, "manifests", ignore=shutil.ignore_patterns("*.bench.json"))
    shutil.copytree(ROOT / "templates", "templates")
    for path in find_manifests(["manifests"]):
        if path.stem not in wanted:
            path.unlink()


_OPS = {"check": {"Relu"}, "models": {"Gather", "Add", "Cast", "Mul", "Unsqueeze", "Reshape"}}


def _write_bench_file(path, **shapes):
    inputs = {port: {"dtype": "float32", "shape": shape} for port, shape in shapes.items()}
    Path(path).write_text(json.dumps({"cases": [{"name": "small", "preset": "model", "inputs": inputs}]}))


def _package(_reader):
    assert command("new", "Square", "-o", "path/to/package").returncode == 0


_check = _testing = _package


def _tuning(reader):
    _package(reader)
    _write_bench_file("path/to/package/bench.json", x=[64])
    _write_bench_file(find_manifests(["manifests"], ["MatMul"])[0].with_suffix(".bench.json"), a=[8, 8], b=[8, 8])
    assert command("build", "manifests", "--op", "MatMul", "--dtype", "float32", "-o", "out").returncode == 0
    # A CPU stands in for the GPU here.
    reader.rewrites = {"128,384": "8,16", "384,1536": "16,8", "64,32000": "4,320"}


def _runtime(_reader):
    a, b = np.float32([5.5, -7]), np.float32([2])
    np.save("a.npy", a)
    np.save("b.npy", b)
    np.savez("inputs.npz", a=a, b=b)
    assert command("build", "manifests", "--op", "Add", "--dtype", "float32", "-o", "out").returncode == 0


def _movement(reader):
    reader.names |= {"lib": kernelc.compile(), "x": np.ones((2, 4, 6), np.float32), "scale": np.float32(0.5)}


def _reductions(reader):
    x = np.ones((2, 3, 8), np.float32)
    logits = np.arange(100, dtype=np.float32)
    reader.names |= {"lib": kernelc.compile(), "x": x, "residual": x, "gamma": x[0, 0], "logits": logits}


def _models(reader):
    import onnx

    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        encoder (
            int64[batch_size, sequence_length] input_ids,
            int64[batch_size, sequence_length] attention_mask,
            int64[batch_size, sequence_length] token_type_ids
        ) => (float[batch_size, sequence_length] hidden) <float[2] table = {0.5, 2.0}> {
            words = Gather(table, input_ids)
            kinds = Gather(table, token_type_ids)
            sum = Add(words, kinds)
            kept = Cast<to = 1>(attention_mask)
            hidden = Mul(sum, kept)
        }
    """)
    onnx.save(model, "model.onnx")
    ids, a = np.ones((1, 128), np.int64), np.float32([1, 2])
    reader.names |= {"kernelc": kernelc, "onnx": onnx, "ids": ids, "mask": ids, "types": ids, "a": a, "b": a}
