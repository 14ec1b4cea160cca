"""Shaders that read the grid of workgroups otherwise than their pass dispatches it.

A count past 65,535 is folded into rows. The formula and the shader each spell out the width of a
row, and a difference between them shows only on tensors of tens of megabytes.
"""

import re
from collections.abc import Iterable
from math import prod
from typing import NamedTuple

from ..diagnostics import Code, CompileError
from ..expression.graph import Node
from ..planning.checks import FOLD_WIDTH
from ..planning.errors import FormulaError
from ..planning.values import Value
from ..shader.passes import PassShader
from ..shader.validation.module import Module
from ..specialize.program import PassProgram, VariantProgram
from ..specialize.search.space import State
from .subject import Subject, pass_origin

_GRID_ID = re.compile(r"@builtin\(\s*(global_invocation_id|workgroup_id|num_workgroups)\s*\)\s*(\w+)")
_WIDEST = 200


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
    except CompileError, FormulaError:
        return None  # Other rules report it.


def _rows(module: Module, uniforms: dict[str, Value]) -> list[_Row]:
    """Each place where the shader makes one index of an id's x and y, with only constants and `uniforms` beside."""
    ids = {name: builtin for builtin, name in _GRID_ID.findall(module.code)}
    counts = module.workgroup_size.counts if module.workgroup_size else ()
    if not (counts and counts[0] and set(counts[1:]) <= {1}):
        return []
    rows = []
    for name, builtin in ids.items():
        for y in re.finditer(rf"(?<![.\w]){name}\.y\b", module.code):
            expression = _around(module.code, y.start())
            if f"{name}.x" in expression and (stride := _stride(module, expression, name, uniforms)):
                rows.append(_Row(stride / (counts[0] if builtin == "global_invocation_id" else 1), y.start()))
    uses = [use for name in ids for use in re.finditer(rf"(?<![.\w]){name}\b(?!\s*:)(\.x\b)?", module.code)]
    if uses and all(use[1] for use in uses) and "num_workgroups" not in ids.values():
        rows.append(_Row(None, uses[0].start()))
    return rows


def _around(code: str, offset: int) -> str:
    """The expression at an offset, out to the nearest brackets, comma or assignment."""

    def edge(characters: Iterable[str], opening: str, closing: str) -> int:
        depth = 0
        for distance, character in enumerate(characters):
            depth += (character == opening) - (character == closing)
            if depth < 0 or (depth == 0 and character in "=,;[]{}"):
                return distance
        return 0

    before, after = code[max(0, offset - _WIDEST) : offset], code[offset : offset + _WIDEST]
    return code[offset - edge(reversed(before), ")", "(") : offset + edge(after, "(", ")")]


def _stride(module: Module, expression: str, name: str, uniforms: dict[str, Value]) -> float | None:
    """How many steps of x a step of y is worth. None also if y runs faster than x, which is no fold."""

    def at(x: int, y: int) -> int | None:
        values = uniforms | {f"{name}.x": x, f"{name}.y": y}
        found = module.integer(re.sub(r"\w+\.\w+", lambda member: str(values.get(member[0], "?")), expression))
        return found.value if found else None

    for x in (0, 2**30):  # From the second, a row that is subtracted still leaves a positive number.
        origin, along, down = at(x, 0), at(x + 1, 0), at(x, 1)
        if origin is not None and along is not None and down is not None and along != origin:
            stride = (down - origin) / (along - origin)
            return stride if abs(stride) >= 1 else None
    return None


def _uniforms(step: PassProgram, state: State) -> dict[str, Value]:
    return {
        f"{binding.name}.{field.name}": value
        for binding in pass_origin(step).source.bindings
        for field, node in zip(binding.fields, step.uniforms.get(binding.name, ()), strict=True)
        if field.type != "f32" and (value := state.attempt(node)).__class__ is int
    }


def _check_shader(subject: Subject, shader: PassShader, fold: _Fold) -> None:
    def wrong_row(state: State | None) -> _Row | None:
        module = _module(shader, state) if state else None
        if state is None or module is None:
            return None
        rows = _rows(module, _uniforms(shader.step, state))
        return next((row for row in rows if row.width != state.attempt(fold.width)), None)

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
        subject.show(Code.FOLD_MISMATCH, message, span, state, doubt="every row then does the work of the first")
    else:
        subject.show(Code.FOLD_MISMATCH, f"the shader unfolds rows of {row.width:.10g}, but {dispatched}", span, state)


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
        subject.show(
            Code.WORKGROUP_SIZE_MISMATCH,
            message,
            formula.span,
            state,
            doubt="that is right only if an invocation is meant to do another amount than one thread",
        )
