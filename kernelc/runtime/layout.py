"""How arrays lie in device memory.

A *storage* is the dtype that a shader sees, or `PACKED`. It differs from the array's dtype only for
int64 that is projected to 32 bits, and for uint8 that is packed four to a word.
"""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kernelc.planning.dtypes import DTYPES, WGSL_ELEMENTS
from kernelc.planning.plan import Shape
from kernelc.planning.signature import Port
from kernelc.runtime.errors import MisuseError

Array = NDArray[Any]

PACKED = "packed"

_ELEMENT_TYPES = {"f32": "<f4", "f16": "<f2", "i32": "<i4", "u32": "<u4", "vec2<u32>": "<i8"}
DEVICE_DTYPES = {dtype: np.dtype(_ELEMENT_TYPES[element]) for dtype, element in WGSL_ELEMENTS.items()} | {
    PACKED: np.dtype(np.uint8)
}
_OTHER_STORAGES = {"int64": ("int32", "uint32"), "uint8": (PACKED,)}
# NumPy takes microseconds to work out `dtype.name`.
_NAMES = {dtype: name for name in DTYPES for dtype in (np.dtype(name), np.dtype(name).newbyteorder())}


def as_array(value: ArrayLike, what: str) -> tuple[Array, str]:
    """Return the array and the name of its dtype, which must be one that kernels have."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise MisuseError(f"{what} is not an array: {error}") from None
    if array.dtype not in _NAMES:
        raise MisuseError(f"{what} is {array.dtype}, but kernels take only {', '.join(DTYPES)}; convert it with astype")
    return array, _NAMES[array.dtype]


def storage_for(port: Port, dtype: str) -> str:
    """How `port` wants values of `dtype` to be stored."""
    if port.storage and dtype == "int64":
        return port.storage
    return PACKED if port.packed and dtype == "uint8" else dtype


def check_storage(dtype: str, storage: str) -> None:
    if dtype not in DTYPES:
        raise MisuseError(f"there is no dtype {dtype}; there is {', '.join(DTYPES)}")
    allowed = (dtype, *_OTHER_STORAGES.get(dtype, ()))
    if storage not in allowed:
        raise MisuseError(f"{dtype} cannot be stored as {storage}, only as {' or '.join(allowed)}")


def byte_length(storage: str, shape: Shape) -> int:
    return prod(shape) * DEVICE_DTYPES[storage].itemsize


def encode(array: Array, storage: str, narrowing: str | None = None, what: str = "the array") -> Array:
    """The elements as the device holds them. Projected int64 is refused if it does not fit, unless `saturating`."""
    stored = DEVICE_DTYPES[storage]
    if array.itemsize > stored.itemsize and array.size:
        bounds = np.iinfo(stored)
        if narrowing == "saturating":
            array = np.clip(array, bounds.min, bounds.max)
        elif (lowest := array.min()) < bounds.min or array.max() > bounds.max:
            outlier = lowest if lowest < bounds.min else array.max()
            raise MisuseError(f"{what} holds {outlier}, which does not fit the {storage} that its int64 is stored as")
    return np.ascontiguousarray(array, stored)


def decode(data: NDArray[np.uint8], dtype: str, storage: str, shape: Shape) -> Array:
    elements = data[: byte_length(storage, shape)].view(DEVICE_DTYPES[storage])
    return elements.astype(dtype, copy=False).reshape(shape)
