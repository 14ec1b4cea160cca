"""The search for requests, held to the plain resolver."""

import json
import random

import pytest

from kernelc.manifest.discovery import find_manifests
from kernelc.specialize.lower import load_program
from kernelc.specialize.resolve import Resolver
from kernelc.specialize.search import Survey, find_requests
from kernelc.specialize.targets import parse_targets
from tests.support import LIBRARY

TARGETS = parse_targets()


def library_op(name):
    return load_program(find_manifests([LIBRARY], [name])[0], TARGETS)


@pytest.mark.parametrize("op", ["Conv", "MatMul", "Attention", "Gather", "Slice", "Resize"])
def test_every_variant_is_reached_and_wins_its_requests(op):
    program = library_op(op)
    found = find_requests(program)
    assert {reached.variant.id for reached in found} == {variant.id for variant in program.variants}
    for variant, request, target in found:
        assert Resolver(program, request, target).resolve().variant is variant


def test_the_search_is_repeatable():
    first, second = ([reached.request for reached in find_requests(library_op("Gather"))] for _ in range(2))
    assert first == second


def guards_that_hold(rng):
    """Clauses that a hidden request satisfies, so the variant can certainly be reached."""
    a, b = ([rng.choice([1, 2, 3, 8, 12, 64]) for _ in range(rng.randint(2, 4))] for _ in range(2))
    b[0] = a[-1]
    pads = [rng.randrange(4) for _ in a]
    facts = {
        "ranks.a": len(a),
        "ranks.b - ranks.a": len(b) - len(a),
        "dim(shapes.a, 0) * dim(shapes.b, -1)": a[0] * b[-1],
        "dim(shapes.a, -1) - dim(shapes.b, 0)": 0,
        "ceilDiv(dim(shapes.b, 1), 4)": -(-b[1] // 4),
        "(dim(shapes.a, 1) + attrs.pads[1]) % 8": (a[1] + pads[1]) % 8,
        "attrs.pads.length - ranks.a": 0,
        "max(dim(shapes.a, 0), dim(shapes.b, 1))": max(a[0], b[1]),
    }
    return [
        f"{formula} {rng.choice(['==', '==', '>=', '<='])} {facts[formula]}" for formula in rng.sample(list(facts), 5)
    ]


def test_satisfiable_guards_are_solved(tmp_path):
    rng = random.Random(1)
    step = {"shader": "none", "bindings": ["y"], "dispatch": {"x": 1}}
    for _ in range(60):
        manifest = {
            "name": "Puzzle",
            "inputs": {"a": {"dtype": "float32"}, "b": {"dtype": "float32"}},
            "outputs": {"y": {"dtype": "float32", "shape": "shapes.a"}},
            "attributes": {"pads": {}},
            "variants": [{"when": guards_that_hold(rng), "passes": [step]}],
        }
        (tmp_path / "manifest.json").write_text(json.dumps(manifest))
        program = load_program(tmp_path / "manifest.json", TARGETS)
        survey = Survey(program)
        state = survey.reach(program.variants[0])
        assert state and survey.resolve(state).variant is program.variants[0], manifest["variants"]
