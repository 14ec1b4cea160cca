"""The inputs of a plan program, typed by what the op's signature guarantees of a valid request."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..expression.graph import Graph, Input, Node
from ..expression.types import (
    ANY,
    ANY_NUMBER,
    ANY_STRING,
    BOOLEAN,
    INT,
    MISSING,
    SHAPE,
    UNDEFINED_TYPE,
    Type,
    one_of,
    union,
)
from ..planning.signature import Signature
from ..planning.targets import BUFFER_LIMITS, Target
from ..planning.values import UNDEFINED, Value, from_host, is_number, is_whole

_ARG_TYPES = {
    "u32": Type(INT, 0, 2**32 - 1),
    "i32": Type(INT, -(2**31), 2**31 - 1),
    "f32": ANY_NUMBER,
    "bool": BOOLEAN,
    "string": ANY_STRING,
}


class Inputs(NamedTuple):
    graph: Graph
    signature: Signature
    targets: Sequence[Target]

    def get(self, kind: str, name: str = "") -> Node:
        return self.graph.input(Input(kind, name), self._type(kind, name))

    def counter(self, name: str, times: Node) -> Node:
        """A repeat group's index, which is never a constant, so that each loop has its own."""
        return self.graph.input(Input("counter", name), Type(INT, 0, max(1, times.type.high - 1)))

    def _type(self, kind: str, name: str) -> Type:
        signature = self.signature
        match kind:
            case "target":
                return one_of(target.name for target in self.targets)
            case "byteLimit":
                return Type(INT, 0, 2**52)
            case "byteLimitName":
                return one_of(BUFFER_LIMITS)
            case "dtype":
                return one_of(signature.types[name])
            case "shape":
                return _optional(SHAPE, signature.ports[name].optional)
            case "givenShape":
                return _optional(SHAPE, True)
            case "attr":
                entry = signature.attributes[name]
                return _optional(_attribute_type(entry), "default" not in entry and not entry.get("required"))
            case "arg":
                entry = signature.args[name]
                known = one_of(entry["oneOf"]) if "oneOf" in entry else _ARG_TYPES[entry["kind"]]
                return _optional(known, not entry["required"])
        raise KeyError(kind)


def _optional(known: Type, optional: bool) -> Type:
    return union([known, UNDEFINED_TYPE]) if optional else known


def _attribute_type(entry: Mapping[str, Any]) -> Type:
    if "values" not in entry:
        return Type(ANY & ~MISSING)
    allowed = one_of(from_host(entry["values"]))
    # A fraction admits any number that rounds to the same float32, so it must not be folded.
    is_exact = all(is_whole(value) or not is_number(value) for value in entry["values"])
    return allowed if is_exact else union([allowed, ANY_NUMBER])


def bind_inputs(
    signature: Signature, target: Target, inputs: Value, attrs: Value, args: Value, outputs: Value
) -> dict[Input, Value]:
    """Check a request and give each input its value. An output's shape is None until it is inferred."""
    attrs, args = signature.bind_attributes(attrs), signature.bind_args(args)
    types, shapes = signature.bind_tensors(inputs, outputs, attrs)
    return {
        Input("target"): target.name,
        Input("byteLimit"): target.byte_limit,
        Input("byteLimitName"): target.byte_limit_name,
        **{Input("dtype", key): dtype for key, dtype in types.items()},
        **{Input("shape", name): shape for name, shape in shapes.items()},
        **{Input("givenShape", name): UNDEFINED if shape is None else shape for name, shape in shapes.items()},
        **{Input("attr", name): attrs.get(name, UNDEFINED) for name in signature.attributes},
        **{Input("arg", name): args.get(name, UNDEFINED) for name in signature.args},
    }
