"""Damaged formulas and manifests give diagnostics, never a traceback."""

import random

import pytest

from tests.format.random_formulas import INTERFACE, random_request
from tests.format.sample_package import manifest, step, variant
from tests.hostile.fuzzing import FUZZERS, compile_and_plan, run_commands


@pytest.mark.parametrize(("kind", "rounds"), [("formulas", 300), ("manifests", 200), ("commands", 25)])
def test_seeded_damage(tmp_path, kind, rounds):
    rng, (make_case, attempt) = random.Random(0), FUZZERS[kind]
    accepted = sum(attempt(tmp_path, *make_case(rng)[1:]) for _ in range(rounds))
    assert 0.03 * rounds < accepted < 0.7 * rounds


@pytest.mark.parametrize(
    ("formula", "accepted"),
    [
        ("(3 and ranks.x)(2)", False),
        ("[][(1 - attrs.scale)(3):]", False),
        ("axisValue([], 'a' if attrs.level else 'b', 1, 1, 1) is even", False),
        ("numel(reversedAxes(400)) > 0", True),
    ],
)
def test_formulas_that_fuzzing_found(tmp_path, formula, accepted):
    document = manifest(variant("only", step("out"), when=[formula]), **INTERFACE)
    assert compile_and_plan(tmp_path, document, [random_request(random.Random(0))]) is accepted


@pytest.mark.parametrize(
    ("document", "accepted"),
    [
        (manifest(tunables={"WG": {"default": [64]}}), False),
        (manifest(variant("only", {"repeat": {"count": "[]", "index": "i"}, "passes": [step()]})), True),
        (manifest(attributes={"a": {"default": 10**400}}), False),
    ],
)
def test_manifests_that_fuzzing_found(tmp_path, document, accepted):
    assert run_commands(tmp_path, document, []) is accepted
