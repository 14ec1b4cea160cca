"""Packages as people save and download them."""

import json

import pytest

from kernelc.shader.wgsl import blank_comments
from tests.format.commands import explain, kernelc
from tests.format.features import ask
from tests.format.sample_package import EVERYTHING, TEMPLATES, manifest, write_package

TEXT = json.dumps(manifest(), indent=1)


def planned(folder):
    (plan,) = explain("Sample", [ask(2, 8) | {"device": {}}], folder.parent, "--manifests", folder)
    return plan | {"passes": [each | {"wgsl": blank_comments(each["wgsl"]).split()} for each in plan["passes"]]}


@pytest.mark.parametrize(
    ("folder", "resave"),
    [
        ("bom", lambda text: "\ufeff" + text),
        ("crlf", lambda text: text.replace("\n", "\r\n")),
        (
            "ядро 核 it's",
            lambda text: text.replace("// {{", "// größe 大小 {{").replace(
                '"name": "Sample"', '"$comment": "é😀", "name": "Sample"'
            ),
        ),
        ("published/build/webgpu", str),
    ],
)
def test_the_plan_is_the_same(tmp_path, folder, resave):
    text = json.dumps(EVERYTHING, indent=1)
    write_package(tmp_path / "clean", text)
    write_package(tmp_path / folder, resave(text), {name: resave(content) for name, content in TEMPLATES.items()})
    assert planned(tmp_path / folder.partition("/")[0]) == planned(tmp_path / "clean")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("edited", "words"),
    [
        ('"dtype": "T",', "trailing comma"),
        ('"dtype": "T" // the input', "no comments"),
        ('"dtype": "T", "dtype": "T"', "duplicate key `dtype`"),
    ],
)
def test_json_slips_name_their_line(tmp_path, edited, words, line_end):
    line = TEXT[: TEXT.index('"dtype": "T"')].count("\n") + 1
    write_package(tmp_path, "\ufeff" + TEXT.replace('"dtype": "T"', edited, 1).replace("\n", line_end))
    result = kernelc("check", tmp_path, "--no-shaders")
    assert result.exit_code == 1
    assert words in result.output
    assert f"manifest.json:{line}:" in result.output


def test_a_spec_1_manifest_is_called_that(tmp_path):
    write_package(tmp_path, manifest(inputs=[{"role": "X", "dtype": "T"}], schemaVersion=1))
    assert "spec 1" in kernelc("check", tmp_path).output
