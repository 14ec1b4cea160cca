"""An op's plan program: the one lowered form that `explain` evaluates and that both catalogs are made from.

`checks` are nodes that are evaluated, in order, only because they might fail. Fields called `origin`
lead back to the manifest, and are None in a program that was read from a catalog.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..expression.graph import Graph, Node
from ..expression.typed import Scope, Typed
from ..manifest import model
from ..planning.signature import Signature
from ..planning.targets import Target

Nodes = tuple[Node, ...]


class PassOrigin(NamedTuple):
    source: model.Pass
    scope: Scope
    """What its template sees."""
    profile: Mapping[str, Node]


class PassProgram(NamedTuple):
    number: int
    """Unique within the op."""
    id: str
    layout: Mapping[str, Any]
    """What a `PassLayout` is made from."""
    element_types: Mapping[str, Node]
    lengths: Mapping[str, Node]
    """Both by binding name."""
    checks: Nodes
    dispatch: Node
    """Three counts. The pass is skipped if one is 0."""
    checks_if_run: Nodes
    uniforms: Mapping[str, Nodes]
    """Each uniform binding's fields; evaluated only if the pass runs."""
    checks_if_skipped: Nodes
    origin: PassOrigin | None = None


class RepeatProgram(NamedTuple):
    id: str
    times: Node
    counter: Node
    steps: tuple[PassProgram | RepeatProgram, ...]


class ScratchProgram(NamedTuple):
    id: str
    dtype: str
    shape: Node
    zero_init: bool


class VariantOrigin(NamedTuple):
    source: model.Variant
    when: tuple[Typed, ...]
    """The manifest's clauses, then its own."""
    demote_when: tuple[Typed, ...]
    eligible: Node
    demoted: Node


class VariantProgram(NamedTuple):
    id: str
    checks: Nodes
    scratch: tuple[ScratchProgram, ...]
    steps: tuple[PassProgram | RepeatProgram, ...]
    tuned: bool = False
    """Whether it is a copy of a variant, with a tuning file's tunables, for one request."""
    origin: VariantOrigin | None = None

    @property
    def passes(self) -> list[PassProgram]:
        return list(_passes(self.steps))


def _passes(steps: tuple[PassProgram | RepeatProgram, ...]) -> Iterator[PassProgram]:
    for step in steps:
        yield from _passes(step.steps) if isinstance(step, RepeatProgram) else [step]


class Choice(NamedTuple):
    """Take `variants[variant]` if `condition`, which cannot fail, is true."""

    variant: int
    condition: Node


class Inference(NamedTuple):
    """How to find the shape of an output that the request leaves open."""

    port: str
    checks: Nodes
    shape: Node


class ProgramOrigin(NamedTuple):
    manifest: model.Manifest
    scope: Scope
    """What the guards see."""
    formulas: list[Typed]
    """Every formula, once for each scope that it is used in."""


class Program(NamedTuple):
    graph: Graph
    signature: Signature
    targets: tuple[Target, ...]
    inferences: tuple[Inference, ...]
    checks: Nodes
    choices: tuple[Choice, ...]
    """In the order that they are tried: a variant that can be demoted is there twice."""
    variants: tuple[VariantProgram, ...]
    origin: ProgramOrigin | None = None

    @property
    def manifest(self) -> model.Manifest:
        assert self.origin, "a program that was read from a catalog has no manifest"
        return self.origin.manifest


class ModuleTable(NamedTuple):
    """Which module a pass uses: the values of `key` select a hash in `modules`."""

    key: Nodes
    modules: dict[tuple[Any, ...], str]


_STRUCT_CODES = {"u32": "I", "i32": "i", "f32": "f"}


def uniform_format(binding: Mapping[str, Any]) -> str:
    """The `struct` format of a uniform binding of a pass's layout."""
    padding = binding["size"] - 4 * len(binding["fields"])
    return "<" + "".join(_STRUCT_CODES[field["type"]] for field in binding["fields"]) + (f"{padding}x" * bool(padding))
