"""How compiling or rendering fails, and the budget that makes a hostile template fail early."""

from contextvars import ContextVar

from ...diagnostics import Code
from ...limits import MAX_SHADER_CHARACTERS, MAX_TEMPLATE_WORK
from ...planning.values import MAX_LIST_ITEMS

_CHARACTERS_PER_STEP = 8


class Fault(Exception):
    """A failure that does not yet know its file. `position` is left out when the traceback has it."""

    code = Code.TEMPLATE_FAILED

    def __init__(self, message: str, position: int | None = None) -> None:
        super().__init__(message)
        self.position = position


class LimitFault(Fault):
    code = Code.LIMIT_EXCEEDED


class UndefinedFault(Fault):
    code = Code.TEMPLATE_UNDEFINED

    def __init__(self, name: str) -> None:
        super().__init__(f"`{name}` is undefined, so it cannot be printed")
        self.name = name


class Budget:
    """What one render has left."""

    __slots__ = ("call_depth", "steps")

    def __init__(self) -> None:
        self.steps = MAX_TEMPLATE_WORK
        self.call_depth = 0

    @property
    def spent(self) -> int:
        return MAX_TEMPLATE_WORK - self.steps


BUDGET: ContextVar[Budget] = ContextVar("BUDGET")


def spend(steps: int) -> None:
    budget = BUDGET.get()
    budget.steps -= steps
    if budget.steps < 0:
        raise LimitFault(f"the template takes over {MAX_TEMPLATE_WORK:,} steps to render")


def spend_on_text(length: int) -> None:
    """Call before building or scanning a string."""
    if length > MAX_SHADER_CHARACTERS:
        raise LimitFault(f"the template builds a text of over {MAX_SHADER_CHARACTERS:,} characters")
    if length >= _CHARACTERS_PER_STEP:
        spend(length // _CHARACTERS_PER_STEP)


def spend_on_list(length: int) -> None:
    """Call before building or scanning a list."""
    if length > MAX_LIST_ITEMS:
        raise LimitFault(f"the template builds a list of over {MAX_LIST_ITEMS:,} items")
    spend(length)
