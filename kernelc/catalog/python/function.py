"""Writes graph nodes as the statements and expressions of one Python function.

A derive, or a node that is used twice, gets a variable. Where its evaluation is certain, that is a
statement; inside a short circuit it is `:=`, and holds only as far as the short circuit guarantees.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from ...expression.builtins import BUILTINS
from ...expression.graph import Node, walk
from ...expression.types import BOOL, NAN
from ...planning.checks import refuse
from ...planning.values import truthy
from .source import ModuleSource, Names
from .spellings import Level, spell

Expression = tuple[str, Level]
_OPPOSITES = {"==": (" == ", " != "), "is undefined": (" is ", " is not ")}
_COMPARISONS = ("<", "<=", ">", ">=", "==", "sameShape", "is undefined")
_HINTS = {"numel": "count", "rank": "rank", "dim": "size", "*": "product", "ceilDiv": "groups"}


class FunctionWriter:
    def __init__(self, source: ModuleSource, roots: Iterable[Node], caller: FunctionWriter | None = None) -> None:
        self.source = source
        self.lines: list[str] = []
        self.names: Names = Names(caller.names.taken) if caller else Names()
        self.variables: dict[Node, str] = dict(caller.variables) if caller else {}
        """What can be relied on at the statement being written."""
        self.parameters: dict[str, None] = {}
        """The caller's variables that were used."""
        self._inherited = {*self.variables.values(), "target", "bound_attrs", "bound_args"}
        self._indent = "    "
        self._branch: dict[Node, str] | None = None
        """Inside a short circuit, what `:=` has bound so far."""
        roots = [_uncomputed(root) for root in roots]
        self._uses = Counter(roots)
        self._uses.update(
            _uncomputed(operand) for node in walk(roots) for operand in node.operands if node.op != "computed"
        )

    def line(self, text: str) -> None:
        self.lines.append(self._indent + text)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(header)
        outer = self._indent, self.variables
        self._indent, self.variables = self._indent + "    ", dict(self.variables)
        yield
        self._indent, self.variables = outer

    def use(self, name: str) -> str:
        if name in self._inherited:
            self.parameters[name] = None
        return name

    def expression(self, node: Node, level: Level = Level.CONDITIONAL) -> str:
        """An expression that binds at least as tightly as `level`. It may first write statements."""
        text, own = self._expression(_uncomputed(node))
        return text if own >= level else f"({text})"

    def variable(self, node: Node, hint: str = "") -> str:
        """Evaluate the node now, in a statement of its own."""
        node = _uncomputed(node)
        if node.is_constant or node in self.variables:
            return self.expression(node)
        branch, self._branch = self._branch, None
        if node.op == "holds":
            with self._short_circuit():
                test = " and ".join(map(self._clause, node.operands))
            name = self._name(node, hint)
            for line in ("try:", f"    {name} = {test}", "except TypeError:", f"    {name} = False"):
                self.line(line)
        else:
            text, _ = self._compute(node)
            self.line(f"{(name := self._name(node, hint))} = {text}")
        self._branch, self.variables[node] = branch, name
        return name

    def check(self, node: Node) -> None:
        """Evaluate a node for its failure."""
        if node.op == "or" and len(node.operands) == 2 and node.operands[1].op == "refuse":
            test, refusal = node.operands
            with self.block(f"if not {self.expression(test, Level.NOT)}:"):
                message, *values = map(self.expression, refusal.operands)
                self.line(
                    f"{self.source.imported(refuse)}({', '.join([self.source.define('message', message), *values])})"
                )
        else:
            self.variable(node)

    def _name(self, node: Node, hint: str = "") -> str:
        if node.op == "input":
            hint = node.value.name or {"target": "target_name", "byteLimit": "limit"}.get(node.value.kind, "limit_name")
        return self.names.name(node.name or hint or _HINTS.get(node.op, "value"))

    @contextmanager
    def _short_circuit(self) -> Iterator[None]:
        outer, self._branch = self._branch, dict(self._branch or {})
        yield
        self._branch = outer

    def _known(self, node: Node) -> str | None:
        name = self.variables.get(node) or (self._branch or {}).get(node)
        return name and self.use(name)

    def _expression(self, node: Node) -> Expression:
        if node.is_constant:
            # A sign binds tighter than any operator that a spelling uses.
            return self.source.constant(node.value, node.name or "constant"), Level.ATOM
        if known := self._known(node):
            return known, Level.ATOM
        if node.op == "holds" or node.name or (self._uses[node] > 1 and not self._is_cheap(node)):
            return self._bind(node)[0], Level.ATOM
        return self._compute(node)

    def _is_cheap(self, node: Node) -> bool:
        """Whether it reads better, and costs no more, written out each time."""
        if node.op == "input":
            return node.value.kind not in ("attr", "arg")
        operands = [
            inner for operand in node.operands for inner in (operand.operands if operand.op == "%" else [operand])
        ]
        return node.op in _COMPARISONS and all(
            each.is_constant or _uncomputed(each) in self.variables for each in operands
        )

    def _bind(self, node: Node) -> tuple[str, str]:
        """Text that evaluates the node, and text that uses its value again."""
        if node.is_constant or self._known(node):
            return (self.expression(node, Level.ATOM),) * 2
        # A derive that cannot fail may as well be computed early, which keeps it from being written twice.
        if self._branch is None or node.op == "holds" or (node.name and not node.fails):
            return (self.variable(node),) * 2
        text, _ = self._compute(node)
        self._branch[node] = name = self._name(node)
        return f"({name} := {text})", name

    def _compute(self, node: Node) -> Expression:
        if node.op == "input":
            return self._input(node), Level.ATOM
        if node.op in ("and", "or"):
            return self._logic(node.op, node.operands)
        if node.op == "if":
            condition = self._condition(node.operands[0])
            branches = []
            for operand, level in zip(node.operands[1:], (Level.OR, Level.CONDITIONAL), strict=True):
                with self._short_circuit():
                    branches.append(self.expression(operand, level))
            return f"{branches[0]} if {condition} else {branches[1]}", Level.CONDITIONAL
        if table := node.as_table():
            return self._table(node, table[0], dict(zip(table[0].type.values or (), table[1], strict=True)))
        if node.op == "not" and (inner := node.operands[0]).op in _OPPOSITES and not self._known(inner):
            plain, opposite = _OPPOSITES[inner.op]
            if plain in spell(inner).template:
                return self._spelled(inner, spell(inner).template.replace(plain, opposite))
        return self._spelled(node, spell(node).template)

    def _spelled(self, node: Node, template: str) -> Expression:
        spelling, first, again = spell(node), [], {}
        for position, operand in enumerate(node.operands):
            if f"{{again{position}}}" in template:
                text, again[f"again{position}"] = self._bind(_uncomputed(operand))
            else:
                text = self.expression(operand, spelling.operand_level) if f"{{{position}}}" in template else ""
            first.append(text)
        if "math." in template:
            self.source.standard("math")
        function = self.source.imported(BUILTINS[node.op].function) if "{call}" in template else ""
        return template.format(*first, **again, call=function), spelling.level

    def _input(self, node: Node) -> str:
        kind, name = node.value
        if kind in ("attr", "arg"):
            return f"{self.use(f'bound_{kind}s')}.get({name!a}, UNDEFINED)"
        member = {"target": "name", "byteLimit": "byte_limit", "byteLimitName": "byte_limit_name"}[kind]
        return f"{self.use('target')}.{member}"

    def _table(self, node: Node, key: Node, entries: Mapping[str, object]) -> Expression:
        subject = self.expression(key, Level.ATOM)
        if not node.type.only(BOOL):
            return f"{self.source.define(node.name or 'table', self.source.literal(entries))}[{subject}]", Level.ATOM
        true, false = ([ascii(name) for name, value in entries.items() if value is truth] for truth in (True, False))
        if 1 in (len(true), len(false)):
            return f"{subject} == {true[0]}" if len(true) == 1 else f"{subject} != {false[0]}", Level.COMPARISON
        return f"{subject} in {{{', '.join(true)}}}", Level.COMPARISON

    def _condition(self, node: Node) -> str:
        if node.type.kinds & NAN:  # Python thinks NaN true.
            return f"{self.source.imported(truthy)}({self.expression(node)})"
        return self.expression(node, Level.OR)

    def _clause(self, node: Node) -> str:
        return (
            self.expression(node, Level.AND) if node.type.only(BOOL) else f"{self.expression(node, Level.SUM)} is True"
        )

    def _logic(self, op: str, operands: tuple[Node, ...]) -> Expression:
        level, last = Level.AND if op == "and" else Level.OR, len(operands) - 1
        parts = [self._logic_operand(op, operands[0], level, not last)]
        with self._short_circuit():
            parts += [self._logic_operand(op, node, level, at == last) for at, node in enumerate(operands) if at]
        text = parts.pop()
        for part in reversed(parts):
            # A part that ends in `else` picks NaN out by hand, and takes all that follows as its other branch.
            text = f"({part} {text})" if part.endswith(" else") else f"{part} {op} {text}"
        return text, level

    def _logic_operand(self, op: str, node: Node, level: Level, is_last: bool) -> str:
        if is_last or not node.type.kinds & NAN:
            return self.expression(node, level)
        first, again = self._bind(_uncomputed(node))
        return f"{again} if {'not ' * (op == 'and')}{self.source.imported(truthy)}({first}) else"


def _uncomputed(node: Node) -> Node:
    return node.operands[0] if node.op == "computed" else node
