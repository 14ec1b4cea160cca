"""Zeroes `var<workgroup>` at the start of `main`.

WGSL promises zeros and browsers provide them, but wgpu-native turns naga's own zeroing off and has
no option for it. The shader was validated before it comes here, so patterns are enough to read it.
"""

import re
from collections.abc import Iterator

from kernelc.shader.wgsl import blank_comments

OPT_OUT = "// kernelc: workgroup memory is written before it is read"

_VARIABLE = re.compile(r"\bvar\s*<\s*workgroup\s*,?\s*>\s*(\w+)\s*:([^;]+);")
_ALIAS = re.compile(r"\balias\s+(\w+)\s*=([^;]+);")
_STRUCT = re.compile(r"\bstruct\s+(\w+)\s*\{([^}]*)\}")
_MAIN = re.compile(r"([^;}]*)\bfn\s+main\s*\(([^{]*)\{")
_INDEX = re.compile(r"@builtin\s*\(\s*local_invocation_index\s*,?\s*\)\s*(\w+)")
_ARRAY = re.compile(r"array\s*<(.*)>", re.DOTALL)


def with_zeroed_workgroup_memory(wgsl: str) -> str:
    """The additions hold no line break, so errors keep their line numbers."""
    if OPT_OUT in wgsl or not _VARIABLE.search(wgsl):
        return wgsl
    code = blank_comments(wgsl)
    variables = [(name, kind) for name, kind in _VARIABLE.findall(code) if len(re.findall(rf"\b{name}\b", code)) > 1]
    main = _MAIN.search(code)
    if not (variables and main):
        return wgsl
    types = _Types(code)
    index = types.local_index(main[2])
    parameter = "" if index else "@builtin(local_invocation_index) kernelc_index: u32, "
    _, _, sizes = re.sub(r"\s+", " ", main[1]).replace(" (", "(").partition("@workgroup_size(")
    invocations = " * ".join(f"u32({size})" for size in _arguments(sizes, "(", ")"))
    statements = [
        statement
        for name, kind in variables
        for statement in types.zero(name, kind, index or "kernelc_index", invocations)
    ]
    prologue = " ".join(" ".join([*statements, "workgroupBarrier();"]).split())
    return wgsl[: main.start(2)] + parameter + wgsl[main.start(2) : main.end()] + prologue + wgsl[main.end() :]


def _arguments(text: str, opening: str, closing: str) -> Iterator[str]:
    """The comma-separated items of a list whose opening bracket came just before `text`."""
    depth = start = 0
    for position, character in enumerate(text):
        depth += (character == opening) - (character == closing)
        if depth < 0 or (depth == 0 and character == ","):
            if item := text[start:position].strip():
                yield item
            if depth < 0:
                return
            start = position + 1


class _Types:
    def __init__(self, code: str) -> None:
        self._aliases = dict(_ALIAS.findall(code))
        self._structs = dict(_STRUCT.findall(code))

    def _resolve(self, kind: str) -> str:
        kind = kind.strip(" \t\r\n,")
        return self._resolve(self._aliases[kind]) if kind in self._aliases else kind

    def local_index(self, parameters: str) -> str | None:
        """How `main` already names its `local_invocation_index`, which it may declare only once."""
        if direct := _INDEX.search(parameters):
            return direct[1]
        for name, kind in re.findall(r"(\w+)\s*:\s*(\w+)", parameters):
            if member := _INDEX.search(self._structs.get(self._resolve(kind), "")):
                return f"{name}.{member[1]}"
        return None

    def zero(self, place: str, kind: str, first: str | None = None, stride: str = "1u") -> Iterator[str]:
        """The invocations share out the outermost array: each starts at `first`. Without it, one does everything."""
        kind = self._resolve(kind)
        if array := _ARRAY.fullmatch(kind):
            element = next(_arguments(array[1], "<", ">"))
            count = array[1].strip().removeprefix(element).strip(" \t\r\n,")
            i = f"kernelc_i{place.count('[')}"
            yield f"for (var {i} = {first or '0u'}; {i} < u32({count}); {i} += {stride}) {{"
            yield from self.zero(f"{place}[{i}]", element)
            yield "}"
        elif kind in self._structs:
            _, *parts = re.split(r"(\w+)\s*:", self._structs[kind])
            for member, member_kind in zip(parts[::2], parts[1::2], strict=True):
                yield from self.zero(f"{place}.{member}", member_kind.partition("@")[0], first, stride)
        else:
            store = f"atomicStore(&{place}, 0);" if re.match(r"atomic\s*<", kind) else f"{place} = {kind}();"
            yield f"if ({first} == 0u) {{ {store} }}" if first else store
