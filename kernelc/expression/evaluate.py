"""The plain interpreter of a graph. `explain` uses it, and the generated planners are tested against it."""

from collections.abc import Mapping

from ..planning.errors import FormulaError
from ..planning.values import Value, truthy
from .builtins import BUILTINS
from .graph import Input, Node
from .work import Work, bulk

_GROWING = frozenset(["+", "~", "fill", "reversedAxes", "|join", "|sort", "|reverse", "[:]", "prefix", "suffix"])
"""Operations that can make a long new list or string."""
_UNKNOWN: Value = object()


class Evaluator:
    def __init__(self, inputs: Mapping[Input, Value], known: Mapping[Node, Value] | None = None) -> None:
        self.inputs = inputs
        self._values: dict[Node, Value] = dict(known or {})
        self._work = Work()

    def value_of(self, node: Node) -> Value:
        """Raises FormulaError if the node has no value."""
        if node.op == "const":
            return node.value
        value = self._values.get(node, _UNKNOWN)
        if value is _UNKNOWN:
            try:
                value = self._compute(node)
            except FormulaError as error:
                value = error
            self._values[node] = value
        if isinstance(value, FormulaError):
            raise value.with_traceback(None)
        return value

    # The recursion calls the method by name, which Python does much faster than calling an object.
    __call__ = value_of

    def given(self, counter: Node, turn: int) -> Evaluator:
        """The evaluator for one turn of a repeat group. What does not depend on the turn is left to this one."""
        return _TurnEvaluator(self, counter, turn)

    def _input(self, source: Input) -> Value:
        return self.inputs[source]

    def _compute(self, node: Node) -> Value:
        match node.op:
            case "input":
                return self._input(node.value)
            case "if":
                condition, then, otherwise = node.operands
                return self.value_of(then if truthy(self.value_of(condition)) else otherwise)
            case "and" | "or":
                for operand in node.operands:
                    value = self.value_of(operand)
                    if truthy(value) == (node.op == "or"):
                        break
                return value
            case "holds":
                try:
                    return all(self.value_of(clause) is True for clause in node.operands)
                except FormulaError:
                    return False
        arguments = [self.value_of(operand) for operand in node.operands]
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
