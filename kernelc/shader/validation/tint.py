"""Tint, Chrome's compiler, on the Null backend of the `wgpudawn` wheel."""

import re
from importlib import import_module

from .webgpu import Implementation

_ERROR = re.compile(r":(\d+):(\d+) error: (.*)")
_NOTE = re.compile(r":(\d+):\d+ note: (.*)")


def load() -> Implementation:
    bindings = import_module("wgpudawn._lib")
    ffi, lib = bindings.ffi, bindings.lib
    features = {
        "shader-f16": lib.WGPUFeatureName_ShaderF16,
        "subgroups": lib.WGPUFeatureName_Subgroups,
        "subgroup-size-control": lib.WGPUFeatureName_SubgroupSizeControl,
    }
    instance = lib.wgpuCreateInstance(ffi.NULL)
    return Implementation(ffi, lib, instance, lib.WGPUBackendType_Null, features)


def prepare(wgsl: str) -> str:
    return wgsl


def explain(error: str) -> tuple[str, int | None, int | None]:
    """Reduce Tint's report to its reason, line and column."""
    found = _ERROR.search(error)
    if found is None:
        return error.strip().partition("\n")[0], None, None
    notes = dict.fromkeys(note[2] for note in _NOTE.finditer(error))
    return "; ".join([found[3], *notes]), int(found[1]), int(found[2])
