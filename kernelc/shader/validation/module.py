"""Just enough WGSL analysis for our own checks: declarations, integer constants and type sizes.

Nothing here parses statements. Every answer is certain, or else `None`: the compilers judge the rest.
"""

import ast
import functools
import operator
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..wgsl import blank_comments

_WORKGROUP_SIZE = re.compile(r"@\s*workgroup_size\s*\(((?:[^()]|\([^()]*\))*)\)[^{};]*?\bfn\s+main\b")
_BRACE = re.compile(r"[{}]")
_FUNCTION = re.compile(r"\bfn\s+(\w+)")
_CONSTANT = re.compile(r"(?:const|override)\s+(\w+)\s*(?::\s*([^=;]+?))?\s*=\s*([^;]+);")
_ALIAS = re.compile(r"alias\s+(\w+)\s*=\s*([^;]+);")
_STRUCT = re.compile(r"struct\s+(\w+)\s*\{([^}]*)\}")
_MENTION = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_LONGEST_EXPRESSION = 400
_DEEPEST = 32

_SCALAR_BYTES = {"f16": 2, "f32": 4, "i32": 4, "u32": 4, "bool": 4, "h": 2, "f": 4, "i": 4, "u": 4}
_SHAPED_TYPE = re.compile(r"(?:vec|mat([234])x)([234])(?:([fhiu])|\s*<(.+)>)", re.DOTALL)
_GENERIC_TYPE = re.compile(r"(array|atomic)\s*<(.+)>", re.DOTALL)
_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: lambda value, bits: value << min(bits, 32),
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
}


class Integer(NamedTuple):
    value: int
    concrete: bool
    """Whether it is a `u32` or `i32`. An abstract integer may yet become a float."""


class WorkgroupSize(NamedTuple):
    counts: tuple[int | None, ...]
    offset: int


class Layout(NamedTuple):
    size: int
    align: int

    @property
    def stride(self) -> int:
        return round_up(self.size, self.align)


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


