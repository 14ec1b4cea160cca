"""naga, the compiler of Firefox and wgpu, as the `wgpu` wheel ships it."""

import re
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from cffi import FFI

from ...planning.errors import KernelcError
from . import null_driver
from .webgpu import FUNCTIONS, Implementation

_EXTRA_DECLARATIONS = """
    WGPUShaderSourceWGSL WGPUInstanceExtras WGPUNativeSType WGPUNativeFeature
    WGPUShaderStage_Compute WGPUInstanceBackend_Primary WGPUInstanceFlag_DiscardHalLabels
""".split()

_ENABLE = re.compile(r"enable\s+([\w\s,]+);")
_POSITION = re.compile(r"┌─ \S*:(\d+):(\d+)")
_PREAMBLE = re.compile(r"^(Validation Error|Caused by:|In wgpu\w+.*|Shader validation error:)$")
_PREFIX = re.compile(r"^(= (note: )?|Shader '' parsing error: |Shader validation error: |Shader '' )")
_LABEL = re.compile(r"\^+ +(\S.*)")


def load(use_null_driver: bool = sys.platform == "linux") -> Implementation:
    """Open wgpu-native, without importing `wgpu`, whose start is mostly parsing its header."""
    spec = find_spec("wgpu")
    if spec is None or spec.origin is None:
        raise KernelcError("the wgpu package is not installed")
    resources = Path(spec.origin).parent / "resources"
    ffi = FFI()
    header = (resources / "combined_header.h").read_text(encoding="utf-8")
    ffi.cdef(_declarations(header, FUNCTIONS + _EXTRA_DECLARATIONS))
    lib = ffi.dlopen(str(next(resources.glob("*wgpu_native*"))))
    if use_null_driver:
        null_driver.install()
    extras = ffi.new(
        "WGPUInstanceExtras *",
        {
            "chain": {"sType": lib.WGPUSType_InstanceExtras},
            "backends": lib.WGPUInstanceBackend_Primary,  # Never OpenGL: it has no f16.
            "flags": lib.WGPUInstanceFlag_DiscardHalLabels,
        },
    )
    descriptor = ffi.new("WGPUInstanceDescriptor *", [ffi.addressof(extras.chain)])
    features = {
        "shader-f16": lib.WGPUFeatureName_ShaderF16,
        "subgroups": lib.WGPUNativeFeature_Subgroup,
    }
    instance = lib.wgpuCreateInstance(descriptor)
    return Implementation(ffi, lib, instance, lib.WGPUBackendType_Undefined, features)


def _declarations(header: str, wanted: Iterable[str]) -> str:
    """The part of a C header that declares `wanted` and all that it refers to."""
    statements = re.findall(r"^(?![#/\s])[^;{]*(?:\{(?:[^{}]+|\{[^}]*\})*+\}[^;]*)?;", header, re.MULTILINE)
    declares = re.compile(r"\(\*(\w+)\)|(\w+)(?:\(| =)|(\w+);$")
    by_name = {}
    for statement in statements:
        if declared := declares.search(statement.rpartition("}")[2]):
            by_name[declared[declared.lastindex or 0]] = statement
    needed, pending = set(), list(wanted)
    while pending:
        needs = by_name.pop(pending.pop(), "")
        needed.add(needs)
        pending += re.findall(r"WGPU\w+", needs)
    text = "\n".join(statement for statement in statements if statement in needed)
    # cffi works out an expression such as `1 << 2` only in an enum.
    return re.sub(r"static const \w+ (.*);", r"enum { \1 };", text)


def prepare(wgsl: str) -> str:
    """Blank `enable subgroups;`, which browsers require and naga refuses, keeping positions."""
    return _ENABLE.sub(_without_subgroups, wgsl) if "subgroups" in wgsl else wgsl


def _without_subgroups(directive: re.Match[str]) -> str:
    others = re.findall(r"\w+", directive[1])
    if "subgroups" not in others:
        return directive[0]
    removed = r"\bsubgroups\b\s*,?" if len(others) > 1 else r".+"
    return re.sub(removed, lambda match: re.sub(r"\S", " ", match[0]), directive[0])


def explain(error: str) -> tuple[str, int | None, int | None]:
    """Reduce naga's report to its reasons, line and column. The excerpt is the reader's job."""
    reasons: list[str] = []
    for line in map(str.strip, error.splitlines()):
        if label := _LABEL.search(line) if line.startswith("│") else None:
            reason = "" if label[1].startswith(("naga::", "see msg", "definition of")) else label[1]
        elif re.match(r"\d*\s*[│┌·]", line) or _PREAMBLE.match(line):
            continue
        else:
            reason = _PREFIX.sub("", line)
        if reason and not any(reason in earlier for earlier in reasons):
            reasons.append(reason.rstrip("."))
    position = _POSITION.search(error)
    if position is None:
        return ": ".join(reasons), None, None
    return ": ".join(reasons), int(position[1]), int(position[2])
