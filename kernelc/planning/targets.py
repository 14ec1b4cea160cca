"""Targets: the devices that a catalog is built for, and how a real device maps to one."""

from .errors import PlanError
from .values import Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

DEFAULT_LIMITS = {
    "maxBindGroups": 4,
    "maxBindingsPerBindGroup": 1000,
    "maxBufferSize": 268_435_456,
    "maxComputeInvocationsPerWorkgroup": 256,
    "maxComputeWorkgroupSizeX": 256,
    "maxComputeWorkgroupSizeY": 256,
    "maxComputeWorkgroupSizeZ": 64,
    "maxComputeWorkgroupStorageSize": 16_384,
    "maxComputeWorkgroupsPerDimension": 65_535,
    "maxDynamicStorageBuffersPerPipelineLayout": 4,
    "maxDynamicUniformBuffersPerPipelineLayout": 8,
    "maxImmediateSize": 0,
    "maxStorageBufferBindingSize": 134_217_728,
    "maxStorageBuffersPerShaderStage": 8,
    "maxUniformBufferBindingSize": 65_536,
    "maxUniformBuffersPerShaderStage": 12,
    "minStorageBufferOffsetAlignment": 256,
    "minUniformBufferOffsetAlignment": 256,
}
BUFFER_LIMITS = ("maxStorageBufferBindingSize", "maxBufferSize")


class Target:
    """A named device description: `features`, `limits`, `adapterInfo` and `wgslLanguageFeatures`, all optional."""

    __slots__ = ("adapter_info", "byte_limit", "byte_limit_name", "features", "language_features", "limits", "name")

    def __init__(self, name: str, description: Mapping[str, Value]) -> None:
        self.name = name
        self.features = frozenset(description.get("features", ()))
        self.language_features = frozenset(description.get("wgslLanguageFeatures", ()))
        self.limits: dict[str, int] = {**DEFAULT_LIMITS, **description.get("limits", {})}
        self.limits["maxComputeWorkgroupsPerDimension"] = min(self.limits["maxComputeWorkgroupsPerDimension"], 65_535)
        self.adapter_info: dict[str, Value] = {
            key: value.lower() if isinstance(value, str) else value
            for key, value in description.get("adapterInfo", {}).items()
        }
        self.byte_limit_name = min(BUFFER_LIMITS, key=self.limits.__getitem__)
        self.byte_limit = self.limits[self.byte_limit_name]

    def __repr__(self) -> str:
        return f"Target({self.name!r})"

    def describe(self) -> dict[str, Value]:
        return {
            "features": sorted(self.features),
            "wgslLanguageFeatures": sorted(self.language_features),
            "limits": self.limits,
            "adapterInfo": self.adapter_info,
        }

    def satisfies(self, target: Target) -> bool:
        """Whether this device can run what was built for `target`. Buffer sizes are checked plan by plan."""
        return (
            target.features <= self.features
            and target.language_features <= self.language_features
            and all(self.adapter_info.get(key) == value for key, value in target.adapter_info.items())
            and all(
                self.limits.get(name, 0) >= value
                for name, value in target.limits.items()
                if name.startswith("max") and name not in BUFFER_LIMITS
            )
        )


def by_capability(targets: Iterable[Target]) -> list[Target]:
    """Those that ask most of a device first."""
    return sorted(
        targets,
        key=lambda target: (
            len(target.features),
            len(target.language_features) + len(target.adapter_info),
            sum(value > DEFAULT_LIMITS.get(name, value) for name, value in target.limits.items()),
            target.name,
        ),
        reverse=True,
    )


def most_capable(targets: Iterable[Target]) -> Target:
    return by_capability(targets)[0]


def default_target(targets: Iterable[Target]) -> Target:
    """For a request that names none: the least demanding with `shader-f16`, or else of all."""
    return min(reversed(by_capability(targets)), key=lambda target: "shader-f16" not in target.features)


def target_for_device(targets: Iterable[Target], description: Mapping[str, Value]) -> Target:
    """The best of `targets` that the device satisfies, with the device's own buffer limits."""
    device, targets = Target("device", description), list(targets)
    usable = [target for target in targets if device.satisfies(target)]
    if not usable:
        names = ", ".join(target.name for target in targets)
        raise PlanError(f"this device satisfies none of the built targets ({names}); add it with `--target FILE`")
    best = most_capable(usable)
    limits = best.limits | {name: device.limits[name] for name in BUFFER_LIMITS}
    return Target(best.name, best.describe() | {"limits": limits})
