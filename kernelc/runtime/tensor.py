"""Tensors that stay on the device."""

from collections.abc import Iterable
from math import prod
from operator import index
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike, DTypeLike

from kernelc.planning.plan import Shape
from kernelc.runtime import layout
from kernelc.runtime.errors import MisuseError
from kernelc.runtime.layout import Array
from kernelc.runtime.memory import Range

if TYPE_CHECKING:
    from kernelc.runtime.device import Device

Form = tuple[str, str, Shape]
"""A tensor's dtype, storage and shape."""


class Tensor:
    """An array in device memory, which goes back to the device's pool when the tensor is dropped."""

    __slots__ = ("device", "form", "memory")

    def __init__(self, device: Device, form: Form, memory: Range) -> None:
        self.device = device
        self.form = form
        self.memory = memory

    @classmethod
    def empty(cls, device: Device, dtype: str, shape: Iterable[int], storage: str | None = None) -> Tensor:
        storage, shape = storage or dtype, _as_shape(shape)
        layout.check_storage(dtype, storage)
        return cls(device, (dtype, storage, shape), device.allocate(layout.byte_length(storage, shape)))

    @classmethod
    def upload(
        cls,
        device: Device,
        values: ArrayLike,
        storage: str | None = None,
        narrowing: str | None = None,
        what: str = "the array",
    ) -> Tensor:
        array, dtype = layout.as_array(values, what)
        tensor = cls.empty(device, dtype, array.shape, storage)
        device.write(tensor.memory, layout.encode(array, tensor.storage, narrowing, what))
        return tensor

    @property
    def dtype(self) -> str:
        return self.form[0]

    @property
    def storage(self) -> str:
        return self.form[1]

    @property
    def shape(self) -> Shape:
        return self.form[2]

    @property
    def nbytes(self) -> int:
        """The size on the device, where most narrow dtypes take a whole word."""
        return layout.byte_length(self.storage, self.shape)

    def __repr__(self) -> str:
        stored = "" if self.storage == self.dtype else f", storage={self.storage}"
        return f"Tensor({self.dtype}, {self.shape}{stored})"

    def reshape(self, shape: Iterable[int]) -> Tensor:
        """A view of the same memory."""
        shape = _as_shape(shape)
        if prod(shape) != prod(self.shape):
            raise MisuseError(f"cannot view a tensor of shape {self.shape} as {shape}")
        return Tensor(self.device, (self.dtype, self.storage, shape), self.memory)

    def write(self, values: ArrayLike) -> None:
        """Replace the contents. Work that is already queued still sees the old ones."""
        _refuse_while_recording(self.device, "written")
        array, dtype = layout.as_array(values, "the array")
        if (dtype, array.shape) != (self.dtype, self.shape):
            raise MisuseError(f"cannot write {dtype} {array.shape} into {self}")
        self.device.write(self.memory, layout.encode(array, self.storage))

    def numpy(self) -> Array:
        """Wait for queued work, and return a copy of the contents."""
        return download([self])[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise MisuseError("a device tensor cannot become an array without a copy")
        array = self.numpy()
        return array if dtype is None else array.astype(dtype, copy=False)


def download(tensors: list[Tensor]) -> list[Array]:
    """Read tensors of one device with a single wait."""
    if not tensors:
        return []
    device = tensors[0].device
    _refuse_while_recording(device, "read")
    contents = device.read([tensor.memory for tensor in tensors])
    return [layout.decode(data, *tensor.form) for tensor, data in zip(tensors, contents, strict=True)]


def _as_shape(sizes: Iterable[int]) -> Shape:
    try:
        shape = tuple(map(index, sizes))
    except TypeError:
        raise MisuseError(f"a shape is a sequence of integers, not {sizes!r}") from None
    if min(shape, default=0) < 0:
        raise MisuseError(f"the shape {shape} has a negative size")
    return shape


def _refuse_while_recording(device: Device, done: str) -> None:
    if device.thread.recording is not None:
        raise MisuseError(f"a tensor cannot be {done} inside `record()`, where the ops before have not run yet")
