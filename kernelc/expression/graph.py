"""Typed expressions as a graph in which equal subexpressions are one node.

A node is simplified as it is made, so a graph never holds `1 + 1`, and specializing is just
making the nodes again with an input replaced by a constant. No rule changes whether a node fails.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from ..planning.values import UNDEFINED, Record, Value, from_host
from .builtins import BUILTINS, CHECKS
from .inference import can_be
from .types import BOOL, INT, LIST, NEVER, NULLISH, SCALAR, STRING, Type, identity, one_of, type_of
from .work import Work, bulk

_LOOKUPS = ("[]", "has", ".has", ".get", "dim", "|length")
"""Operations that take no longer on a larger operand."""
_MAX_COMBINATIONS = 128
"""An operation on few-valued operands is simply tried on all of them, up to this many."""


class Input(NamedTuple):
    """Something that comes with a request, such as `Input("shape", "x")`."""

    kind: str
    name: str = ""


class Node:
    """A constant (`op` is "const"), an input ("input") or a builtin applied to `operands`."""

    __slots__ = ("depth", "fails", "inputs", "name", "op", "operands", "serial", "type", "value")

    def __init__(self, serial: int, op: str, operands: tuple[Node, ...], value: Value, type: Type, fails: bool) -> None:
        self.serial = serial
        """Greater than that of any node below it."""
        self.op = op
        self.operands = operands
        self.value = value
        """A constant's value, or an input's `Input`."""
        self.type = type
        self.fails = fails
        self.name: str | None = None
        """The first derive that was found to have this value."""
        self.inputs: int = 0
        """A bit for each input below it."""
        self.depth: int = 0
        for operand in operands:
            self.inputs |= operand.inputs
            self.depth = max(self.depth, operand.depth + 1)

    def __repr__(self) -> str:
        return f"<{self.op} {self.name or (self.serial if self.operands else self.value)!r}>"

    @property
    def is_constant(self) -> bool:
        return self.op == "const"

    def is_exactly(self, value: Value) -> bool:
        return self.op == "const" and self.value is value

    def as_table(self) -> tuple[Node, Sequence[Value]] | None:
        """If this depends on nothing but one dtype or the target: that input, and a value for each of its values."""
        if self.op == "input" and self.type.kinds == STRING and self.type.values:
            return self, self.type.values
        if self.op == "[]" and self.operands[1].op == "input" and isinstance(self.operands[0].value, Record):
            table, key = self.operands
            if key.as_table():
                return key, [table.value.get(value, UNDEFINED) for value in key.type.values or ()]
        return None


def walk(roots: Iterable[Node]) -> Iterator[Node]:
    """Each node at or below `roots`, once, operands first."""
    seen, pending = set(), list(roots)
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            pending += node.operands
    return iter(sorted(seen, key=lambda node: node.serial))


class Graph:
    def __init__(self) -> None:
        self._nodes: dict[Hashable, Node] = {}
        self._inputs: list[Node] = []
        self._work = Work()
        self.parts_checked = 0
        self._substitutions: dict[tuple[Node, Node], dict[Node, Node]] = {}

    def _make(self, key: Hashable, op: str, operands: tuple[Node, ...], value: Value, type: Type, fails: bool) -> Node:
        self._nodes[key] = node = Node(len(self._nodes), op, operands, value, type, fails)
        return node

    def const(self, value: Value) -> Node:
        key = identity(value)
        return self._nodes.get(key) or self._make(key, "const", (), value, type_of(value), False)

    def literal(self, value: Value) -> Node:
        """A constant from JSON or Python data."""
        return self.const(from_host(value))

    def input(self, source: Input, type: Type) -> Node:
        if type.values is not None and len(type.values) == 1:
            return self.const(type.values[0])
        if ("input", source) not in self._nodes:
            node = self._make(("input", source), "input", (), source, type, False)
            node.inputs = 1 << len(self._inputs)
            self._inputs.append(node)
        return self._nodes["input", source]

    def inputs_of(self, node: Node, kind: str) -> Iterator[Node]:
        """The inputs of that kind on which `node` depends."""
        return (found for found in self._inputs if found.inputs & node.inputs and found.value.kind == kind)

    def table(self, key: Node, entries: dict[str, Value]) -> Node:
        """`entries[key]`."""
        return self.apply("[]", self.const(Record(entries)), key)

    def apply(self, op: str, *operands: Node) -> Node:
        key = (op, operands)
        if key not in self._nodes:
            self._nodes[key] = self._simplify(op, operands) or self._operation(op, operands)
        return self._nodes[key]

    def substitute(self, node: Node, old: Node, new: Node) -> Node:
        """`node` with `old` replaced, and simplified again."""
        done = self._substitutions.setdefault((old, new), {old: new})

        def rebuild(node: Node) -> Node:
            if node.serial < old.serial or node.inputs & old.inputs != old.inputs or not node.operands:
                return done.get(node, node)
            if node not in done:
                done[node] = self.apply(node.op, *map(rebuild, node.operands))
            return done[node]

        return rebuild(node)

    def _operation(self, op: str, operands: tuple[Node, ...]) -> Node:
        builtin, types = BUILTINS[op], [operand.type for operand in operands]
        outcomes = None if op in LAZY or op == "computed" else _outcomes(op, types, self._work)
        if outcomes is None:
            result, fails = builtin.result_type(types), builtin.can_fail(types)
            if op in CHECKS and not fails:
                return operands[0]
        else:
            result, fails = outcomes
        if op not in ("holds", "computed"):
            fails = fails or any(operand.fails for operand in operands)
        if not fails and result.values is not None and len(result.values) == 1:
            return self.const(result.values[0])
        if not fails and result.kinds == INT and result.low == result.high:
            return self.const(int(result.low))
        return self._make((op, operands), op, operands, None, result, fails)

    def _simplify(self, op: str, operands: tuple[Node, ...]) -> Node | None:
        if op == "computed":
            return None if operands[0].fails else operands[0]
        if op == "holds":
            return self._simplify_holds(operands)
        if op == "if" and (simpler := self._simplify_if(*operands)):
            return simpler
        if op in ("and", "or") and (simpler := self._simplify_logic(op, operands)):
            return simpler
        return self._as_table(op, operands) or self._simplify_access(op, operands) or self._drop_identity(op, operands)

    def _simplify_if(self, condition: Node, then: Node, otherwise: Node) -> Node | None:
        if condition.fails:
            return None
        if then is otherwise or not can_be(condition.type, False):
            return then
        if condition.type.only(BOOL) and then.is_exactly(True) and otherwise.is_exactly(False):
            return condition
        return None if can_be(condition.type, True) else otherwise

    def _simplify_logic(self, op: str, operands: tuple[Node, ...]) -> Node | None:
        stop_at, kept = op == "or", []
        for position, operand in enumerate(operands):
            if operand.fails or can_be(operand.type, stop_at) or position == len(operands) - 1:
                kept.append(operand)
                if not can_be(operand.type, not stop_at):
                    break
        if len(kept) > 1 and kept[-1].is_exactly(not stop_at) and kept[-2].type.only(BOOL):
            kept.pop()
        if len(kept) == 1:
            return kept[0]
        return self.apply(op, *kept) if len(kept) < len(operands) else None

    def _simplify_holds(self, clauses: tuple[Node, ...]) -> Node | None:
        kept: dict[Node, None] = {}
        for clause in clauses:
            if not clause.type.kinds & BOOL or (clause.type.only(BOOL) and not can_be(clause.type, True)):
                return self.const(False)
            if not clause.is_exactly(True):
                kept[clause] = None
        if all(clause.type.only(BOOL) and not clause.fails for clause in kept):
            return self.apply("and", *kept) if kept else self.const(True)
        return self.apply("holds", *kept) if len(kept) < len(clauses) else None

    def _as_table(self, op: str, operands: tuple[Node, ...]) -> Node | None:
        """Work out, for each dtype or target, what depends on nothing else."""
        varying = [operand for operand in operands if not operand.is_constant]
        if not varying or not all(operand.inputs == varying[0].inputs and operand.depth <= 1 for operand in varying):
            return None
        tables = {operand: table for operand in varying if (table := operand.as_table())}
        if len(tables) < len(set(varying)):
            return None
        key = tables[varying[0]][0]
        entries = {}
        for row, name in enumerate(key.type.values or ()):
            chosen = [self.const(tables[operand][1][row]) if operand in tables else operand for operand in operands]
            result = self.apply(op, *chosen)
            if not result.is_constant:
                return None
            entries[name] = result.value
        if all(name == value for name, value in entries.items()):
            return key
        results = self.const(Record(entries))
        if op == "[]" and operands == (results, key):
            return None
        return self.apply("[]", results, key)

    def _simplify_access(self, op: str, operands: tuple[Node, ...]) -> Node | None:
        """Reach into a list or object that is written out."""
        if op == "in" and operands[0].type.only(STRING) and operands[1].op == "namespace":
            op, operands = "has", operands[::-1]
        if op == "pick":
            return self._simplify_pick(*operands)
        if op == "[]" and operands[0].type.only(LIST) and operands[1] is self.const("length"):
            return self.apply("|length", operands[0])
        if op not in ("[]", "has", "dim") or operands[0].fails or not operands[1].is_constant:
            return None
        container, key = operands[0], operands[1].value
        if container.op == "list" and op != "has" and key.__class__ is int and abs(key + 0.5) < len(container.operands):
            item = container.operands[key]
            return item if op == "[]" or not item.type.kinds & NULLISH else None
        if container.op not in ("object", "namespace") or op == "dim" or not isinstance(key, str):
            return None
        if not all(name.is_constant for name in container.operands[::2]):
            return None
        fields = {name.value: value for name, value in zip(*[iter(container.operands)] * 2, strict=True)}
        found = fields.get(key) or self.const(UNDEFINED)
        if op == "[]":
            return found
        return self.is_defined(found) if container.op == "namespace" else self.const(key in fields)

    def _simplify_pick(self, pairs: Node, fallback: Node | None = None) -> Node | None:
        """As conditionals, its type is known and only the chosen value is computed."""
        if pairs.op != "list" or pairs.fails or not fallback or fallback.fails or len(pairs.operands) > 16:
            return None
        for row in reversed(pairs.operands):
            if not (row.type.only(LIST) and row.type.shortest == row.type.longest == 2):
                return None
            condition, value = (self.apply("[]", row, self.const(position)) for position in (0, 1))
            if not condition.type.only(SCALAR) or (value.type.kinds | fallback.type.kinds) & NULLISH:
                return None
            fallback = self.apply("if", condition, value, fallback)
        return fallback

    def _drop_identity(self, op: str, operands: tuple[Node, ...]) -> Node | None:
        if op == "not" and operands[0].op == "not" and operands[0].operands[0].type.only(BOOL):
            return operands[0].operands[0]
        if len(operands) != 2 or not operands[0].type.only(INT):
            return None
        neutral = {"+": 0, "-": 0, "*": 1, "/": 1, "//": 1, "ceilDiv": 1}.get(op)
        return operands[0] if neutral is not None and operands[1] is self.const(neutral) else None

    def is_defined(self, node: Node) -> Node:
        return self.apply("not", self.apply("is undefined", node))


LAZY = frozenset({"and", "or", "if", "holds"})
"""Operations that do not always evaluate every operand."""


def _outcomes(op: str, operands: list[Type], work: Work) -> tuple[Type, bool] | None:
    """The exact type of an operation on few-valued operands, and whether it can fail."""
    choices = [operand.values for operand in operands if operand.values is not None]
    if len(choices) < len(operands) or prod(map(len, choices)) > _MAX_COMBINATIONS:
        return None
    results, fails = [], False
    for arguments in product(*choices):
        try:
            results.append(BUILTINS[op].function(*arguments))
            work.count(bulk(results[-1]) + (0 if op in _LOOKUPS else bulk(arguments)))
        except TypeError:
            fails = True
    return (one_of(results) if results else NEVER), fails
