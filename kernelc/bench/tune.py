"""Searches an op's variants and tunables for the fastest that is right on this device."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, prod
from pathlib import Path
from typing import Any

from kernelc.bench.timing import measure
from kernelc.manifest.loader import require_tunables
from kernelc.planning.errors import IneligibleError, KernelcError
from kernelc.planning.plan import Plan
from kernelc.runtime import Library, Tensor
from kernelc.runtime.layout import Array
from kernelc.runtime.request import describe_inputs
from kernelc.shader.validation import Job, Validator
from kernelc.specialize.tuning import TunedChoice
from kernelc.testing.case import Case
from kernelc.testing.compare import FOR_LONG_SUMS
from kernelc.testing.guarded import observe
from kernelc.testing.variants import fingerprint
from kernelc.testing.verdict import onnx_reference

MIN_GAIN = 1.03
MIN_GAIN_SECONDS = 1e-7
"""A smaller gain than either is within the noise, and the default stays."""
FINALISTS = 4
MAX_REFERENCE_ELEMENTS = 1 << 18
"""Past this, ONNX's evaluator can take minutes, so candidates are compared with the default plan."""

Space = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Candidate:
    variant: str
    tunables: Mapping[str, Any]
    seconds: float = inf
    rejection: str = ""


@dataclass(frozen=True)
class Outcome:
    default: Candidate
    candidates: list[Candidate]
    """Fastest first, the default among them."""
    choice: TunedChoice
    """The fastest candidate."""
    compared_with: str

    @property
    def beats_default(self) -> bool:
        best, default = self.candidates[0].seconds, self.default.seconds
        return best * MIN_GAIN < default and default - best > MIN_GAIN_SECONDS


def tunable_space(manifest_path: Path, stated: Space, given: Mapping[str, Any]) -> Space:
    """A `tunableSpace`, overlaid by a value or a list of them for some tunables."""
    space = {**stated, **{name: value if isinstance(value, list) else [value] for name, value in given.items()}}
    require_tunables(manifest_path, space)
    for name, values in space.items():
        if not values:
            raise KernelcError(f"tunable `{name}` has no values to try")
    return space


def settings(space: Space, limit: int) -> Iterator[dict[str, Any]]:
    """No overrides, then every point of the space, or a seeded sample of `limit` of them."""
    yield {}
    size = prod(len(values) for values in space.values()) if space else 0
    rng = random.Random(0)
    for number in range(size) if size <= limit else [rng.randrange(size) for _ in range(limit)]:
        point = {}
        for name, values in space.items():
            number, position = divmod(number, len(values))
            point[name] = values[position]
        yield point


class Tuner:
    """Tunes one case, over every variant or only the `pinned` one."""

    def __init__(self, library: Library, case: Case, validator: Validator, pinned: str | None = None) -> None:
        self._pinned = pinned
        self._library = library
        self._case = case
        self._validator = validator
        self._signature = library.signature(case.op)
        self._default_plan = self._plan(None, {})
        self._inputs: dict[str, Tensor] = library.upload(case.op, case.inputs)
        self._expected, self._compared_with = self._expectation()

    def _plan(self, variant: str | None, tunables: Mapping[str, Any]) -> Plan:
        case, library = self._case, self._library
        return library.plan(
            case.op, case.inputs, case.attrs, case.args, case.outputs, variant, tunables, library.target
        )

    def _expectation(self) -> tuple[Mapping[str, Array], str]:
        seen = observe(self._library.device, self._signature, self._default_plan, self._case.inputs)
        if sum(array.size for array in (*self._case.inputs.values(), *seen.outputs.values())) <= MAX_REFERENCE_ELEMENTS:
            reference, _ = onnx_reference(self._signature, self._case)
            if reference:
                return reference, "ONNX's reference evaluator"
        return seen.outputs, "the default plan"

    def tune(self, space: Space, limit: int, advance: Callable[[int, int], None] = lambda *_: None) -> Outcome:
        tried = []
        candidates = list(self._candidates(space, limit))
        for candidate, plan in candidates:
            tried.append(self._try(candidate, plan) if plan else candidate)
            advance(len(tried), len(candidates))
        # The fastest of many noisy timings is likely a lucky one, so the leaders and the default run again.
        leaders = sorted(tried, key=lambda each: each.seconds)[:FINALISTS]
        tried = [
            self._timed(each, 21) if each in (tried[0], *leaders) and not each.rejection else each for each in tried
        ]
        default, ranked = tried[0], sorted(tried, key=lambda each: each.seconds)
        if ranked[0].rejection:
            raise self._signature.error(f"every candidate was rejected; `{default.variant}`: {default.rejection}")
        return Outcome(default, ranked, self._choice(ranked[0], default), self._compared_with)

    def _candidates(self, space: Space, limit: int) -> Iterator[tuple[Candidate, Plan | None]]:
        """The default first. Tunables that a variant does not read give it no further candidates."""
        yield Candidate(self._default_plan.variant, {}), self._default_plan
        variants = [self._pinned] if self._pinned else self._signature.variants
        seen = {fingerprint(self._default_plan)}
        for tunables in settings(space, limit):
            for variant in variants:
                try:
                    plan = self._plan(variant, tunables)
                except IneligibleError:
                    continue
                except KernelcError as error:
                    yield Candidate(variant, tunables, rejection=str(error)), None
                    continue
                if fingerprint(plan) not in seen:
                    seen.add(fingerprint(plan))
                    yield Candidate(variant, tunables), plan

    def _try(self, candidate: Candidate, plan: Plan) -> Candidate:
        try:
            faults = self._shader_faults(plan) or self._result_faults(plan)
        except KernelcError as error:
            faults = [str(error)]
        return replace(candidate, rejection=faults[0]) if faults else self._timed(candidate, 5)

    def _shader_faults(self, plan: Plan) -> list[str]:
        """This device may take more than the target does, but `build` holds a choice to the target's limits."""
        target = self._library.target
        jobs = [
            Job(step.wgsl, tuple(binding.buffer for binding in step.bindings), target.features, target.limits)
            for step in plan.passes
            if not step.skipped
        ]
        return [finding.message for findings in self._validator.check(jobs) for finding in findings]

    def _result_faults(self, plan: Plan) -> list[str]:
        seen = observe(self._library.device, self._signature, plan, self._case.inputs)
        return seen.faults_against(self._expected, dict.fromkeys(self._expected, FOR_LONG_SUMS))

    def _timed(self, candidate: Candidate, samples: int) -> Candidate:
        case = self._case
        call = self._library.prepare(
            case.op, self._inputs, case.attrs, case.args, case.outputs, candidate.variant, candidate.tunables
        )
        return replace(candidate, seconds=measure(call, samples).seconds)

    def _choice(self, best: Candidate, default: Candidate) -> TunedChoice:
        return TunedChoice(
            op=self._signature.id,
            inputs=describe_inputs(self._signature, self._case.inputs),
            outputs=self._default_plan.outputs,
            attrs=self._case.attrs,
            args=self._case.args,
            variant=best.variant,
            tunables=best.tunables,
            target=self._library.target.name,
            device=self._library.device.name,
            microseconds=best.seconds * 1e6,
            default_microseconds=0 if default.rejection else default.seconds * 1e6,
        )
