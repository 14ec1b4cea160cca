"""Finds comparisons that can never hold, and guards that can never be true."""

from ..diagnostics import Code, Report
from ..planning.dtypes import WGSL_ELEMENTS
from ..planning.operators import equal
from ..planning.values import show
from .syntax import Literal, Name, Operation
from .typed import Typed
from .types import BOOL, LIST, NULLISH, OBJECT, describe_kinds

_LONG_NAMES = {element: dtype for dtype, element in reversed(WGSL_ELEMENTS.items())}


def check_guard(guard: Typed, report: Report) -> None:
    last = guard.definition
    while isinstance(last.syntax, Operation) and last.syntax.operator == "and":
        last = last.operands[-1].definition
    kinds = last.node.type.kinds
    if kinds & ~NULLISH and not kinds & BOOL:
        message = f"a guard holds only when it is exactly true, but `{last.text}` is {describe_kinds(kinds)}"
        report.error(Code.GUARD_NOT_BOOLEAN, message, guard.span, "compare it with something, as in `x != 0`")


def check_equality(whole: Typed, report: Report) -> None:
    left, right = whole.operands
    types = left.node.type, right.node.type
    note = "lists and objects are compared by identity; use `sameShape(a, b)`"
    if all(side.kinds & (LIST | OBJECT) for side in types):
        if all(side.only(LIST | OBJECT | NULLISH) for side in types):
            report.error(Code.IMPOSSIBLE_COMPARISON, "this does not compare the contents", whole.span, note)
        elif left.node is right.node:
            report.error(Code.UNSUPPORTED_FORMULA, "this compares what may be a list with itself", whole.span, note)
        elif any(side.only(LIST | OBJECT) for side in types):
            report.warning(Code.IMPOSSIBLE_COMPARISON, "this never holds for two lists", whole.span, note)
    check_candidate(left, right, report)
    check_candidate(right, left, report)


def check_candidate(subject: Typed, candidate: Typed, report: Report) -> None:
    """Whether a dtype or a constrained attribute can ever be the literal that it is compared with."""
    origin = subject.definition
    if not (isinstance(candidate.syntax, Literal) and isinstance(origin.syntax, Operation)):
        return
    value = candidate.node.value
    match origin.syntax:
        case Operation(operator="[]", operands=(Name(name="dtypes"), _)):
            spelling, known = WGSL_ELEMENTS.get(value), list(_LONG_NAMES)
        case Operation(operator="[]", operands=(Name(name="tensorDtypes" | "logicalDtypes"), _)):
            spelling, known = _LONG_NAMES.get(value), list(WGSL_ELEMENTS)
        case Operation(operator="[]", operands=(Name(name="attrs" | "args"), _)) if origin.node.op == "input":
            # A fragment serves several ops, which may each allow other values.
            is_shared = candidate.formula.span.source.path.name.startswith("_")
            spelling, known = None, [] if is_shared else list(origin.node.type.values or ())
        case _:
            return
    if known and not any(equal(value, possible) for possible in known):
        message = f"`{origin.text}` is never {show(value)}"
        if spelling:
            report.error(Code.IMPOSSIBLE_COMPARISON, f'{message}; it spells that "{spelling}"', candidate.span)
        else:
            report.warning(Code.IMPOSSIBLE_COMPARISON, f"{message}; it is one of {show(known)}", candidate.span)
