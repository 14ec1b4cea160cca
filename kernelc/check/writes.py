"""Vector bindings that cannot reach the end of the tensor that they write."""

from __future__ import annotations

from collections import defaultdict

from ..diagnostics import Code
from ..expression.graph import Node
from ..manifest.model import Binding
from ..planning.errors import PlanError
from ..planning.values import Record
from ..specialize.lower_passes import ELEMENT_STRIDES
from ..specialize.program import PassProgram, VariantProgram
from ..specialize.search import Survey
from ..specialize.search.space import State
from .subject import Subject, pass_origin

_VECTOR_STRIDES = Record({name: stride for name, stride in ELEMENT_STRIDES.items() if name.startswith("vec")})


def check_writes(subject: Subject) -> None:
    for variant in subject.reached():
        writers: dict[str, list[tuple[PassProgram, Binding]]] = defaultdict(list)
        for step in variant.passes:
            for binding in pass_origin(step).source.bindings:
                if binding.port in subject.program.signature.outputs and binding.buffer == "storage":
                    writers[binding.port].append((step, binding))
        for port, bindings in writers.items():
            _check_port(subject, variant, port, bindings)


def _reach(survey: Survey, port: str, step: PassProgram, binding: Binding) -> Node:
    """How many bytes a vector binding's array spans. For any other binding this fails."""
    apply = survey.apply
    stride = apply("[]", _VECTOR_STRIDES, step.element_types[binding.name])
    if binding.length:
        return apply("*", step.lengths[binding.name], stride)
    bound = apply("*", apply("ceilDiv", survey.bytes(port), 4), 4)
    return apply("-", bound, apply("%", bound, stride))


def _check_port(
    subject: Subject, variant: VariantProgram, port: str, writers: list[tuple[PassProgram, Binding]]
) -> None:
    survey = subject.survey
    size, reaches = survey.bytes(port), [_reach(survey, port, *writer) for writer in writers]
    falls_short = survey.apply("holds", *(survey.apply("<", reach, size) for reach in reaches))

    def shows(state: State) -> bool:
        try:
            return state(falls_short) is True and any(0 not in step.dispatch for step in survey.resolve(state).passes)
        except PlanError:
            return False

    if falls_short.is_exactly(False):
        return
    # Counting elements leads the search there faster than counting bytes.
    remainder = survey.apply("%", survey.elements(port), 4)
    survey.vary(variant, [falls_short, *(survey.equals(remainder, rest) for rest in (1, 2))])
    if state := next((state for state, _ in survey.found[variant.id] if shows(state)), None):
        state = subject.smallest(variant, state, shows)
        step, binding = writers[0]
        element = state(step.element_types[binding.name])
        message = (
            f"variant `{variant.id}` writes `{port}` as `{element}`, "
            f"which reaches only {max(map(state, reaches))} of its {state(size)} bytes"
        )
        advice = "require a whole number of vectors in `when`, or write the rest through a scalar binding"
        subject.show(Code.PARTIAL_WRITE, message, (binding.element_type or binding).span, state, advice)
