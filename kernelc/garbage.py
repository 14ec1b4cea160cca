"""Garbage collection, in the processes that are kernelc's own."""

import gc


def collect_garbage_rarely() -> None:
    """A compiler makes many small objects and keeps them; the default schedule goes over them again and again."""
    gc.set_threshold(200_000, 20, 100)
