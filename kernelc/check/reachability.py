"""Variants and dtypes that no request gets.

A guard that must be a slip is an error. A variant that is merely dead harms nobody, and families make such, so
it is a warning even when that is proved.
"""

from collections.abc import Iterator, Sequence

from ..diagnostics import Code, Diagnostic, Severity
from ..expression.graph import Node
from ..expression.syntax import Name
from ..expression.typed import Typed
from ..manifest import model
from ..manifest.requirements import NO_REQUIREMENTS
from ..planning.targets import Target
from ..specialize.lower import unsupported
from ..specialize.program import VariantProgram
from ..specialize.search.solver import Search
from ..specialize.search.space import State
from .subject import Subject, variant_origin

_EFFORT = 300
_CALLER_DECIDES = ("device", "f16Ok", "tunables")
"""A program is lowered for some devices and the default tunables, so nothing is proved of what reads these."""


def check_reachability(subject: Subject, targets: Sequence[Target], searched_every_device: bool) -> None:
    """`targets` are those that were asked for, without the made-up devices."""
    crowded = [variant for variant in subject.program.variants if _has_too_many_bindings(subject, variant, targets)]
    if not any(subject.reached()) and _blame_common_formula(subject):
        return
    for variant in subject.program.variants:
        source = variant_origin(variant).source
        is_ruled_out = variant_origin(variant).eligible.is_exactly(False)
        if subject.survey.found[variant.id] or variant in crowded or (is_ruled_out and not subject.is_own(source.span)):
            continue
        reasons = [unsupported(source, target) for target in subject.program.targets]
        if not all(reasons):
            subject.report.add(_proved(subject, variant) or _suspected(subject, variant))
        elif searched_every_device:
            message = f"no device that was tried can run variant `{variant.id}`: {reasons[-1]}"
            subject.report.warning(Code.UNREACHABLE_VARIANT, message, source.span)


def _has_too_many_bindings(subject: Subject, variant: VariantProgram, targets: Sequence[Target]) -> bool:
    """Reports it if so. The format passes over such a variant, which is an error only if then no shader can run."""

    def excess(source: model.Variant) -> str | None:
        asked = {name: int(least) for name, least in source.requires.limits.items()}
        devices = (Target("", {"limits": target.limits | asked}) for target in targets)
        reasons = [unsupported(source._replace(requires=NO_REQUIREMENTS), device) for device in devices]
        return reasons[0] if all(reasons) else None

    source = variant_origin(variant).source
    if reason := excess(source):
        is_fatal = subject.shaders and all(map(excess, subject.program.manifest.variants))
        severity = Severity.ERROR if is_fatal else Severity.WARNING
        message = f"no target can run variant `{variant.id}`: {reason}"
        subject.report.add(Diagnostic(Code.TOO_MANY_BINDINGS, message, source.span, severity))
    return reason is not None


def check_dtypes(subject: Subject) -> None:
    survey, variants = subject.survey, list(subject.reached())
    constraints = subject.program.manifest.document.value.get("typeConstraints")
    for (variable, dtype), wish in survey.dtypes().items():
        if not (variants and constraints and variable in constraints.value):
            continue
        if dtype == "float16" and not any("shader-f16" in target.features for target in subject.program.targets):
            continue
        if not any(survey.within(variant, wish, effort=effort) for effort in (0, 60) for variant in variants):
            message = f"`{variable}` allows {dtype}, but no variant was found to accept it"
            subject.report.warning(Code.UNREACHABLE_DTYPE, message, constraints.value[variable].name_span)


def _computes(search: Search, node: Node) -> Node:
    return search.apply("holds", search.apply("is iterable", search.apply("list", node)))


def _blame_common_formula(subject: Subject) -> bool:
    """When nothing is accepted, a derive or an output's shape that always raises is the cause to name."""
    program = subject.program
    assert program.origin
    search = Search(program, only_valid=False)
    for derive in program.origin.scope.derives.values():
        if derive.value.node.fails and not search.solve([_computes(search, derive.value.node)], (), _EFFORT):
            subject.report.add(_raises(subject, derive.value, f"derive `{derive.name}`"))
            return True
    for inference in program.inferences:
        formula = program.manifest.ports[inference.port].shape
        if formula and not search.solve([_computes(search, inference.shape)], (), _EFFORT):
            subject.report.add(_raises(subject, Typed(inference.shape, formula), f"the shape of `{inference.port}`"))
            return True
    return False


def _raises(subject: Subject, formula: Typed, what: str) -> Diagnostic:
    survey = subject.survey
    note = f"for example: {survey.any_state().attempt(formula.node)}"
    if formula.node.type.kinds or _depends_on_caller(formula):
        message = f"{what} raised an error for every request that was tried"
        return Diagnostic(Code.ALWAYS_RAISES, message, formula.span, Severity.WARNING, (note,))
    return Diagnostic(Code.ALWAYS_RAISES, f"{what} always raises an error", formula.span, notes=(note,))


