"""Random formulas have the same value in the browser module as in the interpreter."""

import json
import random
from contextlib import suppress
from functools import partial

import pytest

from kernelc.catalog.browser import browser_files
from kernelc.catalog.document import write_program
from kernelc.catalog.format import digest, to_json
from kernelc.planning.errors import FormulaError, PlanError
from kernelc.planning.targets import DEFAULT_LIMITS
from kernelc.specialize.program import ModuleTable
from kernelc.specialize.resolve import Resolver
from tests.format.random_formulas import random_request
from tests.format.test_formula_agreement import TARGETS, interpreted, random_program, summary
from tests.meaning.node import browser_module_plans


def cases_and_document(rng, folder, op):
    """Each pass's module is named for its formula's value, and is there only if the interpreter got that value."""
    program = random_program(folder / "source", rng)
    tables = {
        step.number: ModuleTable((program.graph.apply("show", step.origin.scope.look_up("value")),), {})
        for variant in program.variants
        for step in variant.passes
    }
    cases = []
    for _ in range(8):
        request, target = random_request(rng), rng.choice(TARGETS)
        evaluate = Resolver(program, request, target).evaluate
        for (key,), modules in tables.values():
            with suppress(FormulaError, PlanError):
                modules[evaluate(key),] = evaluate(key)
        for pinned in (None, *program.signature.variants):
            pinned_request = request._replace(variant=pinned)
            expected = summary(partial(interpreted, program, tables, pinned_request, target))
            if expected:
                variant, dispatch, uniforms, (value,) = expected
                expected = [variant, list(dispatch), {name: data.hex() for name, data in uniforms.items()}, value]
            cases.append((pinned_request.as_json() | {"op": op, "device": target.name}, expected))
    return cases, to_json(write_program(program, tables))


def summarized(answer):
    if "error" in answer:
        return answer["error"] if "was not built" in answer["error"] else None
    (only,) = answer["passes"]
    return [answer["variant"], only["dispatch"], only["uniformBytes"], only["module"]]


@pytest.mark.parametrize("seed", range(3))
def test_the_browser_module_agrees_with_the_evaluator(tmp_path, seed, rounds=60):
    rng, cases, files, ops = random.Random(seed), [], browser_files(), {}
    for op in map(str, range(rounds)):
        more, files[op] = cases_and_document(rng, tmp_path, op)
        ops[op] = {"file": op, "sha256": digest(files[op])}
        cases += more
    targets = [{"name": target.name, **target.describe()} for target in TARGETS]
    index = {"targets": targets, "defaultTarget": "default", "defaultLimits": DEFAULT_LIMITS, "modules": "wgsl"}
    for name, data in (files | {"catalog.json": to_json({"version": 1, "ops": ops, **index})}).items():
        (tmp_path / name).write_bytes(data)
    answers = browser_module_plans(tmp_path, [request for request, _ in cases], with_shaders=False)
    for (request, expected), answer in zip(cases, answers, strict=True):
        assert summarized(answer) == expected, (json.dumps(request), str(tmp_path))
    assert sum(expected is not None for _, expected in cases) > 20 * rounds
