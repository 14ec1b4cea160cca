"""A WebGPU device: its memory, and commands turned into sequences that run on it."""

import os
import threading
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelc.runtime.cache import BoundedCache
from kernelc.runtime.commands import Clear, Command, Copy, Dispatch, Submit
from kernelc.runtime.errors import DeviceError, MisuseError
from kernelc.runtime.memory import WORD, BufferPool, Range, binding_size
from kernelc.runtime.pipelines import PipelineCache
from kernelc.runtime.queue import Queue
from kernelc.runtime.sequence import Sequence
from kernelc.runtime.steps import Bytes, Handle, Launch, Pipeline, Segments, Step, Transfer


class _ThreadState(threading.local):
    recording: list[Command] | None = None


class Device:
    """Opens the adapter whose name contains `adapter`, or the best one, with its highest limits."""

    def __init__(self, adapter: str | None = None) -> None:
        from kernelc.runtime.adapter import find_adapter
        from kernelc.runtime.native import NativeDevice

        found = find_adapter(adapter)
        self.name = found.name
        self.is_cpu = found.is_cpu
        self.features = found.features
        self.limits = found.limits
        self.adapter_info = {
            "vendor": found.vendor,
            "architecture": found.architecture,
            "isFallbackAdapter": found.is_cpu,
        }
        self.thread = _ThreadState()
        self.bound: BoundedCache[object, Segments] = BoundedCache()
        """Callers' results of `bind`. Bind groups keep buffers alive, so this is emptied when the pool is."""
        self._native = NativeDevice(found.open())
        self._uniforms: BoundedCache[bytes, Handle] = BoundedCache()
        self._pool = BufferPool(self._create_storage, self.limits["maxBufferSize"], self.bound.clear)
        self.pipelines = PipelineCache(self._native)
        self.queue = Queue(self._native, self.limits["maxBufferSize"])

    def __repr__(self) -> str:
        return f"Device({self.name!r})"

    def describe(self) -> dict[str, Any]:
        """This device as a target description."""
        return {"features": sorted(self.features), "limits": self.limits, "adapterInfo": self.adapter_info}

    def _create_storage(self, size: int) -> Handle:
        try:
            return self._native.create_buffer(size, "storage")
        except DeviceError as error:
            raise DeviceError(f"cannot allocate {size:,} bytes on {self.name}: {error}") from None

    def allocate(self, byte_length: int) -> Range:
        """Reserve memory of unspecified contents."""
        size, limit = binding_size(byte_length), self.limits["maxBufferSize"]
        if size > limit:
            raise DeviceError(f"{size:,} bytes is more than {self.name}'s maxBufferSize of {limit:,}")
        try:
            return self._pool.lease(size)
        except DeviceError:
            self.release_idle()
            return self._pool.lease(size)

    def scratch(self, sizes: Iterable[int]) -> list[Range]:
        """Memory that holds its contents only during one op's passes."""
        return self._pool.scratch(sizes)

    def release_idle(self) -> None:
        """Hand pooled memory back to the driver."""
        self._pool.release_idle()
        self.queue.release_idle()
        self.queue.synchronize()

    def write(self, target: Range, data: NDArray[Any] | bytes) -> None:
        """Put `data` at the start of `target`, after the work queued so far."""
        raw = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else np.ravel(data).view(np.uint8)
        if len(raw) > target.size:
            raise MisuseError(f"{len(raw):,} bytes do not fit a range of {target.size:,}")
        if len(raw) % WORD or not len(raw):
            raw = np.concatenate([raw, np.zeros(binding_size(len(raw)) - len(raw), np.uint8)])
        self.queue.write(target, raw)

    def read(self, sources: Iterable[Range]) -> list[Bytes]:
        """Wait for the work queued so far, and return each range's bytes."""
        return self.queue.read(list(sources))

    def flush(self) -> None:
        """Start the work queued so far, without waiting for it."""
        self.queue.flush()

    def synchronize(self) -> None:
        """Wait for the work queued so far."""
        self.queue.synchronize()

    def prepare(self, commands: Iterable[Command]) -> Sequence:
        return Sequence(self, commands)

    def bind(self, commands: list[Command], verify: bool = True) -> Segments:
        """Make pipelines and bind groups. `verify` finds what the device would refuse, before it can spoil a batch."""
        commands = [each for each in commands if not (isinstance(each, Dispatch) and 0 in each.workgroups)]
        pipelines = iter(self.pipelines.get_all([each for each in commands if isinstance(each, Dispatch)]))
        segments: list[list[Step]] = [[]]
        for command in commands:
            match command:
                case Dispatch():
                    segments[-1].append(self._launch(command, next(pipelines)))
                case Clear(target):
                    segments[-1].append(Transfer(None, 0, target.buffer.handle, target.offset, target.size))
                case Copy():
                    segments[-1].append(_copy(command))
                case Submit():
                    segments.append([])
        if verify:
            self.queue.encode([step for segment in segments for step in segment])
        return segments

    def _launch(self, dispatch: Dispatch, pipeline: Pipeline) -> Launch:
        x, y, z = dispatch.workgroups
        limit = self.limits["maxComputeWorkgroupsPerDimension"]
        if min(x, y, z) < 0 or max(x, y, z) > limit:
            raise MisuseError(f"{dispatch.label}: {(x, y, z)} is outside maxComputeWorkgroupsPerDimension of {limit}")
        try:
            ranges = [
                (bound.buffer.handle, bound.offset, bound.size) if isinstance(bound, Range) else self._uniform(bound)
                for _, bound in dispatch.bindings
            ]
            return pipeline.handle, self._native.create_bind_group(pipeline, ranges), x, y, z
        except DeviceError as error:
            raise DeviceError(f"the device refused the bindings of {dispatch.label}: {error}") from None

    def _uniform(self, data: bytes) -> tuple[Handle, int, int]:
        """Uniform buffers never change, so equal contents share one."""
        size = binding_size(len(data))
        buffer = self._uniforms.get(data)
        if buffer is None:
            buffer = self._native.create_buffer(size, "uniform")
            self._native.write(buffer, 0, data.ljust(size, b"\0"))
            self._uniforms.keep(data, buffer)
        return buffer, 0, size


def _copy(copy: Copy) -> Transfer:
    source, target = copy.source, copy.target
    if source.size > target.size:
        raise MisuseError(f"cannot copy {source.size:,} bytes into a range of {target.size:,}")
    return Transfer(source.buffer.handle, source.offset, target.buffer.handle, target.offset, source.size)


_opening = threading.Lock()


def default_device() -> Device:
    """The device that all libraries share unless they are given one, so that tensors pass between them."""
    with _opening:
        return _open_default_device()


@cache
def _open_default_device() -> Device:
    device = Device()
    if hasattr(os, "register_at_fork"):
        # The driver's threads do not survive a fork, so the child would wait for them for ever.
        reason = "the device was opened before this process was forked; use multiprocessing's `spawn` method"
        os.register_at_fork(after_in_child=lambda: setattr(device.queue, "unusable_because", reason))
    return device
