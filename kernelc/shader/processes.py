"""Work spread over processes, each with a validator of its own."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from ..garbage import collect_garbage_rarely
from ..planning.errors import KernelcError

if TYPE_CHECKING:
    from .validation import Validator

Item = TypeVar("Item")
Result = TypeVar("Result")
_ITEMS_WORTH_A_PROCESS = 3
_validator: Validator


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_with_validator(
    work: Callable[[Item, Validator], Result], items: Sequence[Item], validators: Sequence[str], jobs: int
) -> Iterator[tuple[Item, Result]]:
    """Results come as they are ready. `work` must pickle."""
    from .validation import Validator

    count = min(jobs, len(items) // _ITEMS_WORTH_A_PROCESS)
    if count <= 1:
        with Validator(validators) as validator:
            yield from ((item, work(item, validator)) for item in items)
        return
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
    from multiprocessing import get_context

    # Spawned, since a process that has opened a GPU device cannot be forked.
    pool = ProcessPoolExecutor(count, get_context("spawn"), _start, (validators,))
    try:
        pending = {pool.submit(_run, work, item): item for item in items}
        for future in as_completed(pending):
            yield pending.pop(future), future.result()
    except BrokenExecutor:
        raise KernelcError("a worker process was killed, perhaps for want of memory; try a lower `-j`") from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _start(validators: Sequence[str]) -> None:
    from multiprocessing import parent_process

    from .validation import Validator

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    global _validator
    collect_garbage_rarely()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C is the parent's to report.
    threading.Thread(target=end_with_parent, daemon=True).start()
    _validator = Validator(validators)


def _run(work: Callable[[Item, Validator], Result], item: Item) -> Result:
    return work(item, _validator)
