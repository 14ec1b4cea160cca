"""How much of an op, and of its templates, the requests that were found reach."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from ..diagnostics import CompileError
from ..expression.graph import Input
from ..planning.errors import PlanError
from ..shader.template import Branch
from .subject import Subject


class BranchPlace(NamedTuple):
    file: str
    line: int
    column: int
    keyword: str


class Coverage(NamedTuple):
    op: str
    dtypes: dict[str, list[str]]
    """For each variant, the dtypes that it was reached with; none if it was not reached."""
    allowed_dtypes: list[str]
    branches: dict[BranchPlace, bool]
    """Whether each arm of each `if` in its templates was rendered."""


def measure(subject: Subject, with_branches: bool) -> Coverage:
    signature, survey = subject.program.signature, subject.survey
    allowed = list(dict.fromkeys(dtype for dtypes in signature.types.values() for dtype in dtypes))
    dtypes = {}
    for variant, found in survey.found.items():
        met = {
            state.variables[Input("dtype", port.type)]
            for state, _ in found
            for name, port in signature.ports.items()
            if isinstance(state(survey.shape(name)), tuple)
        }
        dtypes[variant] = [dtype for dtype in allowed if dtype in met]
    return Coverage(signature.id, dtypes, allowed, _branches(subject) if with_branches else {})


def _branches(subject: Subject) -> dict[BranchPlace, bool]:
    taken, traced = set[Branch](), set[Hashable]()
    for state, _ in (entry for found in subject.survey.found.values() for entry in found):
        try:
            for step in subject.survey.resolve(state).passes:
                shader = subject.shaders.get(step.program.number)
                if shader and (key := (step.program.number, shader.key(step.evaluate))) not in traced:
                    traced.add(key)
                    taken |= shader.template.trace(shader.scope(step.evaluate)).branches_taken
        except PlanError, CompileError:
            continue  # Other rules report it.
    return {
        BranchPlace(branch.span.source.name, branch.span.line, branch.span.column, branch.keyword): branch in taken
        for shader in subject.shaders.values()
        for branch in shader.template.branches
    }


def merged_branches(coverages: Iterable[Coverage]) -> dict[BranchPlace, bool]:
    """Templates are shared, so a branch is covered if any op takes it."""
    merged: dict[BranchPlace, bool] = {}
    for coverage in coverages:
        for place, taken in coverage.branches.items():
            merged[place] = merged.get(place, False) or taken
    return dict(sorted(merged.items()))


def coverage_json(coverages: list[Coverage]) -> dict[str, Any]:
    return {
        "ops": {found.op: {"variants": found.dtypes, "dtypes": found.allowed_dtypes} for found in coverages},
        "branches": [place._asdict() | {"taken": taken} for place, taken in merged_branches(coverages).items()],
    }


def coverage_text(coverages: list[Coverage]) -> Iterator[str]:
    for found in coverages:
        reached = {dtype for dtypes in found.dtypes.values() for dtype in dtypes}
        variants = f"{sum(map(bool, found.dtypes.values()))}/{len(found.dtypes)} variants"
        yield f"{found.op}: {variants}, {len(reached)}/{len(found.allowed_dtypes)} dtypes"
        width = max(map(len, found.dtypes), default=0)
        yield from (f"  {name:<{width}}  {' '.join(dtypes) or 'not reached'}" for name, dtypes in found.dtypes.items())
    if branches := merged_branches(coverages):
        yield f"template branches: {sum(branches.values())}/{len(branches)} rendered"
        missed = (place for place, taken in branches.items() if not taken)
        yield from (
            f"  {place.file}:{place.line}:{place.column}  `{place.keyword}` was not rendered" for place in missed
        )
