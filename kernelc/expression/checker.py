"""Checks a formula against its scope and lowers it to the graph, in one pass.

Only what is wrong for every request is an error. An operand that may be undefined or null is let
through, because manifests rely on such values reaching derives that are then not used.
"""

from collections.abc import Iterable

from ..diagnostics import Code, CompileError, Diagnostic, Report, Span
from ..limits import MAX_DERIVE_DEPTH, MAX_FORMULA_CHARACTERS, MAX_FORMULA_DEPTH, MAX_FORMULA_PARTS
from ..manifest.located import Located
from ..planning.errors import LimitError
from ..planning.signature import suggestion
from ..planning.values import UNDEFINED
from .builtins import BUILTINS, FUNCTIONS
from .comparisons import check_candidate, check_equality
from .graph import Input, Node
from .labels import has_integer_label, is_labelled_by_value, prints_float_label
from .parser import FormulaSyntaxError, parse
from .syntax import Call, Filter, Literal, Name, Operation, Syntax, Test
from .typed import Scope, Typed
from .types import ANYTHING, NULLISH, NUMBER, SCALAR, describe_kinds
from .work import OverworkError

CONSTANTS = {"true": True, "false": False, "none": None, "True": True, "False": False, "None": None}
_MEMBER_KINDS = {
    **dict.fromkeys(("shapes", "ranks", "tensorDtypes", "present"), "port"),
    **dict.fromkeys(("dtypes", "logicalDtypes"), "type variable"),
    **{"attrs": "attribute", "args": "arg", "tunables": "tunable", "derive": "derive", "repeat": "repeat index"},
}
_METHOD_NAMES = ("get", "items", "keys", "values", "dictsort", "has")
_FILTERS = [name[1:] for name in BUILTINS if name.startswith("|")] + ["string"]
_TESTS = [name[3:] for name in BUILTINS if name.startswith("is ")] + ["defined", "even", "true", "false"]
_OPTIONAL_PARENTHESES = ("int", "float", "join", "sort")


def check_formula(formula: Located, scope: Scope, report: Report) -> Typed:
    """A faulty formula is reported, and stands for any value so that no further faults follow from it."""
    graph, value = scope.graph, formula.value
    try:
        if graph.parts_checked > MAX_FORMULA_PARTS:
            raise OverworkError(f"the op's formulas have over {MAX_FORMULA_PARTS:,} parts in all")
        if isinstance(value, str):
            if len(value) > MAX_FORMULA_CHARACTERS:
                raise LimitError(f"the formula is over the limit of {MAX_FORMULA_CHARACTERS} characters")
            typed = _Checker(formula, scope, report).check(parse(value))
        elif isinstance(value, list):
            items = tuple(check_formula(item, scope, report) for item in value)
            typed = Typed(graph.apply("list", *(item.node for item in items)), formula, None, items)
        elif isinstance(value, dict):
            items = tuple(check_formula(item, scope, report) for item in value.values())
            parts = [part for key, item in zip(value, items, strict=True) for part in (graph.const(key), item.node)]
            typed = Typed(graph.apply("object", *parts), formula, None, items)
        else:
            typed = Typed(graph.literal(value), formula)
        if typed.node.depth <= MAX_DERIVE_DEPTH:
            return typed
        raise LimitError(f"with its derives written out, the formula nests past the limit of {MAX_DERIVE_DEPTH}")
    except FormulaSyntaxError as error:
        report.error(Code.FORMULA_SYNTAX, str(error), formula.span_of(error.offset, error.offset + 1))
    except LimitError as error:
        if isinstance(error, OverworkError):
            raise CompileError(Diagnostic(Code.LIMIT_EXCEEDED, str(error), formula.span)) from None
        report.error(Code.LIMIT_EXCEEDED, str(error), formula.span)
    return Typed(unknown_value(scope), formula)


def unknown_value(scope: Scope) -> Node:
    return scope.graph.input(Input("unknown"), ANYTHING)


def mentioned_names(formula: Located) -> set[str]:
    """The bare names in a formula, whether or not it checks."""
    if not isinstance(formula.value, str):
        items = formula.value.values() if isinstance(formula.value, dict) else formula.value
        return set().union(*map(mentioned_names, items)) if isinstance(formula.value, (list, dict)) else set()
    try:
        pending, names = [parse(formula.value[:MAX_FORMULA_CHARACTERS])], set()
    except FormulaSyntaxError:
        return set()
    while pending:
        syntax = pending.pop()
        if isinstance(syntax, Name):
            names.add(syntax.name)
        elif not isinstance(syntax, Literal):
            pending += (syntax.callee, *syntax.operands) if isinstance(syntax, Call) else syntax.operands
    return names


