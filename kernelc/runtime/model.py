"""Running the static schedules that `kernelc build --model` writes."""

import json
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernelc.planning.errors import KernelcError
from kernelc.planning.targets import Target
from kernelc.runtime.commands import Clear, Command, Dispatch
from kernelc.runtime.device import Device, default_device
from kernelc.runtime.errors import DeviceError, MisuseError
from kernelc.runtime.layout import Array, as_array, decode, encode
from kernelc.runtime.memory import Range

SCHEDULE_VERSION = 1
SCHEDULE_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"

Json = Mapping[str, Any]


@contextmanager
def _reporting_damage(what: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KernelcError(f"cannot read {what}: {error.strerror}; `kernelc build --model` writes it") from None
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise KernelcError(f"{what} is damaged ({type(error).__name__}: {error}); build the model again") from None


def map_weights(path: Path) -> dict[str, Array]:
    """The bytes of each tensor of a safetensors file, mapped into memory. The safetensors library would copy them."""
    with _reporting_damage(path):
        file = np.memmap(path, np.uint8, "r")
        start = 8 + int(file[:8].view("<u8")[0])
        header = json.loads(file[8:start].tobytes())
        header.pop("__metadata__", None)
        if any(start + entry["data_offsets"][1] > len(file) for entry in header.values()):
            raise ValueError("it is cut short")
        return {name: file[start:][slice(*entry["data_offsets"])] for name, entry in header.items()}


class Schedule:
    """One size of a model with its buffers and pipelines made. `sequence` runs it on what the inputs hold."""

    def __init__(self, device: Device, entry: Json, modules: list[str], buffers: list[Range]) -> None:
        self.entry = entry
        self._device = device
        self._buffers = buffers
        self._inputs = [(port, self._range(port["at"])) for port in entry["inputs"]]
        self._outputs = [(port, self._range(port["at"])) for port in entry["outputs"]]
        self.steps = [list(self._commands(step, modules)) for step in entry["steps"]]
        self.sequence = device.prepare([command for commands in self.steps for command in commands])

    def _range(self, at: list[int]) -> Range:
        buffer, offset, size = at
        return self._buffers[buffer].slice(offset, size)

    def _commands(self, step: Json, modules: list[str]) -> Iterator[Command]:
        yield from (Clear(self._range(at)) for at in step["clears"])
        for planned in step["passes"]:
            bindings = [
                (
                    entry["type"],
                    self._range(entry["at"]) if "at" in entry else np.array(entry["words"], "<u4").tobytes(),
                )
                for entry in planned["bindings"]
            ]
            yield Dispatch(modules[planned["module"]], bindings, planned["dispatch"], step["node"])

    def write(self, inputs: Mapping[str, Array]) -> None:
        for port, place in self._inputs:
            name = port["name"]
            self._device.write(place, encode(inputs[name], port["storage"], port["narrowing"], f"input `{name}`"))

    def read(self) -> dict[str, Array]:
        contents = self._device.read(place for _, place in self._outputs)
        return {
            port["name"]: decode(data, port["dtype"], port["storage"], tuple(port["shape"]))
            for (port, _), data in zip(self._outputs, contents, strict=True)
        }


class Model:
    """A compiled model. Its sizes share one copy of the weights on the device."""

    def __init__(
        self,
        document: Json,
        weights: Mapping[str, Array],
        device: Device | None = None,
        uploaded: dict[str, Range] | None = None,
    ) -> None:
        """`uploaded` lets models that name their weights alike share them too."""
        self.document = document
        self._weights = weights
        self._given_device = device
        self._uploaded = {} if uploaded is None else uploaded
        self._schedules: dict[int, Schedule] = {}
        self._lock = threading.RLock()

    @classmethod
    def open(cls, folder: str | PathLike[str], device: Device | None = None) -> Model:
        path = Path(folder, SCHEDULE_FILE)
        with _reporting_damage(path):
            document = json.loads(path.read_bytes())
            if document["version"] != SCHEDULE_VERSION:
                raise KernelcError(
                    f"{path} is version {document['version']}, and this kernelc reads {SCHEDULE_VERSION}"
                )
            return cls(document, map_weights(path.with_name(document["weights"])), device)

    @cached_property
    def device(self) -> Device:
        return self._given_device or default_device()

    @cached_property
    def entries(self) -> list[Json]:
        """The schedules of the best target that the device satisfies."""
        device = Target("device", self.device.describe())
        with _reporting_damage(SCHEDULE_FILE):
            entries = self.document["schedules"]
            for entry in entries:
                if device.satisfies(Target(entry["target"]["name"], entry["target"])):
                    return [other for other in entries if other["target"]["name"] == entry["target"]["name"]]
            names = ", ".join(dict.fromkeys(entry["target"]["name"] for entry in entries))
        raise DeviceError(f"{self.device.name} satisfies none of the targets that the model was built for ({names})")

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """Run the size that the inputs have, in one submission, and return the outputs by name."""
        if not isinstance(inputs, Mapping):
            raise MisuseError("the inputs must map names to arrays")
        arrays = {name: as_array(value, f"input `{name}`")[0] for name, value in inputs.items()}
        with self._lock:
            schedule = self.schedule_for(arrays)
            schedule.write(arrays)
            schedule.sequence.run()
            return schedule.read()

    def schedule_for(self, inputs: Mapping[str, Array]) -> Schedule:
        given = {name: (array.dtype.name, list(array.shape)) for name, array in inputs.items()}
        with _reporting_damage(SCHEDULE_FILE):
            wanted = [
                {port["name"]: (port["dtype"], port["shape"]) for port in entry["inputs"]} for entry in self.entries
            ]
        for entry, types in zip(self.entries, wanted, strict=True):
            if all(given.get(name) == tensor for name, tensor in types.items()):
                return self.schedule(entry)
        built = "; or ".join(map(_describe, wanted))
        raise MisuseError(f"the inputs are {_describe(given) or 'missing'}, but the model was built for {built}")

    def schedule(self, entry: Json) -> Schedule:
        with self._lock:
            if id(entry) not in self._schedules:
                with _reporting_damage(SCHEDULE_FILE):
                    self._schedules[id(entry)] = self._make(entry)
            return self._schedules[id(entry)]

    def _make(self, entry: Json) -> Schedule:
        device, names = self.device, [buffer.get("weight") for buffer in entry["buffers"]]
        buffers = [
            self._uploaded.get(name) or device.allocate(buffer["size"])
            for name, buffer in zip(names, entry["buffers"], strict=True)
        ]
        new = {name: place for name, place in zip(names, buffers, strict=True) if name and name not in self._uploaded}
        # The weights travel while the driver compiles the pipelines.
        with ThreadPoolExecutor(1) as uploader:
            upload = uploader.submit(self._upload, new)
            schedule = Schedule(device, entry, self.document["modules"], buffers)
            upload.result()
        return schedule

    def _upload(self, places: dict[str, Range]) -> None:
        for name, place in places.items():
            self.device.write(place, self._weights[name])
        self.device.flush()
        self._uploaded |= places


def _describe(types: Mapping[str, tuple[str, list[int]]]) -> str:
    return ", ".join(f"`{name}` {dtype} {shape}" for name, (dtype, shape) in types.items())
