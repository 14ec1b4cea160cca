"""`kernelc test` finds each kind of fault, and says honestly what it compared."""

import json
import subprocess
import sys

import numpy as np
import pytest

from kernelc.testing.case import Tolerance
from kernelc.testing.compare import difference
from tests.runtime.toy_ops import X, Y, op, step, write_ops
from tests.support import CONFORMANCE, needs_shared

RIGHT = "y[i] = -x[i];"
SAME_SHAPE = ["sameShape(shapes.x, shapes.y)"]


def negation(*bodies, dtypes=("float32",), **extra):
    """The first body wins every request."""
    variants = [{"id": f"v{n}", "passes": [step(body, ["x", "y"])]} for n, body in enumerate(bodies)]
    return op(X, Y, dtypes=dtypes, variants=variants, when=SAME_SHAPE, **extra)


def case(data, expected=None, dtype="float32", size=3, **extra):
    output = {"dtype": dtype, "shape": [size]} | ({"data": {"kind": "values", "values": expected}} if expected else {})
    data = data if isinstance(data, dict) else {"kind": "values", "values": data}
    return {
        "name": "one",
        "inputs": {"x": {"dtype": dtype, "shape": [size], "data": data}},
        "outputs": {"y": output},
    } | extra


@pytest.fixture
def outcome(cli, tmp_path):
    """The exit status and the JSON of each case, for a manifest and its written cases (else the search's)."""

    def test(manifest, *cases, options=()):
        write_ops(tmp_path, {"Neg": manifest})
        if cases:
            (tmp_path / "Neg.test.json").write_text(json.dumps({"fixtureArrays": {"k": [1, 2, 3]}, "cases": cases}))
        result = cli("test", tmp_path, "--format", "json", *["--no-search"] * bool(cases), *options)
        return result.exit_code, json.loads(result.stdout)["ops"][0]["cases"]

    return test


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("y[i] = x[i];", "is wrong in 3 of 3 elements"),
        ("if (i > 0) { y[i] = -x[i]; }", "is never written"),
        ("y[i] -= x[i];", "got nan"),
        (RIGHT + "if (i == 0) { y[params.count + 2] = -x[2]; }", "is written 8 bytes past its end"),
        (
            "y[i] = min(x[i + params.count], 0) - x[i] + f32(bitcast<u32>(x[i + params.count]) >> 31);",
            "past a buffer's end",
        ),
        ("y[i] = nonsense;", "nonsense"),
    ],
)
def test_a_fault_in_a_variant_that_never_wins_is_found(outcome, body, fault):
    status, (result,) = outcome(negation(RIGHT, body), case([1, 2, 3], [-1, -2, -3]))
    assert (status, result["status"], result["variants"]) == (1, "failed", ["v0", "v1"])
    assert all(detail.startswith("v1 ") for detail in result["details"])
    assert fault in result["details"][0]


def test_a_variant_that_needs_more_than_the_default_limits_is_run(outcome):
    manifest = negation(RIGHT, "y[i] = x[i];")
    manifest["variants"][1]["requires"] = {"limits": {"maxComputeInvocationsPerWorkgroup": 512}}
    assert outcome(manifest, case([1, 2, 3], [-1, -2, -3]))[1][0]["details"][0].startswith("v1 (this device)")


def test_a_narrow_result_must_be_wrapped_in_its_word(outcome):
    _, (result,) = outcome(negation(RIGHT, dtypes=["int8"]), case([-128, 0, 1], [-128, 0, -1], "int8"))
    assert "outside the range of int8 in 1 of 3 elements, the first at [0]: 128" in result["details"][0]


def test_scratch_starts_as_poison(outcome):
    passes = step("part[i] -= x[i];", ["x", "part"]), step("y[i] = part[i];", ["part", "y"])
    for zeroed, status in (({}, "failed"), ({"zeroInit": True}, "passed")):
        manifest = op(X, Y, *passes, scratch=[{"id": "part", "dtype": "float32", "shape": "[3]"} | zeroed])
        assert outcome(manifest, case([1, 2, 3], [-1, -2, -3]))[1][0]["status"] == status


def test_the_report_says_where_expected_values_came_from(outcome):
    def verdict(manifest, written):
        result = outcome(manifest, written)[1][0]
        return result["status"], *result["expectedFrom"]

    bare, in_onnx = case([1, 2, 3]), {"domain": "ai.onnx"}
    assert verdict(negation(RIGHT), case([1, 2, 3], [-1, -2, -3])) == ("passed", "the case")
    assert verdict(negation(RIGHT, **in_onnx), bare) == ("passed", "ONNX's reference evaluator")
    assert verdict(negation("y[i] = x[i];", **in_onnx), bare) == ("failed", "ONNX's reference evaluator")
    assert verdict(negation(RIGHT, "y[i] = 0 - x[i];"), bare) == ("passed", "agreement between variants")
    assert verdict(negation(RIGHT), bare) == ("unverified",)


