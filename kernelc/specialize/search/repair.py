"""Finds one change to a request that brings a node nearer to a wanted value.

This is propagation-based local search: the wish is handed down the graph, each operation inverted on
the present values of its other operands, until it reaches a variable of the request.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from random import Random

from ...expression.builtins import BUILTINS, CHECKS
from ...expression.graph import Input, Node
from ...expression.types import ANY, BOOL, INT, LIST, MISSING, NUMBER, STRING
from ...planning.checks import FOLD_WIDTH
from ...planning.errors import FormulaError, LimitError
from ...planning.values import UNDEFINED, Value, narrow, to_text, truthy
from .inverses import FAILED, NUMERIC, STRUCTURAL, Changes, is_finite, neighbours
from .space import INFERRED, State

Move = tuple[Input, Value]
_MAX_VISITS = 120
_KINDS = {int: INT, tuple: LIST, str: STRING, bool: BOOL, type(UNDEFINED): MISSING}


def _same(a: Value, b: Value) -> bool:
    return bool(a == b) and (a.__class__ is bool) == (b.__class__ is bool)


class Repair:
    def __init__(self, state: State, random: Random, preferences: dict[Node, list[Node]]) -> None:
        self._state = state
        self._space = state.space
        self._random = random
        self._preferences = preferences
        """The order in which to try each `or`'s alternatives. It outlives a move, as one may take many moves."""
        self._visits = 0

    def truth(self, node: Node, wanted: bool) -> Iterator[Move]:
        """Moves that might make the node truthy, or falsy."""
        if node.type.kinds & BOOL and node.op != "input":
            return self.moves(node, wanted)
        present = self._state.attempt(node)
        samples = (True, False) if node.type.only(BOOL) else ((1,), ()) if isinstance(present, tuple) else (1, 0)
        return self.moves(node, samples[not wanted])

    def moves(self, node: Node, wanted: Value) -> Iterator[Move]:
        """Moves towards `wanted`, the likeliest first. If it is FAILED, moves that might stop the node failing."""
        self._visits += 1
        if not node.inputs or self._visits > _MAX_VISITS:
            return
        present = self._state.attempt(node)
        if is_finite(wanted) and node.type.kinds & NUMBER:
            wanted = narrow(float(max(node.type.low, min(wanted, node.type.high))))
        if _same(present, wanted):
            return
        match node.op:
            case "input":
                yield from self._variable(node.value, wanted, present)
            case "computed":
                yield from self.moves(node.operands[0], wanted)
            case "not" if wanted is not FAILED:
                yield from self.truth(node.operands[0], not wanted)
            case "and" | "or" | "holds":
                yield from self._logic(node, wanted)
            case "if":
                yield from self._conditional(node, wanted)
            case _:
                yield from self._operation(node, wanted, FAILED if isinstance(present, FormulaError) else present)

    def _variable(self, source: Input, wanted: Value, present: Value) -> Iterator[Move]:
        space = self._space
        if source.kind == "givenShape":
            source = Input("shape", source.name)
        if source not in space.defaults and source.kind != "counter":
            return
        if source.kind == "shape" and source.name in space.inferences and wanted is not UNDEFINED:
            if present is not UNDEFINED:
                yield from self.moves(space.inferences[source.name], wanted)
            elif self._state.variables[source] is UNDEFINED:
                yield source, INFERRED
            return
        if source.kind == "shape" and present is UNDEFINED:
            # An optional tensor is mostly shaped like another, or like its last axis.
            others = [shape for v, shape in self._state.variables.items() if v.kind == "shape" and shape]
            like = self._random.choice(others or [(1,)])
            wanted = self._random.choice((wanted, like, like, like[-1:]))
        if space.admits(source, wanted):
            yield source, wanted
        elif present is UNDEFINED:
            yield source, space.sample(source)

    def _logic(self, node: Node, wanted: Value) -> Iterator[Move]:
        stop_at, operands = node.op == "or", node.operands
        if wanted.__class__ is bool and wanted == stop_at:  # Any one operand can settle it.
            if node not in self._preferences or self._random.random() < 0.05:
                self._preferences[node] = self._shuffled(operands)
            for operand in self._preferences[node]:
                yield from self.truth(operand, wanted)
            return
        attempt = self._state.attempt
        stopped = (
            position
            for position, operand in enumerate(operands)
            if isinstance(value := attempt(operand), FormulaError) or truthy(value) == stop_at
        )
        position = next(stopped, len(operands) - 1)
        if wanted.__class__ is bool:  # Every operand must agree. Later ones are sometimes the way round the first.
            later = list(stopped) if self._random.random() < 0.2 else []
            yield from self.truth(operands[self._random.choice([position, *later])], wanted)
        elif wanted is FAILED:
            yield from self.moves(operands[position], FAILED)
            for earlier in operands[:position]:
                yield from self.truth(earlier, stop_at)
        else:
            for operand in self._shuffled(operands[: position + 1]):
                yield from self.moves(operand, wanted)

    def _conditional(self, node: Node, wanted: Value) -> Iterator[Move]:
        condition, then, otherwise = node.operands
        outcome = self._state.attempt(condition)
        if isinstance(outcome, FormulaError):
            yield from self.moves(condition, FAILED)
            return
        taken, other = (then, otherwise) if truthy(outcome) else (otherwise, then)
        ways = [self.moves(taken, wanted)]
        if other.inputs or wanted is FAILED or _is_nearer(other.value, self._state.attempt(taken), wanted):
            first = self._random.random() < (0.2 if other.inputs else 0.5)
            ways.insert(0 if first else 1, self.truth(condition, not truthy(outcome)))
        for way in ways:
            yield from way

    def _operation(self, node: Node, wanted: Value, present: Value) -> Iterator[Move]:
        values = [self._state.attempt(operand) for operand in node.operands]
        for operand, value in zip(node.operands, values, strict=True):
            if isinstance(value, FormulaError):
                yield from self.moves(operand, FAILED)
                return
        try:
            inverted = list(self._inverted(node, FAILED if present is FAILED else wanted, present, values))
        except ArithmeticError, TypeError, ValueError:
            inverted = []  # A faulty manifest can put any value anywhere, and inverses expect sensible ones.
        for position, value in self._shuffled(inverted):
            yield from self.moves(node.operands[position], value)
        if not inverted or node.op in _ALSO_GUESSED or self._random.random() < 0.1:
            for position, value in self._guessed(node, wanted, present, values):
                yield from self.moves(node.operands[position], value)

    def _inverted(self, node: Node, wanted: Value, present: Value, values: list[Value]) -> Changes:
        op, random = node.op, self._random
        if op in STRUCTURAL and isinstance(values[0], tuple):
            if wanted is not FAILED or op in _MENDED:
                yield from STRUCTURAL[op](random, wanted, present, *values)
        elif op in NUMERIC and (broken := [at for at, value in enumerate(values) if not is_finite(value)]):
            yield from ((position, 1) for position in broken)
        elif op in NUMERIC and (is_finite(wanted) or wanted.__class__ is bool):
            yield from NUMERIC[op](random, wanted, present, *values)
        elif wanted is FAILED:
            return
        elif op == "==" and wanted is True:
            yield from ((0, values[1]), (1, values[0]))
        elif op == "~" and isinstance(wanted, str):
            lefts, rights = (
                operand.type.values or [value] for operand, value in zip(node.operands, values, strict=True)
            )
            for pair in product(lefts, rights):
                yield from enumerate(pair) if "".join(map(to_text, pair)) == wanted else ()
        elif op == "list" and isinstance(wanted, tuple):
            yield from enumerate(wanted[: len(values)])
        elif op == "fill" and isinstance(wanted, tuple):
            yield 1, len(wanted)
        elif op == "|default":
            yield from [(0, wanted), (1, wanted)][: 2 if values[0] is UNDEFINED else 1]
        elif op == "is integer" and is_finite(values[0]):
            yield from ((0, int(values[0]) + step) for step in ((0, 1) if wanted else (0.25, 0.5, -0.25)))
        elif op == "foldedGrid" and isinstance(wanted, tuple):
            yield 0, (wanted[1] - 1) * FOLD_WIDTH + wanted[0]
        elif op in CHECKS:
            yield 0, wanted

    def _guessed(self, node: Node, wanted: Value, present: Value, values: list[Value]) -> Changes:
        """Try other values for each operand in turn, on this operation alone."""
        function = BUILTINS[node.op].function
        for position in self._shuffled([at for at, operand in enumerate(node.operands) if operand.inputs]):
            known, others = node.operands[position].type, [*values[:position], *values[position + 1 :]]
            hints = others if wanted is FAILED or wanted.__class__ is bool else [wanted, *others]
            candidates = known.values or known.few_values() or neighbours(self._random, values[position], hints)
            found = 0
            for candidate in self._shuffled(candidates):
                if not known.kinds & _KINDS.get(candidate.__class__, ANY):
                    continue
                try:
                    result = function(*values[:position], candidate, *values[position + 1 :])
                except TypeError, LimitError:
                    continue
                if present is FAILED or _is_nearer(result, present, wanted):
                    yield position, candidate
                    if (found := found + 1) == 3:
                        break

    def _shuffled(self, items: Sequence[Value]) -> list[Value]:
        items = list(items)
        self._random.shuffle(items)
        return items


_ALSO_GUESSED = frozenset({"dim", "[]", "inner", "outer", "rows", "isUniqueIntList"})
"""Their inverses change only the list, though another axis or bound may serve as well."""
_MENDED = frozenset({"broadcastShape", "matmulShape", "permuteShape", "asShape", "asScratchShape"})
"""Their inverses know how to stop them failing."""


def _is_nearer(result: Value, present: Value, wanted: Value) -> bool:
    if is_finite(result) and is_finite(wanted):
        return not is_finite(present) or (result - present) * (wanted - present) > 0
    if isinstance(result, tuple) and isinstance(wanted, tuple) and isinstance(present, tuple):
        return _mismatches(result, wanted) < _mismatches(present, wanted)
    return _same(result, wanted)


def _mismatches(a: tuple[Value, ...], b: tuple[Value, ...]) -> int:
    return abs(len(a) - len(b)) * 16 + sum(x != y for x, y in zip(a, b, strict=False))
