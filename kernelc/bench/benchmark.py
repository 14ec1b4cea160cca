"""Times a case's variants, beside what the device could do at best."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kernelc.bench.cases import with_bench_data
from kernelc.bench.ceilings import copy_rate, flop_rate
from kernelc.bench.timing import Timing, measure
from kernelc.bench.work import Work, work_of_case
from kernelc.planning.errors import IneligibleError, MissingModuleError
from kernelc.runtime import Dispatch, Library
from kernelc.testing.case_files import WrittenCase
from kernelc.testing.variants import plan_request


@dataclass(frozen=True)
class Measurement:
    op: str
    case: str
    variant: str
    is_winner: bool
    passes: int
    timing: Timing
    work: Work
    copy_rate: float
    flop_rate: float
    """0 for an op that has no count of operations."""

    def rate(self, amount: float) -> float:
        return amount / self.timing.seconds if self.passes and self.timing.seconds else 0

    @property
    def is_compute_bound(self) -> bool:
        return bool(self.flop_rate) and self.work.flops / self.flop_rate > self.work.bytes / self.copy_rate

    @property
    def share_of_ceiling(self) -> float:
        """Of whichever ceiling allows the op the least."""
        if self.is_compute_bound:
            return self.rate(self.work.flops) / self.flop_rate
        return self.rate(self.work.bytes) / self.copy_rate

    def as_json(self) -> dict[str, Any]:
        return {
            "op": self.op,
            "case": self.case,
            "variant": self.variant,
            "winner": self.is_winner,
            "passes": self.passes,
            "microseconds": self.timing.seconds * 1e6,
            "fastestMicroseconds": self.timing.fastest * 1e6,
            "slowestMicroseconds": self.timing.slowest * 1e6,
            "bytes": self.work.bytes,
            "flops": self.work.flops,
            "bytesPerSecond": self.rate(self.work.bytes),
            "flopsPerSecond": self.rate(self.work.flops),
            "bound": "compute" if self.is_compute_bound else "bandwidth",
            "ceiling": self.flop_rate if self.is_compute_bound else self.copy_rate,
            "shareOfCeiling": self.share_of_ceiling,
        }


def bench_case(library: Library, op: str, written: WrittenCase, every_variant: bool = False) -> Iterator[Measurement]:
    """Times the variant that the request gets, and with `every_variant` the other eligible ones."""
    signature, request = library.signature(op), written.request
    chosen = plan_request(library, op, request, library.target).variant
    winner = plan_request(library, op, request._replace(variant=None), library.target).variant
    case = with_bench_data(written, signature)
    inputs = library.upload(op, case.inputs)
    element = "f16" if any(tensor.dtype == "float16" for tensor in inputs.values()) else "f32"
    others = [variant for variant in signature.variants if every_variant and variant != chosen]
    for pinned in (request.variant, *others):
        try:
            call = library.prepare(op, inputs, case.attrs, case.args, case.outputs, pinned, case.tunables)
        except IneligibleError, MissingModuleError:
            continue
        work, variant = work_of_case(signature, call, written), call.plan.variant
        ceilings = copy_rate(library.device), flop_rate(library.device, element) if work.flops else 0
        passes = sum(isinstance(command, Dispatch) for command in call.commands)
        yield Measurement(
            signature.id, written.name, variant, variant == winner, passes, measure(call), work, *ceilings
        )
