"""Writes `test.json` cases for an op that has none: each variant in each dtype, on seeded random data.

As in published packages, outputs have no data; a runner takes expected values from its own reference.
"""

from collections.abc import Mapping
from contextlib import suppress
from math import prod
from typing import Any

from ..planning.errors import PlanError
from ..planning.plan import TensorType
from ..specialize.program import Program
from ..specialize.request import Request
from ..specialize.resolve import Resolver
from ..specialize.search import find_requests
from ..testing.case import NotRunError
from ..testing.random_data import random_inputs

_MAX_LISTED = 509
"""Past this, data other than indices repeats. It is prime, so that rows differ."""


def generate_cases(program: Program) -> list[dict[str, Any]]:
    options: dict[str, list[tuple[Request, dict[str, TensorType]]]] = {}
    for variant, request, target in find_requests(program):
        with suppress(PlanError):
            outputs = Resolver(program, request, target).resolve().outputs
            dtypes = dict.fromkeys(dtype for dtype, _ in (*request.inputs.values(), *outputs.values()))
            options.setdefault("_".join([variant.id, *dtypes]), []).append((request, outputs))
    cases = []
    for name, requests in options.items():
        for request, outputs in sorted(requests, key=lambda option: _awkwardness(option[0].inputs), reverse=True):
            with suppress(NotRunError):
                cases.append(_case(program, name, request, outputs))
                break
    return cases


def _awkwardness(inputs: Mapping[str, TensorType]) -> tuple[bool, int]:
    """Prefers the largest request that can be listed in full, and failing that the smallest."""
    sizes = [prod(shape) for _, shape in inputs.values()]
    is_small = all(0 < size <= _MAX_LISTED for size in sizes)
    return is_small, sum(sizes) if is_small else -sum(sizes)


def _case(program: Program, name: str, request: Request, outputs: Mapping[str, TensorType]) -> dict[str, Any]:
    written = request.as_json()
    for port, array in random_inputs(program.signature, request.inputs, request.attrs).items():
        holds_indices = program.signature.inputs[port].narrowing is not None
        values = array.ravel()[: None if holds_indices else _MAX_LISTED].astype(
            float if array.dtype.kind == "f" else int
        )
        kind = "values" if values.size == array.size else "cycle"
        written["inputs"][port]["data"] = {"kind": kind, "values": values.tolist()}
    return {
        "name": name,
        **{key: written[key] for key in ("attrs", "args", "inputs") if key in written},
        "outputs": {port: {"dtype": dtype, "shape": list(shape)} for port, (dtype, shape) in outputs.items()},
    }
