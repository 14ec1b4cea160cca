"""The plain interpreter of a graph. `explain` uses it, and the generated planners are tested against it."""

from collections.abc import Mapping

from ..planning.errors import FormulaError
from ..planning.values import Value, truthy
from .builtins import BUILTINS
from .graph import Input, Node
from .work import Work, bulk

_GROWING = frozenset(["+", "~", "fill", "reversedAxes", "|join", "|sort", "|reverse", "[:]", "prefix", "suffix"])
"""Operations that can make a long new list or string."""


class Evaluator:
    def __init__(self, inputs: Mapping[Input, Value], known: Mapping[Node, Value] | None = None) -> None:
        self.inputs = inputs
        self._values: dict[Node, Value] = dict(known or {})
        self._work = Work()

    def __call__(self, node: Node) -> Value:
        """The node's value. Raises FormulaError if it has none."""
        if node.op == "const":
            return node.value
        if node not in self._values:
            try:
                self._values[node] = self._compute(node)
            except FormulaError as error:
                self._values[node] = error
        value = self._values[node]
        if isinstance(value, FormulaError):
            raise value.with_traceback(None)
        return value

    def given(self, counter: Node, turn: int) -> Evaluator:
        """The evaluator for one turn of a repeat group. What does not depend on the turn is left to this one."""
        return _TurnEvaluator(self, counter, turn)

    def _compute(self, node: Node) -> Value:
        match node.op:
            case "input":
                return self.inputs[node.value]
            case "if":
                condition, then, otherwise = node.operands
                return self(then if truthy(self(condition)) else otherwise)
            case "and" | "or":
                for operand in node.operands:
                    value = self(operand)
                    if truthy(value) == (node.op == "or"):
                        break
                return value
            case "holds":
                try:
                    return all(self(clause) is True for clause in node.operands)
                except FormulaError:
                    return False
        arguments = []
        for operand in node.operands:
            arguments.append(self(operand))  # A comprehension would cost a frame for each level.
        result = BUILTINS[node.op].function(*arguments)
        if node.op in _GROWING:
            self._work.count(bulk(result))
        return result


class _TurnEvaluator(Evaluator):
    def __init__(self, outer: Evaluator, counter: Node, turn: int) -> None:
        super().__init__(outer.inputs, {counter: turn})
        self._outer = outer
        self._work = outer._work
        self._counter = counter

    def _compute(self, node: Node) -> Value:
        return super()._compute(node) if node.inputs & self._counter.inputs else self._outer(node)
