"""A formula has one meaning: in the evaluator, in generated Python, and in a template, which folds nothing."""

import random
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import pytest

from kernelc.catalog.python.planner import make_planner
from kernelc.diagnostics import CompileError
from kernelc.planning.errors import FormulaError, PlanError
from kernelc.specialize.lower import load_program
from kernelc.specialize.program import ModuleTable
from kernelc.specialize.resolve import Resolver
from kernelc.specialize.targets import parse_targets
from tests.format.random_formulas import INTERFACE, random_formula, random_request
from tests.format.sample_package import manifest, step, uniform, variant, write_package
from tests.template.rendering import load

TARGETS = parse_targets()
VARIANTS = 6


class Echo(dict):
    """A module table whose module for a key is the key, so that a plan shows the key's exact value."""

    def get(self, key, default=None):
        return key


def random_variant(rng, number):
    def formula(kind):
        return random_formula(rng, kind, rng.randint(1, 3))

    field = {"name": "a", "type": rng.choice(("u32", "i32", "f32", "f32")), "value": formula("number")}
    guards = {key: [formula("bool")] for key in ("when", "demoteWhen") if rng.random() < 0.3}
    extras = rng.choice(
        [
            {},
            {},
            {"bindings": ["out", uniform(field)]},
            {"dispatch": {rng.choice(("x", "workgroups")): formula("int")}},
        ]
    )
    return variant(f"v{number}", step("out", derive={"value": formula("any")}) | extras, **guards)


def random_program(folder, rng):
    """The checker refuses a few of the random formulas, such as `attrs.scale != attrs.scale`."""
    while True:
        document = manifest(*(random_variant(rng, number) for number in range(VARIANTS)), **INTERFACE)
        with suppress(CompileError):
            return load_program(write_package(folder, document, {}), TARGETS)


def summary(make_plan):
    try:
        plan = make_plan()
    except PlanError, TypeError:  # A catalog turns the TypeError of a generated planner into a PlanError.
        return None
    (only,) = plan.passes
    return plan.variant, only.dispatch, only.uniforms, only.module


def interpreted(program, tables, request, target):
    resolution = Resolver(program, request, target).resolve()
    (only,) = resolution.passes
    key = tuple(map(only.evaluate, tables[only.program.number].key))
    return SimpleNamespace(variant=resolution.variant.id, passes=[only.as_pass(None, key)])


@pytest.mark.parametrize("seed", range(4))
def test_generated_python_agrees_with_the_evaluator(tmp_path, seed, rounds=40):
    rng, planned = random.Random(seed), 0
    for _ in range(rounds):
        program = random_program(tmp_path, rng)
        tables = {
            each.number: ModuleTable((program.graph.apply("show", each.origin.scope.look_up("value")),), Echo())
            for chosen in program.variants
            for each in chosen.passes
        }
        planner = make_planner(program, tables)
        for _ in range(8):
            request, target = random_request(rng), rng.choice(TARGETS)
            for pinned in (None, *program.signature.variants):
                expected = summary(partial(interpreted, program, tables, request._replace(variant=pinned), target))
                found = summary(partial(planner, request.inputs, request.attrs, request.args, None, target, pinned))
                assert found == expected, (pinned, request, str(tmp_path))
                planned += expected is not None
    assert planned > 20 * rounds


@pytest.mark.parametrize("seed", range(2))
def test_a_manifest_agrees_with_a_template(tmp_path, seed, rounds=30):
    rng, compared = random.Random(seed), 0
    as_json = load(tmp_path, "{{ value | tojson }}")
    for _ in range(rounds):
        program = random_program(tmp_path, rng)
        evaluators = [Resolver(program, random_request(rng), rng.choice(TARGETS)).evaluate for _ in range(6)]
        for chosen in program.variants:
            scope = chosen.passes[0].origin.scope
            formula = scope.derives["value"].value
            template = load(tmp_path, f"{{{{ ({formula.text}) | tojson }}}}")
            for evaluate in evaluators:
                try:
                    expected = as_json.render({"value": evaluate(formula.node)})
                except FormulaError, PlanError:
                    continue
                try:
                    found = template.render({name: evaluate(node) for name, node in scope.names.items()})
                except CompileError as error:
                    assert "by identity" in str(error), formula.text
                else:
                    assert found == expected, formula.text
                    compared += 1
    assert compared > 20 * rounds
