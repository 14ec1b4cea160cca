"""Our own checks: what naga lets through and Chrome or a device refuses, and limits named plainly.

A rule reports only what is certain. A build checks thousands of modules that share most of their
lines, so the patterns that rules look for are searched once for each distinct line.
"""

import functools
import math
import re
from collections.abc import Callable, Iterator

from ...diagnostics import Code
from .job import Finding, Job
from .module import Module, round_up, split_arguments

_Fault = tuple[Code, str, int | None]
"""A code, a message and an offset into the text."""

_LARGEST = {"f32": 3.4028234663852886e38, "f16": 65504.0}
_F32_EXPONENT_BITS = 0x7F800000
_FLOAT = r"(?:\d+\.\d*|\.\d+|\d+)(?:[eE][+-]?\d+)?"
_CALL_OR_GROUP = r"(?:\w+(?:<\w+>)?)?\((?:[^()]|\([^()]*\))*\)"

_DIVISOR = re.compile(rf"[/%]=?\s*({_CALL_OR_GROUP}|\w+\b)(?!\s*[.\[(<])")
_VECTOR = re.compile(r"vec[234](<[ui]32>|[ui]|)\((.*)\)")
_LARGE_FLOAT = re.compile(rf"(?<![\w.])(?=\d{{5}}|[\d.]*[eE]\+?\d)({_FLOAT})([fh]?)(?![\w.])")
_BITCAST = re.compile(r"bitcast<f32>\(\s*(\w+)\s*\)")
_F16 = re.compile(rf"\bf16\b|(?<![\w.]){_FLOAT}h\b|\b(?:vec[234]|mat[234]x[234])h\b")
_SUBGROUP_USE = re.compile(
    r"\b(subgroup(?:Add|All|And|Any|Ballot|Broadcast|Elect|Exclusive|Inclusive|Max|Min|Mul|Or|Shuffle|Xor)\w*"
    r"|quad(?:Broadcast|Swap[XY]|SwapDiagonal))\s*\("
    r"|@\s*builtin\s*\(\s*(subgroup_size|subgroup_invocation_id|subgroup_id|num_subgroups)\b"
)
_ENABLE_SUBGROUPS = re.compile(r"enable\s[\w\s,]*?\b(subgroups)\b")
_WORKGROUP_VARIABLE = re.compile(r"var\s*<\s*workgroup\s*>\s*(\w+)\s*:([^;]+);")
_ARITHMETIC_BEFORE = re.compile(r"(?:[*/%]|[\w)\]]\s*[+-])\s*-?\s*$")
_ARITHMETIC_AFTER = re.compile(r"\s*[-+*/%]")
_OPERATOR_BEFORE = re.compile(r"(?:[-+*/%^|~<>]|[\w)\]]\s*&|[-+*/%^|&<>=!]=)\s*$")
_OPERATOR_AFTER = re.compile(r"\s*(?:[-+*/%^|&<>.\[]|[=!]=)")


def own_findings(job: Job) -> list[Finding]:
    """The faults of a job whose limits are all given."""
    module = Module.of(job.wgsl)
    return [_locate(fault, job.wgsl) for rule in _RULES for fault in rule(job, module)]


def _locate(fault: _Fault, text: str) -> Finding:
    code, message, offset = fault
    if offset is None:
        return Finding(code, message, None, None, "kernelc")
    return Finding(code, message, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset), "kernelc")


def _line_search(pattern: re.Pattern[str]) -> Callable[[Module], Iterator[tuple[re.Match[str], int]]]:
    """Make a search for `pattern` within lines, which gives each match with the offset of its line."""
    matches_in = functools.lru_cache(maxsize=1 << 15)(lambda line: tuple(pattern.finditer(line)))

    def search(module: Module) -> Iterator[tuple[re.Match[str], int]]:
        offset = 0
        for matches in filter(None, map(matches_in, module.lines)):
            offset = module.code.find(matches[0].string, offset)
            for match in matches:
                yield match, offset

    return search


_divisors = _line_search(_DIVISOR)
_large_floats = _line_search(_LARGE_FLOAT)
_f16_uses = _line_search(_F16)


