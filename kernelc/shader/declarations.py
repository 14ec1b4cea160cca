"""`env.wgsl.resourceDeclarations`: a pass's uniform structs and bindings, exactly as the reference spells them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count, islice

from ..expression.evaluate import Evaluator
from ..manifest.model import Binding
from ..specialize.program import PassOrigin

_ADDRESS_SPACES = {"read-only-storage": "storage, read", "storage": "storage, read_write", "uniform": "uniform"}


def declarations(origin: PassOrigin, evaluate: Evaluator) -> str:
    return "\n".join(text for text, _ in declaration_lines(origin, evaluate))


def declaration_lines(origin: PassOrigin, evaluate: Evaluator) -> Iterator[tuple[str, Binding]]:
    bindings = origin.source.bindings
    yield from {_struct(binding): binding for binding in bindings if binding.fields}.items()
    for number, binding in enumerate(bindings):
        declared = binding.struct_name
        if binding.name in origin.element_types:
            length = f", {evaluate(origin.lengths[binding.name])}u" if binding.name in origin.lengths else ""
            declared = f"array<{evaluate(origin.element_types[binding.name])}{length}>"
        yield (
            f"@group(0) @binding({number}) var<{_ADDRESS_SPACES[binding.buffer]}> {binding.name}: {declared};",
            binding,
        )


def _struct(binding: Binding) -> str:
    fields = {field.name: field.type for field in binding.fields}
    spare_names = (name for number in count() if (name := f"_pad{number}") not in fields)
    padding = dict.fromkeys(islice(spare_names, -len(fields) % 4), "u32")
    members = ", ".join(f"{name}: {kind}" for name, kind in (fields | padding).items())
    return f"struct {binding.struct_name} {{ {members} }};"
