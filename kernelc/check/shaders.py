"""Validates every module of the generic variants, and those that the search reaches of the others."""

from ..catalog.compiler import add_declared
from ..diagnostics import Code, Diagnostic, Report
from ..shader.specializer import Specializer
from ..shader.template import TemplateLoader
from ..shader.validation import Validator
from ..specialize.program import Program, VariantProgram
from ..specialize.search.space import State
from .subject import Subject

_LARGE_SIZE = 2**16
_MOST_FAULTS_SHRUNK = 4


def vary_shaders(subject: Subject, variant: VariantProgram) -> None:
    """Find requests for the many texts of a variant's shaders."""
    survey = subject.survey
    survey.vary(variant, [*survey.dtypes().values(), *survey.ranks(), *survey.sizes(), *survey.contrasts()])
    for shader in filter(None, (subject.shaders.get(step.number) for step in variant.passes)):
        survey.vary(variant, survey.axis_values(shader.axes))
        for read in shader.axes.open:
            for wish in survey.extremes(read, _LARGE_SIZE):
                survey.within(variant, wish)


class ShaderCheck:
    """Making one loads the templates."""

    def __init__(self, program: Program, loader: TemplateLoader, validator: Validator) -> None:
        self._loader = loader
        self._validator = validator
        self.faults = Report()
        self.specializer = Specializer(program, loader, self.faults)

    def validate(self, subject: Subject) -> int:
        """Reports the faults, and gives the number of valid modules."""
        survey, specializer = subject.survey, self.specializer
        specializer.add_generic()
        shown_by: list[tuple[VariantProgram, State]] = [
            (variant, state)
            for variant in subject.reached()
            if not specializer.is_generic(variant)
            for state, _ in survey.found[variant.id]
        ]
        shown_by.sort(key=lambda entry: survey.cost(entry[1]))
        for _, state in shown_by:
            specializer.add_request(survey.space.request(state))
        add_declared(specializer, subject.program.manifest.path, self.faults, quiet=False)
        modules = specializer.finish(self._validator)
        for position, fault in enumerate(self.faults):
            may_shrink = fault.request and position < _MOST_FAULTS_SHRUNK and fault.code is not Code.VALIDATOR_CRASH
            subject.report.add(self._shrunk(subject, fault, shown_by) if may_shrink else fault)
        return len(modules.texts)

    def _shrunk(self, subject: Subject, fault: Diagnostic, shown_by: list[tuple[VariantProgram, State]]) -> Diagnostic:
        """The same fault, as the smallest request shows it. One in a generic module has that already."""
        assert fault.request
        space, place = subject.survey.space, (fault.code, fault.span)

        def again(state: State) -> Diagnostic | None:
            report = Report()
            specializer = Specializer(subject.program, self._loader, report)
            specializer.add_request(space.request(state))
            specializer.finish(self._validator)
            return next((found for found in report if (found.code, found.span) == place), None)

        for variant, state in shown_by:
            if space.request(state).as_json()["inputs"] == fault.request["inputs"] and again(state):
                return again(subject.survey.simplest(variant, state, lambda other: again(other) is not None)) or fault
        return fault
