"""naga and Tint in their workers."""

import json
import re
import subprocess
import sys

import pytest

from kernelc import KernelcError
from kernelc.diagnostics import Code
from kernelc.shader.validation import Job, Validator, choose_validators, unchecked_note, validator_versions
from tests.support import CONFORMANCE, ROOT, needs_shared

FEATURES = frozenset({"shader-f16", "subgroups"})


def job(body="", declarations="", layout=("storage",), features=FEATURES, size="64", **limits):
    wgsl = (
        f"{declarations}\n@group(0) @binding(0) var<storage, read_write> o: array<f32>;\n"
        f"@compute @workgroup_size({size}) fn main(@builtin(local_invocation_index) i: u32) {{\n"
        f"o[0] = 1.0; {body}\n}}"
    )
    return Job(wgsl, layout, features, limits)


@pytest.fixture(scope="module")
def both():
    with Validator(("naga", "tint")) as validator:
        yield validator


@pytest.fixture(scope="module", params=["naga", "tint"])
def each(request):
    with Validator([request.param]) as validator:
        yield validator


@pytest.fixture(scope="module")
def corpus():
    cases = json.loads((CONFORMANCE / "shaders.json").read_text(encoding="utf-8"))
    for case in cases:
        spaces = re.findall(r"@group\(0\) @binding\([1-9]\) var<(\w+)", case["wgsl"])
        case["layout"] = ("storage", *(space if space == "uniform" else "read-only-storage" for space in spaces))
    return cases


@needs_shared
def test_a_shader_passes_exactly_when_both_compilers_accept_it(both, corpus):
    found = both.check([Job(case["wgsl"], case["layout"], FEATURES, {}) for case in corpus])
    passed = {case["name"] for case, findings in zip(corpus, found, strict=True) if not findings}
    accepted = {case["name"] for case in corpus if case["naga"] and case["tint"]}
    assert sum(case["naga"] and not case["tint"] for case in corpus) == 28
    assert passed == accepted - {"NUL"} | {"enable subgroups", "subgroup_id enable"}


@needs_shared
def test_own_checks_never_refuse_what_chrome_accepts(corpus):
    accepted = [case for case in corpus if case["tint"] and case["name"] != "NUL"]
    found = Validator([]).check([Job(case["wgsl"], case["layout"], FEATURES, {}) for case in accepted])
    assert not any(found)


VERDICTS = """
import json, sys
from kernelc.planning.targets import DEFAULT_LIMITS
from kernelc.shader.validation import naga, webgpu
api = naga.load(use_null_driver=sys.argv[1] == "null")
device = webgpu.Device(api, frozenset({"shader-f16", "subgroups"}), tuple(DEFAULT_LIMITS.items()))
print(json.dumps([device.compile(naga.prepare(wgsl), tuple(layout)) for wgsl, layout in json.load(sys.stdin)]))
"""


@needs_shared
def test_the_null_driver_gives_the_verdicts_of_a_real_one(corpus):
    # A real driver goes on to compile what naga accepts, and takes minutes over giant arrays.
    shaders = [(case["wgsl"], case["layout"]) for case in corpus if not re.search(r",\d{6}", case["wgsl"])]

    def verdicts(driver):
        command = [sys.executable, "-c", VERDICTS, driver]
        done = subprocess.run(command, input=json.dumps(shaders), capture_output=True, text=True, cwd=ROOT)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    real = verdicts("real")
    assert None in real and any(real)
    assert verdicts("null") == real


def test_validation_needs_no_driver(monkeypatch, tmp_path):
    for variable in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_FILENAMES", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(variable, str(tmp_path / "missing"))
    with Validator(choose_validators()) as validator:
        good, bad = validator.check([job("o[1] = f32(f16(o[2]));", "enable f16;"), job("let x: u32 = 1.5;")])
    assert good == [] and len(bad) == 1


def test_an_error_has_its_position(each):
    [[finding]] = each.check([job("o[1] = missing;")])
    assert (finding.code, finding.line, finding.column) == (Code.INVALID_SHADER, 4, 20)
    assert "missing" in finding.message and "\n" not in finding.message


@pytest.mark.parametrize("layout", [(), ("uniform",), ("read-only-storage",)])
def test_the_layout_must_match(each, layout):
    assert each.check([job(layout=layout)])[0]


@pytest.mark.parametrize("directive", ["subgroups", "f16, subgroups", "subgroups, f16", "subgroups,"])
def test_the_subgroups_directive_passes(each, directive):
    assert each.check([job("o[i] = subgroupAdd(o[i]);", f"enable {directive};")]) == [[]]


def test_raised_limits_admit_more(each):
    large = {
        "size": "512",
        "declarations": "var<workgroup> w: array<f32, 8192>;",
        "body": "w[i] = 1.0;",
        "layout": ("storage",) * 10,
    }
    limits = {
        "maxComputeWorkgroupSizeX": 512,
        "maxComputeInvocationsPerWorkgroup": 512,
        "maxComputeWorkgroupStorageSize": 32768,
        "maxStorageBuffersPerShaderStage": 10,
    }
    refused, admitted = each.check([job(**large), job(**large, **limits)])
    assert {found.code for found in refused} == {Code.WORKGROUP_SIZE, Code.WORKGROUP_MEMORY, Code.TOO_MANY_BINDINGS}
    assert admitted == []


def test_the_compilers_apply_limits_that_our_own_checks_cannot_work_out(each):
    refused, admitted = each.check(
        [job(size="1, 1, u32(sqrt(16384.0))", maxComputeWorkgroupSizeZ=n) for n in (64, 128)]
    )
    assert refused and not admitted


def test_a_disagreement_is_named(both):
    [naga_only], [tint_only] = both.check(
        [job("var v = vec4f(); v.xy = vec2f(1);"), job("if i < 3u { workgroupBarrier(); }")]
    )
    assert naga_only.validator == "naga" and "--validator tint" in naga_only.message
    assert tint_only.validator == "tint" and "uniform control flow" in tint_only.message


def test_a_crash_is_a_finding_and_the_rest_are_checked():
    crashing = job(f"o[1] = {'- ' * 200_000} o[2];")
    with Validator(["naga"]) as validator:
        found = validator.check([job(), crashing, job("oops;"), job(), crashing])
        codes = [[finding.code for finding in findings] for findings in found]
        assert codes == [[], [Code.VALIDATOR_CRASH], [Code.INVALID_SHADER], [], [Code.VALIDATOR_CRASH]]
        assert validator.check([job()]) == [[]]


def test_a_slow_shader_is_a_finding_and_three_end_the_batch():
    with Validator(["naga"], time_limit=0.01) as validator:
        found = validator.check([job(f"o[{n}] += o[9];" * 100_000) for n in range(5)])
    assert {finding.code for [finding] in found} == {Code.VALIDATOR_CRASH}
    assert ["still compiling" in finding.message for [finding] in found] == [True, True, True, False, False]


def test_choosing_validators():
    assert choose_validators([]) == choose_validators(["tint", "naga"]) == ("naga", "tint")
    assert choose_validators(["tint"]) == ("tint",)
    assert validator_versions(["tint"]) == {"tint": "wgpudawn 0.32.0.4"}
    assert "uniformity" in unchecked_note(["naga"]) and unchecked_note(["naga", "tint"]) is None
    with pytest.raises(KernelcError, match="unknown validator"):
        choose_validators(["dxc"])


def test_the_parent_never_loads_a_compiler():
    script = "import sys, kernelc.shader.validation as v; v.validator_versions(v.choose_validators())\n"
    script += "assert not {'wgpu', 'wgpudawn', 'cffi'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)
