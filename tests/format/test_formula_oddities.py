"""Corners where @huggingface/jinja 0.5.10 surprises. Each expected value was taken from running it."""

import pytest

from kernelc.planning.errors import KernelcError
from kernelc.specialize.lower import load_program
from kernelc.specialize.request import Request
from kernelc.specialize.resolve import Resolver
from kernelc.specialize.targets import parse_targets
from tests.format.sample_package import manifest, write_package


def value_of(folder, formula):
    targets = parse_targets(["default"])
    program = load_program(write_package(folder, manifest(derive={"value": formula}), {}), targets)
    return Resolver(program, Request({"x": ("float32", (2, 3))}), targets[0]).evaluate(
        program.origin.scope.look_up("value")
    )


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("(ranks.x / 4) | int(0)", 0.5),
        ("present.x | int()", 1),
        ("shapes.x[1:-1:-1]", (3, 2)),
        ("shapes.x[(ranks.x // -2) | abs]", 3),
        ("[ranks.x / 1] | join(',')", "2"),
    ],
)
def test_matched(tmp_path, formula, expected):
    assert value_of(tmp_path, formula) == expected


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("(shapes.x[2:] | first) != 3", "empty list"),  # an error there too
        ("'' ~ [ranks.x / 1]", "inside a list"),  # "2.0" there
    ],
)
def test_refused(tmp_path, formula, words):
    with pytest.raises(KernelcError, match=words):
        value_of(tmp_path, formula)
