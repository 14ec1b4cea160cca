"""Work spread over processes, each with a validator of its own."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from ..workers import map_in_processes
from .validation import Validator

_ITEMS_WORTH_A_PROCESS = 3
_validator_of_worker = cache(Validator)


def map_with_validator[Item, Result](
    work: Callable[[Item, Validator], Result], items: Sequence[Item], validators: Sequence[str], jobs: int
) -> Iterator[tuple[Item, Result]]:
    """Results come as they are ready. `work` must pickle."""
    count = min(jobs, len(items) // _ITEMS_WORTH_A_PROCESS)
    if count > 1:
        yield from map_in_processes(partial(_in_worker, work, tuple(validators)), items, count)
        return
    with Validator(validators) as validator:
        yield from ((item, work(item, validator)) for item in items)


def _in_worker[Item, Result](
    work: Callable[[Item, Validator], Result], validators: tuple[str, ...], item: Item
) -> Result:
    return work(item, _validator_of_worker(validators))
