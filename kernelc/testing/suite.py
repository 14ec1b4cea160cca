"""All the cases of an op: those of its `test.json`, and the requests that the search finds, with random data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

from kernelc.catalog.on_demand import OnDemandCatalog
from kernelc.manifest.discovery import data_file, template_roots
from kernelc.planning.errors import KernelcError, PlanError
from kernelc.planning.targets import BUFFER_LIMITS, Target
from kernelc.runtime import Device, Library
from kernelc.shader.passes import PassShader
from kernelc.shader.template import TemplateLoader
from kernelc.specialize.lower import load_program
from kernelc.specialize.request import Request
from kernelc.specialize.search import Reached, find_requests
from kernelc.specialize.targets import parse_targets
from kernelc.testing.case import Case, NotRunError
from kernelc.testing.case_files import WrittenCase, read_case_file, with_data
from kernelc.testing.compare import FOR_LONG_SUMS, SUMS_OF_PRODUCTS
from kernelc.testing.random_data import random_inputs
from kernelc.testing.time_limit import time_limit
from kernelc.testing.variants import plan_request, usable_targets
from kernelc.testing.verdict import Status, Verdict, judge

LARGE_REQUEST_ELEMENTS = 2**16


@dataclass(frozen=True)
class Settings:
    search: bool = True
    max_elements: int = 2**22
    """The most that a request of the search may have, over all its tensors."""
    dtypes: Sequence[str] = ()
    seed: int = 0
    seconds_a_case: float = 120


@dataclass(frozen=True)
class Result:
    name: str
    place: str
    """The case's file and line; empty for a request of the search."""
    request: Request
    verdict: Verdict

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "source": self.place or "search",
            "request": self.request.as_json(),
            "status": self.verdict.status,
            "expectedFrom": list(self.verdict.oracles),
            "winner": self.verdict.winner,
            "variants": list(self.verdict.variants),
            "details": list(self.verdict.details),
        }


@dataclass
class OpReport:
    op: str
    variants: Sequence[str] = ()
    results: list[Result] = field(default_factory=list)
    error: str = ""
    """Why the op could not be tested, or not to the end."""

    @property
    def variants_not_run(self) -> list[str]:
        run = {variant for result in self.results for variant in result.verdict.variants}
        return [variant for variant in self.variants if variant not in run]

    def count(self, status: Status) -> int:
        return sum(result.verdict.status is status for result in self.results)

    def as_json(self) -> dict[str, Any]:
        cases = [result.as_json() for result in self.results]
        return {"op": self.op, "error": self.error or None, "variantsNotRun": self.variants_not_run, "cases": cases}


def _input_elements(reached: Reached) -> int:
    return sum(prod(shape) for _, shape in reached.request.inputs.values())


class Suite:
    def __init__(self, paths: Sequence[Path], templates: Sequence[Path], device: Device, settings: Settings) -> None:
        # The last is for variants that ask more of a device than the default targets have.
        targets = [*parse_targets(), Target("this device", device.describe())]
        self._catalog = OnDemandCatalog(paths, templates, targets)
        self._library = Library(self._catalog, device)
        self._templates = templates
        self._settings = settings

    def test(self, op: str) -> OpReport:
        report = OpReport(op)
        try:
            report.variants = self._library.signature(op).variants
            for result in self._results(op):
                report.results.append(result)
        except KernelcError as error:
            report.error = str(error)
        return report

    def _results(self, op: str) -> Iterator[Result]:
        path = data_file(self._catalog.manifests[op], "test")
        cases, members = read_case_file(path) if path else ([], {})
        fixtures = members["fixtureArrays"].plain() if "fixtureArrays" in members else {}
        for written in filter(self._is_wanted, cases):
            verdict = self._judge(op, written, partial(with_data, written, op, fixtures))
            yield Result(written.name, str(written.request.span), written.request._replace(span=None), verdict)
        found = self._search(op, [written.request for written in cases]) if self._settings.search else []
        for written in filter(self._is_wanted, map(WrittenCase, found)):
            verdict = self._judge(op, written, partial(self._with_random_data, op, written.request))
            yield Result(written.name, "", written.request, verdict)

    def _is_wanted(self, written: WrittenCase) -> bool:
        wanted = self._settings.dtypes
        return not wanted or any(dtype in wanted for dtype, _ in written.request.inputs.values())

    def _search(self, op: str, seeds: list[Request]) -> list[Request]:
        """On every usable target, since a portable variant may win only where a feature is lacking."""
        path = self._catalog.manifests[op]
        program = load_program(path, usable_targets(self._library))
        loader = TemplateLoader(template_roots(path, self._templates))
        found = find_requests(
            program,
            lambda variant, step: PassShader(program, variant, step, loader).axes,
            seeds,
            self._settings.max_elements,
        )
        requests = (reached.request._replace(device=None) for reached in self._worth_running(op, found))
        return list({repr(request): request for request in requests}.values())

    def _worth_running(self, op: str, found: list[Reached]) -> Iterator[Reached]:
        """Smallest first. A large request can take minutes on a CPU, so it must reach something new."""
        covered: set[tuple[str, ...]] = set()
        for reached in sorted(found, key=_input_elements):
            variant, inputs = reached.variant.id, reached.request.inputs
            try:
                passes = plan_request(self._library, op, reached.request, reached.target).passes
            except KernelcError:
                yield reached
                continue
            reaches = {(variant, name, dtype) for name, (dtype, _) in inputs.items()}
            reaches |= {(variant, step.id, step.module) for step in passes if not step.skipped}
            if _input_elements(reached) <= LARGE_REQUEST_ELEMENTS or not reaches <= covered:
                covered |= reaches
                yield reached

    def _with_random_data(self, op: str, request: Request) -> Case:
        signature = self._library.signature(op)
        inputs = random_inputs(signature, request.inputs, request.attrs, self._settings.seed)
        tolerances = dict.fromkeys(signature.outputs, FOR_LONG_SUMS) if signature.name in SUMS_OF_PRODUCTS else {}
        return Case(op, inputs, request.attrs, request.args, request.outputs, tolerances=tolerances)

    def _judge(self, op: str, written: WrittenCase, make_case: Callable[[], Case]) -> Verdict:
        winner = None
        try:
            winner = self._winner(op, written)
            with time_limit(self._settings.seconds_a_case, written.request.explain_command(op)):
                verdict = judge(self._library, make_case())
        except KernelcError as error:
            verdict = Verdict(Status.NOT_RUN if isinstance(error, NotRunError) else Status.FAILED, (str(error),))
        return replace(verdict, winner=winner)

    def _winner(self, op: str, written: WrittenCase) -> str:
        """A refusal is the op's fault unless this device is the cause."""
        if written.get("skipGpu"):
            raise NotRunError("it is marked `skipGpu`")
        try:
            return plan_request(self._library, op, written.request, self._library.target).variant
        except PlanError as refusal:
            if "requires" in written.members or self._plans_on_a_greater_device(op, written.request):
                raise NotRunError(f"not on this device: {refusal}") from None
            raise

    def _plans_on_a_greater_device(self, op: str, request: Request) -> bool:
        for target in self._catalog.targets.values():
            limits = target.limits | dict.fromkeys(BUFFER_LIMITS, 2**40)
            try:
                plan_request(self._library, op, request, Target(target.name, target.describe() | {"limits": limits}))
            except PlanError:
                continue
            return True
        return False
