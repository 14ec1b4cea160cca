"""How ONNX's positional inputs and outputs line up with a manifest's named ports."""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from onnx import defs

from kernelc.planning.signature import Port, Signature

STANDARD_DOMAIN = "ai.onnx"

_SKIP_OUTPUTS = "output mean inv_std_var input_skip_bias_sum"
_CONTRIB_PARAMETERS = {
    "com.microsoft.MatMulNBits": ("A B scales zero_points g_idx bias", "Y"),
    "com.microsoft.SkipLayerNormalization": ("input skip gamma beta bias", _SKIP_OUTPUTS),
    "com.microsoft.SkipSimplifiedLayerNormalization": ("input skip gamma bias", _SKIP_OUTPUTS),
}
"""Ops that onnx has no schema for, and whose manifests may leave out a parameter in the middle."""


class Slot(NamedTuple):
    """One position among a node's inputs or outputs. Without a port, an input may be an attribute of that name."""

    name: str
    port: Port | None


@functools.cache
def schema_of(domain: str, name: str, version: int | None = None) -> defs.OpSchema | None:
    """The schema in force at an opset version, by default the newest."""
    domain = "" if domain == STANDARD_DOMAIN else domain
    try:
        return defs.get_schema(name, domain) if version is None else defs.get_schema(name, version, domain)
    except defs.SchemaError:
        return None


def is_variadic(parameter: defs.OpSchema.FormalParameter) -> bool:
    return parameter.option == defs.OpSchema.FormalParameterOption.Variadic


def input_slots(signature: Signature) -> list[Slot]:
    return _slots(signature, signature.inputs.values(), side=0)


def output_slots(signature: Signature) -> list[Slot]:
    return _slots(signature, signature.outputs.values(), side=1)


def _slots(signature: Signature, ports: Iterable[Port], side: int) -> list[Slot]:
    """ONNX's parameters in order, then the ports that only the manifest has.

    Since opset 11 parameters have only been appended, so the newest schema serves every version.
    """
    unplaced = {port.onnx: port for port in ports}
    names: list[str] = []
    if schema := schema_of(signature.domain, signature.name):
        for parameter in (schema.inputs, schema.outputs)[side]:
            if is_variadic(parameter):
                names += [name for name in unplaced if name not in names and re.search(r"\d$", name)]
            else:
                names.append(parameter.name)
    elif signature.id in _CONTRIB_PARAMETERS:
        names = _CONTRIB_PARAMETERS[signature.id][side].split()
    placed = [Slot(name, unplaced.pop(name, None)) for name in names]
    return placed + [Slot(name, port) for name, port in unplaced.items()]
