"""Formulas that fail after their variant is chosen, when no other variant gets a chance."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ..diagnostics import Code, Span
from ..expression.graph import Node, walk
from ..expression.types import NUMBER
from ..planning.checks import MAX_SIZE
from ..planning.errors import FormulaError, PlanError
from ..specialize.program import PassProgram, VariantProgram
from ..specialize.search import Survey
from ..specialize.search.space import State
from ..specialize.search.survey import groups
from .certainty import doubt
from .subject import Subject, pass_origin, variant_origin

_DIVISIONS = ("/", "//", "%", "ceilDiv")
_ROUNDINGS = ("floor", "ceil", "//", "ceilDiv", "|int", "pow2ceil", "log2ceil")
_LOOKUPS = ("dim", "[]", "inner", "outer", "rows", "prefix", "suffix", "axisValue", "fill")
"""Their result comes from their first operand; the others only say where to look."""


class _Site(NamedTuple):
    """A formula of a variant's body that might fail."""

    code: Code
    node: Node
    span: Span


def check_plans(subject: Subject) -> None:
    survey = subject.survey
    possible: dict[Node, bool] = {}
    for variant in subject.reached():
        sites = [site for site in _sites(subject, variant) if site.node.fails]
        for wish in dict.fromkeys(_hazards(survey, sites)):
            # Most hazards are ruled out by the op's own guards, and then once is enough for all its variants.
            if wish not in possible:
                possible[wish] = survey.is_possible(survey.apply("and", wish, survey.not_empty))
            if possible[wish]:
                survey.within(variant, wish, survey.not_empty, effort=40)
        _report_failures(subject, variant, sites)


def _sites(subject: Subject, variant: VariantProgram) -> Iterator[_Site]:
    source = variant_origin(variant).source
    for step in variant.passes:
        for derive in pass_origin(step).scope.derives.values():
            yield _Site(Code.PLAN_FAILS, derive.value.node, derive.value.span)
    for scratch, written in zip(variant.scratch, source.intermediates, strict=True):
        yield _Site(Code.PLAN_FAILS, (scratch.shape.operands or [scratch.shape])[0], written.shape.span)
    for group, _ in groups(variant.steps):
        yield _Site(Code.PLAN_FAILS, group.times, source.span)
    for step in variant.passes:
        yield from _pass_sites(subject, step)


def _pass_sites(subject: Subject, step: PassProgram) -> Iterator[_Site]:
    origin = pass_origin(step)
    for binding in origin.source.bindings:
        if binding.length:
            length = step.lengths[binding.name]
            yield _Site(
                Code.INVALID_LENGTH, length.operands[0] if length.op == "computed" else length, binding.length.span
            )
    counts = [node for node in walk([step.dispatch]) if node.op == "asInteger"]
    for axis, formula in origin.source.dispatch.items():
        value = subject.formula(formula, step)
        yield from (
            _Site(Code.INVALID_DISPATCH, n, formula.span) for n in counts if n.operands[0] is value and axis in "xyz"
        )
    yield _Site(Code.INVALID_DISPATCH, step.dispatch, next(iter(origin.source.dispatch.values())).span)
    for binding in origin.source.bindings:
        for field, node in zip(binding.fields, step.uniforms.get(binding.name, ()), strict=True):
            yield _Site(Code.INVALID_UNIFORM, node, (field.value or field.default or field).span)
    for check in step.checks_if_run:
        if not _is_buffer_limit(subject.survey, check):
            names = {node.value for node in walk([check]) if node.is_constant and isinstance(node.value, str)}
            binding = next((b for b in origin.source.bindings if {b.name, b.port} & names), origin.source.bindings[0])
            is_length = binding.length and any("needs" in name for name in names)
            yield _Site(Code.INVALID_LENGTH if is_length else Code.PLAN_FAILS, check, binding.span)
    for check in step.checks:
        yield _Site(Code.PLAN_FAILS, check, origin.source.span)


def _is_buffer_limit(survey: Survey, check: Node) -> bool:
    """A scratch buffer too large for the device is a refusal, like a tensor too large."""
    return bool(check.inputs & survey.byte_limit.inputs)


