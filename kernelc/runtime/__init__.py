"""Runs plans through wgpu.

`Library` runs a catalog's ops on arrays and on device tensors. Beneath it, a `Device` runs plain
commands on ranges of memory. wgpu-native is loaded only when a device opens.
"""

from kernelc.runtime.commands import Clear, Command, Copy, Dispatch, Submit
from kernelc.runtime.device import Device, default_device
from kernelc.runtime.errors import DeviceError, MisuseError
from kernelc.runtime.library import Call, Library
from kernelc.runtime.memory import Range
from kernelc.runtime.plans import plan_commands, scratch_sizes
from kernelc.runtime.sequence import Sequence
from kernelc.runtime.tensor import Tensor

__all__ = [
    "Call",
    "Clear",
    "Command",
    "Copy",
    "Device",
    "DeviceError",
    "Dispatch",
    "Library",
    "MisuseError",
    "Range",
    "Sequence",
    "Submit",
    "Tensor",
    "default_device",
    "plan_commands",
    "scratch_sizes",
]
