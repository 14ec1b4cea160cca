"""The syntax tree of a formula. `start` and `end` are offsets in the formula's text."""

from typing import NamedTuple


class Literal(NamedTuple):
    start: int
    end: int
    value: object
    """A number is a `float` exactly when it was spelt with a dot, which gives it the float label."""


class Name(NamedTuple):
    start: int
    end: int
    name: str


class Operation(NamedTuple):
    """An operator, by its symbol. Beside those of the grammar: `if`, `[]`, `[:]`, `list`, `tuple` and `object`.

    `if` has the condition first; an object's keys and values alternate; an omitted operand is an undefined Literal.
    """

    start: int
    end: int
    operator: str
    operands: tuple[Syntax, ...]


class Call(NamedTuple):
    start: int
    end: int
    callee: Syntax
    operands: tuple[Syntax, ...]


class Filter(NamedTuple):
    """`subject | name(...)`; the subject is the first operand."""

    start: int
    end: int
    name: Name
    operands: tuple[Syntax, ...]
    parenthesised: bool


class Test(NamedTuple):
    """`subject is name`."""

    start: int
    end: int
    name: Name
    operands: tuple[Syntax]


Syntax = Literal | Name | Operation | Call | Filter | Test
