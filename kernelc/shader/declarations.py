"""`env.wgsl.resourceDeclarations`: a pass's uniform structs and bindings, exactly as the reference spells them."""

from collections.abc import Mapping
from itertools import count, islice
from typing import Any

from ..expression.evaluate import Evaluator
from ..specialize.program import PassProgram

_ADDRESS_SPACES = {"read-only-storage": "storage, read", "storage": "storage, read_write", "uniform": "uniform"}


def declarations(step: PassProgram, evaluate: Evaluator) -> str:
    bindings = step.layout["bindings"]
    lines = list(dict.fromkeys(_struct(binding) for binding in bindings if "fields" in binding))
    for number, binding in enumerate(bindings):
        space, declared = _ADDRESS_SPACES[binding["buffer"]], binding_type(step, binding, evaluate)
        lines.append(f"@group(0) @binding({number}) var<{space}> {binding['name']}: {declared};")
    return "\n".join(lines)


def binding_type(step: PassProgram, binding: Mapping[str, Any], evaluate: Evaluator) -> str:
    if (name := binding["name"]) not in step.element_types:
        return str(binding["struct"])
    length = f", {evaluate(step.lengths[name])}u" if name in step.lengths else ""
    return f"array<{evaluate(step.element_types[name])}{length}>"


def _struct(binding: Mapping[str, Any]) -> str:
    fields = {field["name"]: field["type"] for field in binding["fields"]}
    spare_names = (name for number in count() if (name := f"_pad{number}") not in fields)
    padding = dict.fromkeys(islice(spare_names, -len(fields) % 4), "u32")
    members = ", ".join(f"{name}: {kind}" for name, kind in (fields | padding).items())
    return f"struct {binding['struct']} {{ {members} }};"
