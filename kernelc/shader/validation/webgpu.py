"""Compiles modules and pipelines through `webgpu.h`, which wgpu-native and Dawn both implement.

The C interface is called directly: the Python wrappers around it take several times as long to
start, and longer for each call than the compilers take for a small shader.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ...planning.errors import KernelcError

Limits = tuple[tuple[str, int], ...]

_BUFFER_TYPES = {"uniform": "Uniform", "storage": "Storage", "read-only-storage": "ReadOnlyStorage"}


@dataclass(frozen=True)
class Implementation:
    """A loaded `webgpu.h` library, and how to ask it for a device."""

    ffi: Any
    lib: Any
    instance: Any
    backend: int
    features: Mapping[str, int]


class Device:
    """A device with the given features and limits, as far as the adapter has them."""

    def __init__(self, api: Implementation, features: frozenset[str], limits: Limits) -> None:
        self._api, self._ffi, self._lib = api, api.ffi, api.lib
        self._errors: list[str] = []
        self._layouts: dict[tuple[str, ...], Any] = {}
        self._entry_point = self._ffi.new("char[]", b"main")
        self._on_error = self._ffi.callback(
            "WGPUUncapturedErrorCallback",
            lambda _device, _kind, message, *_: self._errors.append(self._text(message)),
        )
        options = self._ffi.new("WGPURequestAdapterOptions *", {"backendType": api.backend})
        adapter = self._request("Adapter", self._lib.wgpuInstanceRequestAdapter, api.instance, options)
        wanted = {name: code for name, code in api.features.items() if name in features}
        granted = [code for code in wanted.values() if self._lib.wgpuAdapterHasFeature(adapter, code)]
        self.missing_features = [name for name, code in wanted.items() if code not in granted]
        feature_list = self._ffi.new("WGPUFeatureName[]", granted)
        required, self.lacks_limits = self._limits(adapter, limits)
        descriptor = self._ffi.new(
            "WGPUDeviceDescriptor *",
            {
                "requiredFeatureCount": len(granted),
                "requiredFeatures": feature_list,
                "requiredLimits": required,
                "uncapturedErrorCallbackInfo": {"callback": self._on_error},
            },
        )
        self._device = self._request("Device", self._lib.wgpuAdapterRequestDevice, adapter, descriptor)

    def compile(self, wgsl: str, layout: tuple[str, ...] | None) -> str | None:
        """Create the module and, given a layout, its pipeline. Returns the first error."""
        ffi, lib = self._ffi, self._lib
        self._errors.clear()
        code = ffi.from_buffer(wgsl.encode(errors="replace"))
        source = ffi.new(
            "WGPUShaderSourceWGSL *",
            {"chain": {"sType": lib.WGPUSType_ShaderSourceWGSL}, "code": (code, len(code))},
        )
        descriptor = ffi.new("WGPUShaderModuleDescriptor *", [ffi.addressof(source.chain)])
        module = lib.wgpuDeviceCreateShaderModule(self._device, descriptor)
        if layout is not None and not self._errors:
            self._create_pipeline(module, layout)
        lib.wgpuShaderModuleRelease(module)
        return self._errors[0] if self._errors else None

    def _create_pipeline(self, module: Any, layout: tuple[str, ...]) -> None:
        pipeline_layout = self._layouts.get(layout) or self._create_layout(layout)
        if self._errors:
            return
        self._layouts[layout] = pipeline_layout
        stage = {"module": module, "entryPoint": (self._entry_point, len(self._entry_point) - 1)}
        descriptor = self._ffi.new("WGPUComputePipelineDescriptor *", {"layout": pipeline_layout, "compute": stage})
        pipeline = self._lib.wgpuDeviceCreateComputePipeline(self._device, descriptor)
        self._lib.wgpuComputePipelineRelease(pipeline)

    def _create_layout(self, layout: tuple[str, ...]) -> Any:
        ffi, lib = self._ffi, self._lib
        entries = ffi.new("WGPUBindGroupLayoutEntry[]", len(layout))
        for index, buffer in enumerate(layout):
            entries[index].binding = index
            entries[index].visibility = lib.WGPUShaderStage_Compute
            entries[index].buffer.type = getattr(lib, f"WGPUBufferBindingType_{_BUFFER_TYPES[buffer]}")
        group = ffi.new("WGPUBindGroupLayoutDescriptor *", {"entryCount": len(layout), "entries": entries})
        groups = ffi.new("WGPUBindGroupLayout[]", [lib.wgpuDeviceCreateBindGroupLayout(self._device, group)])
        descriptor = ffi.new("WGPUPipelineLayoutDescriptor *", {"bindGroupLayoutCount": 1, "bindGroupLayouts": groups})
        return lib.wgpuDeviceCreatePipelineLayout(self._device, descriptor)

    def _limits(self, adapter: Any, limits: Limits) -> tuple[Any, bool]:
        """The adapter's limits lowered to `limits`, and whether it falls short of any."""
        required = self._ffi.new("WGPULimits *")
        self._lib.wgpuAdapterGetLimits(adapter, required)
        falls_short = False
        for name, value in limits:
            if name.startswith("max") and hasattr(required, name):
                available = getattr(required, name)
                falls_short |= available < value
                setattr(required, name, min(available, value))
        return required, falls_short

    def _request(self, kind: str, function: Callable[..., Any], owner: Any, options: Any) -> Any:
        answers: list[tuple[Any, str]] = []
        callback = self._ffi.callback(
            f"WGPURequest{kind}Callback",
            lambda _status, handle, message, *_: answers.append((handle, self._text(message))),
        )
        mode = self._lib.WGPUCallbackMode_AllowProcessEvents
        info = self._ffi.new(f"WGPURequest{kind}CallbackInfo *", {"mode": mode, "callback": callback})
        function(owner, options, info[0])
        while not answers:
            self._lib.wgpuInstanceProcessEvents(self._api.instance)
        handle, message = answers[0]
        if not handle:
            raise KernelcError(f"no WebGPU {kind.lower()}: {message}")
        return handle

    def _text(self, view: Any) -> str:
        data: bytes = self._ffi.unpack(view.data, view.length) if view.data else b""
        return data.decode(errors="replace")
