"""Searches for requests under which given nodes are true, and makes them small."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from math import prod
from random import Random

from ...expression.graph import Input, Node
from ...expression.work import OverworkError
from ...limits import MAX_DERIVE_DEPTH
from ...planning.dtypes import DTYPES, GPU_BYTES
from ...planning.errors import FormulaError, LimitError
from ...planning.values import UNDEFINED, Value, is_number
from ..program import Program, VariantProgram
from ..request import Request
from ..scope import storage_dtype
from .inverses import FAILED
from .repair import Repair
from .space import Space, State

Goal = Sequence[Node]
"""Nodes that must all be exactly true. Of several, the first is the wish, and the rest are what it must live with."""

_MOVES_AT_FULL_EFFORT = 30_000
"""Past this, each goal gets ever less, so that hundreds of dead variants do not take minutes."""
_MOVES_PER_START = 40
_ALTERNATIVES = 4
_MOVES_AFTER_SHRINKING = 6


class Search:
    """A search is repeatable: its randomness is seeded, and its effort is counted in moves, not seconds."""

    def __init__(self, program: Program, seeds: Iterable[Request] = (), only_valid: bool = True) -> None:
        """Unless `only_valid`, a request may fail in the manifest's derives or be too large for the device."""
        # A repair goes down a formula and evaluates the rest from there, with a few frames for each level.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 10 * MAX_DERIVE_DEPTH))
        self.program = program
        self.space = Space(program)
        self.moves = 0
        self.limit_met: tuple[State, LimitError] | None = None
        """The first request that was passed over because a formula built too large a value for it."""
        self._random = Random(0)
        self._computed = (*(node for found in program.inferences for node in found.checks), *program.checks)
        self.byte_limit = self.space.node(Input("byteLimit"))
        self._bindable = [self._fits(name) for name in program.signature.ports]
        if not only_valid:
            self._computed, self._bindable = (), []
        self.seeds = list(filter(None, map(self.space.state_of, seeds)))
        self.not_empty = self.apply(
            "or",
            *(self.apply("holds", self.apply(">", self.elements(name), 0)) for name in program.signature.outputs),
            False,
        )

    def apply(self, op: str, *operands: Node | Value) -> Node:
        graph = self.program.graph
        return graph.apply(op, *(item if isinstance(item, Node) else graph.const(item) for item in operands))

    def shape(self, port: str) -> Node:
        return self.space.node(Input("shape", port))

    def elements(self, port: str) -> Node:
        return self.apply("numel", self.shape(port))

    def bytes(self, port: str) -> Node:
        widths = dict.fromkeys(DTYPES, 1) if self.program.signature.ports[port].packed else dict(GPU_BYTES)
        return self.apply(
            "*", self.elements(port), self.program.graph.table(storage_dtype(self.space.inputs, port), widths)
        )

    def _fits(self, port: str) -> Node:
        within = self.apply("<=", self.bytes(port), self.byte_limit)
        return self.apply("or", self.apply("is undefined", self.shape(port)), within)

    def wins(self, variant: VariantProgram) -> Node:
        """True when the variant is the one that is chosen."""
        ways: list[Node] = []
        rivals_refuse: list[Node] = []
        for index, condition in self.program.choices:
            if self.program.variants[index] is variant:
                ways.append(self.apply("and", condition, *rivals_refuse))
            else:
                rivals_refuse.append(self.apply("not", condition))
        return self.apply("or", *ways, False)

    def any_state(self) -> State:
        return self.space.random_state(self._random)

    def meets(self, state: State, goal: Goal) -> bool:
        """Whether the request is valid, a device can bind it, and the goal holds."""
        return self._first_unmet(state, goal) is None

    def solve(self, goal: Goal, starts: Sequence[State] = (), effort: int = 200) -> State | None:
        """Set out from each of `starts` in turn, or from random requests, until `effort` moves are spent."""
        if any(node.is_constant and node.value is not True for node in goal):
            return None
        end, attempt = self.moves + -(-effort // (1 + (self.moves // _MOVES_AT_FULL_EFFORT) ** 2)), 0
        while self.moves < end:
            start = starts[attempt % len(starts)] if starts else self.any_state()
            if found := self._walk(start, goal, min(_MOVES_PER_START, end - self.moves)):
                return found
            attempt += 1
            self.moves += 2  # So that a goal with no moves to make is soon given up.
        return None

    def _first_unmet(self, state: State, goal: Goal) -> tuple[Node, Value] | None:
        try:
            for node in (*goal, *self._bindable):
                if state.attempt(node) is not True:
                    return node, True
            return next(
                ((node, FAILED) for node in self._computed if isinstance(state.attempt(node), FormulaError)), None
            )
        except OverworkError:
            raise
        except LimitError as error:
            self.limit_met = self.limit_met or (state, error)
            return self.program.graph.const(False), True

    def _walk(self, state: State, goal: Goal, moves: int, kept: Input | None = None) -> State | None:
        """Repair what is unmet, one variable at a time, sparing if it can the one that the wish last changed."""
        seen = {tuple(state.variables.values())}
        preferences: dict[Node, list[Node]] = {}
        for _ in range(moves):
            unmet = self._first_unmet(state, goal)
            if unmet is None:
                return state
            options = self._untried(state, Repair(state, self._random, preferences).moves(*unmet), seen)
            move = next(options, None)
            if move and move[0] == kept and self._random.random() < 0.8:
                move = next((other for other in islice(options, _ALTERNATIVES) if other[0] != kept), move)
            if move is None:
                return None
            if unmet[0] is goal[0] and len(goal) > 1:
                kept = move[0]
            self.moves += 1
            state = state.changed({move[0]: move[1]})
            seen.add(tuple(state.variables.values()))
        return state if self.meets(state, goal) else None

    @staticmethod
    def _untried(state: State, moves: Iterator[tuple[Input, Value]], seen: set[Value]) -> Iterator[tuple[Input, Value]]:
        try:
            yield from (move for move in moves if tuple((state.variables | {move[0]: move[1]}).values()) not in seen)
        except LimitError:
            return

    def smallest(
        self,
        state: State,
        goal: Goal,
        keeps: Callable[[State], bool] = lambda _: True,
        small_enough: int = 0,
        trials: int = 400,
    ) -> State:
        """Simplify a request for as long as it meets the goal, `keeps` allows it and it is not small enough."""
        tried: set[Value] = set()
        improved = True
        while improved and (cost := self.cost(state))[1] > small_enough:
            improved = False
            for changes in self._simplifications(state):
                if len(tried) > trials:
                    return state
                if (key := tuple(changes.items())) in tried:
                    continue
                tried.add(key)
                simpler = self._walk(state.changed(changes), goal, _MOVES_AFTER_SHRINKING, next(iter(changes)))
                if simpler and self.cost(simpler) < cost and keeps(simpler):
                    state, improved = simpler, True
                    break
        return state

    def shapes(self, state: State) -> list[tuple[int, ...]]:
        """Those of every tensor of a valid request."""
        return [shape for name in self.program.signature.ports if (shape := state(self.shape(name))) is not UNDEFINED]

    def cost(self, state: State) -> tuple[float, ...]:
        shapes, defaults = self.shapes(state), self.space.defaults
        unusual = [
            v for variable, v in state.variables.items() if variable.kind != "shape" and v != defaults.get(variable)
        ]
        numbers = (item for value in unusual for item in (value if isinstance(value, tuple) else (value,)))
        return (
            sum(0 in shape for shape in shapes),
            sum(prod(filter(None, shape)) for shape in shapes),
            sum(map(len, shapes)),
            len(unusual),
            sum(abs(number) for number in numbers if is_number(number)),
        )

    def _simplifications(self, state: State) -> Iterator[dict[Input, Value]]:
        """The boldest first. Equal sizes change together, as they are often the same size."""
        defaults = self.space.defaults
        shapes = {v: shape for v, shape in state.variables.items() if v.kind == "shape" and isinstance(shape, tuple)}
        for variable, default in defaults.items():
            if state.variables[variable] != default and (variable not in shapes or default is UNDEFINED):
                yield {variable: default}
        for end in (slice(1, None), slice(-1)):
            if any(shapes.values()):
                yield {variable: shape[end] for variable, shape in shapes.items()}
        for at in range(2, max(map(len, shapes.values()), default=0) + 1):
            yield {variable: _merged(shape, len(shape) - at) for variable, shape in shapes.items()}
        for size in sorted({size for shape in shapes.values() for size in shape} - {1}, reverse=True):
            for smaller in _smaller_sizes(size):
                yield {
                    v: tuple(smaller if s == size else s for s in shape) for v, shape in shapes.items() if size in shape
                }
        for variable, value in state.variables.items():
            if variable.kind in ("shape", "attr", "arg") and value != defaults[variable]:
                yield from ({variable: simpler} for simpler in _simpler(value) if self.space.admits(variable, simpler))


def _merged(shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
    """With an axis and the next made one, which keeps the number of elements."""
    return (*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :]) if axis >= 0 else shape


def _smaller_sizes(size: int) -> list[int]:
    """The usual few, then ever smaller steps down, so that repeating this is a binary search."""
    stepped = [size - (size >> shift) for shift in range(1, size.bit_length())]
    candidates = dict.fromkeys((1, 2, 4, size // 16, *stepped, size - 2, size - 4))
    return [smaller for smaller in candidates if 0 < smaller < size] or [1]


def _simpler(value: Value) -> Iterator[Value]:
    if value.__class__ is int and value > 1:
        yield from _smaller_sizes(value)
    elif isinstance(value, tuple):
        for at, item in enumerate(value):
            yield (*value[:at], *value[at + 1 :])
            yield from ((*value[:at], simpler, *value[at + 1 :]) for simpler in _simpler(item))
