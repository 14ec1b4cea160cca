"""Requests as they are typed: shapes in port order or by name, with dtypes and attributes that may be left open."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, product
from typing import NamedTuple

from ..planning.dtypes import DTYPES
from ..planning.plan import Shape
from ..planning.signature import Port, Signature, suggestion
from ..planning.values import Value
from .request import Request

_MAX_CANDIDATES = 512
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_DTYPE_ALIASES = {"f32": "float32", "f16": "float16", "i32": "int32", "u32": "uint32", "float": "float32"}
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)", re.IGNORECASE | re.ASCII)


def parse_shape(text: str) -> Shape:
    """`2,3,4`, `2x3x4` or `[2, 3, 4]`; `[]` is a scalar. Raises ValueError."""
    inside = text.strip().strip("[]()").strip().removesuffix(",")
    sizes = re.split(r"\s*[,xX\N{MULTIPLICATION SIGN}]\s*|\s+", inside) if inside else []
    if not text.strip() or not all(re.fullmatch(r"[0-9]{1,20}", size) for size in sizes):
        raise ValueError(f"`{text}` is not a shape; write it as 2,3,4 or 2x3x4, or [] for a scalar")
    return tuple(map(int, sizes))


def parse_dtype(text: str) -> str:
    dtype = _DTYPE_ALIASES.get(text.lower(), text.lower())
    if dtype not in DTYPES:
        raise ValueError(f"`{text}` is not one of {', '.join(DTYPES)}")
    return dtype


def parse_value(text: str) -> Value:
    """JSON, numbers with commas between them, or else a bare string."""
    if _NUMBER.fullmatch(text):
        return int(text) if re.fullmatch(r"[+-]?[0-9]{1,15}", text) else float(text)
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if text.startswith(("[", "{", '"')):
        try:
            return json.loads(text)
        except ValueError, RecursionError:
            raise ValueError(f"`{text[:80]}` is not valid JSON") from None
    items = [item.strip() for item in text.removesuffix(",").split(",")]
    return list(map(parse_value, items)) if all(map(_NUMBER.fullmatch, items)) else text


class Shorthand(NamedTuple):
    shapes: tuple[tuple[str | None, Shape], ...] = ()
    """Each with its port, if one was named. Coming back to a port starts another request."""
    dtypes: tuple[tuple[str | None, str], ...] = ()
    """Each with a port or type variable, or else for every port that allows it."""
    attrs: tuple[tuple[str, Value], ...] = ()
    args: tuple[tuple[str, Value], ...] = ()
    outputs: tuple[str, ...] = ()
    """Optional outputs to produce."""
    tunables: tuple[tuple[str, Value], ...] = ()
    variant: str | None = None

    def shape_sets(self, signature: Signature) -> list[dict[str, Shape]]:
        sets: list[dict[str, Shape]] = [{}]
        for name, shape in self.shapes:
            if name is None:
                supplied = [
                    port for port in signature.ports if port in signature.inputs or not signature.ports[port].inferred
                ]
                port = next((port for port in supplied if port not in sets[-1]), next(iter(signature.ports), ""))
            else:
                port = _port_called(name, signature)
            if port in sets[-1]:
                sets.append({})
            sets[-1][port] = shape
        return sets

    def candidates(
        self, signature: Signature, shapes: Mapping[str, Shape], vary_attrs: bool = False
    ) -> Iterator[Request]:
        """A request for each dtype that was left open, in the manifest's order; and likewise constrained attributes."""
        named = {self._type_key(name, signature): dtype for name, dtype in self.dtypes if name}
        keys = list(dict.fromkeys(signature.ports[port].type for port in shapes if port in signature.inputs))
        choices = [[named[key]] if key in named else self._open_dtypes(key, keys, signature) for key in keys]
        attrs = dict(self.attrs)
        open_attrs = {
            name: entry["values"]
            for name, entry in signature.attributes.items()
            if vary_attrs and "values" in entry and name not in attrs
        }
        for choice in islice(product(*choices, *open_attrs.values()), _MAX_CANDIDATES):
            dtypes = named | dict(zip(keys, choice, strict=False))
            tensors = {
                name: (port.storage or dtypes.get(port.type), shapes.get(name))
                for name in (*shapes, *(_port_called(name, signature) for name in self.outputs))
                if (port := signature.ports[name])
            }
            outputs = {name: tensor for name, tensor in tensors.items() if name not in signature.inputs}
            wanted = {
                name: (named[port.type], None)
                for name, port in signature.outputs.items()
                if _is_retyped(port, named, keys)
            }
            yield Request(
                inputs={name: tensor for name, tensor in tensors.items() if name in signature.inputs},
                attrs=attrs | dict(zip(open_attrs, choice[len(keys) :], strict=True)),
                args=dict(self.args),
                outputs=wanted | outputs,
                tunables=dict(self.tunables),
                variant=self.variant,
            )

    def _type_key(self, name: str, signature: Signature) -> str:
        return name if name in signature.types else signature.ports[_port_called(name, signature)].type

    def _open_dtypes(self, key: str, keys: list[str], signature: Signature) -> Iterable[str]:
        wanted = [dtype for name, dtype in self.dtypes if name is None]
        allowed = [dtype for dtype in signature.types[key] if dtype in wanted]
        fits_some_port = any(dtype in signature.types[other] for dtype in wanted for other in keys)
        # A dtype that fits no port goes to the first, whose error then says what it allows.
        return allowed or (wanted if wanted and not fits_some_port and key == keys[0] else signature.types[key])


def _is_retyped(port: Port, named: Mapping[str, str], input_keys: list[str]) -> bool:
    """Whether a dtype was named for an output that no input fixes."""
    return port.type in named and port.type not in input_keys and not (port.optional or port.storage)


def _port_called(name: str, signature: Signature) -> str:
    """By its name or its ONNX name, in any letter case."""
    if name in signature.ports:
        return name
    matches = [port.name for port in signature.ports.values() if name.lower() in (port.name.lower(), port.onnx.lower())]
    if len(matches) != 1:
        raise signature.error(f"there is no port `{name}`{suggestion(name, signature.ports)}")
    return matches[0]
