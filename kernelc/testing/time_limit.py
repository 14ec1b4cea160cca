"""Ends the process when a case hangs. Nothing gentler works: a running shader cannot be stopped or left behind."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from kernelc.diagnostics.diagnostic import printable


@contextmanager
def time_limit(seconds: float, what: str) -> Iterator[None]:
    def give_up() -> None:
        message = f"error: a case did not finish in {seconds:g} s; a shader may have an endless loop (see --timeout)"
        print(message, f"  {printable(what)}", sep="\n", file=sys.stderr, flush=True)
        os._exit(1)

    timer = threading.Timer(seconds, give_up)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
