"""What the runtime raises."""

from kernelc.planning.errors import KernelcError


class DeviceError(KernelcError):
    """There is no usable device, or it refused or failed some work."""


class MisuseError(KernelcError, ValueError):
    """A call is wrong in itself. Nothing was run, and the device stays usable."""