class _Checker:
    def __init__(self, formula: Located, scope: Scope, report: Report) -> None:
        self._formula = formula
        self._scope = scope
        self._graph = scope.graph
        self._report = report
        self._depth = 0
        self._probed: set[tuple[str, str]] = set()
        """Members whose existence the formula has asked about, and may then go on to use."""

    def check(self, syntax: Syntax, may_be_missing: bool = False) -> Typed:
        """`may_be_missing`: the formula is asking whether this exists, so an undeclared member is no slip."""
        self._depth += 1
        self._graph.parts_checked += 1
        if self._depth > MAX_FORMULA_DEPTH:
            raise LimitError(f"the formula nests past the limit of {MAX_FORMULA_DEPTH}")
        match syntax:
            case Literal():
                typed = self._typed(syntax, self._graph.literal(syntax.value))
            case Name():
                typed = self._name(syntax)
            case Operation(operator="[]"):
                typed = self._member(syntax, may_be_missing)
            case Operation():
                typed = self._operation(syntax)
            case Call():
                typed = self._call(syntax)
            case Filter():
                typed = self._filter(syntax)
            case Test():
                typed = self._test(syntax)
        self._depth -= 1
        return typed

    def _typed(self, syntax: Syntax, node: Node, operands: Iterable[Typed] = ()) -> Typed:
        return Typed(node, self._formula, syntax, tuple(operands))

    def _span(self, syntax: Syntax) -> Span:
        return self._formula.span_of(syntax.start, syntax.end)

    def _fault(self, code: Code, message: str, syntax: Syntax, operands: Iterable[Typed] = ()) -> Typed:
        self._report.error(code, message, self._span(syntax))
        # It must not pass for the operation that was written, whose operands it may lack.
        return self._typed(Name(syntax.start, syntax.end, ""), unknown_value(self._scope), operands)

    def _name(self, syntax: Name) -> Typed:
        name, scope = syntax.name, self._scope
        if node := self._graph.const(CONSTANTS[name]) if name in CONSTANTS else scope.look_up(name):
            return Typed(node, self._formula, syntax, (), scope.derives.get(name))
        if name in FUNCTIONS or name == "f16Ok":
            return self._fault(Code.UNSUPPORTED_FORMULA, f"`{name}` is a function, and can only be called", syntax)
        homes = [space for space, members in scope.members.items() if name in members]
        hint = suggestion(name, [*scope.derives, *scope.names, *CONSTANTS])
        if homes or name == "null":
            hint = f"; did you mean `{f'{homes[0]}.{name}' if homes else 'none'}`?"
        return self._fault(Code.UNKNOWN_NAME, f"unknown name `{name}`{hint}", syntax)

    def _member(self, syntax: Operation, may_be_missing: bool) -> Typed:
        base, key = syntax.operands
        name = key.value if isinstance(key, Literal) and isinstance(key.value, str) else None
        if isinstance(base, Name) and base.name == "derive" and name and name in self._scope.derives:
            return self._name(Name(syntax.start, syntax.end, name))
        operands = self.check(base), self.check(key)
        if name is not None and (known := self._declared_members(operands[0])) is not None:
            if may_be_missing:
                self._probed.add((operands[0].text, name))
            if name not in known and (operands[0].text, name) not in self._probed:
                what = _MEMBER_KINDS.get(operands[0].text, f"member of `{operands[0].text}`")
                return self._fault(
                    Code.UNKNOWN_NAME, f"unknown {what} `{name}`{suggestion(name, known)}", key, operands
                )
        elif name in _METHOD_NAMES:
            return self._fault(
                Code.UNSUPPORTED_FORMULA, f"`{name}` may be a method, which must be called", key, operands
            )
        return self._apply(syntax, "[]", operands, [operands[0].node, self._index(operands[1])])

    def _declared_members(self, base: Typed) -> Iterable[str] | None:
        if base.text == "derive":
            return self._scope.derives
        return self._scope.members.get(base.text)

    def _index(self, typed: Typed) -> Node:
        """The value, failing if it is a number with the float label."""
        graph = self._graph
        if not typed.node.type.kinds & NUMBER:
            return typed.node
        label = self._label(typed)
        if label is graph.apply("is integer", typed.node):
            return typed.node  # Indexing makes this check itself.
        message = f"`{typed.text}` is a float, where an integer is needed; use `//` or `floor`"
        if label.is_exactly(False) and typed.syntax and typed.node.type.only(NUMBER):
            return self._fault(Code.OPERAND_TYPE, message, typed.syntax).node
        accepted = graph.apply("or", graph.apply("not", graph.apply("is number", typed.node)), label)
        return graph.apply("if", accepted, typed.node, graph.apply("refuse", graph.const(message)))

    def _label(self, typed: Typed) -> Node:
        assert typed.syntax
        message = "cannot tell whether this is an integer or a float; pass it through `floor`"
        return (
            has_integer_label(typed, self._graph) or self._fault(Code.UNSUPPORTED_FORMULA, message, typed.syntax).node
        )

    def _operation(self, syntax: Operation) -> Typed:
        operator, parts = syntax.operator, syntax.operands
        if operator == "tuple":
            return self._fault(Code.UNSUPPORTED_FORMULA, "a tuple may only follow `in`; write a list", syntax)
        if operator == "in" and isinstance(parts[1], Operation) and parts[1].operator == "tuple":
            parts = parts[0], parts[1]._replace(operator="list")
        operands = tuple(map(self.check, parts))
        if operator == "[:]":
            return self._apply(syntax, operator, operands, [operands[0].node, *map(self._index, operands[1:])])
        if operator in ("~", "+", "==", "!=") and prints_float_label(operator, *operands):
            message = 'a float prints as `2.0` inside a list, which a manifest cannot express here; use `| join(",")`'
            return self._fault(Code.UNSUPPORTED_FORMULA, message, syntax, operands)
        typed = self._apply(syntax, "==" if operator == "!=" else operator, operands)
        if operator in ("==", "!="):
            check_equality(typed, self._report)
        elif operator == "in":
            for candidate in operands[1].operands:
                check_candidate(operands[0], candidate, self._report)
        return typed._replace(node=self._graph.apply("not", typed.node)) if operator == "!=" else typed

    def _call(self, syntax: Call) -> Typed:
        operands, graph = tuple(map(self.check, syntax.operands)), self._graph
        match syntax.callee:
            case Name(name="f16Ok"):
                if len(operands) != 1:
                    return self._fault(Code.WRONG_ARITY, "`f16Ok` takes 1 argument", syntax, operands)
                features = graph.apply("[]", self._scope.names["device"], graph.const("features"))
                needs_f16 = graph.apply("isF16", operands[0].node)
                supported = graph.apply(".has", features, graph.const("shader-f16"))
                return self._typed(syntax, graph.apply("or", graph.apply("not", needs_f16), supported), operands)
            case Name(name=name) if name in FUNCTIONS:
                if name == "has" and len(operands) == 2:
                    self._probed.add((operands[0].text, str(operands[1].node.value)))
                return self._apply(syntax, name, operands)
            case Name(name=name):
                message = f"unknown function `{name}`{suggestion(name, [*FUNCTIONS, 'f16Ok'])}"
                return self._fault(Code.UNKNOWN_NAME, message, syntax.callee, operands)
            case Operation(operator="[]", operands=(subject, Literal(value=str(name)))) if f".{name}" in BUILTINS:
                return self._apply(syntax, f".{name}", (self.check(subject), *operands))
        methods = ", ".join(name for name in BUILTINS if name.startswith("."))
        return self._fault(Code.UNSUPPORTED_FORMULA, f"a manifest can call only functions and {methods}", syntax.callee)

    def _filter(self, syntax: Filter) -> Typed:
        name = syntax.name.name
        operands = self.check(syntax.operands[0], name == "default"), *map(self.check, syntax.operands[1:])
        if name not in _FILTERS:
            message = f"a manifest has no filter `{name}`{suggestion(name, _FILTERS)}"
            return self._fault(Code.UNKNOWN_NAME, message, syntax.name, operands)
        if syntax.parenthesised and name not in ("default", *_OPTIONAL_PARENTHESES):
            return self._fault(Code.WRONG_ARITY, f"`{name}` takes no parentheses", syntax.name, operands)
        if syntax.parenthesised and name in ("int", "float"):
            return self._lenient_conversion(syntax, operands)
        if name != "string":
            return self._apply(syntax, f"|{name}", operands)
        if not (operands[0].node.type.only(SCALAR) and is_labelled_by_value(operands[0])):
            return self._fault(Code.UNSUPPORTED_FORMULA, 'write `"" ~ x` for the text of this', syntax, operands)
        return self._typed(syntax, self._graph.apply("~", self._graph.const(""), operands[0].node), operands)

    def _lenient_conversion(self, syntax: Filter, operands: tuple[Typed, ...]) -> Typed:
        """With parentheses, `int` and `float` leave a number as it is. Their default is only for strings."""
        graph, (value, *defaults) = self._graph, (operand.node for operand in operands)
        converted = self._apply(syntax, f"|{syntax.name.name}", operands[:1]).node
        result = graph.apply("if", graph.apply("is number", value), value, converted)
        return self._typed(syntax, graph.apply("[]", graph.apply("list", result, *defaults), graph.const(0)), operands)

    def _test(self, syntax: Test) -> Typed:
        name, [subject], graph = syntax.name.name, syntax.operands, self._graph
        asks_existence = name in ("defined", "undefined")
        if asks_existence and isinstance(subject, Name) and not self._is_bound(subject.name):
            operand = self._typed(subject, graph.const(UNDEFINED))
        else:
            operand = self.check(subject, asks_existence)
        value = operand.node
        match name:
            case "defined":
                node = graph.is_defined(value)
            case "true" | "false":
                truth = value if name == "true" else graph.apply("not", value)
                node = graph.apply("and", graph.apply("is boolean", value), truth)
            case "integer":
                node = graph.apply("and", graph.apply("is number", value), self._label(operand))
            case "odd" | "even":
                node = self._apply(syntax, "is odd", (operand,), [self._index(operand)]).node
                node = node if name == "odd" else graph.apply("not", node)
            case _ if name in _TESTS:
                node = graph.apply(f"is {name}", value)
            case _:
                return self._fault(
                    Code.UNKNOWN_NAME, f"a manifest has no test `{name}`{suggestion(name, _TESTS)}", syntax.name
                )
        return self._typed(syntax, node, [operand])

    def _is_bound(self, name: str) -> bool:
        return name in (*CONSTANTS, *FUNCTIONS, "f16Ok") or self._scope.look_up(name) is not None

    def _apply(self, syntax: Syntax, op: str, operands: tuple[Typed, ...], nodes: list[Node] | None = None) -> Typed:
        builtin, shown = BUILTINS[op], op.strip("|.") or op
        most, implicit = len(builtin.parameters), op[0] in "|."
        least = 0 if op in ("list", "object") else most - builtin.optional
        if len(operands) < least or (len(operands) > most and not builtin.variadic):
            wanted = _count(least - implicit, None if builtin.variadic else most - implicit)
            message = f"`{shown}` takes {wanted}, not {len(operands) - implicit}"
            return self._fault(Code.WRONG_ARITY, message, syntax, operands)
        for position, operand in enumerate(operands):
            kinds, accepted = operand.node.type.kinds, builtin.accepts(position)
            if kinds and not kinds & (accepted | NULLISH) and operand.syntax:
                message = f"`{shown}` needs {describe_kinds(accepted)}, but `{operand.text}` is {describe_kinds(kinds)}"
                return self._fault(Code.OPERAND_TYPE, message, operand.syntax, operands)
        node = self._graph.apply(op, *(nodes or [operand.node for operand in operands]))
        given = [operand.node.type.kinds for operand in operands]
        if op == "+" and not node.type.kinds and all(kinds and not kinds & NULLISH for kinds in given):
            message = f"`+` cannot add {' and '.join(map(describe_kinds, given))}"
            return self._fault(Code.OPERAND_TYPE, message, syntax, operands)
        if builtin.folded_only and node.op == op:
            message = f"`{shown}` works only on constants, dtypes and the device"
            return self._fault(Code.UNSUPPORTED_FORMULA, message, syntax, operands)
        return self._typed(syntax, node, operands)


def _count(least: int, most: int | None) -> str:
    amount = f"at least {least}" if most is None else str(least) if least == most else f"{least} or {most}"
    return f"{amount} argument{'' if (most or least) == 1 else 's'}"
