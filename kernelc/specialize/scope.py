"""An op's signature, and the scope that its formulas start from."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..expression.graph import Graph, Node
from ..expression.typed import Scope
from ..manifest.interface import allowed_dtypes
from ..manifest.model import Attribute, Manifest, Port
from ..manifest.requirements import ALL_LIMITS
from ..planning.checks import FOLD_WIDTH
from ..planning.dtypes import DTYPES, WGSL_ELEMENTS
from ..planning.signature import Signature
from ..planning.targets import Target
from ..planning.values import UNDEFINED, FeatureSet, Record, Value, from_host
from .inputs import Inputs

_ADAPTER_DEFAULTS = {"vendor": "", "architecture": "", "isFallbackAdapter": False}
ADAPTER_KEYS = (*_ADAPTER_DEFAULTS, "subgroupMinSize", "subgroupMaxSize", "subgroupMatrixConfigs")


def signature_of(manifest: Manifest, only_dtypes: Collection[str] = ()) -> Signature:
    """`only_dtypes` narrows each type variable that allows any of them."""
    types: dict[str, list[str]] = {}

    def port_entry(port: Port) -> dict[str, Any]:
        # Only a constrained variable ties its ports to one dtype.
        key = port.dtype if port.dtype and port.dtype in manifest.type_constraints else f"@{port.name}"
        allowed = allowed_dtypes(port.dtype, manifest.type_constraints)
        types[key] = [dtype for dtype in allowed if dtype in only_dtypes] or list(allowed)
        entry = {
            "type": key,
            "variable": port.dtype,
            "onnx": port.onnx != port.name and port.onnx,
            "optional": port.optional,
            "storage": port.storage,
            "narrowing": port.narrowing,
            "layout": port.packed and "packed",
            "inferred": port.shape is not None,
        }
        return {name: value for name, value in entry.items() if value}

    return Signature(
        {
            "domain": manifest.domain,
            "name": manifest.name,
            "sinceVersion": manifest.since_version,
            "inputs": {name: port_entry(port) for name, port in manifest.inputs.items()},
            "outputs": {name: port_entry(port) for name, port in manifest.outputs.items()},
            "types": types,
            "variants": [variant.id for variant in manifest.variants],
            "attributes": {name: _attribute_entry(attribute) for name, attribute in manifest.attributes.items()},
            "args": {
                name: {"kind": arg.kind, "required": arg.required} | ({"oneOf": list(arg.one_of)} if arg.one_of else {})
                for name, arg in manifest.args.items()
            },
        }
    )


def _attribute_entry(attribute: Attribute) -> dict[str, Any]:
    return {
        **({"default": attribute.default.plain()} if attribute.default else {}),
        **({"required": True} if attribute.required else {}),
        **({"values": list(attribute.values)} if attribute.values else {}),
    }


def device_value(target: Target) -> Record:
    return Record(
        features=FeatureSet(target.features),
        wgslLanguageFeatures=FeatureSet(target.language_features),
        limits=from_host(ALL_LIMITS | target.limits),
        adapterInfo=from_host(_ADAPTER_DEFAULTS | target.adapter_info),
    )


def by_target(inputs: Inputs, values: Sequence[Value]) -> Node:
    """One of `values` for each target, in order."""
    names = [target.name for target in inputs.targets]
    return inputs.graph.table(inputs.get("target"), dict(zip(names, values, strict=True)))


def storage_dtype(inputs: Inputs, port: str) -> Node:
    declared = inputs.signature.ports[port]
    return inputs.graph.const(declared.storage) if declared.storage else inputs.get("dtype", declared.type)


def request_scope(inputs: Inputs, manifest: Manifest, inferring: bool) -> Scope:
    """Without tunables or derives. While `inferring`, the device is the default one and open outputs are absent."""
    graph, signature = inputs.graph, inputs.signature
    undefined = graph.const(UNDEFINED)
    shapes = {
        name: inputs.get("givenShape" if inferring and name not in signature.inputs else "shape", name)
        for name in signature.ports
    }
    present = {name: graph.is_defined(shape) for name, shape in shapes.items()}
    stored = {name: graph.apply("if", present[name], storage_dtype(inputs, name), undefined) for name in shapes}
    elements: dict[str, Node] = {}
    logical: dict[str, Node] = {}
    for name, port in signature.ports.items():
        if key := port.variable:
            element = graph.table(storage_dtype(inputs, name), dict(WGSL_ELEMENTS))
            elements[key] = graph.apply("if", present[name], element, elements.get(key, undefined))
            logical[key] = graph.apply("if", present[name], inputs.get("dtype", port.type), logical.get(key, undefined))
    if inferring:
        device = graph.const(device_value(Target("default", {})))
    else:
        device = by_target(inputs, [device_value(target) for target in inputs.targets])
    type_names = [*dict.fromkeys([*manifest.type_constraints, *elements]), *DTYPES]
    return (
        _empty_scope(graph, device)
        .with_namespace("shapes", shapes)
        .with_namespace("ranks", {name: graph.apply("rank", shape) for name, shape in shapes.items()})
        .with_namespace("tensorDtypes", stored)
        .with_namespace("present", present)
        .with_namespace("dtypes", elements, type_names)
        .with_namespace("logicalDtypes", logical, type_names)
        .with_namespace("attrs", {name: inputs.get("attr", name) for name in signature.attributes})
        .with_namespace("args", {name: inputs.get("arg", name) for name in signature.args})
        .with_namespace("repeat", {})
    )


def _empty_scope(graph: Graph, device: Node) -> Scope:
    members: Mapping[str, Collection[str]] = {
        "device": ("features", "wgslLanguageFeatures", "limits", "adapterInfo"),
        "device.limits": ALL_LIMITS,
        "device.adapterInfo": (*ADAPTER_KEYS, "device", "description"),
    }
    return Scope(graph, {"device": device, "DISPATCH_FOLD_WIDTH": graph.const(FOLD_WIDTH)}, members, {})
