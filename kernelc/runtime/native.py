"""A device's calls into wgpu-native.

wgpu-py's object wrappers cost 200 us for a bind group and 2 us for each dispatch, more than a small
kernel takes, so the runtime does without them.

wgpu-native aborts the process when it is given a destroyed buffer, an empty binding or an invalid
command buffer. So objects are only ever released, which keeps them alive for whatever still uses
them, and every call that can fail is checked before its result is used.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from kernelc.runtime.c_api import callback, checked, ffi, lib, string_view
from kernelc.runtime.steps import Bytes, Handle, Pipeline, Step, Stopwatch, Transfer

_NULL = ffi.NULL
_USAGES = {
    "storage": lib.WGPUBufferUsage_Storage | lib.WGPUBufferUsage_CopySrc | lib.WGPUBufferUsage_CopyDst,
    "uniform": lib.WGPUBufferUsage_Uniform | lib.WGPUBufferUsage_CopyDst,
    "readback": lib.WGPUBufferUsage_MapRead | lib.WGPUBufferUsage_CopyDst,
    "queries": lib.WGPUBufferUsage_QueryResolve | lib.WGPUBufferUsage_CopySrc,
}
_BINDING_TYPES = {
    "storage": lib.WGPUBufferBindingType_Storage,
    "read-only-storage": lib.WGPUBufferBindingType_ReadOnlyStorage,
    "uniform": lib.WGPUBufferBindingType_Uniform,
}


def _note_map_status(status: int, _message: Handle, slot: Handle, _unused: Handle) -> None:
    ffi.cast("WGPUMapAsyncStatus *", slot)[0] = status


_ON_MAPPED = callback("WGPUBufferMapCallback", _note_map_status)


class NativeDevice:
    """A wgpu device and its queue."""

    def __init__(self, device: Handle) -> None:
        self._device = ffi.gc(device, lib.wgpuDeviceRelease)
        self._queue = ffi.gc(lib.wgpuDeviceGetQueue(device), lib.wgpuQueueRelease)

    def create_buffer(self, size: int, usage: str) -> Handle:
        descriptor = ffi.new("WGPUBufferDescriptor *", {"usage": _USAGES[usage], "size": size})
        return ffi.gc(checked(lib.wgpuDeviceCreateBuffer, self._device, descriptor), lib.wgpuBufferRelease)

    def create_pipeline(self, wgsl: str, binding_types: Sequence[str]) -> Pipeline:
        module = self._create_module(wgsl.encode())
        group_layout = self._create_group_layout(binding_types)
        group_layouts = ffi.new("WGPUBindGroupLayout[]", [group_layout])
        descriptor = ffi.new(
            "WGPUPipelineLayoutDescriptor *", {"bindGroupLayoutCount": 1, "bindGroupLayouts": group_layouts}
        )
        layout = ffi.gc(
            checked(lib.wgpuDeviceCreatePipelineLayout, self._device, descriptor), lib.wgpuPipelineLayoutRelease
        )
        stage = {"module": module, "entryPoint": string_view(b"main")}
        descriptor = ffi.new("WGPUComputePipelineDescriptor *", {"layout": layout, "compute": stage})
        pipeline = checked(lib.wgpuDeviceCreateComputePipeline, self._device, descriptor)
        return Pipeline(ffi.gc(pipeline, lib.wgpuComputePipelineRelease), group_layout)

    def _create_module(self, code: bytes) -> Handle:
        source = ffi.new(
            "WGPUShaderSourceWGSL *", {"chain": {"sType": lib.WGPUSType_ShaderSourceWGSL}, "code": string_view(code)}
        )
        descriptor = ffi.new("WGPUShaderModuleDescriptor *", {"nextInChain": ffi.addressof(source, "chain")})
        module = checked(lib.wgpuDeviceCreateShaderModule, self._device, descriptor)
        return ffi.gc(module, lib.wgpuShaderModuleRelease)

    def _create_group_layout(self, binding_types: Sequence[str]) -> Handle:
        entries = ffi.new(
            "WGPUBindGroupLayoutEntry[]",
            [
                {"binding": index, "visibility": lib.WGPUShaderStage_Compute, "buffer": {"type": _BINDING_TYPES[kind]}}
                for index, kind in enumerate(binding_types)
            ],
        )
        descriptor = ffi.new("WGPUBindGroupLayoutDescriptor *", {"entryCount": len(entries), "entries": entries})
        layout = checked(lib.wgpuDeviceCreateBindGroupLayout, self._device, descriptor)
        return ffi.gc(layout, lib.wgpuBindGroupLayoutRelease)

    def create_bind_group(self, pipeline: Pipeline, ranges: Sequence[tuple[Handle, int, int]]) -> Handle:
        """Bind (buffer, offset, size) triples in order. No size may be 0."""
        entries = ffi.new("WGPUBindGroupEntry[]", [(_NULL, index, *bound) for index, bound in enumerate(ranges)])
        descriptor = ffi.new(
            "WGPUBindGroupDescriptor *",
            {"layout": pipeline.group_layout, "entryCount": len(entries), "entries": entries},
        )
        return ffi.gc(checked(lib.wgpuDeviceCreateBindGroup, self._device, descriptor), lib.wgpuBindGroupRelease)

    def create_stopwatch(self) -> Stopwatch:
        descriptor = ffi.new("WGPUQuerySetDescriptor *", {"type": lib.WGPUQueryType_Timestamp, "count": 2})
        queries = ffi.gc(checked(lib.wgpuDeviceCreateQuerySet, self._device, descriptor), lib.wgpuQuerySetRelease)
        return Stopwatch(queries, self.create_buffer(16, "queries"))

    def nanoseconds_per_tick(self) -> float:
        return float(lib.wgpuQueueGetTimestampPeriod(self._queue))

    def encode(self, steps: Iterable[Step], stopwatch: Stopwatch | None = None) -> Handle:
        """Return a command buffer, which is good for one submission."""
        encoder = ffi.gc(
            checked(lib.wgpuDeviceCreateCommandEncoder, self._device, _NULL), lib.wgpuCommandEncoderRelease
        )
        set_pipeline = lib.wgpuComputePassEncoderSetPipeline
        set_group = lib.wgpuComputePassEncoderSetBindGroup
        dispatch = lib.wgpuComputePassEncoderDispatchWorkgroups
        compute = _begin_pass(encoder, stopwatch, first=True) if stopwatch else None
        current = None
        for step in steps:
            if type(step) is Transfer:
                _end_pass(compute)
                compute = current = None
                _encode_transfer(encoder, step)
                continue
            if compute is None:
                compute = _begin_pass(encoder, stopwatch)
            pipeline, group, x, y, z = step
            if pipeline is not current:
                set_pipeline(compute, pipeline)
                current = pipeline
            set_group(compute, 0, group, 0, _NULL)
            dispatch(compute, x, y, z)
        _end_pass(compute)
        if stopwatch:
            if compute is None:
                _end_pass(_begin_pass(encoder, stopwatch))
            lib.wgpuCommandEncoderResolveQuerySet(encoder, stopwatch.queries, 0, 2, stopwatch.results, 0)
        return ffi.gc(checked(lib.wgpuCommandEncoderFinish, encoder, _NULL), lib.wgpuCommandBufferRelease)

    def submit(self, command_buffers: list[Handle]) -> None:
        checked(lib.wgpuQueueSubmit, self._queue, len(command_buffers), command_buffers)

    def write(self, buffer: Handle, offset: int, data: Bytes | bytes) -> None:
        """Stage a write, which lands before the commands of the next submission."""
        checked(lib.wgpuQueueWriteBuffer, self._queue, buffer, offset, ffi.from_buffer(data), len(data))

    def wait(self) -> None:
        checked(lib.wgpuDevicePoll, self._device, True, _NULL)

    def read(self, buffer: Handle, size: int) -> Bytes | None:
        """Wait for submitted work and copy out the start of a readback buffer; None if the device is lost."""
        status = ffi.new("WGPUMapAsyncStatus *")
        on_mapped = (_NULL, lib.WGPUCallbackMode_AllowProcessEvents, _ON_MAPPED, status, _NULL)
        checked(lib.wgpuBufferMapAsync, buffer, lib.WGPUMapMode_Read, 0, size, on_mapped)
        try:
            while not status[0]:
                self.wait()
            if status[0] != lib.WGPUMapAsyncStatus_Success:
                return None
            mapped = ffi.buffer(lib.wgpuBufferGetConstMappedRange(buffer, 0, size), size)
            return np.frombuffer(mapped, np.uint8).copy()
        finally:
            # A buffer left mapped, say by Ctrl-C, would abort the next submission that uses it.
            lib.wgpuBufferUnmap(buffer)


def _begin_pass(encoder: Handle, stopwatch: Stopwatch | None, first: bool = False) -> Handle:
    if stopwatch is None:
        return lib.wgpuCommandEncoderBeginComputePass(encoder, _NULL)
    no_query = 0xFFFF_FFFF
    writes = ffi.new("WGPUPassTimestampWrites *", (_NULL, stopwatch.queries, 0 if first else no_query, 1))
    descriptor = ffi.new("WGPUComputePassDescriptor *", {"timestampWrites": writes})
    return lib.wgpuCommandEncoderBeginComputePass(encoder, descriptor)


def _end_pass(compute: Handle | None) -> None:
    if compute is not None:
        lib.wgpuComputePassEncoderEnd(compute)
        lib.wgpuComputePassEncoderRelease(compute)


def _encode_transfer(encoder: Handle, transfer: Transfer) -> None:
    if transfer.source is None:
        lib.wgpuCommandEncoderClearBuffer(encoder, transfer.target, transfer.target_offset, transfer.size)
    else:
        lib.wgpuCommandEncoderCopyBufferToBuffer(encoder, *transfer)
