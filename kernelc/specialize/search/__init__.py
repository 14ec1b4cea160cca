"""Finds requests from a manifest alone, led by its guards.

space       a request's variables, and the values that each may take
inverses    for each operation, which operand to change to get another result
repair      hands a wish down the graph to one variable
solver      repairs until a goal holds, and shrinks what it finds
survey      the goals: every variant, dtype, rank, remainder and module
devices     targets that flip a manifest's tests of the device
"""

from collections.abc import Callable, Iterable, Iterator
from math import prod

from ...planning.errors import PlanError
from ...planning.shapes import broadcastable
from ..axes import Axes, Point
from ..program import PassProgram, Program, VariantProgram
from ..request import Request
from .space import TARGET, State
from .survey import Reached, Survey

__all__ = ["Reached", "Survey", "find_requests", "request_for_module"]

_SMALL_ENOUGH = 2**13
_AFFORDABLE_WORK = 2**26
_SHRINK_TRIALS = 75
_EFFORT_FOR_MODULE = 150


def find_requests(
    program: Program,
    axes_of: Callable[[VariantProgram, PassProgram], Axes] | None = None,
    seeds: Iterable[Request] = (),
    max_elements: int = 2**22,
) -> list[Reached]:
    """Small requests that between them reach each variant in each dtype, with every remainder and several ranks.

    Each variant's first is the smallest that was found. With `axes_of`, each value that a shader reads is reached too.
    `seeds`, such as a package's test cases, give the search more places to start from.
    """
    survey = Survey(program, seeds)
    survey.explore()
    return [
        survey.reached(variant, state)
        for variant in program.variants
        for state in _varied(survey, variant, [axes_of(variant, step) for step in variant.passes] if axes_of else [])
        if _elements(survey, state) <= max_elements
    ]


def _varied(survey: Survey, variant: VariantProgram, axes: list[Axes]) -> Iterator[State]:
    survey.vary(variant, [*survey.dtypes().values(), *survey.sizes(), *survey.contrasts()])
    survey.vary(variant, [wish for one in axes for wish in survey.axis_values(one)])
    found = survey.found[variant.id]
    if not found:
        return
    states = [survey.smallest(*found[0], trials=_SHRINK_TRIALS)]
    most_work = max(_AFFORDABLE_WORK, 4 * _work(survey, states[0]))
    for state, goal in found:
        trials = _SHRINK_TRIALS // 3 if _work(survey, state) <= most_work else 2 * _SHRINK_TRIALS
        states.append(survey.smallest(state, goal, small_enough=_SMALL_ENOUGH, trials=trials))
    yield from {
        tuple(state.variables.values()): state for state in states if _work(survey, state) <= most_work
    }.values()


def _work(survey: Survey, state: State) -> int:
    """A bound on an op such as a convolution, where each output may meet all of the second operand."""
    signature = survey.program.signature
    inputs, outputs = (
        [state(survey.shape(name)) for name, port in ports.items() if not port.optional]
        for ports in (signature.inputs, signature.outputs)
    )
    if len(inputs) < 2 or not outputs or all(broadcastable(shape, outputs[0]) for shape in inputs):
        return 0
    return prod(outputs[0]) * prod(inputs[1])


def _elements(survey: Survey, state: State) -> int:
    return sum(map(prod, survey.shapes(state)))


def request_for_module(survey: Survey, variant: VariantProgram, axes: Axes, point: Point) -> Reached | None:
    """The smallest request found whose plan needs the module at `point`."""
    on_target = survey.apply("in", survey.space.node(TARGET), tuple(target.name for target in point.targets))
    wish = survey.apply("holds", on_target, *map(survey.equals, axes.nodes, point.values, strict=True))

    def needs_module(state: State) -> bool:
        try:
            return any(step.evaluate(wish) for step in survey.resolve(state).passes)
        except PlanError:
            return False

    state = survey.within(variant, wish, effort=_EFFORT_FOR_MODULE)
    if state is None or not needs_module(state):
        return None
    return survey.reached(variant, survey.simplest(variant, state, needs_module))
