"""The process that runs one shader compiler: `python -m ...worker NAME SECONDS`.

Deep expressions crash naga, so it cannot share a process with the build. The worker reads pickled
batches from standard input and writes one pickled reply for each shader as soon as it is known,
so that its parent can tell which shader killed it.
"""

import functools
import math
import os
import pickle
import sys
import threading
import time
from importlib import import_module

from .validator import TIMED_OUT
from .webgpu import Device


class _Watchdog:
    """Ends the process when a `with` block outlasts the limit. The compilers release the GIL."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline = math.inf
        threading.Thread(target=self._watch, daemon=True).start()

    def __enter__(self) -> None:
        self._deadline = time.monotonic() + self._seconds

    def __exit__(self, *_exception: object) -> None:
        self._deadline = math.inf

    def _watch(self) -> None:
        while time.monotonic() < self._deadline:
            time.sleep(self._seconds / 8)
        os._exit(TIMED_OUT)


def serve(name: str, time_limit: float) -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # The compilers may print.
    try:
        compiler = import_module(f"{__package__}.{name}")
        device_for = functools.cache(functools.partial(Device, compiler.load()))
        device_for(frozenset(), ())
    except Exception as failure:  # Whatever it is, the parent reports it.
        pickle.dump(str(failure), replies)
        return
    pickle.dump(None, replies)
    watchdog = _Watchdog(time_limit)
    while True:  # Until the parent kills us, or dies and so closes the pipe.
        for wgsl, layout, features, limits in pickle.load(sys.stdin.buffer):
            device = device_for(features, limits)
            with watchdog:
                error = device.compile(compiler.prepare(wgsl), layout)
            reply = error and compiler.explain(error)
            # Dawn's Null adapter stops at WebGPU's default limits. Past them, our own checks judge.
            if reply and device.lacks_limits and reply[1] is None and "exceed" in reply[0]:
                reply = None
            if reply and device.missing_features:  # Off Linux, naga has only what the machine's adapter has.
                lack = f" (the adapter that {name} runs on lacks {' and '.join(device.missing_features)})"
                reply = (reply[0] + lack, *reply[1:])
            pickle.dump(reply, replies)


if __name__ == "__main__":
    serve(sys.argv[1], float(sys.argv[2]))
