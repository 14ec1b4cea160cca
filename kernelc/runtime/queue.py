"""The device's one line of work: batches launches into few submissions, and moves bytes in order with them."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from kernelc.runtime.errors import DeviceError
from kernelc.runtime.memory import Buffer, BufferPool, Range
from kernelc.runtime.steps import Bytes, Handle, Segments, Step, Stopwatch, Transfer

if TYPE_CHECKING:
    from kernelc.runtime.native import NativeDevice

BATCH_STEPS = 64
"""A submission costs as much host time as some twenty launches, so this many wait for each other."""

_MAX_STAGED_BYTES = 64 << 20


class Queue:
    def __init__(self, device: NativeDevice, max_buffer_size: int) -> None:
        self._native = device
        self._lock = threading.RLock()
        self._pending: list[Step] = []
        self._staged_bytes = 0
        self._readback = BufferPool(lambda size: device.create_buffer(size, "readback"), max_buffer_size)
        self.submissions = 0
        self.unusable_because = ""

    def enqueue(self, segments: Segments) -> None:
        with self._lock:
            self._pending += segments[0]
            for segment in segments[1:]:
                self.flush()
                self._pending += segment
            if len(self._pending) >= BATCH_STEPS:
                self.flush()

    def encode(self, steps: Sequence[Step], stopwatch: Stopwatch | None = None) -> Handle:
        try:
            return self._native.encode(steps, stopwatch)
        except DeviceError as error:
            raise DeviceError(f"the device refused the work: {error}") from None

    def flush(self, *afterwards: Handle) -> None:
        """Submit all that waits, and with it these command buffers."""
        with self._lock:
            if self.unusable_because:
                raise DeviceError(self.unusable_because)
            pending, self._pending = self._pending, []
            command_buffers = [self.encode(pending), *afterwards] if pending else list(afterwards)
            if command_buffers or self._staged_bytes:
                self._staged_bytes = 0
                self.submissions += 1
                self._native.submit(command_buffers)

    def synchronize(self) -> None:
        self.flush()
        self._native.wait()

    def write(self, target: Range, data: Bytes) -> None:
        with self._lock:
            # A staged write overtakes whatever has not been submitted.
            if self._pending or self._staged_bytes > _MAX_STAGED_BYTES:
                self.flush()
            self._native.write(target.buffer.handle, target.offset, data)
            self._staged_bytes += len(data)

    def read(self, sources: Sequence[Range]) -> list[Bytes]:
        stages = [self._readback.lease(source.size) for source in sources]
        with self._lock:
            self._pending += [
                Transfer(source.buffer.handle, source.offset, stage.buffer.handle, 0, source.size)
                for source, stage in zip(sources, stages, strict=True)
            ]
            self.flush()
            return [self._read_stage(stage) for stage in stages]

    def _read_stage(self, stage: Range) -> Bytes:
        data = self._native.read(stage.buffer.handle, stage.size)
        if data is None:
            self.unusable_because = "the device was lost"
            raise DeviceError(self.unusable_because)
        return data

    def time(self, steps: Sequence[Step]) -> float:
        """Run the steps in one submission and return the seconds between the device's timestamps around them."""
        stopwatch = self._native.create_stopwatch()
        self.flush(self.encode(steps, stopwatch))
        (ticks,) = self.read([Range(Buffer(stopwatch.results, 16), 0, 16)])
        start, end = ticks.view(np.uint64).tolist()
        return float(end - start) * self._native.nanoseconds_per_tick() * 1e-9

    def release_idle(self) -> None:
        self._readback.release_idle()
