"""What picks a pass's module, and every value that it can take.

A shader reads derives such as `"vec4<" ~ dtypes.T ~ ">"`. Following each down as far as values stay
few leads to its *axes*: here `T`. They are the module's key, so planning computes none of the derives,
and enumerating them keeps related values related. A read with no few-valued axes is *open*.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from ..expression.evaluate import Evaluator
from ..expression.graph import LAZY, Graph, Node
from ..expression.types import BOOL, INT, LIST, STRING
from ..limits import MAX_SPECIALIZATIONS
from ..planning.targets import Target
from ..planning.values import UNDEFINED, Value, from_host, show
from .program import Nodes, Program


class TooManyPointsError(Exception):
    pass


class Point(NamedTuple):
    """One value for each axis, and the targets on which the guards allow it."""

    values: tuple[Value, ...]
    targets: tuple[Target, ...]


class Axes:
    def __init__(self, program: Program, reads: Iterable[Node]) -> None:
        self._program = program
        self._graph = program.graph
        self._below: dict[Node, Nodes | None] = {}
        self._ends_left = 0
        found: set[Node] = set()
        self.open: list[Node] = []
        """The reads that depend on a size, or on anything else with many values."""
        for read in dict.fromkeys(reads):
            axes = self._axes_of(read)
            if axes is None:
                self.open.append(read)
            found.update([read] if axes is None else axes)
        # An axis that depends on a dtype must be narrowed by it, or it would take values that belong to other dtypes.
        found.update(dtype for axis in list(found) for dtype in self._graph.inputs_of(axis, "dtype"))
        # Inputs come first, since fixing them narrows the rest.
        self.nodes = tuple(sorted(found, key=lambda node: (node.op != "input", node.serial)))

    @cached_property
    def key(self) -> Nodes:
        """The axes in a form that every language can compare."""
        return tuple(node if _is_plain(node) else self._graph.apply("show", node) for node in self.nodes)

    def key_of(self, values: Iterable[Value]) -> tuple[Value, ...]:
        return tuple(value if _is_plain(node) else show(value) for node, value in zip(self.nodes, values, strict=True))

    def evaluator(self, point: Point) -> Evaluator:
        """Enough to evaluate any of the reads."""
        return Evaluator({}, dict(zip(self.nodes, point.values, strict=True)))

    def values_of(self, node: Node) -> tuple[Value, ...] | None:
        if node.op == "input" and node.value.kind == "attr":
            entry = self._program.signature.attributes[node.value.name]
            if "values" in entry:
                return node.type.values or (*from_host(entry["values"]), *[UNDEFINED] * _may_be_absent(entry))
        return node.type.values if node.op == "input" and node.type.values else node.type.few_values()

    def _axes_of(self, node: Node) -> Nodes | None:
        if node.is_constant:
            return ()
        if node not in self._below:
            below: dict[Node, None] | None = {} if node.operands else None
            # An axis is always evaluated, so it must not come from a branch that could fail when not taken.
            if node.op in LAZY and any(operand.fails for operand in node.operands[node.op != "holds" :]):
                below = None
            for operand in node.operands:
                axes = None if below is None else self._axes_of(operand)
                below = None if below is None or axes is None else below | dict.fromkeys(axes)
            is_few = self.values_of(node) is not None
            if below is None or (is_few and self._is_coarser(node, below)):
                self._below[node] = (node,) if is_few else None
            else:
                self._below[node] = tuple(below)
        return self._below[node]

    def _is_coarser(self, node: Node, axes: Iterable[Node]) -> bool:
        """`ranks.x > 2` makes a better axis than `ranks.x`. A function of inputs alone does not: they are shared."""
        combinations = 1
        for axis in axes:
            if axis.op != "input" or axis.value.kind == "counter":
                combinations *= len(self.values_of(axis) or ())
        return combinations > 2 * len(self.values_of(node) or ())

    def points(self, guard: Node, limit: int = MAX_SPECIALIZATIONS) -> Iterator[Point]:
        """Each combination that `guard` does not rule out. Only for a pass with no open read."""
        self._ends_left = limit
        graph, targets = self._graph, self._program.targets
        target_input = next((found for node in (guard, *self.nodes) for found in graph.inputs_of(node, "target")), None)
        alike: dict[Nodes, list[Target]] = {}
        for target in targets:
            state = (guard, *self.nodes)
            if target_input:
                state = tuple(graph.substitute(node, target_input, graph.const(target.name)) for node in state)
            alike.setdefault(state, []).append(target)
        for (condition, *axes), group in alike.items():
            for values in self._assignments(condition, axes):
                yield Point(values, tuple(group))

    def _assignments(self, guard: Node, axes: list[Node]) -> Iterator[tuple[Value, ...]]:
        graph = self._graph
        if guard.is_exactly(False) or not axes:
            self._ends_left -= 1  # Dead ends count too, or a guard could hide any amount of work.
            if self._ends_left < 0:
                raise TooManyPointsError
            yield from [()] * _is_satisfiable(graph, guard)
            return
        axis, *rest = axes
        original = self.nodes[len(self.nodes) - len(axes)]
        for value in (axis.value,) if axis.is_constant else self.values_of(axis) or self.values_of(original) or ():
            fixed = graph.const(value)
            narrowed = [node if axis.is_constant else graph.substitute(node, axis, fixed) for node in (guard, *rest)]
            for others in self._assignments(narrowed[0], narrowed[1:]):
                yield (value, *others)


def describe_axis(program: Program, axis: Node) -> str:
    """As the manifest would spell it."""
    if axis.op == "input":
        kind, name = axis.value
        return {"dtype": f"the dtype {name}", "target": "the target", "counter": "a repeat index"}.get(
            kind, f"{kind}s.{name}"
        )
    formulas = program.origin.formulas if program.origin else []
    pieces = (piece for formula in formulas for piece in formula.pieces() if axis in (piece.node, *piece.node.operands))
    return axis.name or min((piece.text for piece in pieces), key=len, default="a condition")


def _may_be_absent(attribute: Value) -> bool:
    return "default" not in attribute and not attribute.get("required")


def _is_plain(node: Node) -> bool:
    kinds = node.type.kinds
    return kinds in (INT, BOOL, STRING) or (kinds == LIST and node.type.items.only(INT))


def _is_satisfiable(graph: Graph, guard: Node, effort: int = 3) -> bool:
    """False only if no dtypes pass: a shader that spells out f16 need not read the dtype that its guard tests."""
    if guard.is_constant:
        return bool(guard.value)
    dtype = next(graph.inputs_of(guard, "dtype"), None) if effort else None
    if dtype is None:
        return True
    narrowed = (graph.substitute(guard, dtype, graph.const(value)) for value in dtype.type.values or ())
    return any(_is_satisfiable(graph, option, effort - 1) for option in narrowed)
