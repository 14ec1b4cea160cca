"""Device memory: ranges of buffers, and the pools that they come from."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from kernelc.planning.dtypes import binding_bytes
from kernelc.runtime.errors import MisuseError

WORD = 4
OFFSET_ALIGNMENT = 256
"""Every WebGPU device can bind a range that starts at a multiple of this."""

MAX_IDLE_BYTES = 1 << 30


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def binding_size(byte_length: int) -> int:
    return binding_bytes("uint8", byte_length, packed=True)


@dataclass(frozen=True, slots=True, eq=False)
class Buffer:
    handle: Any
    capacity: int


class Range:
    """Part of a device buffer. The memory stays reserved while this or a slice of it is alive."""

    __slots__ = ("_owner", "address", "buffer", "offset", "size")

    def __init__(self, buffer: Buffer, offset: int, size: int, owner: object = None) -> None:
        self.buffer = buffer
        self.offset = offset
        self.size = size
        self.address = (buffer, offset)
        """Identifies the memory in cache keys, without keeping it reserved."""
        self._owner = owner

    def slice(self, offset: int, byte_length: int) -> Range:
        size = binding_size(byte_length)
        if offset % OFFSET_ALIGNMENT:
            raise MisuseError(f"a range must start at a multiple of {OFFSET_ALIGNMENT} bytes, not at {offset}")
        if offset < 0 or byte_length < 0 or offset + size > self.size:
            raise MisuseError(f"{byte_length} bytes at offset {offset} do not lie in a range of {self.size} bytes")
        return Range(self.buffer, self.offset + offset, size, self)

    def coincides_with(self, other: Range) -> bool:
        return self.buffer is other.buffer and self.offset == other.offset and self.size == other.size

    def overlaps(self, other: Range) -> bool:
        return (
            self.buffer is other.buffer
            and self.offset < other.offset + other.size
            and other.offset < self.offset + self.size
        )


class _Lease(Range):
    """A range whose owner is a pool, to which the buffer goes back."""

    __slots__ = ()
    _owner: BufferPool

    def __del__(self) -> None:
        self._owner.give_back(self.buffer)


class BufferPool:
    """Recycles buffers by size class.

    The device runs work in the order it was queued, so a buffer can be reused as soon as the host
    lets go of it, even while earlier work on it is still to run.
    """

    def __init__(
        self, create: Callable[[int], Any], max_capacity: int, on_release: Callable[[], None] = lambda: None
    ) -> None:
        self._create = create
        self._max_capacity = max_capacity // WORD * WORD
        self._on_release = on_release
        self._idle: defaultdict[int, list[Buffer]] = defaultdict(list)
        self._idle_bytes = 0
        self._scratch: dict[tuple[int, int], Buffer] = {}
        # Reentrant, since the garbage collector may end a lease at any moment.
        self._lock = threading.RLock()

    def lease(self, size: int) -> Range:
        # Eight classes to each power of two: little waste, and similar sizes still share buffers.
        capacity = min(round_up(size, max(OFFSET_ALIGNMENT, 1 << size.bit_length() >> 4)), self._max_capacity)
        with self._lock:
            idle = self._idle[capacity]
            if idle:
                buffer = idle.pop()
                self._idle_bytes -= capacity
                return _Lease(buffer, 0, size, self)
        return _Lease(Buffer(self._create(capacity), capacity), 0, size, self)

    def give_back(self, buffer: Buffer) -> None:
        with self._lock:
            if self._idle_bytes > MAX_IDLE_BYTES:
                self.release_idle()
            self._idle[buffer.capacity].append(buffer)
            self._idle_bytes += buffer.capacity

    def scratch(self, sizes: Iterable[int]) -> list[Range]:
        """Return distinct ranges for one op's intermediates.

        They are dead once its passes have run, and no other work comes between those, so all ops
        share the same buffers.
        """
        taken: Counter[int] = Counter()
        ranges = []
        for size in sizes:
            capacity = min(max(OFFSET_ALIGNMENT, 1 << (size - 1).bit_length()), self._max_capacity)
            slot = (capacity, taken[capacity])
            taken[capacity] += 1
            buffer = self._scratch.get(slot) or self._scratch.setdefault(slot, Buffer(self._create(capacity), capacity))
            ranges.append(Range(buffer, 0, size))
        return ranges

    def release_idle(self) -> None:
        with self._lock:
            self._idle = defaultdict(list)
            self._idle_bytes = 0
            self._scratch = {}
        self._on_release()
