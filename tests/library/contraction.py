"""What the tests of matrix products, convolutions and attention share."""

import math

import numpy as np

from tests.library.harness import library

FLOATS = ["float32", "float16"]
TILES = [1, 2, 3, 4]

ACTIVATIONS = {
    "none": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * np.vectorize(math.erfc, otypes=[float])(-x / math.sqrt(2)) / 2,
}


def tensors(dtype, **shapes):
    """Seeded arrays by port name. Floats lie in [-1, 1]; integers are large enough for sums to wrap around."""
    rng = np.random.default_rng(len(shapes))
    if dtype in FLOATS:
        return {name: rng.uniform(-1, 1, shape).astype(dtype) for name, shape in shapes.items()}
    return {name: rng.integers(0, 2**32, shape).astype(dtype) for name, shape in shapes.items()}


def widened(inputs):
    return {name: array.astype(float) if array.dtype.kind == "f" else array for name, array in inputs.items()}


def assert_tuned(op, inputs, expected, attrs=None, variant=None, **tunables):
    """Tiles and splits are normally picked by size, and the larger ones would need slow tests to reach."""
    actual = library.run(op, inputs, attrs=attrs, variant=variant, tunables=tunables)["y"]
    rtol, atol = (4e-3, 1e-3) if actual.dtype == np.float16 else (1e-4, 1e-5)
    np.testing.assert_allclose(actual, expected, rtol, atol)
