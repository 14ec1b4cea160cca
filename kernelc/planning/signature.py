"""An op's ports, attributes and args, and the checks that a request must pass before any formula runs."""

from itertools import islice
from struct import pack

from .checks import as_float32, as_shape, plain_size
from .dtypes import ONNX_CODES
from .errors import FormulaError, IneligibleError, PlanError
from .values import UNDEFINED, Value, bounded, from_host, is_number, is_whole, show

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence

_INTEGER_RANGES = {"u32": (0, 2**32 - 1), "i32": (-(2**31), 2**31 - 1)}
_MOST_CANDIDATES = 500


def suggestion(name: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or a few of them."""
    from difflib import get_close_matches

    lowered = {candidate.lower(): candidate for candidate in islice(known, _MOST_CANDIDATES)}
    if close := get_close_matches(str(name).lower()[:100], lowered, n=1):
        return f"; did you mean `{lowered[close[0]]}`?"
    return f" (there is {', '.join(f'`{name}`' for name in lowered.values())})" if 0 < len(lowered) <= 8 else ""


def same_attribute_value(a: Value, b: Value) -> bool:
    """Attribute constraints compare numbers as float32, and anything else by type and value."""
    if is_number(a) and is_number(b):
        return a == b or (a == a and b == b and pack("f", as_float32(a, "")) == pack("f", as_float32(b, "")))
    return a.__class__ is b.__class__ and bool(a == b)


class Port:
    __slots__ = (
        "dtypes", "inferred", "name", "narrowing", "onnx", "optional", "packed", "storage", "type", "variable",
    )  # fmt: skip

    def __init__(self, name: str, entry: Mapping[str, Value], types: Mapping[str, Value]) -> None:
        self.name = name
        self.onnx: str = entry.get("onnx", name)
        self.type: str = entry["type"]
        """Its key in `Signature.types`. Ports with the same key have the same logical dtype."""
        self.variable: str | None = entry.get("variable")
        """What the manifest gives as its `dtype`: a type variable or a concrete dtype."""
        self.dtypes: tuple[str, ...] = tuple(types[self.type])
        """The logical dtypes that it allows."""
        self.storage: str | None = entry.get("storage")
        """The dtype that stands in for a projected int64."""
        self.narrowing: str | None = entry.get("narrowing")
        self.packed: bool = entry.get("layout") == "packed"
        self.optional: bool = entry.get("optional", False)
        self.inferred: bool = entry.get("inferred", False)
        """Whether the manifest can work out this output's shape."""

    @property
    def storage_dtypes(self) -> tuple[str, ...]:
        """The dtypes that a request may give."""
        return (self.storage,) if self.storage else self.dtypes


class Signature:
    def __init__(self, document: Mapping[str, Value]) -> None:
        self.document = document
        self.domain: str = document["domain"]
        self.name: str = document["name"]
        self.id = f"{self.domain}.{self.name}"
        self.since_version: int | None = document.get("sinceVersion")
        self.types: Mapping[str, Value] = document["types"]
        self.inputs = {name: Port(name, entry, self.types) for name, entry in document["inputs"].items()}
        self.outputs = {name: Port(name, entry, self.types) for name, entry in document["outputs"].items()}
        self.ports = self.inputs | {name: port for name, port in self.outputs.items() if name not in self.inputs}
        self.attributes: Mapping[str, Mapping[str, Value]] = document["attributes"]
        """Each has any of `default`, `required` and `values`."""
        self.args: Mapping[str, Mapping[str, Value]] = document["args"]
        """Each has `kind` and `required`, and may have `oneOf`."""
        self.variants: Sequence[str] = document["variants"]
        """Their ids, in rank order."""
        self.defaults = {
            name: from_host(entry["default"]) for name, entry in self.attributes.items() if "default" in entry
        }
        self._required = [name for name, entry in self.attributes.items() if entry.get("required")]
        self._plain_values = {
            name: {value for value in entry.get("values", ()) if value.__class__ in (int, str)}
            for name, entry in self.attributes.items()
        }

    def error(self, message: object) -> PlanError:
        return PlanError(f"{self.id}: {message}")

    def _unknown(self, what: str, name: object, known: Iterable[str]) -> PlanError:
        return self.error(f"there is no {what} `{name}`{suggestion(name, known)}")

    def check_variant(self, pinned: str | None) -> None:
        if pinned is not None and pinned not in self.variants:
            raise self._unknown("variant", pinned, self.variants)

    def ineligible(self, pinned: str | None) -> IneligibleError:
        subject = "no variant accepts" if pinned is None else f"variant `{pinned}` does not accept"
        return IneligibleError(f"{self.id}: {subject} this request")

    def bind_attributes(self, attrs: Mapping[str, Value] | None) -> dict[str, Value]:
        """The defaults overlaid by `attrs`."""
        bound = self.defaults.copy()
        for name, value in attrs.items() if attrs else ():
            if (value.__class__ is int or value.__class__ is str) and value in self._plain_values.get(name, ()):
                bound[name] = value
                continue
            if name not in self.attributes:
                raise self._unknown("attribute", name, self.attributes)
            value = from_host(value)
            allowed = self.attributes[name].get("values")
            if allowed is not None:
                value = self._allowed_value(name, value, allowed)
            bound[name] = bounded(value) if value.__class__ is tuple else value
        for name in self._required:
            if name not in bound:
                raise self.error(f"attribute `{name}` is required")
        return bound

    def _allowed_value(self, name: str, value: Value, allowed: Value) -> Value:
        for candidate in allowed:
            # Planners are specialized to whole values, so those must match exactly.
            if same_attribute_value(value, candidate) and (not is_whole(candidate) or show(value) == show(candidate)):
                return value
        raise self.error(f"attribute `{name}` is {show(value)}, but must be one of {show(allowed)}")

    def bind_args(self, args: Mapping[str, Value] | None) -> dict[str, Value]:
        bound = {name: from_host(value) for name, value in args.items()} if args else {}
        for name in bound:
            if name not in self.args:
                raise self._unknown("arg", name, self.args)
        for name, entry in self.args.items():
            if name not in bound:
                if entry["required"]:
                    raise self.error(f"arg `{name}` ({entry['kind']}) is required")
            elif not _is_of_kind(bound[name], entry):
                wanted = f"one of {show(entry['oneOf'])}" if "oneOf" in entry else f"of kind {entry['kind']}"
                raise self.error(f"arg `{name}` is {show(bound[name])}, but must be {wanted}")
            elif entry["kind"] in _INTEGER_RANGES:
                bound[name] = int(bound[name])
        return bound

    def bind_tensors(
        self, inputs: Mapping[str, Value], outputs: Mapping[str, Value] | None, attrs: Mapping[str, Value]
    ) -> tuple[dict[str, str], dict[str, Value]]:
        """The logical dtype of each type key, and each port's shape.

        A tensor is `(dtype, shape)`. An output may give None for either or both, to have it inferred.
        In the result, such a shape is None and an absent port's is UNDEFINED. A key that no tensor
        uses gets its first dtype, which no formula sees.
        """
        outputs = outputs or {}
        for what, given, declared in (("input", inputs, self.inputs), ("output", outputs, self.outputs)):
            for name in given:
                if name not in declared:
                    raise self._unknown(what, name, declared)
        types: dict[str, str] = {}
        shapes: dict[str, Value] = {}
        for name, port in self.ports.items():
            is_input = name in self.inputs
            tensor = inputs.get(name) or outputs.get(name)
            if tensor is None and port.optional and (is_input or name not in outputs):
                shapes[name] = UNDEFINED
                continue
            if tensor is None and is_input:
                raise self.error(f"input `{name}` is required")
            if not isinstance(tensor, (tuple, list, type(None))) or (tensor and len(tensor) != 2):
                raise self.error(f"tensor `{name}` must be given as (dtype, shape)")
            dtype, shape = tensor or (None, None)
            if dtype is not None or is_input:
                self._bind_dtype(port, str(dtype), types)
            if shape is None and not (is_input or port.inferred):
                raise self.error(f"output `{name}` must be supplied, as the manifest gives no shape for it")
            try:
                is_settled = plain_size(shape) or (shape is None and not is_input)
                shapes[name] = shape if is_settled else as_shape(from_host(shape), f"the shape of `{name}`")
            except FormulaError as error:
                raise self.error(error) from None
        supplied = [port for port in self.ports.values() if port.type in types and shapes[port.name] is not UNDEFINED]
        for name, port in self.outputs.items():
            if shapes[name] is not UNDEFINED and port.type not in types:
                types[port.type] = self._infer_dtype(port, supplied, types, attrs)
        return {key: types.get(key, dtypes[0]) for key, dtypes in self.types.items()}, shapes

    def _bind_dtype(self, port: Port, dtype: str, types: dict[str, str]) -> None:
        if dtype not in port.storage_dtypes:
            note = " (its int64 values are stored so)" if port.storage else ""
            raise self.error(f"`{port.name}` is {dtype}, but must be {' or '.join(port.storage_dtypes)}{note}")
        logical = port.dtypes[0] if port.storage else dtype
        if types.setdefault(port.type, logical) != logical:
            raise self.error(f"`{port.name}` is {dtype}, but another port has made {port.type} {types[port.type]}")

    def _infer_dtype(self, port: Port, supplied: list[Port], types: dict[str, str], attrs: Mapping[str, Value]) -> str:
        if port.variable is None or port.variable in ONNX_CODES:
            return port.variable or "float32"
        for other in reversed(supplied):
            if other.variable == port.variable:
                return types[other.type]
        if self.domain == "ai.onnx" and "to" in self._required:
            for dtype in port.dtypes:
                if same_attribute_value(attrs["to"], ONNX_CODES[dtype]):
                    return dtype
            codes = ", ".join(f"{ONNX_CODES[dtype]} ({dtype})" for dtype in port.dtypes)
            raise self.error(f"attribute `to` is {show(attrs['to'])}, but must be one of {codes}")
        if len(port.dtypes) == 1:
            return port.dtypes[0]
        for other in supplied:
            if other.name in self.inputs and types[other.type] in port.dtypes:
                return types[other.type]
        raise self.error(f"the dtype of output `{port.name}` cannot be inferred; supply it")


def _is_of_kind(value: Value, entry: Mapping[str, Value]) -> bool:
    kind = entry["kind"]
    if kind in _INTEGER_RANGES:
        low, high = _INTEGER_RANGES[kind]
        return is_whole(value) and bool(low <= value <= high)
    if kind == "string":
        return value.__class__ is str and value in entry.get("oneOf", (value,))
    return value.__class__ is bool if kind == "bool" else is_number(value)
