"""An explanation as JSON, and as text made from that."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..planning.dtypes import binding_bytes
from ..planning.plan import TensorType
from ..planning.values import Value, show
from ..shader.declarations import binding_type, declarations
from ..specialize.resolve import ResolvedPass
from .explainer import Explainer, Explanation

Json = dict[str, Any]
_ACCESS = {"read-only-storage": "read", "storage": "read_write", "uniform": "uniform"}


def as_json(explainer: Explainer, explanation: Explanation, with_wgsl: bool) -> Json:
    """A plan with more detail, or an `error` with the verdicts that led to it."""
    resolver, resolution = explanation.resolver, explanation.resolution
    result: Json = {"op": explainer.signature.id, "target": explanation.target.name}
    result |= {"name": explanation.request.name} if explanation.request.name else {}
    if resolver:
        inputs = {name: tensor for name, tensor in resolver.tensors.items() if name in explainer.signature.inputs}
        result |= {"inputs": _tensors(inputs), "outputs": _tensors(resolver.outputs)}
    result["verdicts"] = [{key: value for key, value in v._asdict().items() if value} for v in explanation.verdicts]
    if not (resolver and resolution):
        return {"error": str(explanation.error), **result, "acceptedWith": explainer.remedies(explanation.request)}
    result |= resolution.as_plan().as_json() | {"fallback": explanation.fallback, "tuned": resolution.variant.tuned}
    ports = explainer.signature.ports
    sizes = {name: binding_bytes(d, math.prod(s), ports[name].packed) for name, (d, s) in resolver.tensors.items()}
    sizes |= {name: binding_bytes(dtype, math.prod(shape)) for name, dtype, shape, _ in resolution.scratch}
    result["zeroInit"] = [name for name, _, _, zeroed in resolution.scratch if zeroed]
    for entry, step in zip(result["passes"], resolution.passes, strict=True):
        entry |= _pass_details(step, sizes)
        entry |= {"wgsl": explainer.wgsl(explanation, step)} if with_wgsl else {}
    return result


def _tensors(tensors: Mapping[str, TensorType]) -> Json:
    return {name: {"dtype": dtype, "shape": list(shape)} for name, (dtype, shape) in tensors.items()}


def _plain(value: Value) -> Any:
    """JSON has no infinities and no undefined, so those are spelt out."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except TypeError, ValueError:
        return show(value)


def _pass_details(step: ResolvedPass, sizes: Mapping[str, int]) -> Json:
    program, layout = step.program, step.program.layout
    bindings = [
        {key: binding[key] for key in ("name", "buffer", "port", "scratch") if key in binding}
        | {"type": binding_type(program, binding, step.evaluate)}
        | {"bytes": binding.get("size") or sizes.get(binding.get("port") or binding["scratch"], 0)}
        for binding in layout["bindings"]
    ]
    fields = {binding["name"]: [field["name"] for field in binding.get("fields", ())] for binding in layout["bindings"]}
    profile = program.origin.profile if program.origin else {}
    return {
        **{key: layout[key] for key in ("name", "viewAlias", "submitAfter") if key in layout},
        **({"shader": program.origin.source.shader.value} if program.origin else {}),
        "bindings": bindings,
        "uniforms": {name: dict(zip(fields[name], map(_plain, v), strict=True)) for name, v in step.uniforms.items()},
        "declarations": declarations(program, step.evaluate),
        **({"profile": {name: _plain(step.evaluate(node)) for name, node in profile.items()}} if profile else {}),
    }


def as_text(result: Json, remark: str = "") -> Iterator[str]:
    """Lines, of which headings are those that are not indented. The WGSL and any error are left to the caller."""
    yield f"{result['op']} on target {result['target']}" + (f": {result['name']}" if "name" in result else "")
    yield from [f"  {remark}"] * bool(remark)
    tensors = [
        (kind, name, tensor["dtype"], show(tensor["shape"]))
        for kind in ("input", "output")
        for name, tensor in result.get(f"{kind}s", {}).items()
    ]
    for scratch in result.get("scratch", ()):
        zeroed = ", zeroed" * (scratch["id"] in result["zeroInit"])
        tensors.append(("scratch", scratch["id"], scratch["dtype"], show(scratch["shape"]) + zeroed))
    yield from _columns(tensors)
    if result["verdicts"]:
        yield from ("", "Variants, in rank order")
    rows = _columns([(verdict["variant"], _status(verdict)) for verdict in result["verdicts"]])
    explained = set()
    for row, verdict in zip(rows, result["verdicts"], strict=True):
        yield row
        if verdict.get("reason") not in explained:
            yield from (f"      {line}" for line in verdict.get("trace", ()))
        explained.add(verdict.get("reason"))
    if result.get("fallback"):
        yield "  This is a fallback: a better variant was not built for this request."
    for step in result.get("passes", ()):
        yield from _pass_lines(step)


def _status(verdict: Json) -> str:
    tuned = " (from the tuning file)" * ("tuned" in verdict)
    return f"{verdict['status']}{tuned}" + (f": {verdict['reason']}" if "reason" in verdict else "")


def _pass_lines(step: Json) -> Iterator[str]:
    yield ""
    yield f"Pass {step['id']}" + (f" ({step['shader']})" if "shader" in step else "")
    yield f"  dispatch {' x '.join(map(str, step['dispatch']))}" + " (skipped)" * (0 in step["dispatch"])
    rows = []
    for number, binding in enumerate(step["bindings"]):
        source = binding.get("port") or binding.get("scratch") or binding["name"]
        name = binding["name"] + f" = {source}" * (source != binding["name"])
        rows.append(
            (f"@binding({number})", name, _ACCESS[binding["buffer"]], binding["type"], f"{binding['bytes']:,} bytes")
        )
    yield from _columns(rows)
    for name, values in step["uniforms"].items():
        yield f"  {name}: " + ", ".join(f"{field} = {value}" for field, value in values.items())


def _columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
