"""The dialect's syntax, as changes to jinja2's token stream and parser.

Jinja numbers tokens and nodes by line. Here `lineno` is a *position* instead: the 1-based offset
into the text. It travels through jinja's errors and debug tables all the same, and gives columns.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import Token, TokenStream, operators
from jinja2.parser import Parser

from ...limits import MAX_TEMPLATE_MACROS, MAX_TEMPLATE_NESTING, MAX_TEMPLATE_TOKENS
from .faults import LimitFault
from .values import as_integer

# Jinja's lexer rewrites carriage returns, and Python and JavaScript disagree on five whitespace
# characters. The lexer sees stand-ins; token values are cut from the real text.
_STAND_INS = str.maketrans("\r\ufeff\x1c\x1d\x1e\x1f\x85", "  ?????")
_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPES = dict(zip("ntrbfv'\"\\", "\n\t\r\b\f\v'\"\\", strict=True))
_IGNORED = frozenset({"whitespace", "comment_begin", "comment", "comment_end"})

_ABSENT = ("with", "import", "from", "extends", "block", "print", "autoescape", "do")
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "lteq": "<=", "gt": ">", "gteq": ">="}


@dataclass(frozen=True)
class Syntax:
    """A parsed template. Its tables are keyed by position."""

    tree: nodes.Template
    names: frozenset[str]  # every identifier in it
    tags: list[range]  # the extent of each `{{ }}` and `{% %}`
    weights: dict[int, int]  # the number of tokens in each loop, macro and call block
    arms: dict[int, list[tuple[str, int]]]  # for each `if`, the keyword and position of its arms


def parse(environment: Environment, text: str) -> Syntax:
    tokens = list(_tokenize(environment, text))
    parser = _DialectParser(environment, tokens)
    tree = nodes.Template(parser.subparse(), lineno=1)
    starts = (token.lineno for token in tokens if token.type.endswith("_begin"))
    ends = (token.lineno + len(token.value) for token in tokens if token.type.endswith("_end"))
    names = frozenset(token.value for token in tokens if token.type == "name")
    return Syntax(tree, names, list(map(range, starts, ends, strict=True)), parser.weights, parser.arms)


def _tokenize(environment: Environment, text: str) -> Iterator[Token]:
    """Take the place of `Lexer.wrap`, which reads literals by Python's rules."""
    lexed = text.translate(_STAND_INS)
    start = end = opening = 0
    kind = "data"
    try:
        for count, (_, kind, lexeme) in enumerate(environment.lexer.tokeniter(lexed, None)):
            start = lexed.index(lexeme, end)  # past whitespace that a `-` mark has removed
            end = start + len(lexeme)
            if count > MAX_TEMPLATE_TOKENS:
                raise LimitFault(f"the template has over {MAX_TEMPLATE_TOKENS:,} tokens", end)
            if kind.endswith("_begin"):
                opening = start + 1
            if kind == "raw_begin":
                raise TemplateSyntaxError("this format has no `raw` statement", 0)
            if "+" in lexeme and kind.endswith(("_begin", "_end")):
                raise TemplateSyntaxError("this format has no `+` whitespace mark", 0)
            if kind not in _IGNORED:
                yield _token(start + 1, kind, text[start:end])
    except TemplateSyntaxError as error:
        # Our own errors are about the last token, and the lexer's about what follows it.
        message = re.sub(r" at \d+$", "", error.message or "")
        raise TemplateSyntaxError(message, (end if error.lineno else start) + 1) from None
    if not (kind == "data" or kind.endswith("_end")):
        raise TemplateSyntaxError("this tag is never closed", opening)


def _token(position: int, kind: str, lexeme: str) -> Token:
    value: Any = lexeme
    if kind == "operator":
        kind = operators[lexeme]
    elif kind in ("integer", "float"):
        if not _NUMBER.fullmatch(lexeme):
            raise TemplateSyntaxError(f"`{lexeme}`: numbers are plain digits, as in `0.001`", 0)
        value = as_integer(float(lexeme)) if kind == "integer" else float(lexeme)
    elif kind == "string":
        value = _ESCAPE.sub(_unescape, lexeme[1:-1])
    elif kind == "name" and not lexeme.isascii():
        raise TemplateSyntaxError(f"`{lexeme}`: names are ASCII letters, digits and `_`", 0)
    elif kind.endswith("_end"):
        value = lexeme.rstrip()
    return Token(position, kind, value)


def _unescape(escape: re.Match[str]) -> str:
    if escape[1] not in _ESCAPES:
        raise TemplateSyntaxError(f"unknown escape `{escape[0]}` in a string", 0)
    return _ESCAPES[escape[1]]


