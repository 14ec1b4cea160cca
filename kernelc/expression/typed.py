"""The typed tree of a formula, and the scope that its names are looked up in."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from ..diagnostics import Span
from ..manifest.located import Located
from .graph import Graph, Node
from .syntax import Syntax


class Typed(NamedTuple):
    """A piece of a formula, with the graph node that computes it."""

    node: Node
    formula: Located
    syntax: Syntax | None = None
    """None for a JSON value that is not a string."""
    operands: tuple[Typed, ...] = ()
    derive: Derive | None = None
    """What it refers to, if it is the name of a derive."""

    @property
    def span(self) -> Span:
        return self.formula.span_of(self.syntax.start, self.syntax.end) if self.syntax else self.formula.span

    @property
    def text(self) -> str:
        return str(self.formula.value[self.syntax.start : self.syntax.end] if self.syntax else self.formula.plain())

    @property
    def definition(self) -> Typed:
        """Itself, or for the name of a derive, the formula that it finally stands for."""
        while self.derive:
            self = self.derive.value
        return self

    def pieces(self) -> Iterator[Typed]:
        """Itself and all below it, without going into derives."""
        yield self
        for operand in self.operands:
            yield from operand.pieces()


class Derive:
    __slots__ = ("name", "node", "value")

    def __init__(self, name: str, value: Typed, node: Node) -> None:
        self.name = name
        self.value = value
        self.node = node
        """Its value once computed, which can no longer fail."""


class Scope(NamedTuple):
    graph: Graph
    names: Mapping[str, Node]
    """The namespaces, `device`, constants and (in a pass) the type variables."""
    members: Mapping[str, Collection[str]]
    """For each namespace, what the manifest declares in it."""
    derives: Mapping[str, Derive]

    def look_up(self, name: str) -> Node | None:
        if name in self.derives:
            return self.derives[name].node
        if name == "derive":
            return namespace(self.graph, {name: derive.node for name, derive in self.derives.items()}, "object")
        return self.names.get(name)

    def with_namespace(self, name: str, fields: Mapping[str, Node], declared: Collection[str] = ()) -> Scope:
        names = {**self.names, name: namespace(self.graph, fields)}
        return self._replace(names=names, members={**self.members, name: declared or fields})


def namespace(graph: Graph, fields: Mapping[str, Node], op: str = "namespace") -> Node:
    return graph.apply(op, *(part for name, node in fields.items() for part in (graph.const(name), node)))
