"""What a newcomer gets wrong is answered with what to do."""

import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from kernelc import KernelcError
from kernelc.cli.main import cli
from kernelc.shader import wgpu_native
from kernelc.shader.validation import Job, Validator
from tests.support import ROOT

VALID = {
    "build": "Square -o out --validator naga",
    "check": "Square --no-shaders",
    "explain": "Square --manifests Square --shape 4",
    "list": "Square",
    "new": "Other",
    "pack": "Square -o packages",
}
SILLY_WORDS = ["", "=", "x=[[", "-1", "{", "x" * 5000]
SILLY_FILES = {"empty.json": b"", "binary.json": b"\xff\x00\xfe", "number.json": b"3", "list.json": b"[[], null]"}


def run(*words):
    """An exception that would be a traceback fails the test."""
    return CliRunner().invoke(cli, words, catch_exceptions=False)


@pytest.fixture
def square(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("new", "Square").exit_code == 0


@pytest.mark.parametrize("name", VALID)
def test_silly_values_give_no_traceback(square, name):
    for file, data in SILLY_FILES.items():
        Path(file).write_bytes(data)
    Path("loop").symlink_to("loop")
    for option in cli.get_command(None, name).params:
        if isinstance(option, click.Option) and not option.is_flag:
            for value in [*SILLY_FILES, "loop"] if isinstance(option.type, click.Path) else SILLY_WORDS:
                result = run(name, *VALID[name].split(), option.opts[0], value)
                assert result.exit_code == 0 or "error" in result.output.lower()


def test_an_op_that_is_elsewhere(square):
    assert "name another place with --manifests" in run("explain", "Square", "--shape", "4").stderr


def test_an_attribute_without_a_shape_is_not_ignored(square):
    result = run("build", "Square", "-o", "out", "--attr", "alpha=2")
    assert result.exit_code == 2 and "need --shape" in result.stderr


def test_naga_s_underlines_stay_out_of_its_message():
    wgsl = "@compute @workgroup_size(1) fn main() { let v = max(vec4<f32>(1), 0.0); }"
    with Validator(["naga"]) as validator:
        [[finding]] = validator.check([Job(wgsl, (), frozenset(), {})])
    assert "`max`: argument #2 has type" in finding.message and "types (or types" in finding.message


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['onnx'] = None; import kernelc.onnx"
    assert "needs the onnx extra" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


def test_nothing_says_to_install_kernelc_from_an_index():
    files = [*(ROOT / "kernelc").rglob("*.py"), *(ROOT / "docs").glob("*.md"), ROOT / "README.md"]
    assert not [path for path in files if re.search(r"pip install ['\"]?kernelc", path.read_text(encoding="utf-8"))]


@pytest.mark.parametrize("name", ["wgpu_native-release.dll", "libwgpu_native-release.dylib", "libwgpu_native.so"])
def test_the_native_library_is_found_as_wgpu_finds_it(tmp_path, monkeypatch, name):
    monkeypatch.delenv("WGPU_LIB_PATH", raising=False)
    (tmp_path / "libwgpu_native-debug.so").touch()
    with pytest.raises(KernelcError, match="WGPU_LIB_PATH"):
        wgpu_native.library_path(tmp_path)
    (tmp_path / name).touch()
    assert wgpu_native.library_path(tmp_path) == str(tmp_path / name)
    monkeypatch.setenv("WGPU_LIB_PATH", "mine.so")
    assert wgpu_native.library_path(tmp_path) == "mine.so"


def test_a_refusal_says_when_the_validator_s_adapter_lacks_a_feature(tmp_path, monkeypatch):
    """Off Linux naga uses a real adapter. Here the null driver, told to deny float16, stands in for one."""
    deny = "d._CHAINED[d.vk.StructureType.SHADER_FLOAT16_INT8_FEATURES][1].clear()"
    (tmp_path / "sitecustomize.py").write_text(f"import kernelc.shader.validation.null_driver as d; {deny}")
    monkeypatch.syspath_prepend(tmp_path)
    wgsl = "enable f16; @compute @workgroup_size(1) fn main() { var v = 1h; }"
    with Validator(["naga"]) as validator:
        [[finding]] = validator.check([Job(wgsl, (), frozenset({"shader-f16"}), {})])
    assert finding.message.endswith("(the adapter that naga runs on lacks shader-f16)")
