"""`kernelc check` as its users meet it."""

import json
import shlex

import pytest
import yaml
from click.testing import CliRunner

from kernelc.cli.main import cli
from tests.check.example import check, diagnostics, write_package
from tests.hostile.packages import OVER_A_LIMIT_FOR_A_REQUEST
from tests.support import CONFORMANCE, LIBRARY, ROOT, needs_shared

GUARD = '"when": ["count % 4 == 0"],'
BODY = "y[i] = x[i] + x[i];"
SPARE = ('"derive": {"count": "numel(shapes.y)"},', '"derive": {"count": "numel(shapes.y)", "spare": 1, "idle": 2},')
UNFOLDED = ('{"workgroups": "ceilDiv(items, tunables.WG)"}', '{"x": "ceilDiv(items, tunables.WG)"}')


def commented(text):
    return '"name": "Double",', f'"name": "Double", "$comment": {json.dumps(text)},'


def guarded(*clauses):
    return GUARD, f'"when": {json.dumps(["count % 4 == 0", *clauses])},'


def verdicts(found):
    return {(each["severity"], each["code"]) for each in found}


def test_the_library_is_clean():
    result = check(LIBRARY, "--strict", "-j1")
    assert result.exit_code == 0, result.output


@needs_shared
@pytest.mark.parametrize("arguments", [["packages"], ["manifests", "--no-shaders"]])
def test_published_manifests_draw_no_error_and_every_variant_is_reached(arguments):
    result = check(CONFORMANCE / arguments[0], *arguments[1:], "-j1", "--format", "json")
    assert result.exit_code == 0
    assert verdicts(json.loads(result.stdout)["diagnostics"]) <= {("warning", "unused-derive")}


@pytest.mark.parametrize(
    ("edit", "shape"),
    [
        (UNFOLDED, [65535 * 64 + 1]),
        ((GUARD, '"when": ["count % 2 == 0"],'), [2]),
        ((BODY, "y[i] = x[i % {{ count }}u];"), [0]),
        ((BODY, BODY + "{% if ranks.x == 5 and element == 'f32' %}oops{% endif %}"), [1] * 5),
        (('"items": "count"', '"items": "count - 1000 if count > 700 else count"'), [701]),
    ],
)
def test_a_fault_comes_with_the_smallest_request(tmp_path, edit, shape):
    found = next(each for each in diagnostics(write_package(tmp_path, [edit])) if each["severity"] == "error")
    assert found["request"]["inputs"] == {"x": {"dtype": "float32", "shape": shape}}


def test_the_command_in_a_diagnostic_shows_the_fault(tmp_path):
    [found] = diagnostics(write_package(tmp_path, [UNFOLDED]))
    explained = CliRunner().invoke(cli, shlex.split(found["notes"][-1].partition("kernelc ")[2]))
    assert explained.exit_code == 1 and found["message"] in explained.output


@pytest.mark.parametrize(
    ("clause", "verdict"),
    [
        ("count % 4 != 0", ("error", "unreachable-variant")),
        ("ranks.x > 8", ("warning", "unreachable-variant")),
        ("numel(broadcastShape([2], [3])) > 0", ("error", "always-raises")),
        ("tunables.WG > 64", ("warning", "unreachable-variant")),
        ("device.limits.maxBindGroups > 100", ("warning", "unreachable-variant")),
        ("count > 4000000000", ("warning", "unreachable-variant")),
    ],
)
def test_only_a_proved_slip_is_an_error(tmp_path, clause, verdict):
    assert verdicts(diagnostics(write_package(tmp_path, [guarded(clause)]))) == {verdict}


@pytest.mark.parametrize(
    "clause",
    [
        "device.adapterInfo.vendor == 'apple'",
        "device.wgslLanguageFeatures.has('subgroup_id')",
        "has(device.adapterInfo, 'subgroupMinSize') and device.adapterInfo.subgroupMinSize == 32",
        "device.limits.maxComputeWorkgroupSizeX >= 1024",
    ],
)
def test_a_fault_on_another_device_is_found(tmp_path, clause):
    edits = [guarded(clause), ('"ceilDiv(count, 4)"', '"count / 8"')]
    [found] = [each for each in diagnostics(write_package(tmp_path, edits)) if each["code"] == "invalid-uniform"]
    assert found["severity"] == "error" and found["request"]["device"]


