"""Parses a formula with the Lark grammar in `grammar/formula.lark`."""

import re
from functools import cache, lru_cache
from typing import Any, cast

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from ..bundled import GRAMMAR
from ..cache_folder import cache_folder
from ..planning.values import UNDEFINED, from_host
from .syntax import Call, Filter, Literal, Name, Operation, Syntax, Test

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v"}
_HINTS = {
    r"&&": "write `and`",
    r"\|\|": "write `or`",
    r"!(?!=)": "write `not`",
    r"\?": "write `a if condition else b`",
    r"=(?!=)": "compare with `==`",
    r"<<|>>|&|\^": "there are no bitwise operators",
    r"[0-9.]*[0-9][A-Za-z_]|\.[0-9]": "a number is digits with an optional fraction: no exponent, suffix or bare dot",
    r"[\"']": "the string is not closed, or has an unknown escape",
}


class FormulaSyntaxError(Exception):
    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.offset = offset


def _extent(first: Token, last: Token) -> tuple[int, int]:
    return first.start_pos or 0, last.end_pos or 0


def _omitted() -> Literal:
    return Literal(0, 0, UNDEFINED)


@v_args(inline=True)
class _TreeBuilder(Transformer[Token, Syntax]):
    def number(self, token: Token) -> Syntax:
        value = float(token)
        return Literal(*_extent(token, token), value if "." in token else from_host(value))

    def string(self, *tokens: Token) -> Syntax:
        text = "".join(token[1:-1] for token in tokens)
        return Literal(*_extent(tokens[0], tokens[-1]), re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), text))

    def name(self, token: Token) -> Name:
        return Name(*_extent(token, token), str(token))

    def group(self, left: Token, inner: Syntax, right: Token) -> Syntax:
        start, end = _extent(left, right)
        return inner if isinstance(inner, Name) else inner._replace(start=start, end=end)

    def items(self, *items: Syntax) -> Any:
        return items

    def bound(self, value: Syntax | None = None) -> Syntax:
        return value or _omitted()

    def list(self, left: Token, items: Any, right: Token) -> Syntax:
        return Operation(*_extent(left, right), "list", items)

    def object(self, left: Token, items: Any, right: Token) -> Syntax:
        return Operation(*_extent(left, right), "object", items)

    def tuple(self, *parts: Any) -> Syntax:
        return Operation(*_extent(parts[0], parts[-1]), "tuple", parts[1::2])

    def conditional(self, then: Syntax, condition: Syntax, otherwise: Syntax | None) -> Syntax:
        return Operation(then.start, (otherwise or condition).end, "if", (condition, then, otherwise or _omitted()))

    def disjunction(self, *operands: Syntax) -> Syntax:
        return Operation(operands[0].start, operands[-1].end, "or", operands)

    def conjunction(self, *operands: Syntax) -> Syntax:
        return Operation(operands[0].start, operands[-1].end, "and", operands)

    def unary(self, operator: Token, operand: Syntax) -> Syntax:
        symbol = {"-": "negate", "+": "positive"}.get(operator, "not")
        return Operation(operator.start_pos or 0, operand.end, symbol, (operand,))

    def binary(self, left: Syntax, operator: Token, right: Syntax) -> Syntax:
        return Operation(left.start, right.end, str(operator), (left, right))

    def not_in(self, left: Syntax, _not: Token, operator: Token, right: Syntax) -> Syntax:
        return Operation(left.start, right.end, "not", (self.binary(left, operator, right),))

    def test(self, subject: Syntax, _is: Token, negated: Token | None, token: Token) -> Syntax:
        name = self.name(token)
        test = Test(subject.start, name.end, name, (subject,))
        return Operation(test.start, test.end, "not", (test,)) if negated else test

    def filter(self, subject: Syntax, token: Token, arguments: Operation | None) -> Syntax:
        name = self.name(token)
        operands = (subject, *(arguments.operands if arguments else ()))
        return Filter(subject.start, (arguments or name).end, name, operands, arguments is not None)

    def attribute(self, subject: Syntax, _dot: Token, token: Token) -> Syntax:
        key = Literal(*_extent(token, token), from_host(float(token)) if token.type == "INDEX" else str(token))
        return Operation(subject.start, key.end, "[]", (subject, key))

    def subscript(self, subject: Syntax, _left: Token, key: Syntax, right: Token) -> Syntax:
        return Operation(subject.start, right.end_pos or 0, "[]", (subject, key))

    def slice(self, subject: Syntax, *parts: Any) -> Syntax:
        _, start, _, stop, step, right = parts
        return Operation(subject.start, right.end_pos, "[:]", (subject, start, stop, step))

    def call(self, callee: Syntax, arguments: Operation) -> Syntax:
        return Call(callee.start, arguments.end, callee, arguments.operands)


@cache
def _parser() -> Lark:
    grammar = (GRAMMAR / "formula.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", transformer=_TreeBuilder(), cache=str(cache_folder() / "formula.lark.cache"))


@lru_cache(maxsize=16_384)
def parse(text: str) -> Syntax:
    try:
        return cast(Syntax, _parser().parse(text))
    except (UnexpectedCharacters, UnexpectedToken) as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            raise FormulaSyntaxError("the formula ends too soon", len(text.rstrip())) from None
        offset = error.pos_in_stream or 0
        found = error.token if isinstance(error, UnexpectedToken) else text[offset]
        starts = (offset, max(0, offset - 1))
        hints = [hint for start in starts for form, hint in _HINTS.items() if re.match(form, text[start:])]
        hint = f": {hints[0]}" if hints and found[0] not in ")],:" else ""
        raise FormulaSyntaxError(f"unexpected `{found[:20]}`{hint}", offset) from None
