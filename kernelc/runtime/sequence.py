"""Work that is bound once and run any number of times."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

from kernelc.runtime.commands import Command
from kernelc.runtime.errors import DeviceError, MisuseError
from kernelc.runtime.queue import BATCH_STEPS
from kernelc.runtime.steps import Handle

if TYPE_CHECKING:
    from kernelc.runtime.device import Device


class Sequence:
    """Commands with their pipelines and bind groups made. It keeps their memory alive."""

    def __init__(self, device: Device, commands: Iterable[Command] = ()) -> None:
        self.device = device
        self._queue = device.queue
        self._bind(commands)

    def _bind(self, commands: Iterable[Command]) -> None:
        self.commands = list(commands)
        segments = self.device.bind(self.commands)
        self._segments = segments
        self._is_long = len(segments) == 1 and len(segments[0]) >= BATCH_STEPS // 4
        self._encoded: list[Handle] = []

    def run(self) -> None:
        """Queue the work, without waiting for it. Only a `Submit` command splits it over submissions."""
        recording = self.device.thread.recording
        if recording is not None:
            recording += self.commands
        elif self._is_long:
            self._submit_whole()
        else:
            self._queue.enqueue(self._segments)

    def _submit_whole(self) -> None:
        try:
            command_buffer = self._encoded.pop()
        except IndexError:
            command_buffer = self._queue.encode(self._segments[0])
        self._queue.flush(command_buffer)
        # WebGPU cannot submit a command buffer twice. Encoding the next one now, while the device is
        # busy, lets the next run start at once.
        self._encoded.append(self._queue.encode(self._segments[0]))

    def time(self, repeats: int = 1) -> float:
        """Run `repeats` times back to back, and return the device's seconds for one run."""
        if "timestamp-query" not in self.device.features:
            raise DeviceError(f"{self.device.name} has no timestamp queries")
        if repeats < 1:
            raise MisuseError(f"repeats must be at least 1, not {repeats}")
        return self._queue.time([step for segment in self._segments for step in segment] * repeats) / repeats


class Recording(Sequence):
    """Collects the ops that this thread runs in a `with` block, and submits them together at its end."""

    def __enter__(self) -> Self:
        thread = self.device.thread
        self._enclosing, thread.recording = thread.recording, []
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        thread = self.device.thread
        commands, thread.recording = thread.recording or [], self._enclosing
        if error_type is None:
            self._bind(commands)
            self.run()
            self.device.flush()
