"""Each value has a size limit of its own. This bounds the work on all of one op's values together."""

from ..limits import MAX_FORMULA_WORK
from ..planning.errors import LimitError
from ..planning.values import Value

ORDINARY = 512
"""No real formula handles more items than this in one operation, so up to here nothing is counted."""
_CHARACTERS_PER_ITEM = 16


class OverworkError(LimitError):
    """The op as a whole is past a limit, so there is no use in going on to its next formula."""


def bulk(value: Value) -> int:
    """About how many items it takes to go through a value."""
    if value.__class__ is str:
        return len(value) // _CHARACTERS_PER_ITEM
    if isinstance(value, (tuple, dict)):
        return len(value) + sum(map(bulk, value.values() if isinstance(value, dict) else value))
    return 0


class Work:
    __slots__ = ("_items",)

    def __init__(self) -> None:
        self._items = 0

    def count(self, items: int) -> None:
        if items > ORDINARY:
            self._items += items
            if self._items > MAX_FORMULA_WORK:
                raise OverworkError(
                    f"the op's formulas go through over {MAX_FORMULA_WORK:,} items of long lists and strings"
                )
