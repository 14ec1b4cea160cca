"""Types are promises that folding, enumeration and code generation rely on."""

import math
import random

import pytest

from kernelc.expression.graph import walk
from kernelc.expression.types import LIST, NAN, NUMBER, identity, type_of
from kernelc.planning.errors import FormulaError, PlanError
from kernelc.specialize.resolve import Resolver
from tests.format.random_formulas import random_request
from tests.format.test_formula_agreement import TARGETS, random_program


def admits(promised, value):
    actual = type_of(value)
    if not promised.kinds & actual.kinds:
        return False
    if promised.values is not None and identity(value) not in map(identity, promised.values):
        return False
    if actual.kinds & LIST:
        bounded = actual.product == math.inf or actual.product <= promised.product or actual.items.low < 0
        fits = promised.shortest <= len(value) <= promised.longest and bounded
        return fits and all(admits(promised.items, item) for item in value)
    return not actual.kinds & NUMBER & ~NAN or promised.low <= value <= promised.high


@pytest.mark.parametrize("seed", range(3))
def test_every_value_has_its_nodes_type(tmp_path, seed, rounds=40):
    rng, checked = random.Random(seed), 0
    for _ in range(rounds):
        program = random_program(tmp_path, rng)
        nodes = list(walk(formula.node for formula in program.origin.formulas))
        for _ in range(12):
            try:
                evaluate = Resolver(program, random_request(rng), rng.choice(TARGETS)).evaluate
            except PlanError:
                continue
            for node in nodes:
                try:
                    value = evaluate(node)
                except FormulaError:
                    assert node.fails or any(below.op == "computed" for below in walk([node])), node
                except PlanError:
                    break
                else:
                    assert admits(node.type, value), (
                        node,
                        [operand.type for operand in node.operands],
                        node.type,
                        value,
                    )
                    checked += 1
    assert checked > 10_000
