"""A command that is interrupted or killed says little, and leaves no process behind."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from kernelc import KernelcError
from kernelc.runtime import adapter
from kernelc.workers import map_in_processes
from tests.support import LIBRARY


def processes_in(session):
    """Their command lines, by id. Zombies have none."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(folder.name)) == session and (command := (folder / "cmdline").read_text()):
                found[int(folder.name)] = command
    return found


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def start(tmp_path):
    """Starts a command over the library, and waits until it has a process with `sign` in its command line."""
    started = []

    def start(name, sign):
        options = ["-o", tmp_path / "out", "--no-cache"] if name == "build" else []
        process = subprocess.Popen(
            [sys.executable, "-m", "kernelc", name, LIBRARY, "-j2", *options],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A shell's background jobs inherit an ignored Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(process)
        wait_until(lambda: any(sign in command for command in processes_in(process.pid).values()))
        return process

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def last_words(process):
    lines = process.communicate(timeout=120)[1].splitlines()
    wait_until(lambda: not processes_in(process.pid))
    return [line for line in lines if line and not line.startswith("Testing ")]


@pytest.mark.parametrize("name", ["build", "check", "test"])
@pytest.mark.parametrize("sign", ["spawn_main", "validation.worker"], ids=["starting", "working"])
def test_ctrl_c(start, tmp_path, name, sign):
    process = start(name, sign)
    os.killpg(process.pid, signal.SIGINT)
    assert (last_words(process), process.returncode) == (["interrupted"], 130)
    assert not list(tmp_path.iterdir())


def test_ctrl_c_waits_for_a_worker_to_start_even_if_another_thread_takes_it():
    program = """
import signal, threading
from kernelc.workers import _interrupts_held

go = threading.Event()
taker = threading.Thread(target=lambda: go.wait() and signal.raise_signal(signal.SIGINT))
signal.signal(signal.SIGINT, signal.default_int_handler)
taker.start()
try:
    with _interrupts_held():
        go.set()
        taker.join()
        print("started")
except KeyboardInterrupt:
    print("interrupted")
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["started", "interrupted"]


@pytest.mark.parametrize("name", ["build", "test"])
def test_workers_end_with_a_killed_parent(start, name):
    process = start(name, "validation.worker")
    process.kill()
    assert last_words(process) == []


def test_a_worker_that_dies_names_its_item():
    with pytest.raises(KernelcError, match="working on 3 died"):
        list(map_in_processes(os._exit, [3], 1))


def test_an_error_stops_the_other_workers():
    with pytest.raises(ValueError, match="non-negative"):
        list(map_in_processes(time.sleep, [10_000, -1], 2))


INTERRUPTED_READ = """
import signal, time
import numpy as np
import kernelc

library = kernelc.compile()
a = library.tensor(np.ones((1024, 1024), np.float32))
library.run("MatMul", {"a": a, "b": a})["y"].numpy()
y = library.run("MatMul", {"a": a, "b": a})["y"]
signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.02)
    y.numpy()
    time.sleep(60)
except KeyboardInterrupt:
    print(y.numpy()[0, 0])
"""


def test_ctrl_c_while_the_device_works_reaches_the_caller():
    result = subprocess.run([sys.executable, "-c", INTERRUPTED_READ], capture_output=True, text=True, timeout=120)
    assert (result.stdout, result.stderr) == ("1024.0\n", "")


def test_ctrl_c_while_a_device_opens_reaches_the_caller(monkeypatch):
    found = adapter.find_adapter()
    monkeypatch.setattr(adapter, "text_of", lambda _view: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        found.open()
