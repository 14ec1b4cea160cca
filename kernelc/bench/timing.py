"""Times a sequence with the device's own timestamps."""

from math import ceil
from statistics import median
from time import monotonic
from typing import NamedTuple
from weakref import WeakKeyDictionary

from kernelc.runtime import Device, Sequence

SAMPLE_SECONDS = 0.002
"""Timestamps are coarse beside a small kernel, so a sample repeats it for about this long."""
MAX_REPEATS = 500
MAX_SECONDS = 1.0
WARM_UP_SECONDS = 0.4
"""A GPU that has idled this long may have dropped to a sixth of its clock, and takes about as long to recover."""

_last_busy: WeakKeyDictionary[Device, float] = WeakKeyDictionary()


class Timing(NamedTuple):
    seconds: float
    """The median sample."""
    fastest: float
    slowest: float


def measure(sequence: Sequence, samples: int = 9) -> Timing:
    # Drivers finish compiling, and wgpu clears new buffers, on the first run.
    sequence.time()
    device, start = sequence.device, monotonic()
    if not device.is_cpu and start - _last_busy.get(device, 0) > WARM_UP_SECONDS:
        repeats = _repeats_for_a_sample(sequence.time())
        while monotonic() - start < WARM_UP_SECONDS:
            sequence.time(4 * repeats)
    estimate = sequence.time()
    repeats = _repeats_for_a_sample(estimate)
    times = [sequence.time(repeats) for _ in range(samples if estimate * samples < MAX_SECONDS else 3)]
    _last_busy[device] = monotonic()
    return Timing(median(times), min(times), max(times))


def _repeats_for_a_sample(seconds: float) -> int:
    return ceil(SAMPLE_SECONDS / max(seconds, SAMPLE_SECONDS / MAX_REPEATS))
