"""Why a variant was passed over: the clause that failed, with its values, followed through derives."""

from collections.abc import Iterator
from typing import NamedTuple

from ..expression.evaluate import Evaluator
from ..expression.syntax import Call, Literal, Operation
from ..expression.typed import Derive, Typed
from ..planning.errors import FormulaError
from ..planning.values import show, truthy
from ..specialize.lower import unsupported
from ..specialize.program import VariantOrigin, VariantProgram
from ..specialize.resolve import Resolver

_MAX_LINES = 14


class Verdict(NamedTuple):
    variant: str
    status: str
    """`chosen`, `eligible`, `demoted`, `not built` or `rejected`."""
    reason: str = ""
    trace: tuple[str, ...] = ()
    tuned: bool = False


def verdicts(resolver: Resolver, chosen: VariantProgram | None, unbuilt: list[VariantProgram]) -> Iterator[Verdict]:
    program, evaluate = resolver.program, resolver.evaluate
    for index, variant in sorted(enumerate(program.variants), key=lambda entry: not entry[1].tuned):
        # A variant that can be demoted is tried twice; the first time it must not be demoted.
        tries = [evaluate(choice.condition) for choice in program.choices if choice.variant == index]
        origin = variant.origin
        if not any(tries):
            if not variant.tuned:
                yield Verdict(variant.id, "rejected", *(_rejection(origin, resolver) if origin else ()))
            continue
        demotions = [clause for clause in origin.demote_when if evaluate(clause.node) is True] if origin else []
        status = "demoted" if demotions or not tries[0] else "eligible"
        status = "chosen" if variant is chosen else "not built" if any(variant is v for v in unbuilt) else status
        reason = f"demoteWhen {demotions[0].text}" if demotions else ""
        yield Verdict(variant.id, status, reason, trace(demotions[0], evaluate) if demotions else (), variant.tuned)


def _rejection(origin: VariantOrigin, resolver: Resolver) -> tuple[str, tuple[str, ...]]:
    evaluate = resolver.evaluate
    if reason := unsupported(origin.source, resolver.target):
        return reason, ()
    for clause in origin.when:
        if _outcome(clause, evaluate) is not True:
            return clause.text, trace(clause, evaluate)
    rivals = {name.value for name in origin.source.superseded_by}
    for rival in resolver.program.variants:
        if (
            rival.id in rivals
            and rival.origin
            and evaluate(rival.origin.eligible)
            and not evaluate(rival.origin.demoted)
        ):
            return f"superseded by {rival.id}", ()
    broken = next(clause for clause in origin.demote_when if isinstance(_outcome(clause, evaluate), FormulaError))
    return f"demoteWhen fails: {broken.text}", trace(broken, evaluate)


def trace(typed: Typed, evaluate: Evaluator) -> tuple[str, ...]:
    """Lines that show how a formula came to its value, each indented under what it explains."""
    lines: list[str] = []
    for line in _Tracer(evaluate).causes(typed, 0):
        if len(lines) == _MAX_LINES:
            return (*lines, "...")
        lines.append(line)
    outcome = _outcome(typed, evaluate)
    return tuple(lines) if isinstance(outcome, bool) or typed.derive else (_statement(typed, outcome), *lines)


def _outcome(typed: Typed, evaluate: Evaluator) -> object:
    try:
        return evaluate(typed.node)
    except FormulaError as error:
        return error


def _statement(typed: Typed, outcome: object) -> str:
    return (
        f"{typed.text} fails: {outcome}"
        if isinstance(outcome, FormulaError)
        else f"{typed.text} = {show(outcome)[:200]}"
    )


class _Tracer:
    def __init__(self, evaluate: Evaluator) -> None:
        self._evaluate = evaluate
        self._shown: set[Derive | str] = set()

    def causes(self, typed: Typed, depth: int) -> Iterator[str]:
        """What lies under `typed`, whose own value the reader already has."""
        if typed.derive:
            yield from self._show(typed, depth)
        for operand in self._deciding(typed):
            # Operators are read off the formula itself; their leaves are what the reader lacks.
            is_leaf = operand.derive or isinstance(operand.syntax, Call) or _is_member(operand)
            is_clause = _operator(typed) in ("and", "or") and _operator(operand) not in ("and", "or")
            yield from (self._show if is_leaf or is_clause else self.causes)(operand, depth)

    def _show(self, typed: Typed, depth: int) -> Iterator[str]:
        if (key := typed.derive or typed.text) in self._shown or isinstance(typed.syntax, Literal):
            return
        self._shown.add(key)
        line = "  " * depth + _statement(typed, _outcome(typed, self._evaluate))
        if typed.derive is None:
            yield line
            yield from (
                ()
                if _is_member(typed) and isinstance(typed.operands[1].syntax, Literal)
                else self.causes(typed, depth + 1)
            )
        elif isinstance((definition := typed.derive.value).syntax, Literal | None):
            yield line
        else:
            is_conjunction = _operator(definition) == "and" and len(definition.text) > 80
            yield line if is_conjunction else f"{line}, from {definition.text}"
            yield from self.causes(definition, depth + 1)

    def _deciding(self, typed: Typed) -> tuple[Typed, ...]:
        """The operands that were evaluated, less those of `and` and `or` that let evaluation go on."""
        operator, operands = _operator(typed), typed.operands
        if operator in ("and", "or"):
            for operand in operands:
                outcome = _outcome(operand, self._evaluate)
                if isinstance(outcome, FormulaError) or truthy(outcome) == (operator == "or"):
                    return (operand,)
        elif operator == "if":
            outcome = _outcome(operands[0], self._evaluate)
            return operands[:1] if isinstance(outcome, FormulaError) else (operands[0], operands[2 - truthy(outcome)])
        return () if _is_member(typed) and not operands[0].derive and not operands[0].operands else operands


def _operator(typed: Typed) -> str | None:
    return typed.syntax.operator if isinstance(typed.syntax, Operation) else None


def _is_member(typed: Typed) -> bool:
    return _operator(typed) == "[]" and not typed.derive
