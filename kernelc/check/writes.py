"""Vector bindings that do not fit their tensor: the array stops short of its end, or is longer than all of it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..diagnostics import Code
from ..expression.graph import Node
from ..manifest.model import Binding
from ..planning.values import Record
from ..specialize.lower_passes import ELEMENT_STRIDES
from ..specialize.program import PassProgram, VariantProgram
from ..specialize.resolve import ResolvedPass
from ..specialize.search import Survey
from ..specialize.search.space import State
from .certainty import doubt
from .subject import Subject, pass_origin

_VECTOR_STRIDES = Record({name: stride for name, stride in ELEMENT_STRIDES.items() if name.startswith("vec")})


class _View(NamedTuple):
    """A binding of a port. The nodes fail unless its element is a vector."""

    step: PassProgram
    binding: Binding
    reach: Node
    """How many bytes its array spans."""
    falls_short: Node


def check_writes(subject: Subject) -> None:
    for variant in subject.reached():
        for port in subject.program.signature.ports:
            views = list(_views(subject.survey, variant, port))
            writers = [view for view in views if view.binding.buffer == "storage"]
            if writers and port in subject.program.signature.outputs:
                _check_written(subject, variant, port, writers)
            for view in views:
                if view not in writers:
                    _check_read(subject, variant, port, view)


def _views(survey: Survey, variant: VariantProgram, port: str) -> Iterator[_View]:
    apply, size = survey.apply, survey.bytes(port)
    bound = apply("*", apply("ceilDiv", size, 4), 4)
    for step in variant.passes:
        for binding in pass_origin(step).source.bindings:
            if binding.port == port:
                stride = apply("[]", _VECTOR_STRIDES, step.element_types[binding.name])
                whole_vectors = apply("-", bound, apply("%", bound, stride))
                reach = apply("*", step.lengths[binding.name], stride) if binding.length else whole_vectors
                yield _View(step, binding, reach, apply("holds", apply("<", reach, size)))


def _witness(subject: Subject, variant: VariantProgram, wish: Node, shows: Callable[[State], bool]) -> State | None:
    subject.survey.vary(variant, [wish])
    found = (state for state, _ in subject.survey.found[variant.id] if state.attempt(wish) is True and shows(state))
    state = next(found, None)
    return state and subject.survey.simplest(variant, state, shows)


def _check_written(subject: Subject, variant: VariantProgram, port: str, writers: list[_View]) -> None:
    survey = subject.survey

    def turns(state: State) -> list[tuple[_View, ResolvedPass]]:
        return [(view, run) for view in writers for run in subject.runs(state, view.step)]

    def shows(state: State) -> bool:
        return bool(found := turns(state)) and all(run.evaluate(view.falls_short) for view, run in found)

    wish = survey.apply("and", *(view.falls_short for view in writers))
    if not wish.is_exactly(False) and (state := _witness(subject, variant, wish, shows)):
        view, run = max(turns(state), key=lambda turn: turn[1].evaluate(turn[0].reach))
        message = (
            f"variant `{variant.id}` writes `{port}` as `{run.evaluate(view.step.element_types[view.binding.name])}`, "
            f"which reaches only {run.evaluate(view.reach)} of its {state(survey.bytes(port))} bytes"
        )
        advice = "require a whole number of vectors in `when`, or write the rest through a scalar binding"
        subject.show(
            Code.PARTIAL_WRITE,
            message,
            (view.binding.element_type or view.binding).span,
            state,
            advice,
            doubt=doubt(survey, variant, wish, state),
        )


def _check_read(subject: Subject, variant: VariantProgram, port: str, view: _View) -> None:
    """WebGPU refuses a dispatch whose binding does not hold even one element of its array."""
    survey = subject.survey
    wish = survey.apply("holds", survey.apply("==", view.reach, 0), survey.apply(">", survey.elements(port), 0))

    def shows(state: State) -> bool:
        return any(run.evaluate(wish) for run in subject.runs(state, view.step))

    if not wish.is_exactly(False) and (state := _witness(subject, variant, wish, shows)):
        message = f"variant `{variant.id}` binds `{port}` as vectors, but it has only {state(survey.bytes(port))} bytes"
        subject.show(
            Code.INVALID_BINDING,
            message,
            (view.binding.element_type or view.binding).span,
            state,
            doubt="WebGPU refuses such a binding; if the request is invalid, add a guard",
        )
