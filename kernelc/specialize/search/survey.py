"""Finds requests that reach each variant of an op, and many different ones for each."""

from collections.abc import Callable, Iterable, Iterator
from itertools import permutations
from typing import NamedTuple

from ...expression.graph import Input, Node
from ...expression.types import LIST, NUMBER
from ...planning.checks import MAX_RANK
from ...planning.targets import Target
from ...planning.values import UNDEFINED, Value
from ..axes import Axes
from ..program import PassProgram, Program, RepeatProgram, VariantProgram
from ..request import Request
from ..resolve import Resolution, Resolver
from .solver import Goal, Search
from .space import TARGET, State

_EFFORT_TO_REACH = 600
_EFFORT_TO_VARY = 16
_MOST_TURNS = 256
_SEVERAL_WORKGROUPS = 1100
"""More elements than one workgroup of 256 covers with vec4s."""
_JUST_PAST_WORKGROUPS = (4097, 4100)
_EVERY_AXIS = (2, 3, 2, 2, 3, 2, 2, 4)
_EVEN_AXES = (2, 1, 2, 1, 3, 1, 2, 1)
_ODD_AXES = (1, 3, 1, 2, 1, 2, 1, 4)


class Reached(NamedTuple):
    """A request for which `variant` is chosen on `target`."""

    variant: VariantProgram
    request: Request
    target: Target


