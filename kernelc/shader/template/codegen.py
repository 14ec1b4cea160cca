"""Jinja's code generator, changed where the reference scopes names or treats values differently.

    {% for i in range(n) %}{{ i }}{% endfor %}      scope_1 = runtime.enter(scope_0)
                                                    t_2 = runtime.loop_items(environment.call(scope_0, ...))
                                                    for _ in runtime.iterate(scope_1, 'i', t_2, 14, False):
                                                        t_1.extend((printed(scope_1['i']),))

A template's names and strings reach the generated Python only through `repr`.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from jinja2 import Environment, nodes
from jinja2.compiler import CodeGenerator, Frame, find_undeclared

from .syntax import Syntax


class _Loop(NamedTuple):
    """Where `break` and `continue` must cut the output back to."""

    buffer: str | None
    mark: str


def _scope(frame: Frame) -> str:
    return f"scope_{frame.symbols.level}"


def _spelling(node: nodes.Node) -> str:
    """A member access as a message names it."""
    match node:
        case nodes.Name(name=name):
            return name
        case nodes.Getattr(node=owner, attr=key) | nodes.Getitem(node=owner, arg=nodes.Const(value=str(key))):
            return f"{_spelling(owner)}.{key[:80]}"
        case nodes.Getitem(node=owner, arg=index):
            return f"{_spelling(owner)}[{_spelling(index)}]"
    return str(node.value) if isinstance(node, nodes.Const) and isinstance(node.value, int) else "..."


class DialectGenerator(CodeGenerator):
    join_function = "runtime.join"
    filter_function = "apply_filter"

    def __init__(self, environment: Environment, syntax: Syntax, live_macros: frozenset[str]) -> None:
        # The optimizer folds constants by Python's rules.
        super().__init__(environment, None, None, optimized=False)
        self.syntax = syntax
        self._live_macros = live_macros
        self._loop: _Loop | None = None

    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        frame = Frame(nodes.EvalContext(self.environment))
        self.writeline(f"def root({_scope(frame)}):")
        self._function_body(node.body, frame)

    def _function_body(self, body: Iterable[nodes.Node], frame: Frame) -> None:
        enclosing_loop, self._loop = self._loop, None
        self.indent()
        self.writeline(f"return {self._captured(body, frame)}")
        self.outdent()
        self._loop = enclosing_loop

    def _captured(self, body: Iterable[nodes.Node], frame: Frame) -> str:
        """Run statements in the same scope with a buffer of their own; return the code for its text."""
        frame = frame.copy()
        self.buffer(frame)
        self.blockvisit(body, frame)
        return f"{self.join_function}({frame.buffer})"

    def _code(self, frame: Frame, *parts: str | nodes.Node) -> None:
        for part in parts:
            if isinstance(part, str):
                self.write(part)
            else:
                self.visit(part, frame)

    def _sequence(self, items: Iterable[nodes.Node], frame: Frame) -> None:
        for item in items:
            self._code(frame, item, ", ")

    # Statements

    def visit_Output(self, node: nodes.Output, frame: Frame) -> None:
        self.writeline(f"{frame.buffer}.extend((")
        for child in node.nodes:
            self.newline(child)
            self.write_piece(child, frame)
            self.write(",")
        self.write("))")

    def write_piece(self, node: nodes.Expr, frame: Frame) -> None:
        if isinstance(node, nodes.TemplateData):
            self.write(repr(node.data))
        else:
            self._code(frame, "printed(", node, ")")

    def visit_Assign(self, node: nodes.Assign, frame: Frame) -> None:
        self._assign(node, node.node, frame)

    def visit_AssignBlock(self, node: nodes.AssignBlock, frame: Frame) -> None:
        self._assign(node, self._captured(node.body, frame), frame)

    def _assign(self, node: nodes.Assign | nodes.AssignBlock, value: nodes.Node | str, frame: Frame) -> None:
        self.newline(node)
        if isinstance(node.target, nodes.Tuple):
            self._sequence(node.target.items, frame)
            self._code(frame, "= runtime.unpacked(", value, f", {len(node.target.items)})")
        else:
            self._code(frame, node.target, " = ", value)

    def visit_FilterBlock(self, node: nodes.FilterBlock, frame: Frame) -> None:
        self.writeline(f"filtered = {self._captured(node.body, frame)}", node)
        self.visit(nodes.Output([node.filter]), frame)

    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        inner, weight = frame.inner(), self.syntax.weights[node.lineno]
        scope, items, mark, unfinished = _scope(inner), *(self.temporary_identifier() for _ in range(3))
        names = tuple(name.name for name in node.target.find_all(nodes.Name))
        target = node.target.name if isinstance(node.target, nodes.Name) else names

        self.writeline(f"{scope} = runtime.enter({_scope(frame)})", node)
        self.writeline(f"{items} = runtime.loop_items(")
        self._code(frame, node.iter, ")")
        if node.test is not None:
            self.writeline(f"{items} = runtime.select({scope}, {target!r}, {items}, {weight}, lambda {scope}: ")
            self._code(inner, node.test, ")")
        self.writeline(f"{unfinished} = True")
        self.writeline(
            f"for _ in runtime.iterate({scope}, {target!r}, {items}, {weight}, {'loop' in self.syntax.names}):"
        )
        self.indent()
        self.writeline(f"{mark} = len({frame.buffer})")
        enclosing_loop, self._loop = self._loop, _Loop(frame.buffer, mark)
        self.blockvisit(node.body, inner)
        self._loop = enclosing_loop
        self.writeline(f"{unfinished} = False")
        self.outdent()
        if node.else_:
            self.writeline(f"if {unfinished}:")
            self.indent()
            self.blockvisit(node.else_, inner)
            self.outdent()

    def visit_Break(self, node: nodes.Break, frame: Frame) -> None:
        self._leave_iteration("break", node)

    def visit_Continue(self, node: nodes.Continue, frame: Frame) -> None:
        self._leave_iteration("continue", node)

    def _leave_iteration(self, keyword: str, node: nodes.Node) -> None:
        """The reference drops whatever an unfinished iteration has written."""
        if self._loop is None:
            self.fail(f"`{keyword}` must be inside a loop of the same macro", node.lineno)
        self.writeline(f"del {self._loop.buffer}[{self._loop.mark}:]", node)
        self.writeline(keyword)

    def visit_Macro(self, node: nodes.Macro, frame: Frame) -> None:
        if node.name in self._live_macros:
            self.writeline(f"{_scope(frame)}[{node.name!r}] = {self._define(node, node.name, frame)}")

    def visit_CallBlock(self, node: nodes.CallBlock, frame: Frame) -> None:
        body = self._define(node, "caller", frame)
        self.writeline(f"{frame.buffer}.append(runtime.call_with_block({body}, {_scope(frame)}, ", node)
        self.visit(node.call.node, frame)
        self.signature(node.call, frame)
        self.write("))")

    def _define(self, node: nodes.Macro | nodes.CallBlock, name: str, frame: Frame) -> str:
        """Write the body's function; return the code that makes a `Macro` of it."""
        inner = frame.inner()
        parameters = tuple(parameter.name for parameter in node.args)
        self.writeline(f"def macro({_scope(inner)}, omitted):", node)
        self.indent()
        for parameter, default in zip(parameters[len(parameters) - len(node.defaults) :], node.defaults, strict=True):
            self.writeline(f"if {parameter!r} in omitted: {_scope(inner)}[{parameter!r}] = ")
            self.visit(default, inner)
        self.outdent()
        self._function_body(node.body, inner)
        special = self.syntax.names.intersection(("varargs", "kwargs")).difference(parameters)
        collects = tuple(sorted(find_undeclared(node.body, special))) if special else ()
        return f"runtime.Macro({name!r}, macro, {parameters!r}, {collects!r}, {self.syntax.weights[node.lineno]})"

    # Expressions. Arithmetic needs nothing here: the sandbox intercepts it.

    def visit_Name(self, node: nodes.Name, frame: Frame) -> None:
        self.write(f"{_scope(frame)}[{node.name!r}]")

    def visit_NSRef(self, node: nodes.NSRef, frame: Frame) -> None:
        self.write(f"runtime.members_of({_scope(frame)}[{node.name!r}])[{node.attr!r}]")

    def visit_Const(self, node: nodes.Const, frame: Frame) -> None:
        value = node.value
        if isinstance(value, float):
            self.write(f"{'WideInteger' if value.__class__ is not float else 'float'}('{value!r}')")
        else:
            self.write(repr(value))

    def visit_List(self, node: nodes.List, frame: Frame) -> None:
        self.write("(")
        self._sequence(node.items, frame)
        self.write(")")

    def visit_Tuple(self, node: nodes.Tuple, frame: Frame) -> None:
        self._code(frame, "TupleLiteral(", nodes.List(node.items), ")")

    def visit_Dict(self, node: nodes.Dict, frame: Frame) -> None:
        self._code(frame, "runtime.record(*", nodes.List([nodes.List([p.key, p.value]) for p in node.items]), ")")

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        self._code(frame, "environment.binop_table['~'](", node.nodes[0], ", ", node.nodes[1], ")")

    def visit_Compare(self, node: nodes.Compare, frame: Frame) -> None:
        (operand,) = node.ops
        self._code(frame, f"environment.binop_table[{operand.op!r}](", node.expr, ", ", operand.expr, ")")

    def visit_CondExpr(self, node: nodes.CondExpr, frame: Frame) -> None:
        self._code(frame, "(", node.expr1, " if ", node.test, " else ", node.expr2 or "BLANK", ")")

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        self._code(frame, "member(", node.node, f", {node.attr!r}, {_spelling(node)!r})")

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        if isinstance(node.arg, nodes.Slice):
            start, stop, step = (bound or "BLANK" for bound in (node.arg.start, node.arg.stop, node.arg.step))
            self._code(frame, "sliced(", node.node, ", ", start, ", ", stop, ", ", step, ")")
        else:
            self._code(frame, "member(", node.node, ", ", node.arg, f", {_spelling(node)!r})")

    def visit_Filter(self, node: nodes.Filter, frame: Frame) -> None:
        self._code(frame, f"{self.filter_function}({node.name!r}, ", node.node or "filtered")
        self.signature(node, frame)
        self.write(")")

    def visit_Test(self, node: nodes.Test, frame: Frame) -> None:
        self._code(frame, f"find_test({node.name!r})(", node.node, ")")

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        self._code(frame, f"environment.call({_scope(frame)}, ", node.node)
        self.signature(node, frame)
        self.write(")")

    def signature(self, node: nodes.Call | nodes.Filter | nodes.Test, frame: Frame, extra_kwargs: Any = None) -> None:
        for argument in node.args:
            self._code(frame, ", ", argument)
        if node.dyn_args is not None:
            self._code(frame, ", *runtime.unpacked(", node.dyn_args, ")")
        if node.kwargs or node.dyn_kwargs is not None:
            pairs = nodes.List([nodes.List([nodes.Const(keyword.key), keyword.value]) for keyword in node.kwargs])
            self._code(frame, ", **runtime.keywords(", pairs, ", ", node.dyn_kwargs or "{}", ")")
