"""What a variant requires of the device."""

from collections.abc import Mapping
from typing import Any

from ..diagnostics import Code
from ..planning.signature import suggestion
from ..planning.targets import DEFAULT_LIMITS, Target
from .fields import Reader
from .located import Located
from .model import Requirements

FEATURES = (
    "shader-f16",
    "subgroups",
    "subgroup-size-control",
    "chromium-experimental-subgroup-matrix",
    "timestamp-query",
    "texture-formats-tier1",
    "texture-formats-tier2",
)
ALL_LIMITS = DEFAULT_LIMITS | {
    "maxBindGroupsPlusVertexBuffers": 24,
    "maxColorAttachmentBytesPerSample": 32,
    "maxColorAttachments": 8,
    "maxInterStageShaderVariables": 16,
    "maxSampledTexturesPerShaderStage": 16,
    "maxSamplersPerShaderStage": 16,
    "maxStorageTexturesPerShaderStage": 4,
    "maxTextureArrayLayers": 256,
    "maxTextureDimension1D": 8192,
    "maxTextureDimension2D": 8192,
    "maxTextureDimension3D": 2048,
    "maxVertexAttributes": 16,
    "maxVertexBufferArrayStride": 2048,
    "maxVertexBuffers": 8,
}
"""WebGPU's defaults, with those that no compute kernel meets."""
NO_REQUIREMENTS = Requirements(frozenset(), {}, 0, ())

_COMPONENT_TYPES = ("f32", "f16", "u32", "i32", "u8", "i8")


def read_requirements(node: Located | None, inherited: Requirements, reader: Reader) -> Requirements:
    fields = reader.fields(node, "`requires`", optional="features limits subgroupMinSize subgroupMatrixConfigs")
    features = {reader.choice(item, FEATURES) for item in reader.items(fields.get("features"), allow_empty=True)}
    limits = dict(inherited.limits)
    for name, value in reader.entries(fields.get("limits")).items():
        if name in ALL_LIMITS:
            limits[name] = max(limits.get(name, 0), reader.number(value))
        else:
            message = f"`{name}` is not a WebGPU limit{suggestion(name, ALL_LIMITS)}"
            reader.report.error(Code.UNKNOWN_KEY, message, value.name_span)
    configs = tuple(_read_pattern(item, reader) for item in reader.items(fields.get("subgroupMatrixConfigs")))
    if configs and inherited.matrix_configs:
        reader.invalid(fields["subgroupMatrixConfigs"], "the manifest already gives `subgroupMatrixConfigs`")
    least_width = max(inherited.subgroup_min_size, reader.integer(fields.get("subgroupMinSize"), least=1))
    return Requirements(inherited.features | features - {""}, limits, least_width, configs or inherited.matrix_configs)


def _read_pattern(node: Located, reader: Reader) -> Mapping[str, Any]:
    fields = reader.fields(node, "a subgroup matrix pattern", optional="componentType resultComponentType M N K")
    if node.value == {}:
        reader.invalid(node, "a subgroup matrix pattern must give at least one field")
    return {
        key: reader.integer(value, least=1) if len(key) == 1 else reader.choice(value, _COMPONENT_TYPES)
        for key, value in fields.items()
    }


def unmet_requirement(requires: Requirements, target: Target) -> str | None:
    for feature in sorted(requires.features - target.features):
        return f"it requires the feature {feature}"
    for name, least in requires.limits.items():
        if (limit := target.limits.get(name, ALL_LIMITS[name])) < least:
            return f"it requires {name} of {least}, and the device has {limit}"
    if target.adapter_info.get("subgroupMinSize", 0) < requires.subgroup_min_size:
        return f"it requires an adapter that reports a subgroupMinSize of {requires.subgroup_min_size} or more"
    reported = target.adapter_info.get("subgroupMatrixConfigs")
    if requires.matrix_configs and reported is not None:
        matches = (pattern.items() <= config.items() for pattern in requires.matrix_configs for config in reported)
        return None if any(matches) else "it requires a subgroup matrix configuration that the adapter lacks"
    return None
