"""The interpreter behind `explain`, the Python catalog and the browser module give the same plan, or all refuse."""

import json
import random
from collections import Counter

import pytest

from kernelc.manifest.discovery import find_manifests
from kernelc.planning.errors import PlanError
from kernelc.planning.targets import BUFFER_LIMITS, target_for_device
from kernelc.specialize.lower import load_program
from kernelc.specialize.request import device_description
from kernelc.specialize.resolve import Resolver
from kernelc.specialize.search import find_requests
from kernelc.specialize.targets import parse_targets
from tests.format.commands import kernelc, python_catalog_plans
from tests.meaning.mutations import mutated
from tests.meaning.node import browser_module_plans
from tests.support import CONFORMANCE, LIBRARY, needs_shared

TARGETS = parse_targets()


def interpreted(program, request):
    try:
        return Resolver(program, request, target_for_device(TARGETS, request.device)).resolve().as_plan().as_json()
    except PlanError as error:
        return {"error": str(error)}


def random_cases(paths, seed, per_op):
    """Requests as JSON, each with the interpreter's answer. A third reach a variant, and the rest are mutations."""
    cases = []
    for path in find_manifests(paths):
        program = load_program(path, TARGETS)
        rng = random.Random(f"{seed} {program.signature.id}")
        valid = [found.request._replace(device=device_description(found.target)) for found in find_requests(program)]
        for number in range(per_op):
            request = rng.choice(valid)
            request = mutated(rng, request, program.signature) if number % 3 else request
            cases.append((request.as_json() | {"op": program.signature.id}, interpreted(program, request)))
    return cases


def essence(answer):
    """A refusal may be worded in any way, but must name the buffer limit that it is about."""
    if "error" in answer:
        return ["refused", *(name for name in BUFFER_LIMITS if f"device's {name}" in answer["error"])]
    passes = [[step[key] for key in ("id", "dispatch", "uniformBytes")] for step in answer["passes"]]
    return [answer["variant"], answer["fallback"], answer["outputs"], answer["scratch"], passes]


def assert_one_meaning(out, cases, is_generic):
    """The interpreter has every module, so agreeing with it means that no request missed or fell back."""
    requests = [request for request, _ in cases]
    answers = zip(cases, python_catalog_plans(out, requests), browser_module_plans(out, requests), strict=True)
    for (request, expected), python, browser in answers:
        if not is_generic and "error" in expected and "was not built" in python.get("error", ""):
            expected = python  # A refused request could not be built, so a catalog stops before it finds the reason.
        assert essence(python) == essence(expected), (request, python.get("error"))
        assert essence(browser) == essence(expected), (request, browser.get("error"))
        assert "error" in expected or browser == python, request
    outcomes = Counter(" ".join(essence(answer)) if "error" in answer else "planned" for _, answer in cases)
    assert outcomes["planned"] > len(cases) / 2
    assert outcomes["refused"] > len(cases) / 20
    return outcomes


@pytest.mark.parametrize("family", sorted(path for path in LIBRARY.iterdir() if path.is_dir()), ids=lambda p: p.name)
def test_library(library_catalog, family, seed=0):
    ops = len(find_manifests([family]))
    cases = random_cases([family], seed, per_op=max(40, 600 // ops))
    outcomes = assert_one_meaning(library_catalog, cases, is_generic=True)
    assert outcomes["refused maxStorageBufferBindingSize"]


@needs_shared
def test_published_packages(tmp_path, seed=0):
    paths = [CONFORMANCE / "packages", CONFORMANCE / "manifests" / "test.Features"]
    cases = random_cases(paths, seed, per_op=200)
    file = tmp_path / "requests.json"
    cases = [(request, answer) for request, answer in cases if "error" in answer or _can_be_built(request)]
    declared = [request | {"device": _without_limits(request)} for request, answer in cases if "error" not in answer]
    file.write_text(json.dumps(declared))
    built = kernelc("build", *paths, "-o", tmp_path / "out", "--requests", file, "--validator=naga", "-j1")
    assert built.exit_code == 0, built.stderr
    outcomes = assert_one_meaning(tmp_path / "out", cases, is_generic=False)
    assert all(outcomes[f"refused {name}"] for name in BUFFER_LIMITS)


def _can_be_built(request):
    """A file of requests has no NaN. The guards let any `epsilon` through, but the templates need a number."""
    epsilon = request.get("attrs", {}).get("epsilon", 0)
    return "NaN" not in json.dumps(request) and type(epsilon) in (int, float) and abs(epsilon) < 1e30


def _without_limits(request):
    return {key: value for key, value in request["device"].items() if key != "limits"}