def _nul(job: Job, _module: Module) -> Iterator[_Fault]:
    if (offset := job.wgsl.find("\0")) >= 0:
        yield Code.INVALID_SHADER, "WGSL may not contain a NUL character; some compilers drop all that follows", offset


def _binding_counts(job: Job, _module: Module) -> Iterator[_Fault]:
    uniform = job.layout.count("uniform")
    for kind, count in (("Storage", len(job.layout) - uniform), ("Uniform", uniform)):
        name = f"max{kind}BuffersPerShaderStage"
        if count > job.limits[name]:
            yield Code.TOO_MANY_BINDINGS, f"{count} {kind.lower()} bindings exceed {name} ({job.limits[name]})", None


def _f16_feature(job: Job, module: Module) -> Iterator[_Fault]:
    if "shader-f16" not in job.features and (uses := list(_f16_uses(module))):
        # The directive is usually generated, so a real use is the better place to point at.
        use, line = next((found for found in uses if "enable" not in found[0].string), uses[0])
        message = "float16 is used on a device without `shader-f16`; guard the variant with `f16Ok` or `requires`"
        yield Code.MISSING_FEATURE, message, line + use.start()


def _subgroups(job: Job, module: Module) -> Iterator[_Fault]:
    code = module.code
    if "subgroup" not in code and "quad" not in code:
        return
    directive = _ENABLE_SUBGROUPS.search(code)
    uses = (use for use in _SUBGROUP_USE.finditer(code) if not re.search(rf"fn\s+{use[1]}\b", code))
    if "subgroups" not in job.features and (first := next(uses, directive)):
        message = "subgroups are used on a device without that feature; add `subgroups` to the variant's `requires`"
        yield Code.MISSING_FEATURE, message, first.start()
    elif directive is None and (first := next(uses, None)):
        yield Code.MISSING_DIRECTIVE, f"`{first[1] or first[2]}` needs `enable subgroups;` in browsers", first.start()


def _workgroup_size(job: Job, module: Module) -> Iterator[_Fault]:
    attribute = module.workgroup_size
    if attribute is None:
        return
    sizes = [count or 1 for count in attribute.counts]
    demands = dict(zip(("WorkgroupSizeX", "WorkgroupSizeY", "WorkgroupSizeZ"), sizes, strict=False))
    for suffix, size in (demands | {"InvocationsPerWorkgroup": math.prod(sizes)}).items():
        if size > (limit := job.limits[f"maxCompute{suffix}"]):
            message = f"a workgroup size of {size} exceeds maxCompute{suffix} ({limit})"
            yield Code.WORKGROUP_SIZE, message, attribute.offset
            return


def _workgroup_memory(job: Job, module: Module) -> Iterator[_Fault]:
    limit = job.limits["maxComputeWorkgroupStorageSize"]
    # WebGPU counts each variable in multiples of 16 bytes. Leaving out one of unknown size keeps the sum certain.
    sizes = {
        variable: round_up(layout.size, 16)
        for variable in _WORKGROUP_VARIABLE.finditer(module.code)
        if (layout := module.layout(variable[2]))
    }
    if sum(sizes.values()) <= limit:
        return
    used = module.used_by_main()
    sizes = {variable: size for variable, size in sizes.items() if variable[1] in used}
    if (total := sum(sizes.values())) > limit:
        parts = ", ".join(f"`{variable[1]}` {size:,}" for variable, size in sizes.items())
        message = f"{total:,} bytes of workgroup memory ({parts}) exceed maxComputeWorkgroupStorageSize ({limit:,})"
        yield Code.WORKGROUP_MEMORY, message, max(sizes, key=sizes.__getitem__).start()


