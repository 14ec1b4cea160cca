"""How both sides are timed and checked."""

import functools
import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelc.bench.ceilings import flop_rate
from kernelc.runtime import default_device

REPEATS = 3


def _flop_rates(seconds: float) -> Iterator[float]:
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        flop_rate.cache_clear()
        yield flop_rate(default_device(), "f32")


@functools.cache
def _full_flop_rate() -> float:
    return max(_flop_rates(1))


def reach_full_clock() -> None:
    """An idle GPU drops its clock several times over, and takes longer than a timing to raise it again."""
    wanted = 0.95 * _full_flop_rate()
    any(rate >= wanted for rate in _flop_rates(2))


def microseconds_a_call(run: Callable[[int], object], budget: float = 0.008) -> float:
    """The slope of wall-clock time between two numbers of calls, which leaves out the read-back that ends each run.

    `run(k)` makes k calls and waits for them. The longer run takes about `budget` seconds.
    """

    def seconds(calls: int) -> float:
        start = time.perf_counter()
        run(calls)
        return time.perf_counter() - start

    once = min(seconds(1), seconds(1))
    estimate = max((seconds(9) - once) / 8, 10e-6) if once < budget / 2 else once
    few = max(1, round(budget / estimate / 4))
    many = 4 * few
    runs = [(seconds(few), seconds(many)) for _ in range(REPEATS)]
    short, long = map(min, zip(*runs, strict=True))
    return round((long - short) / (many - few) * 1e6, 2)


def relative_error(outputs: Mapping[str, NDArray[Any]], expected: Mapping[str, NDArray[Any]]) -> float:
    """The largest difference over the largest expected magnitude; for integers, the share of unequal elements."""
    errors = []
    for name, right in expected.items():
        got = outputs[name]
        if got.shape != right.shape:
            return math.inf
        if right.dtype.kind == "f":
            errors.append(np.abs(got.astype(np.float32) - right).max() / np.abs(right).max())
        else:
            errors.append(np.mean(got != right))
    return float(np.nan_to_num(np.max(errors), nan=math.inf, posinf=math.inf))


def tolerance(outputs: Mapping[str, NDArray[Any]]) -> float:
    return max({"float32": 1e-4, "float16": 2e-3}.get(array.dtype.name, 0.0) for array in outputs.values())
