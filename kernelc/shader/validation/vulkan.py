"""The Vulkan structures that the null driver fills in, as `vulkan_core.h` lays them out.

A structure is declared only as far as its last field of interest. Runs of fields that concern
graphics alone are folded into one array each.
"""

from ctypes import POINTER, Structure, c_char, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from typing import Any, ClassVar

Handle = c_uint64
Bool = c_uint32
Flags = c_uint32
DeviceSize = c_uint64
Name = c_char * 256

SUCCESS = 0
VERSION_1_3 = 1 << 22 | 3 << 12
DEVICE_TYPE_CPU = 4
STAGE_VERTEX, STAGE_FRAGMENT, STAGE_COMPUTE = 0x01, 0x10, 0x20
QUEUE_GRAPHICS, QUEUE_COMPUTE, QUEUE_TRANSFER = 0x1, 0x2, 0x4
ALL_SUBGROUP_OPERATIONS = 0xFF
ALL_FORMAT_FEATURES = 0x1FFFF
MEMORY_LOCAL_VISIBLE_COHERENT_CACHED = 0xF
HEAP_DEVICE_LOCAL = 0x1


class StructureType(IntEnum):
    SHADER_FLOAT16_INT8_FEATURES = 1000082000
    STORAGE_16BIT_FEATURES = 1000083000
    SUBGROUP_PROPERTIES = 1000094000
    MAINTENANCE_3_PROPERTIES = 1000168000
    DRIVER_PROPERTIES = 1000196000
    SUBGROUP_SIZE_CONTROL_PROPERTIES = 1000225000
    SUBGROUP_SIZE_CONTROL_FEATURES = 1000225002
    MAINTENANCE_4_PROPERTIES = 1000413001


def _words(names: str) -> list[tuple[str, type[c_uint32]]]:
    return [(name, c_uint32) for name in names.split()]


class Chained(Structure):
    """The head of every extensible structure."""

    _fields_: ClassVar[Any] = (("sType", c_uint32), ("pNext", c_void_p))


class ExtensionProperties(Structure):
    _fields_ = (("extensionName", Name), ("specVersion", c_uint32))


class QueueFamilyProperties(Structure):
    _fields_ = _words("queueFlags queueCount timestampValidBits")


class FormatProperties(Structure):
    _fields_ = _words("linearTilingFeatures optimalTilingFeatures bufferFeatures")


class Limits(Structure):
    _fields_ = (
        ("imageLimits", c_uint32 * 6),
        *_words("maxUniformBufferRange maxStorageBufferRange maxPushConstantsSize"),
        *_words("maxMemoryAllocationCount maxSamplerAllocationCount"),
        ("bufferImageGranularity", DeviceSize),
        ("sparseAddressSpaceSize", DeviceSize),
        ("maxBoundDescriptorSets", c_uint32),
        ("descriptorLimits", c_uint32 * 15),
        ("graphicsStageLimits", c_uint32 * 22),
        ("maxComputeSharedMemorySize", c_uint32),
        ("maxComputeWorkGroupCount", c_uint32 * 3),
        ("maxComputeWorkGroupInvocations", c_uint32),
        ("maxComputeWorkGroupSize", c_uint32 * 3),
        ("rasterizerLimits", c_uint32 * 13),
        ("minMemoryMapAlignment", c_size_t),
        ("minTexelBufferOffsetAlignment", DeviceSize),
        ("minUniformBufferOffsetAlignment", DeviceSize),
        ("minStorageBufferOffsetAlignment", DeviceSize),
        ("framebufferLimits", c_uint32 * 35),
        ("optimalBufferCopyOffsetAlignment", DeviceSize),
        ("optimalBufferCopyRowPitchAlignment", DeviceSize),
        ("nonCoherentAtomSize", DeviceSize),
    )


class Properties(Structure):
    _fields_ = (
        *_words("apiVersion driverVersion vendorID deviceID deviceType"),
        ("deviceName", Name),
        ("pipelineCacheUUID", c_uint8 * 16),
        ("limits", Limits),
    )


class Properties2(Chained):
    _fields_ = (("properties", Properties),)


class SubgroupProperties(Chained):
    _fields_ = _words("subgroupSize supportedStages supportedOperations quadOperationsInAllStages")


class SubgroupSizeControlProperties(Chained):
    _fields_ = _words("minSubgroupSize maxSubgroupSize")


class Maintenance3Properties(Chained):
    _fields_ = (("maxPerSetDescriptors", c_uint32), ("maxMemoryAllocationSize", DeviceSize))


class Maintenance4Properties(Chained):
    _fields_ = (("maxBufferSize", DeviceSize),)


class DriverProperties(Chained):
    _fields_ = (
        ("driverID", c_uint32),
        ("driverName", Name),
        ("driverInfo", Name),
        ("conformanceVersion", c_uint8 * 4),
    )


class Features(Structure):
    _fields_ = (("supported", Bool * 55),)


class Features2(Chained):
    _fields_ = (("features", Features),)


class ShaderFloat16Int8Features(Chained):
    _fields_ = _words("shaderFloat16")


class Storage16BitFeatures(Chained):
    _fields_ = _words("storageBuffer uniformAndStorageBuffer pushConstant inputOutput")


class SubgroupSizeControlFeatures(Chained):
    _fields_ = _words("subgroupSizeControl computeFullSubgroups")


class MemoryType(Structure):
    _fields_ = _words("propertyFlags heapIndex")


class MemoryHeap(Structure):
    _fields_ = (("size", DeviceSize), ("flags", Flags))


class MemoryProperties(Structure):
    _fields_ = (
        ("memoryTypeCount", c_uint32),
        ("memoryTypes", MemoryType * 32),
        ("memoryHeapCount", c_uint32),
        ("memoryHeaps", MemoryHeap * 16),
    )


class MemoryRequirements(Structure):
    _fields_ = (("size", DeviceSize), ("alignment", DeviceSize), ("memoryTypeBits", c_uint32))


class BufferCreateInfo(Chained):
    _fields_ = (("flags", Flags), ("size", DeviceSize))


class MemoryAllocateInfo(Chained):
    _fields_ = (("allocationSize", DeviceSize),)


class CommandBufferAllocateInfo(Chained):
    _fields_ = (("commandPool", Handle), ("level", c_uint32), ("commandBufferCount", c_uint32))


Count = POINTER(c_uint32)
Handles = POINTER(Handle)
