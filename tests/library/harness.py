"""Checks a library op through every eligible variant, with the engine of `kernelc test`."""

import numpy as np

import kernelc
from kernelc.runtime.request import named_outputs
from kernelc.testing.case import Case, Tolerance
from kernelc.testing.variants import run_variants
from tests.support import LIBRARY

library = kernelc.compile(LIBRARY)


def check_variants(op, inputs, expected=None, *, attrs=None, args=None, outputs=None, rtol=None, atol=None):
    """Assert that every variant which accepts the request gives `expected`, and return their ids.

    `expected` is an array (for the first output), arrays by port name, or None for the result of
    ONNX's reference evaluator. The optional outputs that it names are asked for. Integers must be
    equal; floats have the defaults of `kernelc.testing.compare` unless `rtol` or `atol` is given.
    """
    __tracebackhide__ = True
    signature = library.signature(op)
    inputs = {name: np.asarray(value) for name, value in inputs.items() if value is not None}
    if expected is not None and not isinstance(expected, dict):
        expected = {next(iter(signature.outputs)): expected}
    expected = {name: np.asarray(value) for name, value in (expected or {}).items()}
    wanted = {
        name: None if signature.outputs[name].inferred else (None, value.shape)
        for name, value in expected.items()
        if name not in inputs
    }
    case = Case(op, inputs, attrs or {}, args or {}, wanted | dict(named_outputs(outputs)))
    if not expected:
        from kernelc.onnx.reference import expected_outputs

        expected = expected_outputs(signature, inputs, attrs, args, case.outputs)
    tolerances = dict.fromkeys(expected, Tolerance(rtol, atol))
    runs = list(run_variants(library, case))
    faults = [fault for run in runs for fault in run.faults(expected, tolerances)]
    shapes = {name: (array.dtype.name, array.shape) for name, array in inputs.items()}
    assert runs, f"{op} {shapes}: no variant ran"
    assert not faults, "\n".join([f"{op} {shapes} {attrs or ''}", *faults])
    return {run.variant for run in runs}
