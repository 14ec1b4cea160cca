"""A loaded manifest. Defaults are filled in, families are expanded, and formulas are still text."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..diagnostics import Span
from .located import Located

DEFAULT_DOMAIN = "ai.onnx"

Formula = Located
"""A string is an expression, a list or an object holds formulas, and any other value stands for itself."""


class Port(NamedTuple):
    name: str
    span: Span
    dtype: str | None
    """A concrete dtype or a type variable."""
    optional: bool
    onnx: str
    shape: Formula | None
    storage: str | None
    narrowing: str | None
    packed: bool


class Arg(NamedTuple):
    kind: str
    required: bool
    one_of: tuple[str, ...]


class Attribute(NamedTuple):
    span: Span
    default: Located | None
    required: bool
    values: tuple[Any, ...] | None


class Requirements(NamedTuple):
    features: frozenset[str]
    limits: Mapping[str, float]
    subgroup_min_size: int
    matrix_configs: tuple[Mapping[str, Any], ...]


class Field(NamedTuple):
    name: str
    span: Span
    type: str
    value: Formula | None
    default: Formula | None
    required: bool


class Binding(NamedTuple):
    name: str
    span: Span
    buffer: str
    entry: str | None = None
    """Its key in the manifest's `bindings`, if it came from there."""
    port: str | None = None
    scratch: str | None = None
    element_type: Located | None = None
    """WGSL text or a `$name`."""
    length: Located | None = None
    struct_name: str = "Params"
    fields: tuple[Field, ...] = ()


class Intermediate(NamedTuple):
    id: str
    span: Span
    dtype: str
    shape: Formula
    zero_init: bool


class Pass(NamedTuple):
    id: str
    span: Span
    name: str
    shader: Located
    derives: Mapping[str, Formula]
    bindings: tuple[Binding, ...]
    dispatch: Mapping[str, Formula]
    """`x` with any of `y` and `z`; or `workgroups`; or `threads` and `workgroupSize`."""
    view_alias: tuple[tuple[str, str], ...]
    submit_after: bool
    profile: Mapping[str, Formula]


class Repeat(NamedTuple):
    id: str
    span: Span
    times: Formula
    counter: str
    steps: tuple[Pass | Repeat, ...]


class Variant(NamedTuple):
    id: str
    span: Span
    description: str
    priority: float
    when: tuple[Formula, ...]
    demote_when: tuple[Formula, ...]
    superseded_by: tuple[Located, ...]
    requires: Requirements
    """Its own and the manifest's together."""
    tunables: Mapping[str, Located]
    derives: Mapping[str, Formula]
    intermediates: tuple[Intermediate, ...]
    steps: tuple[Pass | Repeat, ...]

    @property
    def passes(self) -> list[Pass]:
        """Each pass once, however often it repeats."""
        return passes_of(self.steps)


def passes_of(steps: tuple[Pass | Repeat, ...]) -> list[Pass]:
    return [found for step in steps for found in ([step] if isinstance(step, Pass) else passes_of(step.steps))]


class Manifest(NamedTuple):
    path: Path
    files: tuple[Path, ...]
    """The manifest and the fragments that it extends."""
    document: Located
    """Standard JSON: `extends` and `$for` are expanded; families and comments remain."""
    domain: str
    name: str
    since_version: int | None
    description: str
    inputs: Mapping[str, Port]
    outputs: Mapping[str, Port]
    args: Mapping[str, Arg]
    attributes: Mapping[str, Attribute]
    type_constraints: Mapping[str, tuple[str, ...]]
    tunables: Mapping[str, Located]
    """Each default, with the tunable's name as its `name_span`."""
    derives: Mapping[str, Formula]
    when: tuple[Formula, ...]
    bindings: Mapping[str, Located]
    variants: tuple[Variant, ...]
    """In the order that they are tried."""

    @property
    def id(self) -> str:
        return f"{self.domain}.{self.name}"

    @property
    def tunable_names(self) -> set[str]:
        return set(self.tunables).union(*(variant.tunables for variant in self.variants))

    @property
    def ports(self) -> dict[str, Port]:
        """An in-place port is there once, as its input entry."""
        return {**self.inputs, **{name: port for name, port in self.outputs.items() if name not in self.inputs}}
