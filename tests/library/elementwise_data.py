"""Operands for the tests of unary and broadcast ops."""

import numpy as np

FLOATS = ["float32", "float16"]
SIGNED = ["int32", "int16", "int8"]
INTEGERS = [*SIGNED, "uint32", "uint8"]
NUMBERS = [*FLOATS, *INTEGERS]
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -3.0, np.inf, -np.inf, np.nan]


def random_values(dtype, shape, seed=0):
    """Return floats of a few units, or integers from the whole range of their dtype."""
    rng = np.random.default_rng(seed)
    if dtype in FLOATS:
        return np.asarray(3 * rng.standard_normal(shape)).astype(dtype)
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def edge_values(dtype):
    """Return the values at which arithmetic in `dtype` tends to go wrong."""
    if dtype in FLOATS:
        return np.array(SPECIAL, dtype)
    if dtype == "bool":
        return np.array([False, True])
    limits = np.iinfo(dtype)
    small = [value for value in (-7, -3, -1, 0, 1, 2, 3, 7, 8, 31, 32) if value >= limits.min]
    return np.array([limits.min, *small, limits.max], dtype)


def magnitudes(dtype, count):
    """Return values of both signs, spread evenly over the logarithm of the dtype's normal range."""
    limits = np.finfo(dtype)
    positive = np.geomspace(float(limits.tiny) * 16, float(limits.max) / 16, count // 2)
    return np.concatenate([positive, -positive]).astype(dtype)


def exactly(function, dtype, *operands):
    """Apply `function` in 64 bits, then round or wrap to `dtype`."""
    wide = [x.astype(np.float64 if x.dtype.kind == "f" else np.int64) for x in operands]
    with np.errstate(all="ignore"):
        return np.asarray(function(*wide)).astype(dtype)
