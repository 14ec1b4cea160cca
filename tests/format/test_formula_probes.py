"""The reference's expression probes, each as a derive: its result, or a diagnostic before any request."""

import json

from kernelc.diagnostics import CompileError
from kernelc.planning.errors import PlanError
from kernelc.planning.values import UNDEFINED, from_host, show
from kernelc.specialize.lower import load_program
from kernelc.specialize.request import Request
from kernelc.specialize.resolve import Resolver
from kernelc.specialize.targets import parse_targets
from tests.format.sample_package import manifest, step, variant, write_package
from tests.support import CONFORMANCE, needs_shared

REFUSED = {
    *("[1, 2] == [1, 2]", "[] == []", "e == e", "o == o"),
    *("shapes.x == shapes.x", "shapes.x == shapes.y", "shapes.x != shapes.y"),
    *("(1, 2)", "[1 2, 3,]", "min()", "min([1, 2])", "min([1])", "broadcastShape([1], [2], [3, 2])"),
}


def outcome(folder, scope, formula):
    targets = parse_targets(["+".join(scope["device"]["features"])])
    document = manifest(
        variant("only", step("out")),
        inputs={name: {"dtype": "T"} for name in scope["shapes"]},
        outputs={"out": {"dtype": "T", "shape": "[1]"}},
        attributes={name: {} for name in (*scope["attrs"], "missing", "other")},
        derive=scope["derived"] | {"value": formula},
    )
    document["inputs"]["missing"] = {"dtype": "T", "optional": True}
    request = Request({name: ("float32", shape) for name, shape in scope["shapes"].items()}, scope["attrs"])
    try:
        program = load_program(write_package(folder, document, {}), targets)
        return show(Resolver(program, request, targets[0]).evaluate(program.origin.scope.look_up("value")))
    except CompileError:
        return "refused"
    except PlanError:
        return "failed"


def expected_outcomes(case):
    if "error" in case:
        return {"refused", "failed"}
    value = case["value"]
    if isinstance(value, dict) and "$js" in value:
        value = UNDEFINED if value["$js"] == "undefined" else float(value["$js"])
    return {"refused" if case["expr"] in REFUSED else show(from_host(value))}


@needs_shared
def test_expression_probes(tmp_path):
    document = json.loads((CONFORMANCE / "expressions.json").read_bytes())
    outcomes = [(case, outcome(tmp_path, document["scope"], case["expr"])) for case in document["cases"]]
    assert [(case, found) for case, found in outcomes if found not in expected_outcomes(case)] == []
