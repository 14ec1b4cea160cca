"""What the compiler needs to know about WGSL text without parsing it."""

import re

# WGSL, "Blankspace and Line Breaks": each of these characters ends a line comment.
_COMMENT_START = re.compile(r"//[^\n\v\f\r\x85\u2028\u2029]*|/\*")
_BLOCK_COMMENT_MARK = re.compile(r"/\*|\*/")
_ANYTHING_BUT_NEWLINE = re.compile(r"[^\r\n]")

_HALF_USE = re.compile(r"\b(?:f16|(?:\d+(?:\.\d*)?(?:[eE][+-]?\d+)?|0[xX][\da-fA-F.]+[pP][+-]?\d+)h)\b", re.ASCII)
# Starts with a literal, so it rules out most shaders many times faster than _HALF_USE can.
_HALF_SUFFIX = re.compile(r"h\b(?<=[\d.]h)", re.ASCII)
_ENABLE_DIRECTIVE = re.compile(r"^[ \t]*enable\s([^;]*)", re.MULTILINE)
_ENABLE_LIST = re.compile(r"enable\s+([\w\s,]+);")


def blank_comments(text: str) -> str:
    """Replace every comment with spaces, keeping all offsets and line numbers."""
    pieces = []
    position = 0
    while comment := _COMMENT_START.search(text, position):
        start, end = comment.span()
        pieces.append(text[position:start])
        if comment[0] == "/*":
            end = _block_comment_end(text, start)
            pieces.append(_ANYTHING_BUT_NEWLINE.sub(" ", text[start:end]))
        else:
            pieces.append(" " * (end - start))
        position = end
    return "".join(pieces) + text[position:]


def with_f16_directive(text: str) -> str:
    """Put `enable f16;` first if the code uses half precision and does not enable it."""
    if "f16" not in text and not _HALF_SUFFIX.search(text):
        return text
    code = blank_comments(text)
    if not _HALF_USE.search(code):
        return text
    if "enable" in code and any(map(_HALF_USE.search, _ENABLE_DIRECTIVE.findall(code))):
        return text
    return "enable f16;\n" + text


def required_features(wgsl: str) -> list[str]:
    """The WebGPU features behind the module's `enable` directives."""
    lists = _ENABLE_LIST.findall(blank_comments(wgsl)) if "enable" in wgsl else []
    extensions = {name for names in lists for name in re.findall(r"\w+", names)}
    return sorted("shader-f16" if name == "f16" else name.replace("_", "-") for name in extensions)


def _block_comment_end(text: str, start: int) -> int:
    depth = 0
    for mark in _BLOCK_COMMENT_MARK.finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return len(text)


def without_subgroups_directive(wgsl: str) -> str:
    """Blank `enable subgroups;`, which browsers require and naga refuses, keeping positions."""
    return _ENABLE_LIST.sub(_without_subgroups, wgsl) if "subgroups" in wgsl else wgsl


def _without_subgroups(directive: re.Match[str]) -> str:
    others = re.findall(r"\w+", directive[1])
    if "subgroups" not in others:
        return directive[0]
    removed = r"\bsubgroups\b\s*,?" if len(others) > 1 else r".+"
    return re.sub(removed, lambda match: re.sub(r"\S", " ", match[0]), directive[0])
