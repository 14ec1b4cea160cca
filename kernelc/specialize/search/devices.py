"""Made-up devices on which a manifest's tests of `device` come out the other way."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ...manifest.model import Manifest
from ...manifest.requirements import FEATURES
from ...planning.targets import DEFAULT_LIMITS, Target, most_capable
from ..lower import unsupported

_MOST_DEVICES = 24
_QUOTED = r"""\\?["']([\w.+-]+)\\?["']"""
_SUBGROUP_RANGES = ((32, 32), (8, 32), (4, 16), (32, 64), (4, 128))
"""NVIDIA and Apple, Intel, software and mobile adapters, AMD, and the widest that WebGPU allows."""
_DESKTOP_LIMITS = {
    "maxComputeInvocationsPerWorkgroup": 1024,
    "maxComputeWorkgroupSizeX": 1024,
    "maxComputeWorkgroupSizeY": 1024,
    "maxComputeWorkgroupStorageSize": 32_768,
    "maxStorageBuffersPerShaderStage": 16,
}


def with_flipped_devices(manifest: Manifest, targets: Sequence[Target]) -> tuple[Target, ...]:
    """`targets`, then such devices. No limit is ever lowered, since every WebGPU device has the defaults."""
    found = {json.dumps(target.describe(), sort_keys=True): target for target in targets}
    for description in _descriptions(manifest, most_capable(targets).describe()):
        device = Target(f"device {len(found)}", description)
        found.setdefault(json.dumps(device.describe(), sort_keys=True), device)
    extra = [device for device in found.values() if device not in targets]
    return (*targets, *extra[:_MOST_DEVICES])


def _descriptions(manifest: Manifest, base: dict[str, Any]) -> Iterator[dict[str, Any]]:
    text = json.dumps(manifest.document.plain())
    needs = [variant.requires for variant in manifest.variants]
    tested = {*re.findall(rf"\.features\.has\({_QUOTED}", text)} & {*FEATURES}
    features = sorted(tested.union(base["features"], *(need.features for need in needs)))
    language = sorted({*re.findall(rf"wgslLanguageFeatures\.has\({_QUOTED}", text), *base["wgslLanguageFeatures"]})
    capable = base | {"features": features, "wgslLanguageFeatures": language}
    yield capable
    if "subgroups" in tested:
        yield base | {"features": ["subgroups"]}

    adapters = [{"subgroupMinSize": low, "subgroupMaxSize": high} for low, high in _SUBGROUP_RANGES]
    adapters += [dict.fromkeys(adapters[0], need.subgroup_min_size) for need in needs if need.subgroup_min_size > 32]
    if not re.search(r"subgroupM(in|ax)Size", text):
        adapters = []
    for adapter in adapters:
        yield capable | {"adapterInfo": adapter}
    for adapter in adapters[:2]:  # Adapters report their subgroup sizes even without the feature.
        yield base | {"features": [name for name in features if name != "subgroups"], "adapterInfo": adapter}
    named = re.findall(rf"adapterInfo\.(vendor|architecture) *[!=]= *{_QUOTED}", text)
    for key, value in [*named, *[("isFallbackAdapter", True)] * ("isFallbackAdapter" in text)]:
        yield capable | {"adapterInfo": {**(adapters[0] if adapters else {}), key: value}}

    limits = dict(_DESKTOP_LIMITS)
    for name, least in (entry for need in needs for entry in need.limits.items()):
        limits[name] = max(int(least), limits.get(name, DEFAULT_LIMITS.get(name, 0)))
    needs_more = any(unsupported(variant, Target("", capable)) for variant in manifest.variants)
    if needs_more or "device.limits" in text:
        raised = {name: max(value, base["limits"].get(name, 0)) for name, value in limits.items()}
        yield capable | {"limits": base["limits"] | raised, "adapterInfo": adapters[0] if adapters else {}}
