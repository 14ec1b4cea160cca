"""Tests ops in several processes. Most of the time goes to the driver's compiler and to ONNX's evaluator."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from kernelc.runtime import Device, default_device
from kernelc.testing.suite import OpReport, Settings, Suite
from kernelc.workers import map_in_processes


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
    done: dict[str, OpReport] = {}
    results = map_in_processes(partial(_test_in_worker, setup), ops, jobs)
    for op in ops:
        while op not in done:
            done.update([next(results)])
        yield done.pop(op)
