"""Work spread over processes that never outlive it.

`ProcessPoolExecutor` cannot stop a task that is running, so Ctrl-C would wait for it, nor say which
task a dead worker had. Here each worker has a pipe of its own and one item at a time.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from .garbage import collect_garbage_rarely
from .planning.errors import KernelcError


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_processes[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], count: int
) -> Iterator[tuple[Item, Result]]:
    """Results come as they are ready. `work` must pickle."""
    from multiprocessing.connection import wait

    waiting = list(reversed(items))
    busy: dict[Any, Item] = {}

    def feed(pipe: Any) -> None:
        if waiting:
            busy[pipe] = waiting.pop()
            with suppress(ConnectionError):  # Reading from it will report that the worker is gone.
                pipe.send(busy[pipe])

    with ExitStack() as workers:
        with _interrupts_held():
            for _ in range(min(count, len(items))):
                feed(workers.enter_context(_worker(work)))
        while busy:
            pipe: Any = wait(list(busy))[0]
            item = busy.pop(pipe)
            try:
                result, error = pipe.recv()
            except EOFError, OSError:
                raise KernelcError(f"the process working on {item} died; if memory ran out, try a lower `-j`") from None
            if error:
                raise error
            feed(pipe)
            yield item, result


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Workers inherit the hold. Without it, Ctrl-C while they start prints a traceback from each."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # Starting it would lift the hold.
    # The mask covers this thread alone. A driver's thread may still take the signal, and Python then raises it here.
    held: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _frame: held.append(number))
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        if held:
            signal.raise_signal(signal.SIGINT)


@contextmanager
def _worker[Item, Result](work: Callable[[Item], Result]) -> Iterator[Any]:
    from multiprocessing import get_context

    context = get_context("spawn")  # A process that has opened a GPU device cannot be forked.
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(work, theirs), daemon=True)
    with theirs:
        process.start()
    try:
        yield ours
    finally:
        process.kill()
        process.join()
        ours.close()


def _serve[Item, Result](work: Callable[[Item], Result], pipe: Any) -> None:
    from traceback import format_exc

    collect_garbage_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            item = pipe.recv()
            try:
                pipe.send((work(item), None))
            except Exception as error:
                error.add_note(format_exc())
                pipe.send((None, error))


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)
