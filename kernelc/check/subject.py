"""The op under examination, and how a rule reports on it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..diagnostics import Code, Diagnostic, Report, Severity, Span
from ..expression.checker import check_formula
from ..expression.graph import Node
from ..manifest import model
from ..planning.errors import PlanError
from ..shader.passes import PassShader
from ..specialize.program import PassOrigin, PassProgram, Program, VariantOrigin, VariantProgram
from ..specialize.resolve import ResolvedPass
from ..specialize.search import Survey
from ..specialize.search.space import State


class Subject(NamedTuple):
    program: Program
    survey: Survey
    shaders: Mapping[int, PassShader]
    """By pass number. A pass whose template did not load has none."""
    report: Report

    def is_own(self, span: Span) -> bool:
        """Whether the op's own file wrote this. A fragment serves many ops, each of which may leave some of it idle."""
        return span.source.path == self.program.manifest.path

    def reached(self) -> Iterator[VariantProgram]:
        return (variant for variant in self.program.variants if self.survey.found[variant.id])

    def formula(self, formula: model.Formula, step: PassProgram) -> Node:
        return check_formula(formula, pass_origin(step).scope, Report()).node

    def runs(self, state: State, step: PassProgram) -> list[ResolvedPass]:
        """Each time that the request's plan dispatches the pass. None if it has no plan."""
        try:
            return [run for run in self.survey.resolve(state).passes if run.program is step and 0 not in run.dispatch]
        except PlanError:
            return []

    def show(self, code: Code, message: str, span: Span, state: State, *notes: str, doubt: str | None = None) -> None:
        """Report a fault with the request that shows it: as an error, unless there is a reason to doubt it."""
        self.report.add(self.shown(code, message, span, state, *notes, doubt=doubt))

    def shown(self, code: Code, message: str, span: Span, state: State, *notes: str, doubt: str | None) -> Diagnostic:
        request = self.survey.space.request(state)
        command = request.explain_command(self.program.signature.id, self.program.manifest.path)
        severity = Severity.WARNING if doubt else Severity.ERROR
        return Diagnostic(
            code, message, span, severity, (*notes, *filter(None, [doubt]), f"to see it: {command}"), request.as_json()
        )


def variant_origin(variant: VariantProgram) -> VariantOrigin:
    assert variant.origin
    return variant.origin


def pass_origin(step: PassProgram) -> PassOrigin:
    assert step.origin
    return step.origin
