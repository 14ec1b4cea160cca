"""Whether a request that shows a fault is one that a caller would make.

A manifest need not refuse every senseless request in its guards. A fault that takes such a request is a warning.
"""

from math import prod

from ..expression.graph import Input, Node
from ..planning.values import Value, is_number, show
from ..specialize.program import VariantProgram
from ..specialize.search import Survey
from ..specialize.search.space import State
from .subject import variant_origin

_LARGEST_ORDINARY = 4096


def doubt(survey: Survey, variant: VariantProgram, cause: Node, state: State) -> str | None:
    """Why the request may be senseless in something that `cause` depends on. None if it is an ordinary one."""
    space, guarded = survey.space, variant_origin(variant).eligible.inputs
    for variable, value in state.variables.items():
        if variable.kind == "counter" or not space.dependents([variable]) & cause.inputs:
            continue
        if variable.kind in ("attr", "arg") and not (space.choices(variable) or value == _default(survey, variable)):
            if not (space.dependents([variable]) & guarded and _is_ordinary(variable.name, value)):
                return f"this takes `{variable.kind}s.{variable.name}` = {show(value)}; if that is invalid, add a guard"
        elif variable.kind == "shape" and _is_arbitrary_output(survey, variable.name, state):
            return f"this takes the shape {show(value)} for `{variable.name}`; if that is invalid, add a guard"
    return None


def _default(survey: Survey, variable: Input) -> Value:
    """What it is when the caller leaves it out. A required one has no such value."""
    signature = survey.program.signature
    entry = (signature.attributes if variable.kind == "attr" else signature.args)[variable.name]
    return None if entry.get("required") else survey.space.defaults[variable]


def _is_ordinary(name: str, value: Value) -> bool:
    least = -_LARGEST_ORDINARY if "axis" in name or "axes" in name else 0 if isinstance(value, tuple) else 1
    numbers = filter(is_number, value if isinstance(value, tuple) else [value])
    return all(least <= number <= _LARGEST_ORDINARY for number in numbers)


def _is_arbitrary_output(survey: Survey, port: str, state: State) -> bool:
    """The caller supplies it, and it has as many elements as no input."""
    signature, shape = survey.program.signature, state.variables[Input("shape", port)]
    inputs = (state.variables[Input("shape", name)] for name in signature.inputs)
    sizes = {prod(other) for other in inputs if isinstance(other, tuple)}
    return isinstance(shape, tuple) and bool(sizes) and prod(shape) not in sizes
