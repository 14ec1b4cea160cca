"""Commands once they are bound: what is left to do for each run is to hand these to the encoder."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Handle = Any
"""A wgpu-native object, which is released when the handle is dropped."""
Bytes = NDArray[np.uint8]


class Pipeline(NamedTuple):
    handle: Handle
    group_layout: Handle


class Transfer(NamedTuple):
    """A copy between buffers, or without a source a fill with zeros."""

    source: Handle | None
    source_offset: int
    target: Handle
    target_offset: int
    size: int


class Stopwatch(NamedTuple):
    """Two timestamp queries, and the buffer that receives them as 64-bit tick counts."""

    queries: Handle
    results: Handle


Launch = tuple[Handle, Handle, int, int, int]
"""A pipeline, a bind group and three workgroup counts. A plain tuple unpacks faster than any class."""
Step = Launch | Transfer
Segments = Sequence[Sequence[Step]]
"""Steps in order, with the end of a submission between one segment and the next."""
