"""`kernelc bench` and `kernelc tune`. Where a ranking matters, a stand-in clock supplies it."""

import json

import pytest

import kernelc
from kernelc.bench import tune
from kernelc.bench.timing import Timing
from kernelc.specialize.tuning import read_tuning
from tests.runtime.toy_ops import X, Y, op, step, write_ops
from tests.support import LIBRARY

# Each invocation negates RUN elements, but the loop is only right for up to 4.
SHADER = """{{ env.wgsl.resourceDeclarations }}
@compute @workgroup_size({{ tunables.WORKGROUP }})
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  let first = id.x * {{ tunables.RUN }};
  for (var i = first; i < min(params.count, first + {{ min(tunables.RUN, 4) }}); i++) {
    y[i] = -x[i];
  }
}
"""
TENSOR = {"dtype": "float32", "shape": [1000]}
BENCH = {
    "tunableSpace": {"RUN": [1, 2, 4, 8]},
    "cases": [
        {
            "name": "stated",
            "preset": "smoke",
            "vars": {"N": 1000},
            "inputs": {"x": TENSOR | {"dist": "normal", "seed": 1, "scale": 2}},
            "outputs": {"y": TENSOR | {"dist": "empty"}},
            "bench": {"metrics": [{"type": "bandwidth", "value": "args.N * 12"}]},
        },
        {"name": "plain", "preset": "model", "inputs": {"x": {"dtype": "float32", "shape": [500]}}},
    ],
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    grid = {"threads": "ceilDiv(numel(shapes.x), tunables.RUN)", "workgroupSize": "tunables.WORKGROUP"}
    variants = [
        {"id": "runs", "passes": [step("", ["x", "y"], shader="runs.wgsl.jinja", dispatch=grid, derive={})]},
        {"id": "single", "passes": [step("y[i] = -x[i];", ["x", "y"])]},
    ]
    tunables = {"RUN": {"default": 1}, "WORKGROUP": {"default": 64}}
    folder = tmp_path / "manifests"
    folder.mkdir()
    write_ops(folder, {"Neg": op(X, Y, domain="ai.onnx", variants=variants, tunables=tunables)})
    (folder / "runs.wgsl.jinja").write_text(SHADER)
    (folder / "Neg.bench.json").write_text(json.dumps(BENCH))
    return folder


@pytest.fixture
def fewer_workgroups_are_faster(monkeypatch):
    def clock(call, _samples):
        return Timing(*[call.plan.passes[0].dispatch[0] * 1e-6] * 3)

    monkeypatch.setattr(tune, "measure", clock)


def results(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["results"]


def test_bench_times_the_cases_of_the_file(cli, package):
    stated, plain = results(cli("bench", package, "--format", "json"))
    assert (stated["case"], stated["bytes"], plain["bytes"]) == ("stated", 12_000, 4000)
    assert stated["shareOfCeiling"] == pytest.approx(12_000 / (stated["microseconds"] * 1e-6) / stated["ceiling"])
    assert [each["case"] for each in results(cli("bench", "Neg", "--preset", "model", "--format", "json"))] == ["plain"]


def test_bench_times_every_variant(cli, package):
    found = results(cli("bench", "Neg", "--shape", "9", "--all-variants", "--format", "json"))
    assert [(each["variant"], each["winner"]) for each in found] == [("runs", True), ("single", False)]
    assert "runs *" in cli("bench", "Neg", "--shape", "9", "--all-variants").stdout


def test_bench_counts_operations(cli):
    (found,) = results(
        cli("bench", "MatMul", "--shape", "4,8", "--shape", "8,6", "--manifests", LIBRARY, "--format", "json")
    )
    assert (found["flops"], found["bytes"]) == (2 * 4 * 8 * 6, 4 * (32 + 48 + 24))


def test_bench_says_what_it_could_not_time(cli, package):
    result = cli("bench", "Neg", "--variant", "missing")
    assert (result.exit_code, "stated was not timed" in result.stderr) == (1, True)
    (package / "Neg.bench.json").unlink()
    assert "give shapes with --shape" in cli("bench", "Neg").stderr


def test_tune_rejects_wrong_output_and_what_the_target_cannot_run(cli, package, fewer_workgroups_are_faster):
    result = cli("tune", "Neg", "--shape", "4096", "--tunable", "WORKGROUP=64,128,512")
    assert "rejected runs RUN=8 WORKGROUP=64: `y` is never written" in result.stdout
    assert "rejected runs RUN=1 WORKGROUP=512" in result.stdout
    (choice,) = read_tuning(package.parent / "tuning.json")
    assert (choice.variant, choice.tunables) == ("runs", {"RUN": 4, "WORKGROUP": 128})


def test_a_tuned_build_uses_the_choice_for_that_request_alone(cli, package, fewer_workgroups_are_faster):
    assert cli("tune", "Neg", "--shape", "4096").exit_code == 0
    assert cli("tune", "Neg", "--shape", "2048").exit_code == 0
    assert cli("build", package, "-o", "out", "--tuning", "tuning.json", "--validator", "naga").exit_code == 0
    library = kernelc.load("out")
    plans = [library.plan("Neg", {"x": ("float32", (size,))}, target=library.target) for size in (4096, 2048, 1024)]
    assert [plan.passes[0].dispatch[0] for plan in plans] == [16, 8, 16]
    explained = cli("explain", "Neg", "--shape", "4096", "--catalog", "out", "--target", library.target.name)
    assert "tuning" in explained.stdout


def test_tune_keeps_a_default_that_nothing_beats(cli, package, fewer_workgroups_are_faster):
    assert cli("tune", "Neg", "--shape", "8").exit_code == 0
    assert read_tuning(package.parent / "tuning.json") == []


def test_tune_refuses_bad_input(cli, package):
    assert "did you mean `RUN`" in cli("tune", "Neg", "--shape", "8", "--tunable", "RUNS=1,2").stderr
    for text, message in (('{"version": 2, "choices": []}', "upgrade"), ('{"name": "mine"}', "has no key `name`")):
        (package.parent / "tuning.json").write_text(text)
        assert message in cli("tune", "Neg", "--shape", "8").stderr
        assert (package.parent / "tuning.json").read_text() == text


@pytest.mark.parametrize("command", ["explain", "bench", "run"])
def test_a_misspelt_tunable_is_refused(cli, package, command):
    result = cli(command, "Neg", "--shape", "8", "--tunable", "RUNS=2")
    assert (result.exit_code, "did you mean `RUN`" in result.stderr) == (1, True)


def test_a_large_space_is_sampled_the_same_way_each_time():
    space = {name: range(10) for name in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"}
    assert len(points := list(tune.settings(space, 20))) == 21
    assert points == list(tune.settings(space, 20))
