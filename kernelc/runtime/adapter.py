"""Finds the adapter to run on, and describes it in WebGPU's words."""

import logging
import os
from contextlib import suppress
from typing import Any

import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

from kernelc.runtime.errors import DeviceError

ADAPTER_VARIABLE = "KERNELC_ADAPTER"

# WebGPU's name for each feature that kernelc uses, and wgpu's.
WGPU_FEATURE_NAMES = {"shader-f16": "shader-f16", "subgroups": "subgroup", "timestamp-query": "timestamp-query"}

_PREFERRED_TYPES = ("DiscreteGPU", "IntegratedGPU", "Unknown", "CPU")
_NO_ADAPTER = """\
no Vulkan, Metal or Direct3D 12 adapter was found (OpenGL is never used: it computes wrong results).
Install your GPU's Vulkan driver and the Vulkan loader, or lavapipe to run on the CPU:
  micromamba install -c conda-forge mesa-lavapipe libvulkan-loader
  apt-get install mesa-vulkan-drivers libvulkan1
Building, checking and explaining need no driver."""


def find_adapter(name: str | None = None) -> Any:
    """Return the most capable kind of adapter, among those whose name contains `name`."""
    name = name or os.environ.get(ADAPTER_VARIABLE, "")
    logger = logging.getLogger("wgpu")
    logger.setLevel(max(logger.level, logging.ERROR))
    # The application may have made wgpu's instance already; then OpenGL is filtered out below.
    with suppress(RuntimeError):
        set_instance_extras(backends=["Primary"])
    adapters = [
        adapter for adapter in wgpu.gpu.enumerate_adapters_sync() if "OpenGL" not in adapter.info["backend_type"]
    ]
    if not adapters:
        raise DeviceError(_NO_ADAPTER)
    matching = [adapter for adapter in adapters if name.lower() in adapter.summary.lower()]
    if not matching:
        found = "; ".join(adapter.summary for adapter in adapters)
        raise DeviceError(f"no adapter's name contains {name!r}; there are: {found}")
    return min(matching, key=_preference)


def _preference(adapter: Any) -> int:
    kind = adapter.info["adapter_type"]
    return _PREFERRED_TYPES.index(kind if kind in _PREFERRED_TYPES else "Unknown")


def webgpu_limits(wgpu_limits: dict[str, int]) -> dict[str, int]:
    """Respell `max-buffer-size` as `maxBufferSize`."""
    return {name[0] + name.title().replace("-", "")[1:]: value for name, value in wgpu_limits.items()}
