"""The work that a device can be given, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelc.runtime.memory import Range


@dataclass(frozen=True, slots=True)
class Dispatch:
    """One launch of a shader's `main`.

    `bindings` fills group 0 in order. Each is a WebGPU buffer binding type (`storage`,
    `read-only-storage` or `uniform`) with a range, or for a uniform its bytes.
    """

    wgsl: str
    bindings: Sequence[tuple[str, Range | bytes]]
    workgroups: Sequence[int]
    label: str = "dispatch"


@dataclass(frozen=True, slots=True)
class Clear:
    target: Range


@dataclass(frozen=True, slots=True)
class Copy:
    source: Range
    target: Range


@dataclass(frozen=True, slots=True)
class Submit:
    """End the submission here."""


Command = Dispatch | Clear | Copy | Submit
