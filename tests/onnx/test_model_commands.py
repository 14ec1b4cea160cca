"""`--model` on the command line, and running what `build` writes."""

import json
import shutil

import numpy as np
import onnx
import pytest
import safetensors.numpy
from click.testing import CliRunner

import kernelc
from kernelc.cli.main import cli
from kernelc.runtime.model import map_weights
from tests.onnx.graphs import assert_close, normal, parse
from tests.support import LIBRARY

W, B = normal(64, 32), normal(32)
MODEL = """(float[batch, 64] x) => (y) {
    [product] p = MatMul(x, w) [bias] s = Add(p, b) [relu] r = Relu(s) [flat] f = Flatten<axis = 0>(r) [neg] y = Neg(f)
}"""


def kernelc_command(*words, status=0):
    result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.onnx"
    onnx.save(parse(MODEL, w=W, b=B), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


@pytest.fixture(scope="module")
def built(model):
    out = model.with_name("out")
    kernelc_command("build", LIBRARY, "-o", out, "-j1", "--model", model, "--dim", "batch=1", "--dim", "batch=40")
    return out


def test_each_size_runs_in_one_submission(built):
    compiled = kernelc.load_model(built)
    for batch in (1, 40, 1):
        x = normal(batch, 64)
        assert_close(compiled.run({"x": x})["y"], -np.maximum(x @ W + B, 0).reshape(1, -1))
        before = compiled.device.queue.submissions
        compiled.run({"x": x})
        assert compiled.device.queue.submissions == before + 1


def test_sizes_and_targets_share_one_standard_file_of_weights(built):
    weights = safetensors.numpy.load_file(built / "model.safetensors")
    assert weights.keys() == {"w", "b"}
    np.testing.assert_array_equal(weights["w"], W)
    assert isinstance(map_weights(built / "model.safetensors")["w"], np.memmap)


def test_the_catalog_holds_exactly_the_modules_of_the_schedules(built):
    modules = json.loads((built / "model.json").read_text())["modules"]
    assert {path.read_text() for path in built.rglob("*.wgsl")} == set(modules)
    assert set(kernelc.load(built).ops) == {"ai.onnx.MatMul", "ai.onnx.Neg"}


def test_a_size_that_was_not_built_names_those_that_were(built):
    with pytest.raises(kernelc.KernelcError, match=r"\[2, 64\], but .* \[1, 64\]; or .* \[40, 64\]"):
        kernelc.load_model(built).run({"x": normal(2, 64)})


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.json", lambda data: data.replace(b'"version":1', b'"version":2'), "is version 2"),
        ("model.json", lambda data: data[:100], "damaged"),
        ("model.json", lambda data: data.replace(b'"passes"', b'"parses"'), "damaged"),
        ("model.safetensors", lambda data: data[:-4], "cut short"),
        ("model.safetensors", lambda data: b"", "damaged"),
    ],
)
def test_damaged_files_get_a_clear_error(built, tmp_path, name, damage, message):
    for file in built.glob("model.*"):
        shutil.copy(file, tmp_path)
    (tmp_path / name).write_bytes(damage((built / name).read_bytes()))
    with pytest.raises(kernelc.KernelcError, match=message):
        kernelc.load_model(tmp_path).run({"x": normal(1, 64)})


def test_a_float16_model_skips_targets_without_float16(tmp_path):
    onnx.save(parse("(float16[3] x) => (y) { y = Neg(x) }"), tmp_path / "half.onnx")
    result = kernelc_command("build", LIBRARY, "-o", tmp_path / "out", "-j1", "--model", tmp_path / "half.onnx")
    assert "targets     shader-f16, shader-f16+subgroups" in result.stdout
    assert kernelc.load_model(tmp_path / "out").run({"x": np.float16([1, 2, 3])})["y"].tolist() == [-1, -2, -3]


def test_explain_lists_each_node(model):
    words = ("explain", "--model", model, "--dim", "batch=4")
    (report,) = json.loads(kernelc_command(*words, "--json").stdout)
    nodes = [(node["name"], bool(node["dispatches"]), node["bytes"]) for node in report["nodes"]]
    assert nodes == [("product", True, 512), ("flat", False, 0), ("neg", True, 512)]
    text = kernelc_command(*words).stdout
    assert "MatMul+relu" in text and "(view)" in text and report["nodes"][0]["variant"] in text


def test_bench_times_each_node_and_the_whole(model):
    text = kernelc_command("bench", "--model", model, "--dim", "batch=4").stdout
    assert [line.split()[0] for line in text.splitlines() if line.endswith("%")] == ["product", "neg"]
    assert "The whole model" in text


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 1, "`batch`, a size of `x`, needs a value: add `--dim batch=N`"),
        (["--dim", "bacth=1"], 1, "no size `bacth`; did you mean `batch`?"),
        (["--dim", "batch=-1"], 2, "expected NAME=SIZE"),
        (["--dim", "batch=1000000"], 1, "`x` [1000000, 64] takes 256,000,000 bytes"),
        (["--dim", "batch=1", "--op", "Neg"], 2, "cannot be combined"),
    ],
)
def test_refusals_write_nothing(model, tmp_path, words, status, message):
    result = kernelc_command("build", LIBRARY, "-o", tmp_path / "out", "--model", model, *words, status=status)
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


def test_unreadable_models_are_named(model, tmp_path):
    shutil.copy(model, tmp_path / "no_weights.onnx")
    (tmp_path / "text.onnx").write_text("not a model")
    for path in tmp_path.glob("*.onnx"):
        assert f"cannot read {path} as ONNX" in kernelc_command("explain", "--model", path, status=1).stderr


def test_external_data_stays_inside_the_models_folder(model, tmp_path):
    proto = onnx.load(model, load_external_data=False)
    for weight in proto.graph.initializer:
        weight.external_data[0].value = "../weights.bin"
    shutil.copy(model.with_name("weights.bin"), tmp_path)
    (tmp_path / "inner").mkdir()
    (path := tmp_path / "inner" / "model.onnx").write_bytes(proto.SerializeToString())
    assert "cannot read" in kernelc_command("explain", "--model", path, "--dim", "batch=1", status=1).stderr
