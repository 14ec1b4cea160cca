"""Each rule of the format holds in `explain`, in the JSON catalog, in the Python catalog and in the browser module."""

import json

import pytest

from tests.format.commands import explain, kernelc, python_catalog_plans
from tests.format.features import DEVICES, FEATURES, REFUSED
from tests.format.sample_package import write_package
from tests.meaning.node import browser_module_plans


def op_name(feature):
    return f"Op{list(FEATURES).index(feature)}"


def requests_of(feature):
    return [request | {"device": DEVICES[request["device"]]} for request, _ in FEATURES[feature][1]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Every feature's package under `source`, and one build of them all under `out`."""
    root = tmp_path_factory.mktemp("features")
    for feature, (document, _) in FEATURES.items():
        package = write_package(root / "source" / op_name(feature), document | {"name": op_name(feature)}).parent
        (package / "requests.json").write_text(json.dumps(requests_of(feature)))
    targets = [word for name, device in DEVICES.items() for word in ("--target", json.dumps({"name": name, **device}))]
    built = kernelc("build", root / "source", "-o", root / "out", "--validator", "naga", "--no-cache", "-j1", *targets)
    assert built.exit_code == 0, built.stderr
    return root


def plans_by_feature(folder, plan_all):
    requests = [{"op": op_name(feature), **request} for feature in FEATURES for request in requests_of(feature)]
    plans = iter(plan_all(folder / "out", requests))
    return {feature: [next(plans) for _ in cases] for feature, (_, cases) in FEATURES.items()}


@pytest.fixture(scope="module")
def python_plans(folder):
    return plans_by_feature(folder, python_catalog_plans)


@pytest.fixture(scope="module")
def browser_plans(folder):
    return plans_by_feature(folder, browser_module_plans)


def parts_like(expected, found):
    """The parts of `found` that `expected` speaks of. Expected WGSL need only be contained in the shader."""
    if expected == REFUSED:
        return {"error": "error" in found}
    if isinstance(expected, dict) and isinstance(found, dict) and "error" not in found:
        parts = {key: parts_like(value, found.get(key)) for key, value in expected.items()}
        return parts | {"wgsl": expected["wgsl"]} if "wgsl" in expected and expected["wgsl"] in found["wgsl"] else parts
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return list(map(parts_like, expected, found, strict=True))
    return found


@pytest.mark.parametrize("planner", ["explain", "json catalog", "python catalog", "browser module"])
@pytest.mark.parametrize("feature", FEATURES)
def test_feature(folder, python_plans, browser_plans, feature, planner):
    name = op_name(feature)
    if planner == "python catalog":
        plans = python_plans[feature]
    elif planner == "browser module":
        plans = browser_plans[feature]
    else:
        source = ("--manifests", folder / "source" / name) if planner == "explain" else ("--catalog", folder / "out")
        plans = explain(name, requests_of(feature), folder, *source)
    expected = json.loads(json.dumps([plan for _, plan in FEATURES[feature][1]]).replace("Sample", name))
    assert parts_like(expected, plans) == expected