def test_a_variant_that_always_loses_is_a_warning_with_a_request(tmp_path):
    edits = [(GUARD, '"when": ["count % 4 == 0"], "demoteWhen": ["count % 2 == 0"],')]
    [found] = diagnostics(write_package(tmp_path, edits))
    assert verdicts([found]) == {("warning", "shadowed-variant")} and "`scalar` wins" in found["message"]


def test_x_and_y_must_fold_alike(tmp_path):
    grid = '{"x": "min(ceilDiv(items, 64), 65535)", "y": "ceilDiv(ceilDiv(items, 64), 65536)"}'
    [found] = diagnostics(write_package(tmp_path, [(UNFOLDED[0], grid)]), "--no-shaders")
    assert found["code"] == "fold-mismatch" and "65535 of 65536 workgroups" in found["message"]


@pytest.mark.parametrize(
    ("index", "is_right"),
    [
        ("(id.y * 65535u) * 64u + id.x", True),
        ("id.y * ROW + id.x", True),
        ("id.x + id.y * params.row", True),
        ("id.x + id.y * params.items", False),
        ("id.x + id.y * 65536u * 64u", False),
        ("id.x - id.y * ROW", False),
        ("id.x", False),
    ],
)
def test_the_shader_must_unfold_as_the_dispatch_folds(tmp_path, index, is_right):
    edits = [
        (
            "let i = id.x + id.y * {{ DISPATCH_FOLD_WIDTH * tunables.WG }}u;",
            f"const ROW = 65535u * 64u; let i = {index};",
        ),
        ('"value": "items"}', '"value": "items"}, {"name": "row", "type": "u32", "value": "min(items, 65535 * 64)"}'),
    ]
    assert {found["code"] for found in diagnostics(write_package(tmp_path, edits))} == ({"fold-mismatch"}, set())[
        is_right
    ]


def test_requests_that_pass_a_limit_are_reported(tmp_path):
    found = diagnostics(write_package(tmp_path, [guarded("count > 70000", "fill(0, count).length > 0")]))
    assert ("warning", "limit-exceeded") in verdicts(found)


def test_a_fault_that_needs_an_unguarded_attribute_is_a_warning(tmp_path):
    edits = [
        ('"name": "Double",', '"name": "Double", "attributes": {"skip": {"default": 0}},'),
        ('"items": "count"', '"items": "count + attrs.skip"'),
    ]
    assert {severity for severity, _ in verdicts(diagnostics(write_package(tmp_path, edits)))} == {"warning"}


def test_a_negative_axis_is_an_ordinary_request(tmp_path):
    edits = [
        ('"name": "Double",', '"name": "Double", "attributes": {"axis": {"default": 0}},'),
        ('"f16Ok(dtypes.T)"', '"f16Ok(dtypes.T)", "attrs.axis >= -ranks.x and attrs.axis < ranks.x"'),
        ('"value": "items"}', '"value": "items"}, {"name": "axis", "type": "u32", "value": "attrs.axis"}'),
    ]
    found = diagnostics(write_package(tmp_path, edits))
    assert verdicts(found) == {("error", "invalid-uniform")} and found[0]["request"]["attrs"] == {"axis": -1}


def test_too_many_bindings_everywhere_is_an_error(tmp_path):
    extra = '{"$for i in range(7)": [{"name": "x{i}", "arg": "x"}]}'
    edits = [
        ('["x", "y", "params"]', f'["x", "y", "params", {extra}]'),
        ('["params", "x", "y"]', f'["params", "x", "y", {extra}]'),
    ]
    assert ("error", "too-many-bindings") in verdicts(diagnostics(write_package(tmp_path, edits)))


def test_inherited_entries_may_stay_unused(tmp_path):
    fragment = {"_base.json": '{"derive": {"spare": 1}, "tunables": {"TILE": {"default": 8}}}'}
    edit = '"name": "Double",', '"name": "Double", "extends": "_base.json",'
    assert diagnostics(write_package(tmp_path, [edit], fragment)) == []


