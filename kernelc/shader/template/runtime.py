"""What compiled templates call to run statements: macros, loops, assignment and output.

Names live in one dictionary for each scope. A loop or a macro call works on a *copy* of the scope that
it starts from, which is the reference's rule: a `set` carries into later iterations but not past the
loop, and a macro sees the names of its caller.
"""

from collections.abc import Callable, Iterator

from ...limits import MAX_TEMPLATE_NESTING
from ...planning.values import Record, Value
from .faults import BUDGET, Fault, LimitFault, spend, spend_on_text
from .methods import require
from .values import BLANK, Function, Missing, Namespace, describe

Scope = dict[str, Value]

_NAMES_COPIED_PER_STEP = 16
_STEPS_PER_ENTRY = 8


def enter(scope: Scope, weight: int = 0) -> Scope:
    spend(weight + _STEPS_PER_ENTRY + len(scope) // _NAMES_COPIED_PER_STEP)
    return scope.copy()


def join(pieces: list[str]) -> str:
    spend_on_text(sum(map(len, pieces)))
    return "".join(pieces)


class Macro(Function):
    """`collects` holds whichever of `varargs` and `kwargs` the body mentions."""

    __slots__ = ("collects", "parameters", "weight")

    def __init__(
        self,
        name: str,
        body: Callable[[Scope, list[str]], str],
        parameters: tuple[str, ...],
        collects: tuple[str, ...],
        weight: int,
    ) -> None:
        super().__init__(name, body)
        self.parameters = parameters
        self.collects = collects
        self.weight = weight

    def call(self, scope: Scope, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
        scope = enter(scope, self.weight)
        omitted = self._bind(scope, args, kwargs)
        budget = BUDGET.get()
        budget.call_depth += 1
        if budget.call_depth > MAX_TEMPLATE_NESTING:
            raise LimitFault(f"macro calls nest more than {MAX_TEMPLATE_NESTING} levels deep")
        text = self.implementation(scope, omitted)
        budget.call_depth -= 1
        return text

    def _bind(self, scope: Scope, args: tuple[Value, ...], kwargs: dict[str, Value]) -> list[str]:
        """Put the arguments in the scope, and return the parameters that got none."""
        scope.update(zip(self.parameters, args, strict=False))
        omitted = []
        for name in self.parameters[len(args) :]:
            if name not in kwargs:
                omitted.append(name)
            scope[name] = kwargs.pop(name, BLANK)
        if "kwargs" in self.collects:
            scope["kwargs"] = Record(kwargs)
        elif kwargs:
            raise Fault(f"`{self.name}` has no parameter `{next(iter(kwargs))}` left to fill")
        if "varargs" in self.collects:
            scope["varargs"] = args[len(self.parameters) :]
        elif len(args) > len(self.parameters):
            raise Fault(f"`{self.name}` is given {len(args)} arguments but takes {len(self.parameters)}")
        return omitted


class Caller(Function):
    """The body of a `call` block. Unlike a macro, it sees the names of the place where it is written."""

    __slots__ = ("body", "scope")

    def __init__(self, body: Macro, scope: Scope) -> None:
        super().__init__("caller", body.implementation)
        self.body = body
        self.scope: Scope | None = scope

    def call(self, scope: Scope, args: tuple[Value, ...], kwargs: dict[str, Value]) -> Value:
        if self.scope is None:
            raise Fault("`caller` cannot be used once its `call` block has ended")
        return self.body.call(self.scope, args, kwargs)


def call_with_block(body: Macro, scope: Scope, macro: Value, /, *args: Value, **kwargs: Value) -> Value:
    require(isinstance(macro, Macro), "a `call` block needs a macro", macro)
    caller = Caller(body, scope)
    text = macro.call(enter(scope) | {"caller": caller}, args, kwargs)
    caller.scope = None
    return text


def loop_items(source: Value) -> tuple[Value, ...]:
    if not isinstance(source, tuple | dict):
        raise Fault(f"a loop needs a list or an object, not {describe(source)}")
    spend(len(source))
    return tuple(source)


def select(
    scope: Scope, target: str | tuple[str, ...], items: tuple[Value, ...], weight: int, test: Callable[[Scope], Value]
) -> tuple[Value, ...]:
    """The items that pass a loop's `if`."""
    scope = enter(scope)
    passes = iterate(scope, target, items, weight, describes_loop=False)
    return tuple(item for item in passes if test(scope))


def iterate(
    scope: Scope, target: str | tuple[str, ...], items: tuple[Value, ...], weight: int, describes_loop: bool
) -> Iterator[Value]:
    """Bind the loop's names in `scope` for each item in turn."""
    if not isinstance(target, str):
        spend(len(items))
        for item in items:
            require(
                item.__class__ is tuple and len(item) == len(target), f"the loop needs lists of {len(target)}", item
            )
    for index, item in enumerate(items):
        spend(weight + _STEPS_PER_ENTRY)
        if describes_loop:
            scope["loop"] = _loop_state(items, index)
        if isinstance(target, str):
            scope[target] = item
        else:
            scope.update(zip(target, item, strict=True))
        yield item


def _loop_state(items: tuple[Value, ...], index: int) -> Record:
    remaining = len(items) - index
    return Record(
        index=index + 1,
        index0=index,
        revindex=remaining,
        revindex0=remaining - 1,
        first=index == 0,
        last=remaining == 1,
        length=len(items),
        previtem=items[index - 1] if index else Missing("loop.previtem"),
        nextitem=items[index + 1] if remaining > 1 else Missing("loop.nextitem"),
    )


def unpacked(value: Value, count: int | None = None) -> tuple[Value, ...]:
    """For `set a, b = value` and `f(*value)`."""
    require(isinstance(value, tuple), "only a list can be unpacked", value)
    if count not in (None, len(value)):
        raise Fault(f"a list of {len(value)} cannot be unpacked into {count} names")
    spend(len(value))
    return tuple(value)


def keywords(pairs: tuple[tuple[Value, Value], ...], more: Value) -> dict[str, Value]:
    """For `f(a=1, **more)`."""
    require(isinstance(more, dict), "`**` needs an object", more)
    spend(_STEPS_PER_ENTRY * len(more))
    merged = dict(pairs) | more
    if len(merged) < len(pairs) + len(more):
        raise Fault("a keyword argument is given twice")
    return dict(merged)


def record(*pairs: tuple[Value, Value]) -> Record:
    for key, _ in pairs:
        require(isinstance(key, str), "a key must be a string", key)
    return Record(pairs)


def members_of(namespace: Value) -> dict[str, Value]:
    require(isinstance(namespace, Namespace), "only a `namespace(...)` has members that can be set", namespace)
    members: dict[str, Value] = namespace.members
    return members
