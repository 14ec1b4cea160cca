"""A stranger's package gets a diagnostic, and its text never becomes code."""

import json

import pytest

from tests.format.commands import kernelc, python_catalog_plans
from tests.format.sample_package import SHADER, TEMPLATES, manifest, step, uniform, variant, write_package
from tests.hostile.packages import OVER_A_LIMIT, OVER_A_LIMIT_FOR_A_REQUEST


def build(folder):
    return kernelc("build", folder / "op", "-o", folder / "out", "--validator", "naga", "--no-cache", "-j1")


@pytest.mark.parametrize("name", OVER_A_LIMIT)
def test_a_build_past_a_limit_is_refused(tmp_path, name):
    write, words = OVER_A_LIMIT[name]
    write(tmp_path / "op")
    result = build(tmp_path)
    assert (result.exit_code, words in result.stderr) == (1, True), result.stderr[:2000]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", OVER_A_LIMIT_FOR_A_REQUEST)
def test_a_request_past_a_limit_is_refused(tmp_path, name):
    write, words = OVER_A_LIMIT_FOR_A_REQUEST[name]
    result = kernelc("explain", "Sample", "--manifests", write(tmp_path), "--shape", "2,3")
    assert (result.exit_code, words in result.stderr) == (1, True), result.stderr[:2000]


@pytest.mark.parametrize("path", ["../secret.json", "link.json"])
def test_a_manifest_extends_nothing_outside_its_folder(tmp_path, path):
    (tmp_path / "secret.json").write_text("{}")
    write_package(tmp_path / "op", manifest(extends=path))
    (tmp_path / "op" / "link.json").symlink_to(tmp_path / "secret.json")
    assert "outside-root" in build(tmp_path).stderr


@pytest.mark.parametrize("name", ["metadata.json", "test.json", "requests.json"])
def test_a_data_file_that_links_outside_is_not_read(tmp_path, name):
    (tmp_path / "secret").write_text("hunter2")
    write_package(tmp_path / "op", manifest())
    (tmp_path / "op" / name).symlink_to(tmp_path / "secret")
    result = build(tmp_path)
    assert "outside-root" in result.stderr
    assert "hunter2" not in result.output


# If any of these were ever run as Python, the catalog's process would end with status 7.
PAYLOADS = [
    "'+str(exit(7))+'",
    '"+str(exit(7))+"',
    '"""\nexit(7)\n"""',
    "{exit(7)}",
    "\\'+str(exit(7))#",
    "x\rexit(7)\u2028exit(7)#",
]


@pytest.mark.parametrize("payload", PAYLOADS)
def test_text_stays_text_in_the_python_catalog(tmp_path, payload):
    quoted = '"' + payload.replace("\\", "\\\\").replace('"', '\\"') + '"'
    name = " ".join(payload.split())
    passes = step(
        {"name": "held", "scratch": payload},
        uniform({"name": "exit", "type": "u32", "value": f"(exit ~ attrs[{quoted}]) | length"}),
        id=payload,
        name=payload,
    )
    document = manifest(
        variant(
            "exit",
            {"id": payload, "repeat": {"count": 1, "index": "exit"}, "passes": [passes]},
            when=[f"args[{quoted}] == {quoted}"],
            intermediates=[{"id": payload, "dtype": "float32", "shape": 1}],
            description=payload,
        ),
        name=name,
        inputs={"x": {"dtype": payload, "onnx": payload}, "lambda": {"dtype": "T", "optional": True}},
        outputs={"y": {"dtype": "float32", "shape": "shapes.x"}},
        args={payload: {"kind": "string", "oneOf": [payload, "other"]}},
        attributes={payload: {"default": payload}},
        derive={"exit": f"{quoted} ~ ranks.x", "import": "exit", "math": "0 / ranks.x"},
    )
    write_package(tmp_path / "op", document)
    result = build(tmp_path)
    assert result.exit_code == 0, result.stderr
    request = {"op": f"test.{name}", "inputs": {"x": {"dtype": "float32", "shape": [1]}}, "args": {payload: payload}}
    ((only,),) = [plan["passes"] for plan in python_catalog_plans(tmp_path / "out", [request])]
    assert (only["id"], only["name"]) == (f"{payload}[0].{payload}", payload)
    assert bytes.fromhex(only["uniformBytes"]["params"])[0] == 2 * len(payload) + 1


def test_an_ops_name_cannot_lead_out_of_the_output_folder(tmp_path):
    write_package(tmp_path / "op", manifest(name="/../../../escaped"))
    assert build(tmp_path).exit_code == 0
    assert kernelc("pack", tmp_path / "op", "-o", tmp_path / "out").exit_code == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["op", "out"]


def test_a_shader_that_crashes_the_validator_leaves_the_others_checked(tmp_path):
    deep = "fn deep() -> i32 { return {% for _ in range(50000) %}1 + {% endfor %}1; }\n"
    templates = TEMPLATES | {"deep.wgsl.jinja": SHADER + deep, "typo.wgsl.jinja": SHADER + "const a = absent;"}
    variants = [
        variant(name, step(shader=f"{name}.wgsl.jinja"), when=[f"ranks.x == {rank}"])
        for rank, name in enumerate(("deep", "typo"))
    ]
    write_package(tmp_path / "op", json.dumps(manifest(*variants)), templates)
    result = build(tmp_path)
    assert result.exit_code == 1
    assert "deep.wgsl.jinja:" in result.stderr
    assert "typo.wgsl.jinja:5:" in result.stderr