def test_the_odd_variant_out_gets_the_blame(outcome):
    _, (result,) = outcome(negation("y[i] = x[i];", RIGHT, "y[i] = 0 - x[i];"), case([1, 2, 3]))
    assert [detail.split()[0] for detail in result["details"]] == ["v0"]


def test_the_search_finds_a_fault_with_no_written_case(outcome):
    status, results = outcome(negation("y[i] = -x[i % 64];", domain="ai.onnx"))
    assert status == 1
    for result in results:
        assert (result["status"] == "failed") == (np.prod(result["request"]["inputs"]["x"]["shape"]) > 64)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"kind": "values", "values": {"$ref": "#/fixtureArrays/k"}}, [-1, -2, -3]),
        ({"kind": "values", "values": ["NaN", "Infinity", "1.5"]}, ["NaN", "-Infinity", -1.5]),
        ({"kind": "constant", "value": 4}, [-4, -4, -4]),
        ({"kind": "cycle", "values": [1, 2]}, [-1, -2, -1]),
        ({"kind": "linspace", "start": 1, "end": 2}, [-1, -1.5, -2]),
    ],
)
def test_kinds_of_data(outcome, data, expected):
    assert outcome(negation(RIGHT), case(data, expected))[1][0]["status"] == "passed"


def test_stated_tolerances_are_obeyed(outcome):
    cases = [
        case([1, 2, 100], [-1, -2, -100.5], **stated)
        for stated in ({}, {"tolerance": 0.6}, {"relTolerance": 0.01}, {"tolerance": 0.4})
    ]
    assert [result["status"] for result in outcome(negation(RIGHT), *cases)[1]] == [
        "failed",
        "passed",
        "passed",
        "failed",
    ]


def test_a_case_that_cannot_run_never_passes(outcome):
    good = case([1, 2, 3], [-1, -2, -3])
    unrunnable = [
        good | {"skipGpu": True},
        case({"kind": "fractal"}),
        case({"kind": "constant", "value": 1, "jitter": 2}),
        case({"kind": "values", "values": {"$ref": "#/fixtureArrays/gone"}}),
        case([1, 2]),
        case({"kind": "constant", "value": 1}, size=2**31),
    ]
    status, results = outcome(negation(RIGHT), good, *unrunnable)
    assert (status, [result["status"] for result in results]) == (0, ["passed"] + ["not run"] * len(unrunnable))
    assert outcome(negation(RIGHT), good, unrunnable[0], options=["--strict"])[0] == 1
    assert outcome(negation(RIGHT), unrunnable[0])[0] == 1


def test_a_refused_case_fails(outcome):
    assert outcome(negation(RIGHT), case([1, 2, 3], dtype="int32"))[1][0]["status"] == "failed"


def test_unknown_indices_are_not_made_up(cli, toy_folder):
    result = cli("test", toy_folder, "--op", "Checked")
    assert "not run: which values of `x` are valid is not known" in result.stdout
    assert "passed" not in result.stdout


def test_a_damaged_case_file_is_reported_with_its_line(cli, tmp_path):
    write_ops(tmp_path, {"Neg": negation(RIGHT)})
    (tmp_path / "Neg.test.json").write_text('{"cases": [\n{"inputs": {"x": {"dtype": "float64", "shape": [1]}}}]}')
    result = cli("test", tmp_path)
    assert result.exit_code == 1
    assert "Neg.test.json:2:" in result.stdout


def test_a_case_that_overruns_ends_the_run(tmp_path):
    write_ops(tmp_path, {"Neg": negation(RIGHT)})
    command = [sys.executable, "-m", "kernelc", "test", tmp_path, "--timeout", "1e-3"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, "did not finish in 0.001 s" in result.stderr) == (1, True)


def test_a_failure_comes_with_a_command_that_explains_it(cli, tmp_path):
    write_ops(tmp_path, {"Neg": negation("y[i] = x[i];", domain="ai.onnx")})
    assert "kernelc explain ai.onnx.Neg --shape x=" in cli("test", tmp_path).stdout


@pytest.mark.parametrize(
    ("actual", "expected", "agree"),
    [
        (np.nan, np.nan, True),
        (np.nan, 1, False),
        (1, np.nan, False),
        (np.inf, -np.inf, False),
        (3e38, np.inf, False),
        (np.inf, 1e39, True),
    ],
)
def test_special_values(actual, expected, agree):
    assert (difference(np.float32([actual]), np.float64([expected]), Tolerance()) is None) == agree


@needs_shared
def test_the_published_cases_pass(cli):
    result = cli("test", CONFORMANCE / "packages", "--no-search", "--strict", "--format", "json", "-j", 1)
    assert json.loads(result.stdout)["summary"] == {"passed": 26, "failed": 0, "unverified": 0, "not run": 0}