def _hazards(survey: Survey, sites: list[_Site]) -> Iterator[Node]:
    """Conditions under which one of the sites might fail."""
    apply, zero = survey.apply, survey.program.graph.const(0)

    def outside(value: Node, low: Node, high: Node | None = None) -> Iterator[Node]:
        steps = _arithmetic(value)
        if steps & {"/", "**", "pow", "fraction"}:
            yield apply("not", apply("is integer", value))
        if steps & {"-", "negate", "setting"} or low.type.high > 0:
            yield apply("<", value, low)
        if high and (steps & {"*", "**", "pow", "pow2ceil"} or high.type.low < MAX_SIZE // 2):
            yield apply(">", value, high)

    for node in walk(site.node for site in sites):
        match node.op, node.operands:
            case "asInteger", (value, low, high, _):
                yield from outside(value, low, high)
            case "foldedGrid", (value, *_):
                yield from outside(value, zero)
            case "asScratchShape", (shape, _):
                for size in shape.operands if shape.op == "list" else [shape] * shape.type.only(NUMBER):
                    yield from outside(size, zero)
            case "or", (condition, refusal) if refusal.op == "refuse":
                yield apply("not", condition)
            case op, (_, divisor) if op in _DIVISIONS:
                yield apply("==", divisor, 0)


def _arithmetic(value: Node) -> set[str]:
    """The steps by which a number is made. Types cannot rule much out, as an attribute may hold anything; these can."""
    steps, seen, pending = set(), set(), [(value, False)]
    while pending:
        node, rounded = entry = pending.pop()
        if entry in seen:
            continue
        seen.add(entry)
        if node.op == "input" and node.value.kind in ("attr", "arg"):
            steps.add("setting")
        elif node.is_constant and isinstance(node.value, float) and not rounded:
            steps.add("fraction")
        elif node.is_constant and node.type.kinds & NUMBER and node.value < 0:
            steps.add("negate")
        elif not (rounded and node.op == "/"):
            steps.add(node.op)
        sources = node.operands[1:] if node.op == "if" else node.operands[:1] if node.op in _LOOKUPS else node.operands
        pending += ((operand, rounded or node.op in _ROUNDINGS) for operand in sources)
    return steps


def _report_failures(subject: Subject, variant: VariantProgram, sites: list[_Site]) -> None:
    survey = subject.survey
    fallback = _Site(Code.PLAN_FAILS, survey.not_empty, variant_origin(variant).source.span)

    # A state is evaluated at the first turn of each repeat group, so only a whole plan shows the later ones.
    has_turns = any(groups(variant.steps))

    def failure(state: State) -> tuple[_Site, str] | None:
        if not (has_turns or any(isinstance(state.attempt(site.node), FormulaError) for site in sites)):
            return None
        try:
            survey.resolve(state)
        except PlanError as error:
            reason = str(error).removeprefix(f"{subject.program.signature.id}: ")
            site = next((site for site in sites if str(state.attempt(site.node)) == reason), fallback)
            return None if site is fallback and "over the device's" in reason else (site, reason)
        return None

    def shows(site: _Site, must_be_ordinary: bool, state: State) -> bool:
        found = failure(state)
        return bool(found and found[0] is site and not (must_be_ordinary and doubt(survey, variant, site.node, state)))

    witnesses: dict[_Site, tuple[State, bool]] = {}
    for state, _ in list(survey.found[variant.id]):
        if found := failure(state):
            is_ordinary = doubt(survey, variant, found[0].node, state) is None
            if found[0] not in witnesses or is_ordinary > witnesses[found[0]][1]:
                witnesses[found[0]] = state, is_ordinary
            if found[0] is fallback:
                break  # Such as too many turns, which is slow to find out each time.
    for site, (state, is_ordinary) in witnesses.items():
        state = survey.simplest(variant, state, partial(shows, site, is_ordinary))
        _, reason = failure(state) or (site, "")
        note = f"variant `{variant.id}` is chosen, and then no other is tried"
        subject.show(site.code, reason, site.span, state, note, doubt=doubt(survey, variant, site.node, state))
