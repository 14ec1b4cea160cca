"""Shaders that read the grid of workgroups otherwise than their pass dispatches it.

A count past 65,535 is folded into rows. The formula and the shader each spell out the width of a
row, and a difference between them shows only on tensors of tens of megabytes.
"""

from __future__ import annotations

import re
from math import prod
from typing import NamedTuple

from ..diagnostics import Code, CompileError, Severity
from ..expression.graph import Node
from ..planning.checks import FOLD_WIDTH
from ..planning.errors import FormulaError
from ..shader.passes import PassShader
from ..shader.validation.module import Module
from ..specialize.program import PassProgram, VariantProgram
from ..specialize.search.space import State
from .subject import Subject, pass_origin

_GRID_ID = re.compile(r"@builtin\(\s*(global_invocation_id|workgroup_id|num_workgroups)\s*\)\s*(\w+)")
_FACTOR = r"\w+(?![\w.(\[])|\([^()]*\)"
_FACTORS = rf"((?:\s*\*\s*(?:{_FACTOR}))++)(?!\s*[*/%])"


class _Fold(NamedTuple):
    workgroups: Node
    width: Node
    """The most that x may be."""
    divisor: Node
    """What the count is divided by for y."""


class _Row(NamedTuple):
    """The workgroups in a row, by the shader's reckoning at `offset`. None if it never reads y."""

    width: float | None
    offset: int


def check_grids(subject: Subject) -> None:
    for variant in subject.reached():
        for step in variant.passes:
            fold = _fold_of(subject, step)
            if fold:
                _check_formula(subject, variant, step, fold)
            if shader := subject.shaders.get(step.number):
                _check_workgroup_size(subject, shader)
                if fold:
                    _check_shader(subject, shader, fold)


def _bare(node: Node) -> Node:
    return _bare(node.operands[0]) if node.op == "computed" else node


def _fold_of(subject: Subject, step: PassProgram) -> _Fold | None:
    given = {key: _bare(subject.formula(formula, step)) for key, formula in pass_origin(step).source.dispatch.items()}
    apply = subject.survey.apply
    if "x" not in given:
        width = subject.program.graph.const(FOLD_WIDTH)
        return _Fold(
            given.get("workgroups") or apply("ceilDiv", given["threads"], given["workgroupSize"]), width, width
        )
    x, y = given["x"], given.get("y")
    if y is None or x.op != "min" or y.op != "ceilDiv":
        return None
    count, divisor = y.operands
    caps = [operand for operand in x.operands if _bare(operand) is not _bare(count)]
    return _Fold(count, apply("min", *caps), divisor) if 0 < len(caps) < len(x.operands) else None


def _folded(subject: Subject, variant: VariantProgram, step: PassProgram, wish: Node) -> State | None:
    """The smallest request found for which the pass runs and the wish holds."""
    survey = subject.survey

    def shows(state: State) -> bool:
        return state.attempt(wish) is True and any(run.evaluate(wish) for run in subject.runs(state, step))

    state = survey.within(variant, wish, *survey.entered(variant, step), survey.not_empty, effort=120)
    return subject.survey.simplest(variant, state, shows) if state and shows(state) else None


def _check_formula(subject: Subject, variant: VariantProgram, step: PassProgram, fold: _Fold) -> None:
    apply = subject.survey.apply
    wish = apply("and", apply(">", fold.workgroups, fold.width), apply("<=", fold.workgroups, fold.divisor))
    if fold.width is not fold.divisor and (state := _folded(subject, variant, step, wish)):
        message = (
            f"x stops at {state(fold.width)} but y counts rows of {state(fold.divisor)}, "
            f"so only {state(fold.width)} of {state(fold.workgroups)} workgroups are launched"
        )
        subject.show(Code.FOLD_MISMATCH, message, pass_origin(step).source.dispatch["y"].span, state)


def _module(shader: PassShader, state: State) -> Module | None:
    try:
        return Module.of(shader.render(state))
    except (CompileError, FormulaError):
        return None  # Other rules report it.


def _rows(module: Module) -> list[_Row]:
    """Where the shader computes `id.x + id.y * width` with a constant width."""
    ids = {name: builtin for builtin, name in _GRID_ID.findall(module.code)}
    size = module.workgroup_size
    if size is None or None in size.counts or prod(size.counts[1:]) != 1:  # type: ignore[arg-type]
        return []
    rows = []
    for name, builtin in ids.items():
        x, y = rf"(?<![*/%] )(?<![*/%.\w]){name}\.x\b(?!\s*[*/%])", rf"(?<![.\w]){name}\.y{_FACTORS}"
        for found in re.finditer(rf"{x}\s*\+\s*{y}|{y}\s*\+\s*{x}", module.code):
            if stride := module.integer("1" + (found[1] or found[2])):
                unit = size.counts[0] if builtin == "global_invocation_id" else 1
                rows.append(_Row(stride.value / (unit or 1), found.start()))
    uses = [use for name in ids for use in re.finditer(rf"(?<![.\w]){name}\b(?!\s*:)(\.x\b)?", module.code)]
    if uses and all(use[1] for use in uses) and "num_workgroups" not in ids.values():
        rows.append(_Row(None, uses[0].start()))
    return rows


def _check_shader(subject: Subject, shader: PassShader, fold: _Fold) -> None:
    def wrong_row(state: State | None) -> _Row | None:
        module = _module(shader, state) if state else None
        if state is None or module is None:
            return None
        return next((row for row in _rows(module) if row.width != state.attempt(fold.width)), None)

    if wrong_row(subject.survey.reach(shader.variant)) is None:
        return
    state = _folded(subject, shader.variant, shader.step, subject.survey.apply(">", fold.workgroups, fold.width))
    if state is None or (row := wrong_row(state)) is None:
        return
    trace = shader.template.trace(shader.scope(state))
    before = trace.text[: row.offset]
    span = trace.origin(before.count("\n") + 1, len(before) - before.rfind("\n"))
    dispatched = f"pass `{shader.step.id}` of `{shader.variant.id}` folds its grid at {state(fold.width)} workgroups"
    if row.width is None:
        message = f"the shader never reads y, but {dispatched}"
        subject.show(Code.FOLD_MISMATCH, message, span, state, severity=Severity.WARNING)
    else:
        subject.show(Code.FOLD_MISMATCH, f"the shader unfolds rows of {row.width:g}, but {dispatched}", span, state)


def _check_workgroup_size(subject: Subject, shader: PassShader) -> None:
    formula = shader.origin.source.dispatch.get("workgroupSize")
    state = subject.survey.reach(shader.variant)
    module = formula and state and _module(shader, state)
    if not (formula and state and module and module.workgroup_size) or None in module.workgroup_size.counts:
        return
    stated, actual = (
        state.attempt(subject.formula(formula, shader.step)),
        prod(filter(None, module.workgroup_size.counts)),
    )
    if stated != actual and not isinstance(stated, FormulaError):
        message = f"`workgroupSize` is {stated}, but the shader's workgroup has {actual} invocations"
        subject.show(Code.WORKGROUP_SIZE_MISMATCH, message, formula.span, state, severity=Severity.WARNING)
