"""Hands shaders to the workers, survives their crashes, and merges their verdicts with our own."""

import contextlib
import os
import pickle
import re
import subprocess
import sys
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import IO, Self, cast

from ...diagnostics import Code
from ...planning.errors import KernelcError
from ...planning.targets import DEFAULT_LIMITS
from .job import Finding, Job
from .rules import own_findings

VALIDATORS = {"naga": "wgpu", "tint": "wgpudawn"}
"""Each validator, and the package that carries it."""
SECONDS_PER_SHADER = 20.0
TIMED_OUT = 124
"""The exit status of a worker that ran out of time."""
_INSTALL_TINT = 'install the `tint` extra (pip install ".[tint]" in a kernelc checkout)'

_MOST_TIME_OUTS = 3
_REMEMBERED_JOBS = 10_000
_WORKGROUP_VARIABLE = re.compile(r"<\s*workgroup\b")
_KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**28), "MALLOC_TOP_PAD_": str(2**24)}
"""Otherwise glibc returns Tint's arenas to the system after each shader, and faults them in again for the next."""

_Task = tuple[str, tuple[str, ...] | None, frozenset[str], tuple[tuple[str, int], ...]]


def choose_validators(requested: Sequence[str] = ()) -> tuple[str, ...]:
    """The validators to run: those asked for, else naga and, when it is installed, Tint."""
    if unknown := set(requested) - set(VALIDATORS):
        raise KernelcError(f"unknown validator {min(unknown)!r}; choose from {', '.join(VALIDATORS)}")
    has_tint = find_spec(VALIDATORS["tint"]) is not None
    if "tint" in requested and not has_tint:
        raise KernelcError(f"the tint validator is not available: {_INSTALL_TINT}")
    default = ("naga", "tint") if has_tint else ("naga",)
    return tuple(name for name in VALIDATORS if name in requested) or default


def validator_versions(names: Sequence[str]) -> dict[str, str]:
    """The package release behind each validator, such as `{"naga": "wgpu 0.33.0"}`."""
    from importlib.metadata import version

    return {name: f"{VALIDATORS[name]} {version(VALIDATORS[name])}" for name in names}


def unchecked_note(names: Sequence[str]) -> str | None:
    """What a summary must admit when only `names` ran."""
    if "tint" not in names:
        remedy = "add `--validator tint`" if find_spec(VALIDATORS["tint"]) else _INSTALL_TINT
        return f"Not checked: rules that only Chrome enforces, such as barrier uniformity. To check them, {remedy}."
    if "naga" not in names:
        return "Not checked: whether wgpu and Firefox accept these shaders. To check that, add `--validator naga`."
    return None


class Validator:
    """Checks modules. Its workers start at once and in the background, so make it before rendering."""

    def __init__(self, names: Sequence[str], time_limit: float = SECONDS_PER_SHADER) -> None:
        self._workers = [_Worker(name, time_limit) for name in names]
        self._known: dict[Hashable, list[Finding]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()

    def check(self, jobs: Sequence[Job]) -> list[list[Finding]]:
        """The findings for each job; an empty list means that it is valid."""
        keys = [(job.wgsl, job.layout, job.features, tuple(job.limits.items()), job.opaque) for job in jobs]
        if len(self._known) > _REMEMBERED_JOBS:
            self._known.clear()
        if new := {key: job for key, job in zip(keys, jobs, strict=True) if key not in self._known}:
            self._known.update(zip(new, self._check(list(new.values())), strict=True))
        return [list(self._known[key]) for key in keys]

    def _check(self, jobs: list[Job]) -> list[list[Finding]]:
        jobs = [replace(job, limits={**DEFAULT_LIMITS, **job.limits}) for job in jobs]
        # The first compiler checks every pipeline. A second can add to that only where sizes are worked out late.
        tasks = [[_task(job, always=worker is self._workers[0]) for job in jobs] for worker in self._workers]
        for worker, batch in zip(self._workers, tasks, strict=True):
            worker.send(batch)
        own = [own_findings(job) for job in jobs]
        verdicts = {
            worker.name: list(worker.receive(batch)) for worker, batch in zip(self._workers, tasks, strict=True)
        }
        return [
            findings or _merge({name: found[index] for name, found in verdicts.items()})
            for index, findings in enumerate(own)
        ]


def _task(job: Job, always: bool) -> _Task:
    needs_pipeline = always or "override" in job.wgsl or _WORKGROUP_VARIABLE.search(job.wgsl)
    return job.wgsl, job.layout if needs_pipeline else None, job.features, tuple(job.limits.items())


def _merge(verdicts: dict[str, Finding | None]) -> list[Finding]:
    """One finding for a module, since two compilers mostly refuse it for the same reason."""
    refusal = next(filter(None, verdicts.values()), None)
    if refusal is None:
        return []
    message = refusal.message
    if len(verdicts) > 1 and verdicts["tint"] is None:
        message += " (naga refuses this and Tint accepts it; `--validator tint` builds for browsers alone)"
    elif len(verdicts) > 1 and verdicts["naga"] is None:
        message += " (Chrome refuses this, although naga accepts it)"
    return [replace(refusal, message=message)]


class _Worker:
    """The parent's end of one `worker` process."""

    def __init__(self, name: str, time_limit: float) -> None:
        self.name = name
        self._time_limit = time_limit
        self._start()

    def _start(self) -> None:
        self._ready = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", self.name, str(self._time_limit)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _KEEP_FREED_MEMORY | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._replies.close()
        with contextlib.suppress(OSError):  # A broken pipe, which Windows reports as EINVAL.
            self._requests.close()

    def send(self, tasks: Sequence[_Task]) -> None:
        if not self._ready:
            self._await_start()
        pickle.dump(tasks, self._requests)
        self._requests.flush()

    def _await_start(self) -> None:
        try:
            failure = pickle.load(self._replies)
        except EOFError:
            failure = f"its process ended with status {self._process.wait()}"
        if failure is not None:
            raise KernelcError(f"the {self.name} validator did not start: {failure}")
        self._ready = True

    def receive(self, tasks: Sequence[_Task]) -> Iterator[Finding | None]:
        """A verdict for each task sent. A task that kills the worker is refused, and the rest go to a new one."""
        time_outs = 0
        for index in range(len(tasks)):
            try:
                reply = pickle.load(self._replies)
            except EOFError:
                time_outs += self._process.wait() == TIMED_OUT
                yield Finding(Code.VALIDATOR_CRASH, self._cause_of_death(), None, None, self.name)
                self.stop()
                self._start()
                rest = tasks[index + 1 :]
                if time_outs == _MOST_TIME_OUTS:
                    message = f"this shader was not checked, as {self.name} ran out of time on {time_outs} before it"
                    yield from [Finding(Code.VALIDATOR_CRASH, message, None, None, self.name)] * len(rest)
                    return
                self.send(rest)
            else:
                yield reply and Finding(Code.INVALID_SHADER, reply[0], reply[1], reply[2], self.name)

    def _cause_of_death(self) -> str:
        if self._process.wait() == TIMED_OUT:
            return f"{self.name} was still compiling this shader after {self._time_limit:g} seconds"
        return f"{self.name} crashed on this shader; a very long or deeply nested expression is the usual cause"
