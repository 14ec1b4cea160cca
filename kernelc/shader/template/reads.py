"""Find what a template may read from its scope, and which macros it may call.

A macro sees the names of whoever calls it, so a name is read from the scope only if some chain
of calls reaches its use with nothing on the way certain to have bound it. Sets of names are bit
masks, because one is kept for every call site.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from jinja2 import nodes

ScopePath = tuple[str, ...]

# The parts of the scope whose members are tracked one by one.
NAMESPACES = frozenset(
    {"shapes", "ranks", "tensorDtypes", "dtypes", "logicalDtypes", "present"}
    | {"attrs", "args", "tunables", "repeat", "derive", "env"}
)
_OBJECT_METHODS = frozenset({"get", "items", "keys", "values", "dictsort"})


@dataclass(frozen=True)
class Usage:
    reads: dict[ScopePath, int]  # to the position of one place that reads it
    live_macros: frozenset[str]


@dataclass
class _Body:
    """The top level, or all the macros of one name."""

    free: int = 0
    bound_at_use: dict[str, int] = field(default_factory=dict)


def find_usage(template: nodes.Template) -> Usage:
    finder = _Finder()
    top = finder.body
    finder.walk(template.body, 0)
    macros = finder.walk_live_macros()
    _propagate([*reversed(macros.values()), top], macros)
    reads = {path: at for path, at in finder.paths.items() if top.free & finder.bit(path[0])}
    return Usage(reads, frozenset(macros))


def _propagate(bodies: list[_Body], macros: dict[str, _Body]) -> None:
    """Add to each body the free names of its callees that it leaves unbound."""
    calls = [
        (body, macros[name], ~bound) for body in bodies for name, bound in body.bound_at_use.items() if name in macros
    ]
    changed = True
    while changed:
        changed = False
        for caller, callee, unbound in calls:
            free = caller.free | callee.free & unbound
            changed |= free != caller.free
            caller.free = free


class _Finder:
    def __init__(self) -> None:
        self.body = _Body()
        self.paths: dict[ScopePath, int] = {}
        self._bits: dict[str, int] = {}
        self._used: set[str] = set()
        self._unwalked: defaultdict[str, list[nodes.Macro]] = defaultdict(list)

    def bit(self, name: str) -> int:
        return 1 << self._bits.setdefault(name, len(self._bits))

    def walk_live_macros(self) -> dict[str, _Body]:
        macros: defaultdict[str, _Body] = defaultdict(_Body)
        while live := sorted(self._unwalked.keys() & self._used):
            for name in live:
                self.body = macros[name]
                for macro in self._unwalked.pop(name):
                    self._callable(macro, 0)
        return macros

    def walk(self, statements: Iterable[nodes.Node], bound: int) -> int:
        """Visit statements, and return the names that are certain to be bound after them."""
        for statement in statements:
            match statement:
                case nodes.Output():
                    self._children(statement, bound)
                case nodes.If():
                    bound = self._branches(statement, bound)
                case nodes.Assign():
                    self._expression(statement.node, bound)
                    bound = self._bind(statement.target, bound)
                case nodes.AssignBlock():
                    bound = self._bind(statement.target, self.walk(statement.body, bound))
                case nodes.For():
                    self._loop(statement, bound)
                case nodes.Macro():
                    self._unwalked[statement.name].append(statement)
                    bound |= self.bit(statement.name)
                case nodes.CallBlock():
                    self._expression(statement.call, bound | self.bit("caller"))
                    self._callable(statement, bound)
                case nodes.FilterBlock():
                    bound = self.walk(statement.body, bound)
                    self._children(statement.filter, bound)
        return bound

    def _branches(self, statement: nodes.If, bound: int) -> int:
        bound_by_all = self.walk(statement.else_, bound)
        for arm in (statement, *statement.elif_):
            self._expression(arm.test, bound)
            bound_by_all &= self.walk(arm.body, bound)
        return bound_by_all

    def _loop(self, loop: nodes.For, bound: int) -> None:
        self._expression(loop.iter, bound)
        inside = self._bind(loop.target, bound)
        if loop.test is not None:
            self._expression(loop.test, inside)
        self.walk(loop.body, inside | self.bit("loop"))
        self.walk(loop.else_, bound)

    def _callable(self, definition: nodes.Macro | nodes.CallBlock, bound: int) -> None:
        for name in ("varargs", "kwargs", *(parameter.name for parameter in definition.args)):
            bound |= self.bit(name)
        for default in definition.defaults:
            self._expression(default, bound)
        self.walk(definition.body, bound)

    def _bind(self, target: nodes.Node, bound: int) -> int:
        if isinstance(target, nodes.Tuple):
            for item in target.items:
                bound = self._bind(item, bound)
        elif isinstance(target, nodes.Name):
            bound |= self.bit(target.name)
        return bound

    def _expression(self, node: nodes.Node, bound: int) -> None:
        if isinstance(node, nodes.Name):
            # A macro that is handed on as a value may be called anywhere.
            self._use(node, (node.name,), bound, bound_at_call=0)
        elif member := _member_access(node):
            namespace, key, other_operands = member
            self._use(namespace, (namespace.name, key), bound, bound_at_call=0)
            for operand in other_operands:
                self._expression(operand, bound)
        elif isinstance(node, nodes.Call) and isinstance(node.node, nodes.Name):
            self._use(node.node, (node.node.name,), bound, bound_at_call=bound)
            for argument in node.iter_child_nodes(exclude=("node",)):
                self._expression(argument, bound)
        elif not isinstance(node, nodes.TemplateData | nodes.Const):
            self._children(node, bound)

    def _children(self, node: nodes.Node, bound: int) -> None:
        for child in node.iter_child_nodes():
            self._expression(child, bound)

    def _use(self, node: nodes.Name, path: ScopePath, bound: int, bound_at_call: int) -> None:
        name, bit, uses = node.name, self.bit(node.name), self.body.bound_at_use
        self._used.add(name)
        uses[name] = uses.get(name, -1) & bound_at_call
        if not bound & bit:
            self.body.free |= bit
            self.paths.setdefault(path, node.lineno)


def _member_access(node: nodes.Node) -> tuple[nodes.Name, str, list[nodes.Expr]] | None:
    """Match the ways to ask a namespace for one member that is known before rendering."""
    owner: nodes.Node
    others: list[nodes.Expr] = []
    match node:
        case (
            nodes.Getattr(node=owner, attr=key)
            | nodes.Getitem(node=owner, arg=nodes.Const(value=str(key)))
            | nodes.Compare(expr=nodes.Const(value=str(key)), ops=[nodes.Operand(op="in" | "not in", expr=owner)])
            | nodes.Call(
                node=nodes.Name(name="has"),
                args=[owner, nodes.Const(value=str(key))],
                kwargs=[],
                dyn_args=None,
                dyn_kwargs=None,
            )
        ):
            if isinstance(node, nodes.Call):
                others = [node.node]
        case nodes.Call(
            node=nodes.Getattr(node=owner, attr="get"),
            args=[nodes.Const(value=str(key)), *others],
            kwargs=[],
            dyn_args=None,
            dyn_kwargs=None,
        ):
            pass
        case _:
            return None
    if isinstance(owner, nodes.Name) and owner.name in NAMESPACES and key not in _OBJECT_METHODS:
        return owner, key, others
    return None
