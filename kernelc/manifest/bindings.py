"""A pass's bindings, with the format's defaults filled in."""

from collections.abc import Mapping
from typing import NamedTuple

from ..diagnostics import Code
from ..planning.dtypes import WGSL_ELEMENTS
from ..planning.signature import suggestion
from .fields import Reader
from .located import Located
from .model import Binding, Field, Intermediate, Port

_BUFFERS = ("read-only-storage", "storage", "uniform")


class BindingReader(NamedTuple):
    reader: Reader
    inputs: Mapping[str, Port]
    outputs: Mapping[str, Port]
    dictionary: Mapping[str, Located]
    intermediates: Mapping[str, Intermediate]

    def read_all(self, node: Located | None) -> tuple[Binding, ...]:
        found = [(binding, item) for item in self.reader.items(node) if (binding := self._read(item))]
        self.reader.unique([(binding.name, item) for binding, item in found], "a binding called")
        structs: dict[str, list[tuple[str, str]]] = {}
        for binding, item in found:
            layout = [(field.name, field.type) for field in binding.fields]
            if layout and structs.setdefault(binding.struct_name, layout) != layout:
                self._fault(item, f"two uniforms call different structs `{binding.struct_name}`; set `structName`")
        return tuple(binding for binding, _ in found)

    def check_keys(self, node: Located) -> dict[str, Located]:
        return self.reader.fields(node, "a binding", "", "name arg scratch buffer elementType length struct structName")

    def _fault(self, node: Located, message: str) -> None:
        self.reader.report.error(Code.INVALID_BINDING, message, node.span)

    def _read(self, item: Located) -> Binding | None:
        if not isinstance(item.value, str):
            return self._complete(item, None)
        if item.value in self.dictionary:
            return self._complete(self.dictionary[item.value], item.value)
        known = [*self.dictionary, *self.inputs, *self.outputs, *self.intermediates]
        if item.value in known:
            return self._complete(item.with_value({"name": item}), None)
        self._fault(item, f"`{item.value}` is no binding, port or intermediate{suggestion(item.value, known)}")
        return None

    def _complete(self, node: Located, entry: str | None) -> Binding | None:
        reader, fields = self.reader, self.check_keys(node)
        port, scratch = reader.text(fields.get("arg")), reader.text(fields.get("scratch"))
        name = reader.identifier(fields["name"]) if "name" in fields else entry or port or scratch
        if not name:
            self._fault(node, "a binding needs a `name`, an `arg` or a `scratch`")
            return None
        buffer = reader.choice(fields.get("buffer"), _BUFFERS, "uniform" if "struct" in fields else "")
        misplaced = ("elementType", "length") if buffer == "uniform" else ("struct", "structName")
        for key in sorted(fields.keys() & misplaced):
            self._fault(fields[key], f"`{key}` is not for a {'uniform' if buffer == 'uniform' else 'storage'} binding")
        binding = Binding(name, node.span, buffer, entry)
        if buffer == "uniform":
            return self._uniform(binding, node, fields)
        if "length" in fields and not str(fields["length"].value).startswith("$"):
            reader.integer(fields["length"], least=1)
        element = fields["elementType"] if reader.text(fields.get("elementType")) else None
        binding = binding._replace(element_type=element, length=fields.get("length"))
        if scratch or name in self.intermediates:
            return self._scratch(binding, node, scratch or name, named=bool(scratch))
        return self._port(binding, fields.get("arg", node), port or name)

    def _scratch(self, binding: Binding, node: Located, scratch: str, named: bool) -> Binding | None:
        if scratch not in self.intermediates:
            self._fault(node, f"the variant has no intermediate `{scratch}`{suggestion(scratch, self.intermediates)}")
            return None
        if binding.entry and not (binding.element_type and (binding.buffer or named)):
            needed = "`elementType`, and `buffer` or `scratch`"
            self._fault(node, f"an entry of `bindings` knows no variant, so to bind an intermediate it needs {needed}")
        element = binding.element_type or node.with_value(WGSL_ELEMENTS[self.intermediates[scratch].dtype])
        return binding._replace(scratch=scratch, buffer=binding.buffer or "storage", element_type=element)

    def _port(self, binding: Binding, node: Located, name: str) -> Binding | None:
        port = self.inputs.get(name) or self.outputs.get(name)
        if port is None:
            known = [*self.inputs, *self.outputs, *self.intermediates]
            self._fault(node, f"`{name}` is no port or intermediate{suggestion(name, known)}")
            return None
        dtype = port.storage or port.dtype
        if not (dtype or binding.element_type):
            self._fault(node, f"port `{name}` has no `dtype`, so its binding needs an `elementType`")
        element = binding.element_type or node.with_value(WGSL_ELEMENTS.get(dtype or "float32", f"${dtype}"))
        buffer = binding.buffer or ("storage" if name in self.outputs else "read-only-storage")
        return binding._replace(port=name, buffer=buffer, element_type=element)

    def _uniform(self, binding: Binding, node: Located, fields: dict[str, Located]) -> Binding:
        if "struct" not in fields:
            self._fault(node, "a uniform binding needs a `struct`")
        members = [(self._field(item), item) for item in self.reader.items(fields.get("struct"))]
        self.reader.unique([(field.name, item) for field, item in members], "a field called")
        struct_name = self.reader.identifier(fields.get("structName"), "Params")
        return binding._replace(struct_name=struct_name, fields=tuple(field for field, _ in members))

    def _field(self, node: Located) -> Field:
        reader = self.reader
        fields = reader.fields(node, "a struct field", "name type", "value default required internal")
        return Field(
            name=reader.identifier(fields.get("name"), "field"),
            span=node.span,
            type=reader.choice(fields.get("type"), ("u32", "i32", "f32"), "u32"),
            value=fields.get("value"),
            default=fields.get("default"),
            required=reader.flag(fields.get("required"), not reader.flag(fields.get("internal"))),
        )