def test_strict_fails_on_warnings(tmp_path):
    write_package(tmp_path, [SPARE])
    assert (check(tmp_path).exit_code, check(tmp_path, "--strict").exit_code) == (0, 1)


@pytest.mark.parametrize(
    ("comment", "left"),
    [
        ("Doubles. kernelc: allow unused-tunable, unused-derive", []),
        ("kernelc: allow unused-derive(spare)", ["`idle`"]),
        ("kernelc: allow unused-derives", ["did you mean `unused-derive`", "`spare`", "`idle`"]),
    ],
)
def test_a_comment_silences_warnings(tmp_path, comment, left):
    messages = [found["message"] for found in diagnostics(write_package(tmp_path, [SPARE, commented(comment)]))]
    assert len(messages) == len(left) and all(map(str.__contains__, messages, left, strict=True))


def test_a_comment_cannot_silence_an_error(tmp_path):
    assert check(write_package(tmp_path, [UNFOLDED, commented("kernelc: allow invalid-dispatch")])).exit_code == 1


def test_the_summary_says_what_was_not_checked(tmp_path):
    write_package(tmp_path, [(BODY, "workgroupBarrier(); " + BODY)])
    result = check(tmp_path, "--validator", "naga")
    assert result.exit_code == 0 and "Not checked: rules that only Chrome enforces" in result.stdout
    (tmp_path / "double.wgsl.jinja").unlink()
    result = check(tmp_path, "--no-shaders", "--strict")
    assert result.exit_code == 0 and "Not checked: shaders" in result.stdout


def test_github_annotations_keep_text_as_text(tmp_path):
    folder = tmp_path / "a,b"
    folder.mkdir()
    write_package(folder, [('"priority": 10,', '"100%\\n::error::x": 10,')])
    [line] = check(folder, "--format", "github").stdout.splitlines()
    assert line.startswith(f"::error file={tmp_path}/a%2Cb/manifest.json,line=18,col=7,title=unknown-key::")
    assert "100%25" in line


def test_sarif_has_rules_places_and_requests(tmp_path, monkeypatch):
    monkeypatch.chdir(write_package(tmp_path, [UNFOLDED, SPARE]))
    log = json.loads(check(".", "--format", "sarif").stdout)
    [run] = log["runs"]
    rules, result = run["tool"]["driver"]["rules"], run["results"][-1]
    assert (log["version"], len(run["results"]), result["level"]) == ("2.1.0", 3, "error")
    assert rules[result["ruleIndex"]]["id"] == result["ruleId"] == "invalid-dispatch"
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("manifest.json", 33)
    assert result["properties"]["request"]["inputs"]


def test_coverage_lists_dtypes_and_branches(tmp_path):
    branches = "{% if dtypes.T == 'f16' %}// half{% elif ranks.x == 9 %}// never{% else %}// single{% endif %}"
    write_package(tmp_path, [(BODY, f"{BODY}{branches}\n"), guarded("dtypes.T == 'f32'")])
    coverage = json.loads(check(tmp_path, "--coverage", "--format", "json").stdout)["coverage"]
    assert coverage["ops"]["example.Double"]["variants"] == {"vec4": ["float32"], "scalar": ["float32", "float16"]}
    assert [(arm["keyword"], arm["taken"]) for arm in coverage["branches"]] == [
        ("if", True),
        ("elif", False),
        ("else", True),
    ]
    assert "template branches: 2/3 rendered" in check(tmp_path, "--coverage").stdout


def test_the_pre_commit_hook_runs_check(tmp_path, monkeypatch):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text(encoding="utf-8"))
    (tmp_path / "manifests").mkdir()
    write_package(tmp_path / "manifests", [UNFOLDED])
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(cli, [*hook["entry"].split()[1:], *hook["args"]])
    assert result.exit_code == 1 and "invalid-dispatch" in result.output


@pytest.mark.parametrize("name", ["many large lists", "long repeats"])
def test_a_package_past_a_limit_fails(tmp_path, name):
    write, words = OVER_A_LIMIT_FOR_A_REQUEST[name]
    result = check(write(tmp_path), "--no-shaders")
    assert result.exit_code == 1 and words in result.stdout
