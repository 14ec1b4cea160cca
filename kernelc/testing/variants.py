"""Runs a case through every variant that accepts it, on every target that the device can stand in for."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

from kernelc.planning.errors import IneligibleError, KernelcError, MissingModuleError
from kernelc.planning.plan import Plan
from kernelc.planning.targets import Target, target_for_device
from kernelc.runtime import Library
from kernelc.runtime.layout import Array
from kernelc.specialize.request import Request
from kernelc.testing.case import Case, Tolerance
from kernelc.testing.guarded import Observation, observe


@dataclass(frozen=True)
class VariantRun:
    variant: str
    target: str
    seen: Observation

    def faults(self, expected: Mapping[str, Array], tolerances: Mapping[str, Tolerance]) -> list[str]:
        return [f"{self.variant} ({self.target}): {fault}" for fault in self.seen.faults_against(expected, tolerances)]


def usable_targets(library: Library) -> list[Target]:
    """The built targets that the device satisfies, the one that it normally uses first."""
    description = library.device.describe()
    device = Target("device", description)
    others = [each for each in library.catalog.targets.values() if each.name != library.target.name]
    return [library.target, *(target_for_device([each], description) for each in others if device.satisfies(each))]


def plan_case(library: Library, case: Case, target: Target, variant: str | None = None) -> Plan:
    return library.plan(case.op, case.inputs, case.attrs, case.args, case.outputs, variant, case.tunables, target)


def plan_request(library: Library, op: str, request: Request, target: Target) -> Plan:
    inputs, attrs, args, outputs, tunables, variant, *_ = request
    return library.plan(op, inputs, attrs, args, outputs, variant, tunables, target)


def fingerprint(plan: Plan) -> Hashable:
    """Equal for plans of one request that do the same work."""
    return plan.variant, *((step.module, step.dispatch, *step.uniforms.values()) for step in plan.passes)


def run_variants(library: Library, case: Case) -> Iterator[VariantRun]:
    """Each distinct plan runs once. Raises `PlanError` if the op refuses the case."""
    signature = library.signature(case.op)
    winner = plan_case(library, case, library.target).variant
    variants = sorted(signature.variants, key=lambda variant: variant != winner)
    done = set()
    for target in usable_targets(library):
        for variant in variants:
            try:
                plan = plan_case(library, case, target, variant)
                work = fingerprint(plan)
                if work in done:
                    continue
                done.add(work)
                seen = observe(library.device, signature, plan, case.inputs)
            except IneligibleError, MissingModuleError:
                continue
            except KernelcError as error:
                seen = Observation(faults=[str(error)])
            yield VariantRun(variant, target.name, seen)