class _DialectParser(Parser):
    def __init__(self, environment: Environment, tokens: list[Token]) -> None:
        super().__init__(environment, "")
        self.stream = TokenStream(tokens, None, None)
        self.weights: dict[int, int] = {}
        self.arms: dict[int, list[tuple[str, int]]] = {}
        self._positions = [token.lineno for token in tokens]
        self._depth = 0
        self._macros = 0

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_TEMPLATE_NESTING:
            message = f"the template nests more than {MAX_TEMPLATE_NESTING} levels deep"
            raise LimitFault(message, self.stream.current.lineno)
        yield
        self._depth -= 1

    def parse_statement(self) -> nodes.Node | list[nodes.Node]:
        keyword = self.stream.current
        if keyword.value == "include":
            self.fail('the only form of include is `{% include "path" %}`, without `-` marks')
        if keyword.value in _ABSENT:
            self.fail(f"this format has no `{keyword.value}` statement")
        self._macros += keyword.value == "macro"
        if self._macros > MAX_TEMPLATE_MACROS:
            message = f"the template has over {MAX_TEMPLATE_MACROS:,} macros"
            raise LimitFault(message, keyword.lineno)
        with self._nested():
            statement = super().parse_statement()
        first = bisect_left(self._positions, keyword.lineno)
        last = bisect_left(self._positions, self.stream.current.lineno)
        self.weights[keyword.lineno] = last - first
        return statement

    def parse_if(self) -> nodes.If:
        keyword = next(self.stream)
        arms = self.arms[keyword.lineno] = []
        tests = []
        while keyword.value in ("if", "elif"):
            arms.append((keyword.value, keyword.lineno))
            test = self.parse_expression()
            body = self.parse_statements(("name:elif", "name:else", "name:endif"))
            tests.append(nodes.If(test, body, [], [], lineno=keyword.lineno))
            keyword = next(self.stream)
        statement, *statement.elif_ = tests
        if keyword.value == "else":
            arms.append((keyword.value, keyword.lineno))
            statement.else_ = self.parse_statements(("name:endif",), drop_needle=True)
        return statement

    def parse_for(self) -> nodes.For:
        position = next(self.stream).lineno
        target = self.parse_assign_target(extra_end_rules=("name:in",))
        self.stream.expect("name:in")
        source = self.parse_expression()
        items, test = source, None
        if isinstance(source, nodes.CondExpr) and source.expr2 is None:
            items, test = source.expr1, source.test
        body = self.parse_statements(("name:endfor", "name:else"))
        otherwise = []
        if next(self.stream).value == "else":
            otherwise = self.parse_statements(("name:endfor",), drop_needle=True)
        return nodes.For(target, items, body, otherwise, test, False, lineno=position)

    def parse_assign_target(self, *args: Any, **kwargs: Any) -> Any:
        target = super().parse_assign_target(*args, **kwargs)
        for item in target.items if isinstance(target, nodes.Tuple) else [target]:
            if item is not target and not isinstance(item, nodes.Name):
                self.fail("only plain names can be unpacked into", item.lineno)
            if isinstance(item, nodes.Name) and item.name == "namespace":
                self.fail("`namespace` cannot name a variable", item.lineno)
        return target

    def parse_signature(self, node: Any) -> None:
        super().parse_signature(node)
        if len({parameter.name for parameter in node.args}) < len(node.args):
            self.fail("two parameters have the same name", node.lineno)

    def parse_tuple(self, *args: Any, **kwargs: Any) -> nodes.Expr:
        expression = super().parse_tuple(*args, **kwargs)
        if isinstance(expression, nodes.Tuple) and len(expression.items) < 2:
            self.fail("a tuple needs two items or more; use a list", expression.lineno)
        return expression

    def parse_condexpr(self) -> nodes.Expr:
        with self._nested():
            return super().parse_condexpr()

    def parse_compare(self) -> nodes.Expr:
        """Comparisons associate to the left and do not chain."""
        left = self.parse_math1()
        while True:
            token = self.stream.current
            if token.type in _COMPARISONS:
                symbol = _COMPARISONS[token.type]
            elif token.type == "name" and token.value == "in":
                symbol = "in"
            elif token.test("name:not") and self.stream.look().test("name:in"):
                symbol = "not in"
            else:
                return left
            self.stream.skip(len(symbol.split()))
            operand = nodes.Operand(symbol, self.parse_math1())
            left = nodes.Compare(left, [operand], lineno=token.lineno)

    def parse_math1(self) -> nodes.Expr:
        """`~` binds as tightly as `+` and `-`."""
        left = self.parse_math2()
        while self.stream.current.type in ("add", "sub", "tilde"):
            token = next(self.stream)
            right = self.parse_math2()
            if token.type == "tilde":
                left = nodes.Concat([left, right], lineno=token.lineno)
            else:
                operation = nodes.Add if token.type == "add" else nodes.Sub
                left = operation(left, right, lineno=token.lineno)
        return left

    def parse_filter_expr(self, node: nodes.Expr) -> nodes.Expr:
        """Filters come before tests, and tests take no arguments."""
        while self.stream.current.type == "pipe":
            next(self.stream)
            node = self._parse_one_filter(node)
        while self.stream.current.type == "name" and self.stream.current.value == "is":
            position = next(self.stream).lineno
            negated = self.stream.skip_if("name:not")
            name = self.stream.expect("name").value
            if self.stream.current.type == "lparen":
                self.fail("tests take no arguments in this format")
            node = nodes.Test(node, name, [], [], None, None, lineno=position)
            if negated:
                node = nodes.Not(node, lineno=position)
        return node

    def parse_filter(self, node: nodes.Expr | None, start_inline: bool = False) -> Any:
        """A `filter` block takes one filter, and a `set` block none."""
        return self._parse_one_filter(node) if start_inline else None

    def _parse_one_filter(self, operand: nodes.Expr | None) -> nodes.Filter:
        """`int` and `int()` are different filters, so the parentheses are part of the name."""
        name = self.stream.expect("name")
        if self.stream.current.type != "lparen":
            return nodes.Filter(operand, name.value, [], [], None, None, lineno=name.lineno)
        arguments = self.parse_call_args()
        return nodes.Filter(operand, f"{name.value}()", *arguments, lineno=name.lineno)
