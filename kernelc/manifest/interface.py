"""What a manifest declares about its requests: ports, args, attributes and type constraints."""

from collections.abc import Mapping

from ..diagnostics import Code
from ..planning.dtypes import DTYPES
from ..planning.signature import same_attribute_value, suggestion
from .fields import Reader
from .located import Located
from .model import Arg, Attribute, Port

Constraints = Mapping[str, tuple[str, ...]]
_FOREIGN_DTYPES = ("float64", "bfloat16", "uint16", "uint64", "f32", "f16", "i32", "u32", "float", "double")


def read_type_constraints(node: Located | None, reader: Reader) -> Constraints:
    return {
        variable: tuple(dict.fromkeys(reader.choice(item, DTYPES, "float32") for item in reader.items(dtypes)))
        or DTYPES
        for variable, dtypes in reader.entries(node).items()
    }


def allowed_dtypes(dtype: str | None, constraints: Constraints) -> tuple[str, ...]:
    """A variable without a constraint accepts anything."""
    return (dtype,) if dtype in DTYPES else constraints.get(dtype or "", DTYPES)


def read_ports(node: Located | None, constraints: Constraints, is_input: bool, reader: Reader) -> dict[str, Port]:
    return {
        name: _port(name, entry, constraints, is_input, reader) for name, entry in reader.named(node, "a port").items()
    }


def _port(name: str, node: Located, constraints: Constraints, is_input: bool, reader: Reader) -> Port:
    fields = reader.fields(
        node, "a port", optional="dtype rank shape optional onnx description storage narrowing layout"
    )
    dtype = reader.text(fields.get("dtype")) or None
    if dtype in _FOREIGN_DTYPES and dtype not in constraints:
        reader.choice(fields["dtype"], [*DTYPES, *constraints])
    allowed = allowed_dtypes(dtype, constraints)
    storage = reader.choice(fields.get("storage"), DTYPES) or None
    projected = allowed == ("int64",) and storage in ("int32", "uint32")
    if storage and not projected and allowed != (storage,):
        reader.invalid(
            fields["storage"], "`storage` must be the port's only dtype, or int32 or uint32 for an int64 port"
        )
    narrowing = reader.choice(fields.get("narrowing"), ("checked", "saturating")) or None
    if ("narrowing" in fields) != (projected and is_input):
        message = "`narrowing` goes on each int64 input that is stored in 32 bits, and on no other port"
        reader.invalid(fields.get("narrowing", node), message)
    packed = bool(reader.choice(fields.get("layout"), ("packed",)))
    if packed and not (is_input and allowed == ("uint8",)):
        reader.invalid(fields["layout"], "only an input whose one dtype is uint8 can be packed")
    onnx = fields["onnx"].value if "onnx" in fields and isinstance(fields["onnx"].value, str) else name
    optional, shape = reader.flag(fields.get("optional")), None if is_input else fields.get("shape")
    return Port(name, node.name_span, dtype, optional, onnx, shape, storage if projected else None, narrowing, packed)


def check_in_place_ports(inputs: Mapping[str, Port], outputs: Mapping[str, Port], reader: Reader) -> None:
    for name, output in outputs.items():
        if name in inputs and (inputs[name].dtype, inputs[name].storage) != (output.dtype, output.storage):
            message = f"the input and output entries of `{name}` must agree on `dtype` and `storage`"
            reader.report.error(Code.INVALID_VALUE, message, output.span)


def read_args(node: Located | None, ports: Mapping[str, Port], reader: Reader) -> dict[str, Arg]:
    args = {}
    for name, entry in reader.entries(node).items():
        fields = reader.fields(entry, "an arg", "kind", "required oneOf description onnx")
        kind = reader.choice(fields.get("kind"), ("u32", "i32", "f32", "bool", "string"), "f32")
        if "oneOf" in fields and kind != "string":
            reader.invalid(fields["oneOf"], "`oneOf` is only for a string arg")
        if name in ports:
            reader.report.error(Code.DUPLICATE_NAME, f"there is already a port called `{name}`", entry.name_span)
        one_of = tuple(item.value for item in reader.strings(fields.get("oneOf")))
        args[name] = Arg(kind, reader.flag(fields.get("required"), True), one_of)
    return args


def read_attributes(node: Located | None, constraints: Located | None, reader: Reader) -> dict[str, Attribute]:
    attributes = {}
    for name, entry in reader.entries(node).items():
        default = reader.fields(entry, "an attribute", optional="default description").get("default")
        _require_finite(default, reader)
        attributes[name] = Attribute(entry.name_span, default, False, None)
    for name, entry in reader.entries(constraints).items():
        if name in attributes:
            attributes[name] = _constrain(attributes[name], entry, reader)
        else:
            message = f"there is no attribute `{name}`{suggestion(name, attributes)}"
            reader.report.error(Code.UNKNOWN_NAME, message, entry.name_span)
    return attributes


def _require_finite(node: Located | None, reader: Reader) -> None:
    """`1e999` reads as infinite, which the JSON catalog's signature could not hold."""
    if node and isinstance(node.value, (list, dict)):
        for item in node.value.values() if isinstance(node.value, dict) else node.value:
            _require_finite(item, reader)
    elif node and isinstance(node.value, float):
        reader.number(node)


def _constrain(attribute: Attribute, node: Located, reader: Reader) -> Attribute:
    fields = reader.fields(node, "an attribute constraint", optional="required values")
    required = reader.flag(fields.get("required"))
    if not required and "values" not in fields:
        reader.invalid(node, "a constraint must give `required: true`, `values`, or both")
    if required and attribute.default:
        reader.invalid(fields["required"], "an attribute with a default cannot be required")
    items = reader.items(fields.get("values"))
    _require_finite(fields.get("values"), reader)
    values = {
        (type(item.value) is bool, item.value): item.value for item in items if not isinstance(item.value, (list, dict))
    }
    if len(values) < len(items):
        reader.invalid(fields["values"], "`values` must be distinct numbers, strings, booleans or null")
    default = attribute.default
    if values and default and not any(same_attribute_value(default.value, value) for value in values.values()):
        reader.invalid(default, "the default is not among the constraint's `values`")
    return attribute._replace(required=required, values=tuple(values.values()) or None)
