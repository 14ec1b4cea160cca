"""The published packages and manifests give the reference engine's plans."""

import json

import pytest

from tests.format.commands import explain, kernelc, python_catalog_plans
from tests.support import CONFORMANCE, needs_shared

pytestmark = needs_shared
PACKAGES = sorted((CONFORMANCE / "packages").glob("*"))
MANIFESTS = sorted((CONFORMANCE / "manifests").glob("*"))


def by_name(folder):
    return folder.name


def like(result, expected):
    """The result without the keys that the reference does not give."""
    passes = [
        {key: ours[key] for key in theirs} for ours, theirs in zip(result["passes"], expected["passes"], strict=True)
    ]
    return {key: result[key] for key in expected} | {"passes": passes}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    out = tmp_path_factory.mktemp("published")
    result = kernelc("build", CONFORMANCE / "packages", "-o", out, "-j1")
    assert (result.exit_code, result.stderr) == (0, "")
    return out


@pytest.mark.parametrize("folder", PACKAGES + MANIFESTS, ids=by_name)
def test_expected_results(tmp_path, folder):
    cases = json.loads((folder / "expected.json").read_text())
    (file := tmp_path / "requests.json").write_text(json.dumps([case["request"] for case in cases]))
    wgsl = ["--wgsl"] * any(folder.glob("*.jinja"))
    results = json.loads(
        kernelc("explain", folder.name, "--manifests", folder, "--request", file, "--json", *wgsl).stdout
    )
    for case, result in zip(cases, results, strict=True):
        assert ("error" in result) == case.get("error", False), (case["request"]["name"], result)
        if "expect" in case:
            assert like(result, case["expect"]) == case["expect"], case["request"]["name"]


@pytest.mark.parametrize("folder", PACKAGES, ids=by_name)
def test_catalogs_plan_declared_requests_as_explain_does(tmp_path, published, folder):
    declared = json.loads((folder / "requests.json").read_text())
    devices = [{}, {"features": ["shader-f16"]}, {"features": ["shader-f16", "subgroups"]}]
    requests = [
        {key: r[key] for key in r if key != "name"} | {"device": device} for r in declared for device in devices
    ]
    explained = explain(folder.name, requests, tmp_path, "--manifests", folder)
    from_json = explain(folder.name, requests, tmp_path, "--catalog", published)
    from_python = python_catalog_plans(published, [request | {"op": folder.name} for request in requests])
    assert sum("error" not in plan for plan in explained) >= 2 * len(declared)

    def essence(plan):
        passes = [[step[key] for key in ("id", "dispatch", "uniformBytes", "wgsl")] for step in plan.get("passes", ())]
        return "error" in plan or [plan["variant"], plan["fallback"], plan["outputs"], plan["scratch"], passes]

    assert list(map(essence, from_python)) == list(map(essence, from_json)) == list(map(essence, explained))
