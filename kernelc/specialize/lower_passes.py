"""Lowers what happens once a variant is chosen: its scratch buffers, repeat groups and passes."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..diagnostics import Code
from ..expression.checker import unknown_value
from ..expression.graph import Node
from ..expression.typed import Scope
from ..expression.types import STRING
from ..manifest import model
from ..manifest.located import Located
from ..planning.checks import FOLD_WIDTH, MAX_SIZE
from ..planning.dtypes import DTYPES, GPU_BYTES
from ..planning.signature import suggestion
from ..planning.values import UNDEFINED, Record
from .context import Context, may_fail
from .program import PassOrigin, PassProgram, RepeatProgram, ScratchProgram, VariantProgram
from .scope import by_target, storage_dtype

_SCALAR_BYTES = {"f32": 4, "i32": 4, "u32": 4, "f16": 2}
ELEMENT_STRIDES = Record(
    _SCALAR_BYTES
    | {f"vec{n}<{name}>": size * (n + n % 2) for name, size in _SCALAR_BYTES.items() for n in (2, 3, 4)}
    | {"atomic<i32>": 4, "atomic<u32>": 4}
)
"""The element types that a binding with a `length` may have."""
_INTEGER_RANGES = {"u32": (0, 2**32 - 1), "i32": (-(2**31), 2**31 - 1)}


class BodyLowering:
    def __init__(self, context: Context, variant: model.Variant, empty: Node) -> None:
        self._context = context
        self._apply = context.apply
        self._variant = variant
        self._empty = empty
        """Whether every output is empty, in which case nothing is sized or dispatched."""
        self._scratch: dict[str, ScratchProgram] = {}

    def lower(self, scope: Scope) -> VariantProgram:
        scope, checks = self._context.with_derives(scope, self._variant.derives)
        for scratch in self._variant.intermediates:
            what = f"the shape of intermediate `{scratch.id}`"
            shape = self._apply("asScratchShape", self._value(scratch.shape, scope), what)
            shape = self._apply("if", self._empty, (0,), shape)
            shape.name = shape.name or f"{scratch.id}_shape"
            checks += may_fail([shape])
            shape = self._apply("computed", shape)
            self._scratch[scratch.id] = ScratchProgram(scratch.id, scratch.dtype, shape, scratch.zero_init)
        steps = self._steps(self._variant.steps, scope, {})
        return VariantProgram(self._variant.id, checks, tuple(self._scratch.values()), steps)

    def _value(self, formula: model.Formula, scope: Scope) -> Node:
        return self._context.check(formula, scope).node

    def _steps(
        self, steps: tuple[model.Pass | model.Repeat, ...], scope: Scope, counters: Mapping[str, Node]
    ) -> tuple[PassProgram | RepeatProgram, ...]:
        return tuple(
            self._pass(step, scope) if isinstance(step, model.Pass) else self._repeat(step, scope, counters)
            for step in steps
        )

    def _repeat(self, group: model.Repeat, scope: Scope, counters: Mapping[str, Node]) -> RepeatProgram:
        what = f"the count of repeat group `{group.id}`"
        times = self._apply("asInteger", self._value(group.times, scope), 0, FOLD_WIDTH, what)
        counter = self._context.inputs.counter(f"{group.counter}{next(self._context.serials)}", times)
        count = self._apply("computed", times)
        counters = {**counters, group.counter: counter, f"{group.counter}_count": count}
        scope = scope.with_namespace("repeat", {"index": counter, "count": count, **counters})
        return RepeatProgram(group.id, times, counter, self._steps(group.steps, scope, counters))

    def _pass(self, source: model.Pass, scope: Scope) -> PassProgram:
        variables = [name for name in scope.members["dtypes"] if name not in DTYPES]
        bare = {name: self._apply("[]", scope.names["dtypes"], name) for name in variables}
        scope, checks = self._context.with_derives(scope._replace(names={**bare, **scope.names}), source.derives)
        storage = [binding for binding in source.bindings if binding.element_type]
        elements = {b.name: self._element_type(b.element_type, scope) for b in storage if b.element_type}
        lengths = {b.name: self._length(b, b.length, elements[b.name], scope) for b in storage if b.length}
        profile = {name: self._value(formula, scope) for name, formula in source.profile.items()}
        checks += may_fail([*elements.values(), *lengths.values(), *profile.values()])
        elements, lengths = (
            {name: self._apply("computed", n) for name, n in found.items()} for found in (elements, lengths)
        )
        fields = {b.name: [self._field(b, field, scope) for field in b.fields] for b in source.bindings if b.fields}
        unused = may_fail(skipped for values in fields.values() for _, skipped in values)
        return PassProgram(
            number=next(self._context.serials),
            id=source.id,
            layout=_layout(source),
            element_types=elements,
            lengths=lengths,
            checks=checks,
            dispatch=self._apply("if", self._empty, (0, 0, 0), self._grid(source, scope)),
            checks_if_run=may_fail(
                check for b in storage for check in self._buffer_checks(b, elements[b.name], lengths.get(b.name))
            ),
            uniforms={name: tuple(packed for packed, _ in values) for name, values in fields.items()},
            checks_if_skipped=may_fail([self._apply("or", self._empty, self._apply("list", *unused))]),
            origin=PassOrigin(source, scope, profile),
        )

    def _reference(self, written: Located, scope: Scope) -> Node:
        """A `$name`, or else the value as it is written."""
        if not (isinstance(written.value, str) and written.value.startswith("$")):
            return self._context.graph.literal(written.plain())
        name = written.value[1:]
        known = [*scope.derives, *(name for name in scope.members["dtypes"] if name in scope.names)]
        if name in known:
            return self._value(written.with_value(name), scope)
        message = f"`{name}` is no derive or type variable in variant `{self._variant.id}`{suggestion(name, known)}"
        self._context.report.error(Code.UNKNOWN_NAME, message, written.span)
        return unknown_value(scope)

    def _element_type(self, written: Located, scope: Scope) -> Node:
        value = self._reference(written, scope)
        if value.type.only(STRING):
            return value
        refusal = self._apply("refuse", "the element type {} is {}", written.value, value)
        return self._apply("if", self._apply("is string", value), value, refusal)

    def _length(self, binding: model.Binding, written: Located, element: Node, scope: Scope) -> Node:
        length = self._apply(
            "asInteger", self._reference(written, scope), 1, MAX_SIZE, f"the length of `{binding.name}`"
        )
        refusal = self._apply("refuse", "binding `{}` has a length, so it cannot hold {}", binding.name, element)
        return self._apply("if", self._apply("has", ELEMENT_STRIDES, element), length, refusal)

    def _buffer_checks(self, binding: model.Binding, element: Node, length: Node | None) -> Iterator[Node]:
        apply, inputs, require = self._apply, self._context.inputs, self._context.require
        name = binding.port or binding.scratch or ""
        if binding.scratch:
            shape, width = self._scratch[name].shape, self._context.graph.const(GPU_BYTES[self._scratch[name].dtype])
        else:
            shape = inputs.get("shape", name)
            yield require(inputs.graph.is_defined(shape), "optional tensor `{}` is bound, but was not supplied", name)
            widths = dict.fromkeys(DTYPES, 1) if inputs.signature.ports[name].packed else GPU_BYTES
            width = inputs.graph.table(storage_dtype(inputs, name), dict(widths))
            width.name = width.name or "width"
        size, limit = apply("*", apply("numel", shape), width), inputs.get("byteLimit")
        message = "`{}` needs {} bytes, over the device's {} of {}"
        yield require(apply("<=", size, limit), message, name, size, inputs.get("byteLimitName"), limit)
        if length:
            needed = apply("*", length, apply("[]", ELEMENT_STRIDES, element))
            held = apply("max", 4, apply("*", apply("ceilDiv", size, 4), 4))
            yield require(
                apply("<=", needed, held), "binding `{}` needs {} bytes, but gets {}", binding.name, needed, held
            )

    def _field(self, binding: model.Binding, field: model.Field, scope: Scope) -> tuple[Node, Node]:
        """Its value as checked for a pass that runs, and as checked for one that is skipped."""
        what = f"uniform `{binding.name}.{field.name}`"
        value = self._value(field.value, scope) if field.value else self._implicit_value(field, what, scope)
        if field.type == "f32":
            return (self._apply("asFloat32", value, what),) * 2
        return self._apply("asInteger", value, *_INTEGER_RANGES[field.type], what), self._apply("asFinite", value, what)

    def _implicit_value(self, field: model.Field, what: str, scope: Scope) -> Node:
        context, graph = self._context, self._context.graph
        is_arg = field.name in context.manifest.args
        arg = context.inputs.get("arg", field.name) if is_arg else graph.const(UNDEFINED)
        if field.default:
            fallback = self._value(field.default, scope)
        elif not field.required:
            fallback = graph.const(0)
        else:
            fallback = self._apply("refuse", "{} has no value", what)
            if not is_arg:
                context.report.error(Code.MISSING_KEY, f"{what} needs a `value`, a `default` or an arg", field.span)
        return self._apply("if", graph.is_defined(arg), arg, fallback)

    def _grid(self, source: model.Pass, scope: Scope) -> Node:
        inputs = self._context.inputs
        limit = by_target(inputs, [target.limits["maxComputeWorkgroupsPerDimension"] for target in inputs.targets])
        given = {key: self._value(formula, scope) for key, formula in source.dispatch.items()}
        if "x" in given:
            what = f"of pass `{source.id}` (maxComputeWorkgroupsPerDimension)"
            counts = [
                self._apply("asInteger", given.get(axis, 1), 0, limit, f"dispatch {axis} {what}") for axis in "xyz"
            ]
            return self._apply("list", *counts)
        workgroups = given.get("workgroups") or self._apply("ceilDiv", given["threads"], given["workgroupSize"])
        return self._apply("foldedGrid", workgroups, limit, f"the workgroup count of pass `{source.id}`")


def _layout(source: model.Pass) -> dict[str, Any]:
    def entry(binding: model.Binding) -> dict[str, Any]:
        fields = [{"name": field.name, "type": field.type, "offset": 4 * i} for i, field in enumerate(binding.fields)]
        uniform = {"struct": binding.struct_name, "size": -(-len(fields) // 4) * 16, "fields": fields} if fields else {}
        details = {"port": binding.port, "scratch": binding.scratch} | uniform
        return {"name": binding.name, "buffer": binding.buffer} | {
            key: value for key, value in details.items() if value
        }

    layout = {
        "name": source.name,
        "bindings": [entry(binding) for binding in source.bindings],
        "viewAlias": [{"input": read, "output": written} for read, written in source.view_alias],
        "submitAfter": source.submit_after,
    }
    return {key: value for key, value in layout.items() if value}