class Module:
    """WGSL text without comments. Each property is worked out when a check first needs it."""

    def __init__(self, code: str) -> None:
        self.code = code
        self.lines = code.split("\n")
        self._values: dict[str, Integer | None] = {}
        self._layouts: dict[str, Layout | None] = {}

    @classmethod
    def of(cls, wgsl: str) -> Module:
        return cls(blank_comments(wgsl))

    @functools.cached_property
    def workgroup_size(self) -> WorkgroupSize | None:
        """That of `main`."""
        attribute = _WORKGROUP_SIZE.search(self.code)
        if attribute is None:
            return None
        counts = map(self.integer, split_arguments(attribute[1]))
        return WorkgroupSize(tuple(count.value if count else None for count in counts), attribute.start())

    def times_declared(self, name: str) -> int:
        """How many declarations, parameters and struct members have this name."""
        return _count_declarations(name, self.code)

    @functools.cached_property
    def _constants(self) -> dict[str, tuple[str, str]]:
        return {name: (kind, value) for name, kind, value in _CONSTANT.findall(self.code)}

    def integer(self, expression: str, depth: int = 0) -> Integer | None:
        """The value of a constant expression, if every step of it is an integer from 0 to 2^31."""
        tree = _parse(expression)
        return None if tree is None or depth > _DEEPEST else self._evaluate(tree, depth)

    def _evaluate(self, node: ast.expr, depth: int) -> Integer | None:
        match node:
            case ast.Constant(value=int(value)):
                return Integer(value, concrete=False)
            case ast.Name(id=name):
                if name not in self._values:
                    self._values[name] = None  # A cycle has no value.
                    self._values[name] = self._constant(name, depth)
                return self._values[name]
            case ast.Call(func=ast.Name(id="u32" | "i32"), args=[argument]):
                inner = self._evaluate(argument, depth)
                return inner and Integer(inner.value, concrete=True)
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[left, right]):
                return self._combine(min if name == "min" else max, left, right, depth)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return self._combine(_OPERATORS[type(op)], left, right, depth)
        return None

    def _combine(self, apply: Callable[[int, int], int], left: ast.expr, right: ast.expr, depth: int) -> Integer | None:
        a = self._evaluate(left, depth)
        b = a and self._evaluate(right, depth)
        if a is None or b is None or (b.value == 0 and apply in (operator.floordiv, operator.mod)):
            return None
        value = apply(a.value, b.value)
        return Integer(value, a.concrete or b.concrete) if 0 <= value < 2**31 else None

    def _constant(self, name: str, depth: int) -> Integer | None:
        # Scopes are not tracked, so a name that is declared twice could mean either.
        kind, expression = self._constants.get(name, ("unknown", ""))
        if kind not in ("", "u32", "i32") or self.times_declared(name) != 1:
            return None
        found = self.integer(expression, depth + 1)
        return found and Integer(found.value, found.concrete or bool(kind))

    def layout(self, type_text: str, depth: int = 0) -> Layout | None:
        """A type's size and alignment, by section 14.4 of the WGSL specification."""
        type_text = type_text.strip()
        if type_text not in self._layouts and depth < _DEEPEST:
            self._layouts[type_text] = None
            self._layouts[type_text] = self._layout(type_text, depth + 1)
        return self._layouts.get(type_text)

    def _layout(self, text: str, depth: int) -> Layout | None:
        if text in ("f16", "f32", "i32", "u32", "bool"):
            return Layout(_SCALAR_BYTES[text], _SCALAR_BYTES[text])
        if shaped := _SHAPED_TYPE.fullmatch(text):
            columns, rows, suffix, element = shaped.groups()
            scalar = Layout(_SCALAR_BYTES[suffix], 0) if suffix else self.layout(element, depth)
            if scalar is None:
                return None
            vector = Layout(scalar.size * int(rows), scalar.size * (2 if rows == "2" else 4))
            return Layout(vector.stride * int(columns), vector.align) if columns else vector
        if generic := _GENERIC_TYPE.fullmatch(text):
            element_text, *length_text = split_arguments(generic[2]) or [""]
            element = self.layout(element_text, depth)
            if generic[1] == "atomic":
                return element
            length = self.integer(length_text[0]) if length_text else None
            return element and length and Layout(element.stride * length.value, element.align)
        if alias := dict(_ALIAS.findall(self.code)).get(text):
            return self.layout(alias, depth)
        members = dict(_STRUCT.findall(self.code)).get(text)
        return self._struct_layout(members, depth) if members else None

    def _struct_layout(self, members: str, depth: int) -> Layout | None:
        end, struct_align = 0, 1
        for member in split_arguments(members):
            attributes, _, type_text = member.partition(":")
            natural = self.layout(type_text, depth)
            if natural is None:
                return None
            fields = natural._asdict()
            for name, expression in re.findall(r"@\s*(size|align)\s*\(([^@]*)\)", attributes):
                given = self.integer(expression)
                if given is None or given.value == 0:
                    return None
                fields[name] = given.value
            end = round_up(end, fields["align"]) + fields["size"]
            struct_align = max(struct_align, fields["align"])
        return Layout(round_up(end, struct_align), struct_align)

    def used_by_main(self) -> set[str]:
        """Module-scope names that `main` certainly mentions, itself or through the functions that it calls."""
        functions = dict(self._functions())
        used, pending = set(), ["main"]
        while pending:
            text = functions.pop(pending.pop(), "")
            names = {name for name in set(_MENTION.findall(text)) if not _count_declarations(name, text)}
            used |= names
            pending += names & functions.keys()
        return used

    def _functions(self) -> Iterator[tuple[str, str]]:
        for header in _FUNCTION.finditer(self.code):
            depth = 0
            for brace in _BRACE.finditer(self.code, header.end()):
                depth += 1 if brace[0] == "{" else -1
                if depth == 0:
                    yield header[1], self.code[header.end() : brace.end()]
                    break


def split_arguments(text: str) -> list[str]:
    """Split at the commas that no bracket encloses."""
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r"<<|>>(?=\s*[\w(])|[<>(),]", text):
        depth += (mark[0] in ("<", "(")) - (mark[0] in (">", ")"))
        if mark[0] == "," and depth == 0:
            parts.append(text[start : mark.start()])
            start = mark.end()
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]


def _count_declarations(name: str, text: str) -> int:
    count = 0
    for mention in _mentions_of(name).finditer(text):
        before = text[max(0, mention.start() - 32) : mention.start()]
        if before[-1:].isalnum() or before[-1:] == "_":
            continue
        keyword = before.rstrip()
        typed = mention[1] and not keyword.endswith("case")
        count += bool(typed or keyword.endswith(("let", "var", "const", "override", "<function>")))
    return count


@functools.lru_cache(maxsize=4096)
def _mentions_of(name: str) -> re.Pattern[str]:
    # Starting with the literal name makes the search many times faster than starting with `\b`.
    return re.compile(rf"{name}\b(\s*:)?")


@functools.lru_cache(maxsize=4096)
def _parse(expression: str) -> ast.expr | None:
    """Integer expressions that WGSL allows mean the same in Python's grammar, apart from literal suffixes."""
    if len(expression) > _LONGEST_EXPRESSION:
        return None
    text = re.sub(r"\b(\d+|0[xX][\da-fA-F]+)[ui]\b", r"u32(\1)", " ".join(expression.split()))
    if re.search(r"[^\w\s()+\-*/%<>&|,]|\b\d+[^\W\dxX]", text):
        return None
    try:
        return ast.parse(text, mode="eval").body
    except SyntaxError:
        return None
