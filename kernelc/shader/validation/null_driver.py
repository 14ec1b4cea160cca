"""A Vulkan driver that succeeds at everything and computes nothing.

wgpu runs naga only on a device, and its Linux wheel has no device without Vulkan. With this driver
validation needs nothing but pip, and its verdicts do not depend on the host's GPU. It takes the
place of the Vulkan loader for the whole process, so only the validation worker installs it.
"""

import ctypes
import itertools
import mmap
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int32, c_uint32, c_void_p
from typing import Any

from . import vulkan as vk
from .elf import load_alias_library

_PLENTY = 65535
_GIGABYTE = 1 << 30
_DEVICE_EXTENSIONS = (b"VK_KHR_swapchain", b"VK_KHR_shader_float16_int8", b"VK_KHR_16bit_storage")

# What the driver writes into each structure that a caller may chain to a query.
_CHAINED: dict[int, tuple[type[vk.Chained], dict[str, Any]]] = {
    vk.StructureType.SHADER_FLOAT16_INT8_FEATURES: (
        vk.ShaderFloat16Int8Features,
        {"shaderFloat16": True},
    ),
    vk.StructureType.STORAGE_16BIT_FEATURES: (
        vk.Storage16BitFeatures,
        dict.fromkeys(("storageBuffer", "uniformAndStorageBuffer", "pushConstant", "inputOutput"), True),
    ),
    vk.StructureType.SUBGROUP_SIZE_CONTROL_FEATURES: (
        vk.SubgroupSizeControlFeatures,
        {"subgroupSizeControl": True, "computeFullSubgroups": True},
    ),
    vk.StructureType.SUBGROUP_PROPERTIES: (
        vk.SubgroupProperties,
        {
            "subgroupSize": 32,
            "supportedStages": vk.STAGE_VERTEX | vk.STAGE_FRAGMENT | vk.STAGE_COMPUTE,
            "supportedOperations": vk.ALL_SUBGROUP_OPERATIONS,
        },
    ),
    vk.StructureType.SUBGROUP_SIZE_CONTROL_PROPERTIES: (
        vk.SubgroupSizeControlProperties,
        {"minSubgroupSize": 4, "maxSubgroupSize": 128},
    ),
    vk.StructureType.MAINTENANCE_3_PROPERTIES: (
        vk.Maintenance3Properties,
        {"maxPerSetDescriptors": 1 << 20, "maxMemoryAllocationSize": 4 * _GIGABYTE},
    ),
    vk.StructureType.MAINTENANCE_4_PROPERTIES: (
        vk.Maintenance4Properties,
        {"maxBufferSize": 4 * _GIGABYTE},
    ),
    vk.StructureType.DRIVER_PROPERTIES: (
        vk.DriverProperties,
        # wgpu hides adapters that claim no conformance.
        {"driverName": b"kernelc", "conformanceVersion": (1, 3, 0, 0)},
    ),
}

_entry_points: dict[str, Any] = {}
_handles = itertools.count(1)
_sizes: dict[int, int] = {}
_mappings: dict[int, mmap.mmap] = {}


def install() -> None:
    """Become this process's Vulkan. Call it before wgpu creates an instance."""
    load_alias_library("libvulkan.so.1", "vkGetInstanceProcAddr", _address(_get_proc_address))


def _address(callback: Any) -> int:
    return ctypes.cast(callback, c_void_p).value or 0


def _look_up(_owner: int, encoded_name: bytes) -> int:
    name = encoded_name.decode().removesuffix("KHR")
    if name.endswith("ProcAddr"):
        return _address(_get_proc_address)
    default = _entry_points["vkCreate"] if name.startswith("vkCreate") else _succeed
    return _address(_entry_points.get(name, default))


_get_proc_address = CFUNCTYPE(c_void_p, vk.Handle, c_char_p)(_look_up)
_succeed = CFUNCTYPE(c_int32)(lambda: vk.SUCCESS)


def _implements(name: str, *parameters: Any) -> Callable[[Callable[..., None]], Any]:
    def register(body: Callable[..., None]) -> Callable[..., None]:
        def call(*arguments: Any) -> int:
            body(*arguments)
            return vk.SUCCESS

        _entry_points[name] = CFUNCTYPE(c_int32, *parameters)(call)
        return body

    return register


def _list(items: list[Any], count: Any, out: Any) -> None:
    """Answer Vulkan's two-call idiom: first the count alone, then the items."""
    count[0] = len(items)
    if out:
        for index, item in enumerate(items):
            out[index] = item


def _fill_chain(head: vk.Chained) -> None:
    while head.pNext:
        address = head.pNext
        head = vk.Chained.from_address(address)
        structure, values = _CHAINED.get(head.sType, (vk.Chained, {}))
        for field, value in values.items():
            setattr(structure.from_address(address), field, value)


@_implements("vkEnumerateInstanceVersion", vk.Count)
def _instance_version(out: Any) -> None:
    out[0] = vk.VERSION_1_3


@_implements("vkEnumerateInstanceLayerProperties", vk.Count, c_void_p)
def _layers(count: Any, out: Any) -> None:
    _list([], count, out)


_Extensions = POINTER(vk.ExtensionProperties)


@_implements("vkEnumerateInstanceExtensionProperties", c_char_p, vk.Count, _Extensions)
def _instance_extensions(_layer: bytes, count: Any, out: Any) -> None:
    _list([vk.ExtensionProperties(b"VK_KHR_get_physical_device_properties2", 1)], count, out)


