"""A plan program as JSON, and back. `docs/catalog-format.md` describes the result."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from ..expression.graph import Graph, Input, Node, walk
from ..expression.types import INT, Type
from ..planning.signature import Signature
from ..planning.targets import Target
from ..planning.values import UNDEFINED, Record, Value, from_host, show
from ..specialize.inputs import Inputs
from ..specialize.program import (
    Choice,
    Inference,
    ModuleTable,
    Nodes,
    PassProgram,
    Program,
    RepeatProgram,
    ScratchProgram,
    VariantProgram,
)

Json = dict[str, Any]
_SPECIAL = {"undefined": UNDEFINED, "NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf, "-0": -0.0}


def encode_value(value: Value) -> Any:
    if isinstance(value, tuple):
        return list(map(encode_value, value))
    if isinstance(value, dict):
        return {"object": [[key, encode_value(item)] for key, item in value.items()]}
    is_special = (value is UNDEFINED or isinstance(value, float)) and show(value) in _SPECIAL
    return {"special": show(value)} if is_special else value


def decode_value(value: Any) -> Value:
    if isinstance(value, list):
        return tuple(map(decode_value, value))
    if isinstance(value, dict):
        special = value.get("special")
        return _SPECIAL[special] if special else Record({key: decode_value(item) for key, item in value["object"]})
    return from_host(value)


def write_program(program: Program, tables: Mapping[int, ModuleTable]) -> Json:
    body = {
        "inferences": [inference._asdict() for inference in program.inferences],
        "checks": program.checks,
        "choices": [choice._asdict() for choice in program.choices],
        "variants": [_variant(variant, tables) for variant in program.variants],
    }
    numbers = {node: number for number, node in enumerate(walk(_nodes_in(body)))}
    return {
        "signature": program.signature.document,
        "nodes": [_node(node, numbers) for node in numbers],
        "names": {str(number): node.name for node, number in numbers.items() if node.name and node.operands},
        **_numbered(body, numbers),
    }


def _node(node: Node, numbers: Mapping[Node, int]) -> list[Any]:
    if node.is_constant:
        return ["const", encode_value(node.value)]
    if node.op == "input":
        return ["input", *node.value, *[node.type.high] * (node.value.kind == "counter")]
    return [node.op, *(numbers[operand] for operand in node.operands)]


def _variant(variant: VariantProgram, tables: Mapping[int, ModuleTable]) -> Json:
    assert variant.origin
    requires = variant.origin.source.requires
    return {
        "id": variant.id,
        "tuned": variant.tuned,
        "requires": {"features": sorted(requires.features), "limits": dict(requires.limits)},
        "checks": variant.checks,
        "scratch": [{"id": s.id, "dtype": s.dtype, "shape": s.shape, "zeroInit": s.zero_init} for s in variant.scratch],
        "steps": [_step(step, tables) for step in variant.steps],
    }


def _step(step: PassProgram | RepeatProgram, tables: Mapping[int, ModuleTable]) -> Json:
    if isinstance(step, RepeatProgram):
        steps = [_step(inner, tables) for inner in step.steps]
        return {"id": step.id, "count": step.times, "counter": step.counter, "steps": steps}
    table = tables[step.number]
    return {
        "id": step.id,
        "layout": step.layout,
        "elementTypes": step.element_types,
        "lengths": step.lengths,
        "checks": step.checks,
        "key": table.key,
        "modules": [[*key, module] for key, module in table.modules.items()],
        "dispatch": step.dispatch,
        "checksIfRun": step.checks_if_run,
        "uniforms": step.uniforms,
        "checksIfSkipped": step.checks_if_skipped,
    }


def _nodes_in(value: Any) -> Iterator[Node]:
    if isinstance(value, Node):
        yield value
    elif isinstance(value, (list, tuple, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _nodes_in(item)


def _numbered(value: Any, numbers: Mapping[Node, int]) -> Any:
    if isinstance(value, dict):
        return {key: _numbered(item, numbers) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_numbered(item, numbers) for item in value]
    return numbers[value] if isinstance(value, Node) else value


class ProgramReader:
    """Reads what `write_program` wrote, into `program` and `tables`."""

    def __init__(self, document: Json, targets: Sequence[Target]) -> None:
        graph, signature = Graph(), Signature(document["signature"])
        self._inputs = Inputs(graph, signature, targets)
        self._nodes: list[Node] = []
        self._numbers = count()
        self.tables: dict[int, ModuleTable] = {}
        for op, *operands in document["nodes"]:
            self._nodes.append(self._node(op, operands))
        for number, name in document["names"].items():
            self._nodes[int(number)].name = name
        self.program = Program(
            graph,
            signature,
            tuple(targets),
            tuple(
                Inference(i["port"], self._all(i["checks"]), self._nodes[i["shape"]]) for i in document["inferences"]
            ),
            self._all(document["checks"]),
            tuple(Choice(choice["variant"], self._nodes[choice["condition"]]) for choice in document["choices"]),
            tuple(map(self._variant, document["variants"])),
        )

    def _all(self, numbers: Iterable[int]) -> Nodes:
        return tuple(self._nodes[number] for number in numbers)

    def _node(self, op: str, operands: list[Any]) -> Node:
        graph = self._inputs.graph
        match op, operands:
            case "const", [value]:
                return graph.const(decode_value(value))
            case "input", ["counter", name, highest]:
                return graph.input(Input("counter", name), Type(INT, 0, highest))
            case "input", [kind, name]:
                return self._inputs.get(kind, name)
        return graph.apply(op, *self._all(operands))

    def _variant(self, entry: Json) -> VariantProgram:
        scratch = (
            ScratchProgram(s["id"], s["dtype"], self._nodes[s["shape"]], bool(s["zeroInit"])) for s in entry["scratch"]
        )
        steps = tuple(map(self._step, entry["steps"]))
        return VariantProgram(entry["id"], self._all(entry["checks"]), tuple(scratch), steps, entry["tuned"])

    def _step(self, entry: Json) -> PassProgram | RepeatProgram:
        nodes = self._nodes
        if "steps" in entry:
            steps = tuple(map(self._step, entry["steps"]))
            return RepeatProgram(entry["id"], nodes[entry["count"]], nodes[entry["counter"]], steps)
        number = next(self._numbers)
        modules = {decode_value(key): module for *key, module in entry["modules"]}
        self.tables[number] = ModuleTable(self._all(entry["key"]), modules)
        return PassProgram(
            number=number,
            id=entry["id"],
            layout=entry["layout"],
            element_types={name: nodes[node] for name, node in entry["elementTypes"].items()},
            lengths={name: nodes[node] for name, node in entry["lengths"].items()},
            checks=self._all(entry["checks"]),
            dispatch=nodes[entry["dispatch"]],
            checks_if_run=self._all(entry["checksIfRun"]),
            uniforms={name: self._all(fields) for name, fields in entry["uniforms"].items()},
            checks_if_skipped=self._all(entry["checksIfSkipped"]),
        )
