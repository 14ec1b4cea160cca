"""Finds the adapter to run on, and opens a device on it."""

import os
from functools import cache
from typing import Any

from kernelc.planning.targets import DEFAULT_LIMITS
from kernelc.runtime.c_api import ERROR_CALLBACKS, callback, checked, ffi, lib, text_of
from kernelc.runtime.errors import DeviceError
from kernelc.runtime.steps import Handle
from kernelc.shader.wgpu_native import create_instance

ADAPTER_VARIABLE = "KERNELC_ADAPTER"

_FEATURES = {
    "shader-f16": lib.WGPUFeatureName_ShaderF16,
    "subgroups": lib.WGPUNativeFeature_Subgroup,
    "timestamp-query": lib.WGPUFeatureName_TimestampQuery,
}
_PREFERRED_TYPES = (
    lib.WGPUAdapterType_DiscreteGPU,
    lib.WGPUAdapterType_IntegratedGPU,
    lib.WGPUAdapterType_Unknown,
    lib.WGPUAdapterType_CPU,
)
_NO_ADAPTER = """\
no Vulkan, Metal or Direct3D 12 adapter was found (OpenGL is never used: it computes wrong results).
Install your GPU's Vulkan driver and the Vulkan loader, or lavapipe to run on the CPU:
  micromamba install -c conda-forge mesa-lavapipe libvulkan-loader
  apt-get install mesa-vulkan-drivers libvulkan1
Building, checking and explaining need no driver."""

_instance = cache(create_instance)


class Adapter:
    def __init__(self, handle: Handle) -> None:
        self._handle = ffi.gc(handle, lib.wgpuAdapterRelease)
        info = ffi.new("WGPUAdapterInfo *")
        lib.wgpuAdapterGetInfo(handle, info)
        self.name, self.vendor, self.architecture = map(text_of, (info.device, info.vendor, info.architecture))
        self.preference = _PREFERRED_TYPES.index(info.adapterType)
        self.is_cpu: bool = info.adapterType == lib.WGPUAdapterType_CPU
        lib.wgpuAdapterInfoFreeMembers(info[0])
        self.features = frozenset(name for name, code in _FEATURES.items() if lib.wgpuAdapterHasFeature(handle, code))
        self._limits = ffi.new("WGPULimits *")
        lib.wgpuAdapterGetLimits(handle, self._limits)
        self.limits: dict[str, int] = {name: getattr(self._limits, name) for name in DEFAULT_LIMITS}

    def open(self) -> Handle:
        """A device with all of `features` and `limits`."""
        features = ffi.new("WGPUFeatureName[]", [_FEATURES[name] for name in self.features])
        wanted = {"requiredFeatureCount": len(features), "requiredFeatures": features, "requiredLimits": self._limits}
        descriptor = ffi.new("WGPUDeviceDescriptor *", wanted | ERROR_CALLBACKS)
        answers: list[tuple[Handle, str]] = []

        def note_answer(_status: int, device: Handle, message: Any, *_: Any) -> None:
            answers.append((device, text_of(message)))

        on_answer = callback("WGPURequestDeviceCallback", note_answer)
        mode = lib.WGPUCallbackMode_AllowProcessEvents
        checked(lib.wgpuAdapterRequestDevice, self._handle, descriptor, (ffi.NULL, mode, on_answer, ffi.NULL, ffi.NULL))
        while not answers:
            checked(lib.wgpuInstanceProcessEvents, _instance())
        device, message = answers[0]
        if not device:
            raise DeviceError(f"cannot open {self.name}: {message}")
        return device


def find_adapter(name: str | None = None) -> Adapter:
    """The most capable kind of adapter, among those whose name contains `name`."""
    name = name or os.environ.get(ADAPTER_VARIABLE, "")
    handles = ffi.new("WGPUAdapter[]", lib.wgpuInstanceEnumerateAdapters(_instance(), ffi.NULL, ffi.NULL))
    if not len(handles):
        raise DeviceError(_NO_ADAPTER)
    lib.wgpuInstanceEnumerateAdapters(_instance(), ffi.NULL, handles)
    adapters = list(map(Adapter, handles))
    matching = [adapter for adapter in adapters if name.lower() in adapter.name.lower()]
    if not matching:
        found = "; ".join(adapter.name for adapter in adapters)
        raise DeviceError(f"no adapter's name contains {name!r}; there are: {found}")
    return min(matching, key=lambda adapter: adapter.preference)
