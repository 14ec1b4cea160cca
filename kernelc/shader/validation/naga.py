"""naga, the compiler of Firefox and wgpu, as the `wgpu` wheel ships it."""

import re
import sys

from ..wgpu_native import create_instance, open_library
from ..wgsl import without_subgroups_directive
from . import null_driver
from .webgpu import Implementation

_POSITION = re.compile(r"┌─ \S*:(\d+):(\d+)")
_PREAMBLE = re.compile(r"^(Validation Error|Caused by:|In wgpu\w+.*|Shader validation error:)$")
_PREFIX = re.compile(r"^(= (note: )?|Shader '' parsing error: |Shader validation error: |Shader '' )")
_WRAPPED_NOTE = re.compile(r"\n\s*= note: (?=\()")
_LABEL = re.compile(r"\^ +([^\s^].*)")

prepare = without_subgroups_directive


def load(use_null_driver: bool = sys.platform == "linux") -> Implementation:
    ffi, lib = open_library()
    if use_null_driver:
        null_driver.install()
    features = {"shader-f16": lib.WGPUFeatureName_ShaderF16, "subgroups": lib.WGPUNativeFeature_Subgroup}
    return Implementation(ffi, lib, create_instance(), lib.WGPUBackendType_Undefined, features)


def explain(error: str) -> tuple[str, int | None, int | None]:
    """Reduce naga's report to its reasons, line and column. The excerpt is the reader's job."""
    reasons: list[str] = []
    for line in map(str.strip, _WRAPPED_NOTE.sub(" ", error).splitlines()):
        if label := _LABEL.search(line) if line.startswith("│") else None:
            reason = "" if label[1].startswith(("naga::", "see msg", "definition of")) else label[1]
        elif re.match(r"\d*\s*[│┌·]", line) or _PREAMBLE.match(line):
            continue
        else:
            reason = _PREFIX.sub("", line)
        if reason and not any(reason in earlier for earlier in reasons):
            reasons.append(reason.rstrip(".:"))
    position = _POSITION.search(error)
    if position is None:
        return ": ".join(reasons), None, None
    return ": ".join(reasons), int(position[1]), int(position[2])
