"""Decides what a case should give, and whether every variant gives it."""

from dataclasses import dataclass
from enum import StrEnum
from importlib.util import find_spec

from kernelc.planning.signature import Signature
from kernelc.runtime import Library
from kernelc.runtime.layout import Array
from kernelc.testing.case import Case
from kernelc.testing.variants import VariantRun, run_variants


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNVERIFIED = "unverified"
    """It ran and wrote just its outputs, but there was nothing to compare them with."""
    NOT_RUN = "not run"


class Oracle(StrEnum):
    CASE = "the case"
    REFERENCE = "ONNX's reference evaluator"
    AGREEMENT = "agreement between variants"


@dataclass(frozen=True)
class Verdict:
    status: Status
    details: tuple[str, ...] = ()
    """The faults, or why the case was not run or not verified."""
    oracles: tuple[Oracle, ...] = ()
    variants: tuple[str, ...] = ()
    """Those that were run."""
    winner: str | None = None


def judge(library: Library, case: Case) -> Verdict:
    runs = list(run_variants(library, case))
    finished = [run for run in runs if run.seen.outputs]
    produced = finished[0].seen.outputs if finished else {}
    expected = dict(case.expected)
    oracles = [Oracle.CASE] if expected else []
    no_reference = ""
    if produced.keys() - expected.keys():
        reference, no_reference = onnx_reference(library.signature(case.op), case)
        if reference:
            expected = reference | expected
            oracles.append(Oracle.REFERENCE)
    if produced.keys() - expected.keys() and len({run.variant for run in finished}) > 1:
        expected = _consensus(finished, case).seen.outputs | expected
        oracles.append(Oracle.AGREEMENT)

    faults = tuple(fault for run in runs for fault in run.faults(expected, case.tolerances))
    variants = tuple(dict.fromkeys(run.variant for run in runs))
    if faults:
        return Verdict(Status.FAILED, faults, tuple(oracles), variants)
    if not produced or produced.keys() - expected.keys():
        why = f"only one variant accepts it, and {no_reference}" if produced else "it has no output"
        return Verdict(Status.UNVERIFIED, (why,), tuple(oracles), variants)
    return Verdict(Status.PASSED, (), tuple(oracles), variants)


def onnx_reference(signature: Signature, case: Case) -> tuple[dict[str, Array], str]:
    """ONNX's outputs, or none and the reason."""
    if not find_spec("onnx"):
        return {}, "ONNX's reference evaluator is not installed (pip install '.[onnx]' in a kernelc checkout)"
    from kernelc.onnx.reference import NoReferenceError, expected_outputs

    try:
        reference = expected_outputs(signature, case.inputs, case.attrs, case.args, case.outputs)
    except NoReferenceError as error:
        return {}, str(error)
    for name, array in reference.items():
        # The format lets a caller choose an output's shape, where ONNX derives it.
        _, shape = case.outputs.get(name) or (None, None)
        if shape is not None and tuple(shape) != array.shape:
            return {}, f"ONNX gives `{name}` the shape {list(array.shape)}, not the one supplied"
    return reference, ""


def _consensus(runs: list[VariantRun], case: Case) -> VariantRun:
    """The run that most others agree with, so that the odd one out gets the blame."""

    def dissent(candidate: VariantRun) -> int:
        return sum(bool(run.seen.faults_against(candidate.seen.outputs, case.tolerances)) for run in runs)

    return runs[0] if not dissent(runs[0]) else min(runs, key=dissent)
