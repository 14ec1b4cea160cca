"""Native Python for an operation, wherever its operands' types show that the result is the same.

Anything without a spelling calls the builtin's function. None and UNDEFINED need not be ruled out for
an operator: Python raises TypeError on them, which is how a formula fails.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from ...expression.graph import Node
from ...expression.types import BOOL, FLOAT, INT, LIST, NAN, NEGATIVE_ZERO, NULLISH, NUMBER, OBJECT, SCALAR, STRING
from ...planning.values import MAX_EXACT

_SHORT_LIST = 256
"""Lists known to be this short need no check of their size."""


class Level(IntEnum):
    """How tightly Python binds an expression."""

    CONDITIONAL, OR, AND, NOT, COMPARISON, SUM, PRODUCT, ATOM = range(8)


class Spelling(NamedTuple):
    """In `template`, `{0}` evaluates the first operand and `{again0}` uses it once more.

    Each operand that is not a constant must be evaluated, and in order. `{call}` is the builtin's function.
    """

    template: str
    level: Level = Level.ATOM
    operand_level: Level = Level.ATOM


def _is_size(node: Node, least: int = 0) -> bool:
    return node.type.only(INT) and node.type.low >= least


def _is_shape(node: Node) -> bool:
    return node.type.only(LIST) and node.type.items.only(INT)


def _all(kinds: int, *nodes: Node) -> bool:
    return all(node.type.only(kinds) for node in nodes)


def _infix(symbol: str, level: Level) -> Spelling:
    return Spelling(f"{{0}} {symbol} {{1}}", level, Level(level + 1))


def _call(function: str, count: int = 1) -> Spelling:
    return Spelling(f"{function}({', '.join(f'{{{n}}}' for n in range(count))})", Level.ATOM, Level.CONDITIONAL)


def _arithmetic(node: Node, a: Node, b: Node) -> Spelling | None:
    result = node.type
    if _all(LIST, a, b):
        native = node.op == "+" and result.longest <= _SHORT_LIST and result.items.only(SCALAR & ~STRING)
    elif result.kinds & FLOAT:
        exact = result.low > -MAX_EXACT and result.high < MAX_EXACT and not result.kinds & NEGATIVE_ZERO
        native = exact and _all(NUMBER | NULLISH, a, b)
    else:
        native = result.only(INT | NAN) and _all(INT | NAN | NULLISH, a, b)
    return _infix(node.op, Level.PRODUCT if node.op == "*" else Level.SUM) if native else None


def _division(node: Node, a: Node, b: Node) -> Spelling | None:
    native = {
        "/": node.type.kinds & FLOAT and _all(NUMBER | NULLISH, a, b),
        "//": _all(INT | NULLISH, a, b),
        "%": _all(INT | NAN | NULLISH | node.type.kinds & FLOAT, a, b) and a.type.low >= 0,
    }
    return _infix(node.op, Level.PRODUCT) if native[node.op] and b.type.low > 0 else None


def _ceil_div(node: Node, a: Node, b: Node) -> Spelling | None:
    if _is_size(a) and _is_size(b, 1):
        template = f"({{0}} + {b.value - 1}) // {b.value}" if b.is_constant else "-(-{0} // {1})"
        return Spelling(template, Level.PRODUCT)
    if node.type.only(INT) and _all(INT | FLOAT, a, b) and b.type.low > 0:
        return Spelling("math.ceil({0} / {1})")
    return None


def _rounding(node: Node, a: Node) -> Spelling | None:
    native = node.type.only(INT) and _all(INT | FLOAT, a)
    return _call(f"math.{node.op}") if native else None


def _extreme(node: Node, *operands: Node) -> Spelling | None:
    if len(operands) < 2 or not _all(INT | node.type.kinds & FLOAT, *operands):
        return None
    if len(operands) > 2:
        return _call(node.op, len(operands))
    return Spelling(f"{{again0}} if {{0}} {'<' if node.op == 'min' else '>'} {{1}} else {{again1}}", Level.CONDITIONAL)


def _ordering(node: Node, a: Node, b: Node) -> Spelling | None:
    return _infix(node.op, Level.COMPARISON) if _all(NUMBER | NULLISH, a, b) else None


def _equality(_: Node, a: Node, b: Node) -> Spelling | None:
    alike = any(_all(kinds | NULLISH, a, b) for kinds in (NUMBER | BOOL, STRING))
    return _infix("==", Level.COMPARISON) if alike and not (a.type.kinds & NULLISH and b.type.kinds & NULLISH) else None


def _not(_: Node, a: Node) -> Spelling | None:
    return None if a.type.kinds & (NAN | LIST | OBJECT) else Spelling("not {0}", Level.NOT, Level.NOT)


def _contains(_: Node, item: Node, container: Node) -> Spelling | None:
    alike = any(item.type.only(kinds) and container.type.items.only(kinds) for kinds in (INT, STRING))
    return _infix("in", Level.COMPARISON) if alike and container.type.only(LIST) else None


def _member(_: Node, container: Node, key: Node) -> Spelling | None:
    if not (container.type.only(LIST) and key.type.only(INT)):
        return None
    if -container.type.shortest <= key.type.low and key.type.high < container.type.shortest:
        return Spelling("{0}[{1}]")
    if key.is_constant:
        length = key.value + 1 if key.value >= 0 else -key.value
        return Spelling(f"{{again0}}[{key.value}] if len({{0}}) >= {length} else UNDEFINED", Level.CONDITIONAL)
    return None


def _dim(_: Node, shape: Node, axis: Node) -> Spelling | None:
    if not (_is_shape(shape) and axis.is_constant and axis.type.only(INT)):
        return None
    index = axis.value if axis.value in (0, -1) else f"{axis.value} % len({{again0}})"
    return Spelling(f"{{again0}}[{index}] if {{0}} else None", Level.CONDITIONAL)


def _product(node: Node, shape: Node, axis: Node | None = None) -> Spelling | None:
    if not (_is_shape(shape) and node.type.only(INT)):
        return None
    if axis is None:
        return _call("math.prod")
    if not (axis.is_constant and axis.type.only(INT)):
        return None
    wrapped = f"{axis.value} % len({{again0}})"
    sizes = f":{wrapped}" if node.op == "outer" else f"{wrapped} + 1 :"
    return Spelling(f"math.prod({{again0}}[{sizes}]) if {{0}} else 1", Level.CONDITIONAL)


def _length(_: Node, sequence: Node) -> Spelling | None:
    return _call("len") if sequence.type.only(LIST) else None


def _cut(node: Node, shape: Node, position: Node) -> Spelling | None:
    native = shape.type.only(LIST) and _is_size(position)
    return Spelling("{0}[:{1}]" if node.op == "prefix" else "{0}[{1}:]") if native else None


def _list(_: Node, *items: Node) -> Spelling | None:
    def is_small(item: Node) -> bool:
        return item.type.only(SCALAR) or (item.type.longest <= _SHORT_LIST and item.type.items.only(SCALAR))

    if not all(is_small(item) and not item.type.kinds & OBJECT for item in items):
        return None
    return _call("", len(items)) if len(items) != 1 else Spelling("({0},)", Level.ATOM, Level.CONDITIONAL)


def _fill(_: Node, item: Node, count: Node) -> Spelling | None:
    native = item.type.only(NUMBER) and _is_size(count) and count.type.high <= _SHORT_LIST
    return Spelling("({0},) * {1}", Level.PRODUCT) if native else None


def _as_integer(_: Node, value: Node, low: Node, high: Node, _what: Node) -> Spelling | None:
    if not (value.type.only(INT) and low.is_constant and high.is_constant):
        return None
    test = "{0} <= {2}" if value.type.low >= low.value else "{1} <= {0} <= {2}"
    return Spelling(f"{{again0}} if {test} else {{call}}({{again0}}, {{1}}, {{2}}, {{3}})", Level.CONDITIONAL)


def _folded_grid(_: Node, count: Node, limit: Node, _what: Node) -> Spelling | None:
    template = "({again0}, 1, 1) if 0 < {0} <= {1} else {call}({again0}, {1}, {2})"
    return Spelling(template, Level.CONDITIONAL) if count.type.only(INT) and limit.is_constant else None


_RULES: dict[str, Callable[..., Spelling | None]] = {
    **dict.fromkeys(("+", "-", "*"), _arithmetic),
    **dict.fromkeys(("/", "//", "%"), _division),
    **dict.fromkeys(("<", "<=", ">", ">="), _ordering),
    **dict.fromkeys(("ceil", "floor"), _rounding),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("numel", "outer", "inner"), _product),
    **dict.fromkeys(("rank", "|length"), _length),
    **dict.fromkeys(("prefix", "suffix"), _cut),
    "ceilDiv": _ceil_div,
    "==": _equality,
    "not": _not,
    "in": _contains,
    "[]": _member,
    "dim": _dim,
    "list": _list,
    "fill": _fill,
    "sameShape": lambda _, a, b: _infix("==", Level.COMPARISON) if _is_shape(a) and _is_shape(b) else None,
    "is undefined": lambda *_: Spelling("{0} is UNDEFINED", Level.COMPARISON),
    "asInteger": _as_integer,
    "foldedGrid": _folded_grid,
}


def spell(node: Node) -> Spelling:
    native = _RULES[node.op](node, *node.operands) if node.op in _RULES else None
    return native or _call("{call}", len(node.operands))
