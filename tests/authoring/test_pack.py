"""`kernelc pack`."""

import base64
import hashlib
import json
import re

import pytest

from kernelc.manifest.discovery import find_manifests, template_roots
from kernelc.shader.passes import PassShader
from kernelc.shader.template import TemplateLoader
from kernelc.specialize.lower import load_program
from kernelc.specialize.request import read_cases
from kernelc.specialize.resolve import Resolver
from kernelc.specialize.targets import parse_targets
from tests.format.commands import kernelc
from tests.format.sample_package import EVERYTHING, SHADER, manifest, step, variant, write_package
from tests.support import CONFORMANCE, LIBRARY, needs_shared

TARGETS = parse_targets()


def pack(*words, out):
    result = kernelc("pack", *words, "-o", out)
    assert result.exit_code == 0, result.stderr
    (package,) = out.iterdir()
    return package / "build" / "webgpu"


def plans(path, requests):
    """By every variant that accepts each request, on every target, with the WGSL."""
    program, loader = load_program(path, TARGETS), TemplateLoader(template_roots(path))
    shaders = {each.number: PassShader(program, v, each, loader) for v in program.variants for each in v.passes}
    found = []
    for resolver in (Resolver(program, request, target) for request in requests for target in TARGETS):
        for resolution in map(resolver.resolve, resolver.candidates()):
            passes = [
                (each.program.layout, shaders[each.program.number].render(each.evaluate)) for each in resolution.passes
            ]
            found.append((resolution.as_plan().as_json(), passes))
    return found


def assert_standard(folder):
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    metadata = json.loads(files.pop("metadata.json"))
    digests = {name: base64.b64encode(hashlib.sha256(data).digest()).decode() for name, data in files.items()}
    assert metadata["digest"] == {"algorithm": "sha256", "files": digests}
    assert metadata["name"] == folder.parent.parent.name
    templates = {name for name in files if name.endswith(".wgsl.jinja")}
    assert set().union(*metadata["webgpu"]["variants"].values()) == templates
    assert not re.search(rb'"(extends|cases|\$for .*?|\$join)":', files["manifest.json"])
    assert not any(re.search(rb"\{%\s*include", files[name]) for name in templates)


@pytest.mark.parametrize("source", find_manifests([LIBRARY]), ids=lambda path: path.stem)
def test_a_packed_library_op_plans_and_renders_as_its_source(tmp_path, source):
    folder = pack(source, out=tmp_path)
    assert_standard(folder)
    requests = read_cases(folder / "test.json")
    found = plans(folder / "manifest.json", requests)
    assert found
    assert found == plans(source, requests)


@needs_shared
def test_a_published_package_keeps_its_own_tests(tmp_path):
    source = CONFORMANCE / "packages" / "ai.onnx.Mod"
    folder = pack(source, out=tmp_path)
    assert_standard(folder)
    assert json.loads((folder / "test.json").read_bytes()) == json.loads((source / "test.json").read_bytes())


def test_generated_tests_run_and_reach_every_variant(tmp_path):
    folder = pack("Gather", "--manifests", LIBRARY, "--license", "Apache-2.0", out=tmp_path)
    metadata = json.loads((folder / "metadata.json").read_bytes())
    reached = {plan["variant"] for plan, _ in plans(folder / "manifest.json", read_cases(folder / "test.json"))}
    assert (reached, metadata["license"]) == (metadata["webgpu"]["variants"].keys(), "Apache-2.0")
    result = kernelc("test", folder)
    assert result.exit_code == 0, result.output


def test_templates_with_one_name_stay_apart(tmp_path):
    shaders = ["a/k.wgsl.jinja", "b/K.wgsl.jinja"]
    source = write_package(tmp_path / "op", manifest(variant("only", *(step(shader=name) for name in shaders))))
    for name in shaders:
        (source.parent / name).parent.mkdir()
        (source.parent / name).write_text(SHADER.replace('"./', '"') + f"// {name}")
    folder = pack(source, out=tmp_path / "out")
    assert sorted(path.name for path in folder.glob("*.jinja")) == ["K-2.wgsl.jinja", "k.wgsl.jinja"]
    requests = read_cases(folder / "test.json")
    assert plans(folder / "manifest.json", requests) == plans(source, requests)


def test_packing_again_is_reproducible_and_keeps_other_files(tmp_path):
    source = write_package(tmp_path / "op", EVERYTHING)
    folder = pack(source, out=tmp_path / "out")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    (folder.parent / "notes.txt").write_text("mine")
    assert {path: path.read_bytes() for path in pack(source, out=tmp_path / "out").iterdir()} == before
    assert (folder.parent / "notes.txt").read_text() == "mine"


def test_an_edit_after_packing_is_named(tmp_path):
    folder = pack(write_package(tmp_path / "op", manifest()), out=tmp_path / "out")
    assert "digest" not in kernelc("check", folder, "--no-shaders").output
    with (folder / "main.wgsl.jinja").open("a") as template:
        template.write("// edited\n")
    result = kernelc("check", folder, "--no-shaders")
    assert (result.exit_code, "main.wgsl.jinja has changed" in result.output) == (0, True)


def test_a_faulty_op_is_reported_and_the_rest_are_packed(tmp_path):
    write_package(tmp_path / "ops" / "bad", manifest(name="Bad"), {})
    write_package(tmp_path / "ops" / "good", manifest())
    result = kernelc("pack", tmp_path / "ops", "-o", tmp_path / "out")
    assert (result.exit_code, "template-not-found" in result.stderr) == (1, True)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["test.Sample"]