def _depends_on_caller(formula: Typed) -> bool:
    seen, pending = set(), [formula]
    while pending:
        for piece in pending.pop().pieces():
            callee = getattr(piece.syntax, "callee", piece.syntax)
            if isinstance(callee, Name) and callee.name in _CALLER_DECIDES:
                return True
            if piece.derive and piece.derive not in seen:
                seen.add(piece.derive)
                pending.append(piece.derive.value)
    return False


def _conjuncts(node: Node) -> Iterator[Node]:
    if node.op in ("and", "computed"):
        for operand in node.operands:
            yield from _conjuncts(operand)
    else:
        yield node


def _proved(subject: Subject, variant: VariantProgram) -> Diagnostic | None:
    origin = variant_origin(variant)
    for clause in (*origin.when, *origin.demote_when):
        if not clause.node.type.kinds:
            return _raises(subject, clause, "this guard")
    required: set[Node] = set()
    for clause in origin.when:
        parts = set(_conjuncts(clause.node))
        required |= set() if _depends_on_caller(clause) else parts
        if any(subject.survey.apply("not", part) in required for part in parts & required):
            message = f"variant `{variant.id}` can never be chosen: this guard contradicts another"
            return Diagnostic(Code.UNREACHABLE_VARIANT, message, clause.span)
        if any(part.is_exactly(False) for part in parts & required):
            message = f"variant `{variant.id}` can never be chosen: this guard is never true"
            return Diagnostic(Code.UNREACHABLE_VARIANT, message, clause.span, Severity.WARNING)
    for rival in subject.program.variants:
        if rival is variant:
            break
        if _always_beats(rival, variant):
            message = f"variant `{variant.id}` never wins: `{rival.id}` ranks higher and accepts all that it does"
            return Diagnostic(Code.SHADOWED_VARIANT, message, origin.source.span, Severity.WARNING)
    return None


def _always_beats(rival: VariantProgram, variant: VariantProgram) -> bool:
    """Whether the rival's conditions are among the variant's, word for word."""
    theirs, ours = variant_origin(rival).source, variant_origin(variant).source
    same_needs = theirs.requires in (ours.requires, NO_REQUIREMENTS)
    fits_anywhere = not unsupported(theirs._replace(requires=NO_REQUIREMENTS), Target("", {}))
    guards = {clause.value for clause in theirs.when} <= {clause.value for clause in ours.when}
    return guards and same_needs and fits_anywhere and not (theirs.demote_when or theirs.superseded_by)


def _suspected(subject: Subject, variant: VariantProgram) -> Diagnostic:
    survey, origin = subject.survey, variant_origin(variant)
    if state := survey.find([origin.eligible], _EFFORT):
        state = survey.smallest(state, [origin.eligible])
        winner = next(rival for rival in subject.program.variants if state(survey.wins(rival)))
        message = f"variant `{variant.id}` lost every request that it was found to accept; `{winner.id}` wins this one"
        doubt = "a request can still pin it"
        return subject.shown(Code.SHADOWED_VARIANT, message, origin.source.span, state, doubt=doubt)
    return _first_obstacle(subject, variant, origin.when)


def _first_obstacle(subject: Subject, variant: VariantProgram, clauses: Sequence[Typed]) -> Diagnostic:
    survey, origin = subject.survey, variant_origin(variant)
    message = f"no request was found that variant `{variant.id}` accepts"
    state: State | None = None
    earlier = survey.apply("holds")
    for clause in clauses:
        starts, both = [state] if state else [], survey.apply("holds", earlier, clause.node)
        state = survey.solve([both], starts, _EFFORT // 3) or survey.find([both], _EFFORT)
        if state is None:
            if not survey.find([_computes(survey, clause.node), earlier], _EFFORT):
                return _raises(subject, clause, "this guard")
            note = "this guard was never true together with those before it"
            return Diagnostic(Code.UNREACHABLE_VARIANT, message, clause.span, Severity.WARNING, (note,))
        earlier = both
    for clause in origin.demote_when:
        if not survey.find([_computes(survey, clause.node), earlier], _EFFORT):
            return _raises(subject, clause, "this guard")
    if rivals := origin.source.superseded_by:
        message = f"variant `{variant.id}` was superseded for every request that was tried"
        return Diagnostic(Code.SHADOWED_VARIANT, message, rivals[0].span, Severity.WARNING)
    return Diagnostic(Code.UNREACHABLE_VARIANT, message, origin.source.span, Severity.WARNING)
