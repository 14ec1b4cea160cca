"""Tests ops in several processes. Most of the time goes to the driver's compiler and to ONNX's evaluator."""

import multiprocessing
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kernelc.runtime import Device, DeviceError, default_device
from kernelc.testing.suite import OpReport, Settings, Suite


class Setup(NamedTuple):
    """What each process makes its suite from."""

    paths: tuple[Path, ...]
    templates: tuple[Path, ...] = ()
    adapter: str | None = None
    settings: Settings = Settings()


@cache
def open_device(adapter: str | None) -> Device:
    return Device(adapter) if adapter else default_device()


def _open_suite(setup: Setup) -> Suite:
    return Suite(setup.paths, setup.templates, open_device(setup.adapter), setup.settings)


_suite_of_worker = cache(_open_suite)


def _test_in_worker(setup: Setup, op: str) -> OpReport:
    return _suite_of_worker(setup).test(op)


def run_ops(setup: Setup, ops: Sequence[str], jobs: int) -> Iterator[OpReport]:
    """The reports come in the order of `ops`."""
    if min(jobs, len(ops)) <= 1:
        yield from map(_open_suite(setup).test, ops)
        return
    # A device does not survive a fork. Ctrl-C ends the workers without a traceback from each.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(min(jobs, len(ops)), context, signal.signal, (signal.SIGINT, signal.SIG_DFL))
    try:
        yield from pool.map(_test_in_worker, [setup] * len(ops), ops)
    except BrokenProcessPool:
        raise DeviceError("a test process ran out of time or crashed in the driver; `-j 1` shows at which op") from None
    finally:
        pool.shutdown(cancel_futures=True)