@_implements("vkEnumerateDeviceExtensionProperties", vk.Handle, c_char_p, vk.Count, _Extensions)
def _device_extensions(_device: int, _layer: bytes, count: Any, out: Any) -> None:
    _list([vk.ExtensionProperties(name, 1) for name in _DEVICE_EXTENSIONS], count, out)


@_implements("vkEnumeratePhysicalDevices", vk.Handle, vk.Count, vk.Handles)
def _physical_devices(_instance: int, count: Any, out: Any) -> None:
    _list([next(_handles)], count, out)


@_implements(
    "vkGetPhysicalDeviceQueueFamilyProperties",
    vk.Handle,
    vk.Count,
    POINTER(vk.QueueFamilyProperties),
)
def _queue_families(_device: int, count: Any, out: Any) -> None:
    abilities = vk.QUEUE_GRAPHICS | vk.QUEUE_COMPUTE | vk.QUEUE_TRANSFER
    _list([vk.QueueFamilyProperties(queueFlags=abilities, queueCount=1)], count, out)


def _describe(properties: vk.Properties) -> None:
    properties.apiVersion = vk.VERSION_1_3
    properties.deviceType = vk.DEVICE_TYPE_CPU
    properties.deviceName = b"kernelc null driver"
    limits = properties.limits
    for name, *_ in vk.Limits._fields_:
        field = getattr(limits, name)
        if isinstance(field, ctypes.Array):
            field[:] = [_PLENTY] * len(field)
        else:
            setattr(limits, name, _PLENTY if name.startswith("max") else 32)
    limits.maxUniformBufferRange = limits.maxStorageBufferRange = _GIGABYTE
    limits.maxComputeSharedMemorySize = _GIGABYTE


@_implements("vkGetPhysicalDeviceProperties", vk.Handle, POINTER(vk.Properties))
def _properties(_device: int, out: Any) -> None:
    _describe(out.contents)


@_implements("vkGetPhysicalDeviceProperties2", vk.Handle, POINTER(vk.Properties2))
def _chained_properties(_device: int, out: Any) -> None:
    _describe(out.contents.properties)
    _fill_chain(out.contents)


@_implements("vkGetPhysicalDeviceFeatures", vk.Handle, POINTER(vk.Features))
def _features(_device: int, out: Any) -> None:
    supported = out.contents.supported
    supported[:] = [True] * len(supported)


@_implements("vkGetPhysicalDeviceFeatures2", vk.Handle, POINTER(vk.Features2))
def _chained_features(device: int, out: Any) -> None:
    _features(device, ctypes.pointer(out.contents.features))
    _fill_chain(out.contents)


@_implements("vkGetPhysicalDeviceMemoryProperties", vk.Handle, POINTER(vk.MemoryProperties))
def _memory_properties(_device: int, out: Any) -> None:
    memory = out.contents
    memory.memoryTypeCount = memory.memoryHeapCount = 1
    memory.memoryTypes[0] = vk.MemoryType(vk.MEMORY_LOCAL_VISIBLE_COHERENT_CACHED, heapIndex=0)
    memory.memoryHeaps[0] = vk.MemoryHeap(4 * _GIGABYTE, vk.HEAP_DEVICE_LOCAL)


@_implements("vkGetPhysicalDeviceFormatProperties", vk.Handle, c_uint32, POINTER(vk.FormatProperties))
def _format_properties(_device: int, _format: int, out: Any) -> None:
    out[0] = vk.FormatProperties(*[vk.ALL_FORMAT_FEATURES] * 3)


@_implements("vkCreateInstance", c_void_p, c_void_p, vk.Handles)
@_implements("vkGetDeviceQueue", vk.Handle, c_uint32, c_uint32, vk.Handles)
@_implements("vkCreate", vk.Handle, c_void_p, c_void_p, vk.Handles)  # Any other object.
@_implements("vkCreateComputePipelines", vk.Handle, vk.Handle, c_uint32, c_void_p, c_void_p, vk.Handles)
def _create(*arguments: Any) -> None:
    arguments[-1][0] = next(_handles)


@_implements("vkAllocateCommandBuffers", vk.Handle, POINTER(vk.CommandBufferAllocateInfo), vk.Handles)
def _allocate_command_buffers(_device: int, info: Any, out: Any) -> None:
    for index in range(info.contents.commandBufferCount):
        out[index] = next(_handles)


@_implements("vkCreateBuffer", vk.Handle, POINTER(vk.BufferCreateInfo), c_void_p, vk.Handles)
def _create_buffer(_device: int, info: Any, _allocator: int, out: Any) -> None:
    _create(out)
    _sizes[out[0]] = info.contents.size


@_implements("vkAllocateMemory", vk.Handle, POINTER(vk.MemoryAllocateInfo), c_void_p, vk.Handles)
def _allocate_memory(_device: int, info: Any, _allocator: int, out: Any) -> None:
    _create(out)
    _sizes[out[0]] = info.contents.allocationSize


@_implements("vkGetBufferMemoryRequirements", vk.Handle, vk.Handle, POINTER(vk.MemoryRequirements))
def _memory_requirements(_device: int, buffer: int, out: Any) -> None:
    out[0] = vk.MemoryRequirements(size=_sizes[buffer], alignment=256, memoryTypeBits=1)


@_implements("vkMapMemory", vk.Handle, vk.Handle, vk.DeviceSize, vk.DeviceSize, vk.Flags, POINTER(c_void_p))
def _map_memory(_device: int, memory: int, offset: int, _size: int, _flags: int, out: Any) -> None:
    # An anonymous mapping costs nothing until it is written.
    mapping = _mappings[memory] = mmap.mmap(-1, _sizes[memory])
    out[0] = ctypes.addressof(ctypes.c_char.from_buffer(mapping, offset))
