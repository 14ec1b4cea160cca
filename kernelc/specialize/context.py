"""What the parts of lowering share: checking formulas and defining derives."""

from collections.abc import Iterable, Mapping
from itertools import count

from ..diagnostics import Code, Report
from ..expression.builtins import FUNCTIONS
from ..expression.checker import CONSTANTS, check_formula
from ..expression.graph import Node
from ..expression.typed import Derive, Scope, Typed
from ..manifest.model import Formula, Manifest
from ..planning.values import Value
from .inputs import Inputs
from .program import Nodes

_RESERVED = frozenset(
    "shapes ranks tensorDtypes dtypes logicalDtypes present attrs args tunables repeat derive device env "
    "DISPATCH_FOLD_WIDTH constants source range loop namespace dict f16Ok".split()
).union(FUNCTIONS, CONSTANTS)


def may_fail(nodes: Iterable[Node]) -> Nodes:
    return tuple(dict.fromkeys(node for node in nodes if node.fails))


class Context:
    def __init__(self, manifest: Manifest, inputs: Inputs, report: Report) -> None:
        self.manifest = manifest
        self.inputs = inputs
        self.graph = inputs.graph
        self.report = report
        self.formulas: list[Typed] = []
        self.serials = count()
        self._tunable_names = manifest.tunable_names

    def check(self, formula: Formula, scope: Scope) -> Typed:
        self.formulas.append(typed := check_formula(formula, scope, self.report))
        return typed

    def apply(self, op: str, *operands: Node | Value) -> Node:
        """Like the graph's, but plain values become constants."""
        graph = self.graph
        return graph.apply(op, *(item if isinstance(item, Node) else graph.const(item) for item in operands))

    def require(self, condition: Node, message: str, *values: Node | Value) -> Node:
        return self.apply("or", condition, self.apply("refuse", message, *values))

    def with_tunables(self, scope: Scope, *layers: Mapping[str, Value]) -> Scope:
        values = {name: self.graph.literal(value) for layer in layers for name, value in layer.items()}
        return scope.with_namespace("tunables", values, sorted(self._tunable_names | values.keys()))

    def with_derives(self, scope: Scope, formulas: Mapping[str, Formula]) -> tuple[Scope, Nodes]:
        """The format evaluates derives eagerly, so those that can fail come back as checks."""
        derives, values = dict(scope.derives), []
        scope = scope._replace(derives=derives)
        for name, formula in formulas.items():
            typed = self.check(formula, scope)
            if name in _RESERVED or name in self.manifest.type_constraints:
                self.report.error(Code.RESERVED_NAME, f"a derive cannot be called `{name}`", formula.name_span)
                continue
            typed.node.name = typed.node.name or name
            derives[name] = Derive(name, typed, self.graph.apply("computed", typed.node))
            values.append(typed.node)
        return scope, may_fail(values)
