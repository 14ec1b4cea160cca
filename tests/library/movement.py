"""Data for the tests of ops that move elements."""

import numpy as np

from tests.library.harness import check_variants

DTYPES = ["float32", "float16", "int32", "uint32", "int16", "int8", "uint8", "bool", "int64"]
# One dtype for each size of element; the others take the same shaders.
WIDTHS = ["float16", "float32", "int64"]


def sample(shape, dtype="float32", seed=0):
    """Values over the dtype's whole range, so that a misplaced element or half of one shows."""
    rng = np.random.default_rng(seed)
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if np.dtype(dtype).kind == "f":
        return np.asarray(rng.standard_normal(shape), dtype)
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))


def check_exact(op, inputs, expected, **attrs):
    """Check every variant with no tolerance, and return their ids."""
    __tracebackhide__ = True
    ports = inputs if isinstance(inputs, dict) else {"data": inputs}
    return check_variants(op, ports, expected, attrs=attrs, rtol=0, atol=0)