def _zero_divisor(_job: Job, module: Module) -> Iterator[_Fault]:
    for divisor, line in _divisors(module):
        vector = _VECTOR.fullmatch(divisor[1])
        parts = [module.integer(part) for part in (split_arguments(vector[2]) if vector else [divisor[1]])]
        known = [part for part in parts if part]
        if not any(part.value == 0 for part in known):
            continue
        # Dividing a float by zero is allowed, and a bare `0` takes the type of its dividend.
        dividend = divisor.string[: divisor.start()]
        if any(part.concrete for part in known) or (vector and vector[1]) or _is_integer(dividend, module):
            message = f"the divisor `{divisor[1]}` is a constant zero, which Chrome refuses"
            yield Code.ZERO_DIVISOR, message, line + divisor.start(1)
            return


def _is_integer(text: str, module: Module) -> bool:
    """Whether `text` ends with a name that is declared as a `u32` or an `i32`."""
    name = re.search(r"\b([A-Za-z_]\w*)\s*$", text)
    if name is None or module.times_declared(name[1]) != 1:
        return False
    return re.search(rf"\b{name[1]}\s*(?::\s*[ui]32\b|=\s*\d+[ui]\s*;)", module.code) is not None


def _float_range(_job: Job, module: Module) -> Iterator[_Fault]:
    for literal, line in _large_floats(module):
        before, offset = literal.string[: literal.start()], line + literal.start()
        converted = re.search(r"\bf16\(\s*-?$", before) and literal.string.startswith(")", literal.end())
        kind = "f16" if literal[2] == "h" or converted else "f32"
        if float(literal[1]) > _LARGEST[kind] and (
            literal[2] or converted or _becomes_concrete(module.code, offset, line + literal.end())
        ):
            message = f"`{literal[0]}` is above the largest {kind}, {_LARGEST[kind]!r}"
            yield Code.FLOAT_OUT_OF_RANGE, message, offset
            return
    for cast in _BITCAST.finditer(module.code):
        bits = module.integer(cast[1])
        if bits and bits.value & _F32_EXPONENT_BITS == _F32_EXPONENT_BITS:
            message = "a constant may not be infinite or NaN in Chrome; pass the bits through a `let` first"
            yield Code.FLOAT_OUT_OF_RANGE, message, cast.start()
            return


def _becomes_concrete(code: str, start: int, end: int, follow_constant: bool = True) -> bool:
    """Whether the abstract float at this place is converted as it is, before arithmetic could shrink it."""
    before = code[max(0, start - 80) : start]
    if (_ARITHMETIC_BEFORE.search(before) and not re.search(r"\breturn\s*-\s*$", before)) or (
        _ARITHMETIC_AFTER.match(code, end)
    ):
        return False
    constant = re.search(r"\bconst\s+(\w+)\s*=[^;]*$", before)
    if constant is None:
        return True
    uses = re.finditer(rf"(?<![\w.]){constant[1]}\b(?!\s*[=:][^=])", code)
    return follow_constant and any(_becomes_concrete(code, *use.span(), follow_constant=False) for use in uses)


def _opaque_int64(job: Job, module: Module) -> Iterator[_Fault]:
    code = module.code
    for name in job.opaque:
        if module.times_declared(name) != 1:
            continue
        for start, end in _int64_values(name, module):
            if _OPERATOR_BEFORE.search(code[max(0, start - 16) : start]) or _OPERATOR_AFTER.match(code, end):
                message = f"elements of `{name}` are opaque int64: they may be copied, but not computed with"
                yield Code.OPAQUE_INT64, message, start
                break


def _int64_values(name: str, module: Module) -> Iterator[tuple[int, int]]:
    """Where an element of the binding stands, itself or under a name that was given to it."""
    element = rf"(?<![\w.]){name}\s*\[(?:[^\[\]]|\[[^\[\]]*\])*\]"
    copies = re.findall(rf"\blet\s+(\w+)\s*=\s*{element}\s*;", module.code)
    forms = [element, *(rf"(?<![\w.]){copy}\b" for copy in copies if module.times_declared(copy) == 1)]
    return (value.span() for value in re.finditer("|".join(forms), module.code))


_RULES = (
    _nul,
    _binding_counts,
    _f16_feature,
    _subgroups,
    _workgroup_size,
    _workgroup_memory,
    _zero_divisor,
    _float_range,
    _opaque_int64,
)