class Survey(Search):
    """`found` gathers, by variant id, each request that the variant wins, with the goal that led to it."""

    def __init__(self, program: Program, seeds: Iterable[Request] = ()) -> None:
        super().__init__(program, seeds)
        self.found: dict[str, list[tuple[State, Goal]]] = {variant.id: [] for variant in program.variants}
        self._wins = {variant.id: self._wins_briefly(variant) for variant in program.variants}
        self._accepted = self.apply("or", *(condition for _, condition in program.choices), False)
        self._pool = [seed for seed in self.seeds if self.meets(seed, [self._accepted])]
        self._explored: set[str] = set()

    def _wins_briefly(self, variant: VariantProgram) -> Node:
        """Thousands of turns of a repeat group take seconds to plan, and show nothing new."""
        long = [self.apply("holds", self.apply(">", group.times, _MOST_TURNS)) for group, _ in groups(variant.steps)]
        return self.apply("and", self.wins(variant), *(self.apply("not", condition) for condition in long))

    def simplest(self, variant: VariantProgram, state: State, keeps: Callable[[State], bool]) -> State:
        """The smallest request found that the variant wins and that `keeps` allows."""
        return self.smallest(state, [self._wins[variant.id]], keeps)

    def reach(self, variant: VariantProgram) -> State | None:
        """A request that the variant wins, with something to compute if that is possible."""
        found = self.found[variant.id]
        if variant.id not in self._explored:
            self._explored.add(variant.id)
            wins = self._wins[variant.id]
            for goal, effort in (
                ([self.apply("and", wins, self.not_empty)], _EFFORT_TO_REACH),
                ([self.wins(variant)], 100),
            ):
                if state := self.find(goal, effort):
                    found.insert(0, (state, goal))
                    self._pool.append(state)
                    break
        return found[0][0] if found else None

    def find(self, goal: Goal, effort: int) -> State | None:
        """Search from valid requests that are already known, and from scratch."""
        known = self._pool[::-1]
        return (
            self.solve(goal, (), effort // 3)
            or (self.solve(goal, known, effort) if known else None)
            or self.solve(goal, (), effort)
        )

    def within(self, variant: VariantProgram, *wishes: Node, effort: int = _EFFORT_TO_VARY) -> State | None:
        """A request that the variant wins, and for which the wishes hold."""
        if self.reach(variant) is None:
            return None
        found, goal = self.found[variant.id], [self.apply("and", *wishes), self._wins[variant.id]]
        if known := next((state for state, _ in found if state.attempt(goal[0]) is True), None):
            return known
        state = self.solve(goal, [state for state, _ in found], effort)
        found += [(state, goal)] if state else []
        return state

    def entered(self, variant: VariantProgram, step: PassProgram) -> list[Node]:
        """Wishes that the repeat groups around a pass take a turn."""
        return [
            self.apply("<", group.counter, group.times)
            for group, passes in groups(variant.steps)
            if step.number in passes
        ]

    def equals(self, node: Node, value: Value) -> Node:
        if value is UNDEFINED:
            return self.apply("is undefined", node)
        return self.apply("sameShape" if isinstance(value, tuple) else "==", node, value)

    def explore(self) -> None:
        """Reach every variant, then vary the op's ranks, sizes, ports and attributes whichever variant wins."""
        for variant in self.program.variants:
            self.reach(variant)
        if not self._pool:
            return
        starts = self._pool[::-1]
        for wish in (*self._settings(), *self.ranks(), *self.sizes()):
            if not any(state.attempt(wish) is True for found in self.found.values() for state, _ in found):
                self._file(self.solve([wish, self._accepted], starts, 2 * _EFFORT_TO_VARY), wish)

    def _file(self, state: State | None, wish: Node) -> None:
        for variant, wins in self._wins.items() if state else ():
            if state and state.attempt(wins) is True:
                self.found[variant].append((state, [wish, wins]))
                return

    def is_possible(self, wish: Node) -> bool:
        """Whether a quick search finds the wish to hold for some request that the op accepts."""
        if any(state.attempt(wish) is True for found in self.found.values() for state, _ in found):
            return True
        state = self.solve([wish, self._accepted], self._pool[::-1], _EFFORT_TO_VARY)
        self._file(state, wish)
        return state is not None

    def extremes(self, node: Node, large: int) -> list[Node]:
        """Wishes that a size, or a shape's element count, be 0, 1 or large."""
        size = self.apply("numel", node) if node.type.only(LIST) else node
        return (
            [self.equals(size, 0), self.equals(size, 1), self.apply(">=", size, large)]
            if size.type.kinds & NUMBER
            else []
        )

    def vary(self, variant: VariantProgram, wishes: Iterable[Node]) -> None:
        for wish in wishes:
            self.within(variant, wish, self.not_empty)

    def dtypes(self) -> dict[tuple[str, str], Node]:
        """A wish for each dtype of each type variable."""
        signature, wishes = self.program.signature, {}
        for key, dtypes in signature.types.items():
            ports = [name for name, port in signature.ports.items() if port.type == key]
            used = self.apply("or", *(self.program.graph.is_defined(self.shape(name)) for name in ports))
            for dtype in dtypes:
                wishes[key, dtype] = self.apply("and", used, self.equals(self.space.node(Input("dtype", key)), dtype))
        return wishes

    def axis_values(self, axes: Axes) -> Iterator[Node]:
        """A wish for each value of each few-valued thing that a shader reads."""
        for node in axes.nodes:
            yield from (self.equals(node, value) for value in axes.values_of(node) or ())

    def ranks(self) -> Iterator[Node]:
        required = [name for name, port in self.program.signature.inputs.items() if not port.optional]
        for position, name in enumerate(required):
            for rank in range(MAX_RANK + 1 if position == 0 else 3):
                yield self.equals(self.apply("rank", self.shape(name)), rank)

    def sizes(self) -> Iterator[Node]:
        """Empty, single, every remainder by four, and enough for several workgroups."""
        signature = self.program.signature
        for name in dict.fromkeys([*signature.outputs][:1] + [*signature.inputs][:1]):
            count = self.elements(name)
            yield from (self.equals(count, size) for size in (0, 1))
            many = self.apply(">", count, 4)
            yield from (self.apply("and", many, self.equals(self.apply("%", count, 4), rest)) for rest in range(4))
            yield self.apply(">=", count, _SEVERAL_WORKGROUPS)

    def contrasts(self) -> Iterator[Node]:
        """What equal, modest sizes would hide: broadcasting, one long axis, eight axes, a nearly empty workgroup."""
        signature = self.program.signature
        required = [name for name, port in signature.inputs.items() if not port.optional]
        for output in [*signature.outputs][:1]:
            total = self.elements(output)
            for count in map(self.elements, required if len(required) > 1 else ()):
                yield self.apply("and", self.apply(">", total, 4), self.equals(count, 1))
                yield self.apply("and", self.apply(">", count, 1), self.apply("<", count, total))
        for shape in map(self.shape, required[:1]):
            first, last = (self.apply("dim", shape, axis) for axis in (0, -1))
            for long, short in ((first, last), (last, first)):
                yield self.apply("and", self.apply(">=", long, _SEVERAL_WORKGROUPS), self.apply(">", short, 1))
            yield self.equals(shape, _EVERY_AXIS)
        for patterns in permutations((_EVEN_AXES, _ODD_AXES)) if len(required) > 1 else ():
            yield self.apply("and", *map(self.equals, map(self.shape, required), patterns, strict=False))
        for output in [*signature.outputs][:1]:
            yield from (self.equals(self.elements(output), size) for size in _JUST_PAST_WORKGROUPS)

    def _settings(self) -> Iterator[Node]:
        for variable, default in self.space.defaults.items():
            node = self.space.node(variable)
            if default is UNDEFINED:
                yield self.program.graph.is_defined(node)
            if variable.kind in ("attr", "arg"):
                sample = self.space.sample(variable)
                values = self.space.choices(variable) or ((-1, sample + 1) if sample.__class__ is int else ())
                yield from (self.equals(node, value) for value in values)

    def reached(self, variant: VariantProgram, state: State) -> Reached:
        return Reached(variant, self.space.request(state), self.space.targets[state.variables[TARGET]])

    def resolve(self, state: State) -> Resolution:
        """The plan, worked out afresh as `explain` would. Raises PlanError."""
        target = self.space.targets[state.variables[TARGET]]
        return Resolver(self.program, self.space.request(state), target).resolve()


def groups(steps: Iterable[PassProgram | RepeatProgram]) -> Iterator[tuple[RepeatProgram, set[int]]]:
    """Each repeat group, with the numbers of the passes in it."""
    for step in steps:
        if isinstance(step, RepeatProgram):
            inner = list(groups(step.steps))
            numbers = {member.number for member in step.steps if isinstance(member, PassProgram)}
            yield from [(step, numbers.union(*(passes for _, passes in inner))), *inner]
