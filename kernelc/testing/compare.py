"""Says how an array differs from the expected one."""

import numpy as np

from kernelc.runtime.layout import Array
from kernelc.testing.case import Tolerance

DEFAULT_TOLERANCES = {"float32": (1e-4, 1e-5), "float16": (4e-3, 1e-3)}
"""Relative and absolute. Integers and booleans must be equal."""

FOR_LONG_SUMS = Tolerance(of_largest=1e-5)
"""Among many random sums some cancel to nothing, yet keep the float32 rounding of their large terms."""
SUMS_OF_PRODUCTS = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul", "MatMulNBits"})


def first_index(flags: Array) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(np.argmax(flags), flags.shape))


def describe_elements(flags: Array) -> str:
    return f"{np.count_nonzero(flags)} of {flags.size} elements, the first at {list(first_index(flags))}"


def difference(actual: Array, expected: Array, tolerance: Tolerance) -> str | None:
    """None if they agree. NaN agrees only with NaN, and an infinity only with the same infinity."""
    if actual.shape != expected.shape:
        return f"has shape {list(actual.shape)}, but {list(expected.shape)} was expected"
    relative, absolute = DEFAULT_TOLERANCES.get(actual.dtype.name, (0.0, 0.0))
    relative = relative if tolerance.relative is None else tolerance.relative
    absolute = absolute if tolerance.absolute is None else tolerance.absolute
    with np.errstate(all="ignore"):
        if actual.dtype.kind == "f":
            rounded = expected.astype(actual.dtype).astype(np.float64)
            absolute = max(absolute, tolerance.of_largest * np.abs(rounded[np.isfinite(rounded)]).max(initial=0))
            wrong = ~np.isclose(actual.astype(np.float64), rounded, relative, absolute, equal_nan=True)
        else:
            wrong = actual != expected
    if not wrong.any():
        return None
    index = first_index(wrong)
    return f"is wrong in {describe_elements(wrong)}: got {actual[index]}, expected {expected[index]}"
