"""Reads `test.json`, and the parts of a case that `bench.json` shares with it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from kernelc.diagnostics import Report
from kernelc.manifest.fields import Reader
from kernelc.manifest.located import Located, read_json
from kernelc.planning.dtypes import DTYPES
from kernelc.runtime.layout import Array
from kernelc.specialize.request import MAX_REQUEST_FILE_BYTES, Request, read_request
from kernelc.testing.case import Case, NotRunError, Tolerance

_TOLERANCES = ("tolerance", "relTolerance")


@dataclass(frozen=True)
class WrittenCase:
    """A case as its file has it. No array exists yet, so reading a file costs little whatever its shapes."""

    request: Request
    members: Mapping[str, Located] = field(default_factory=dict)

    @property
    def name(self) -> str:
        shapes = (f"{dtype}{list(shape)}".replace(" ", "") for dtype, shape in self.request.inputs.values())
        return self.request.name or " ".join(shapes)

    def get(self, key: str, default: Any = None) -> Any:
        return self.members[key].plain() if key in self.members else default


def read_case_file(path: Path) -> tuple[list[WrittenCase], dict[str, Located]]:
    """The cases, and the file's top-level members. Published files carry notes, so unknown keys are let be."""
    reader = Reader(Report())
    document = read_json(path, max_bytes=MAX_REQUEST_FILE_BYTES)
    members = reader.entries(document)
    if "cases" not in members:
        reader.invalid(document, f"{path.name} needs a list of `cases`")
    cases = [_read_case(node, reader) for node in reader.items(members.get("cases"), allow_empty=True)]
    reader.report.raise_if_failed()
    return cases, members


def _read_case(node: Located, reader: Reader) -> WrittenCase:
    members = reader.entries(node)
    _check_tolerances(members, reader)
    for side in ("inputs", "outputs"):
        for tensor in reader.entries(members.get(side)).values():
            parts = reader.entries(tensor)
            _check_tolerances(parts, reader)
            reader.entries(parts.get("data"))
            reader.choice(parts.get("dtype"), DTYPES)
            if not parts.keys() >= {"dtype", "shape"}:
                reader.invalid(tensor, "a tensor needs `dtype` and `shape`")
    return WrittenCase(read_request(node, reader, strict=False), members)


def _check_tolerances(members: Mapping[str, Located], reader: Reader) -> None:
    for key in _TOLERANCES:
        reader.number(members.get(key))


def with_data(written: WrittenCase, op: str, fixtures: Any) -> Case:
    """Make the arrays of a `test.json` case."""
    request, given, wanted = written.request, written.get("inputs", {}), written.get("outputs", {})
    inputs = dict(_arrays(given, fixtures))
    if missing := request.inputs.keys() - inputs.keys():
        raise NotRunError(f"input `{min(missing)}` has no data")
    # The published formula of `fillFloat32` is not known, so values worked out from it do not apply to ours.
    guessed = any(tensor["data"]["kind"] == "fillFloat32" for tensor in given.values())
    expected = {} if guessed else dict(_arrays(wanted, fixtures))
    common = {key: written.get(key) for key in _TOLERANCES if key in written.members}
    tolerances = {
        name: Tolerance(stated.get("relTolerance", 0), stated.get("tolerance", 0))
        for name, tensor in wanted.items()
        if (stated := common | tensor).keys() & _TOLERANCES
    }
    return Case(op, inputs, request.attrs, request.args, request.outputs, expected, tolerances, request.tunables)


def _arrays(tensors: Mapping[str, Any], fixtures: Any) -> Iterator[tuple[str, Array]]:
    for name, tensor in tensors.items():
        data, dtype, shape = tensor.get("data"), tensor["dtype"], tuple(map(int, tensor["shape"]))
        if data is None:
            continue
        try:
            with np.errstate(over="ignore"):
                array = _generate(data, dtype, prod(shape), fixtures).reshape(shape)
        except KeyError as error:
            raise NotRunError(f"the data of `{name}` needs {error}") from None
        except (TypeError, ValueError, OverflowError) as error:
            raise NotRunError(f"the data of `{name}` cannot be read: {error}") from None
        yield name, array


_GENERATOR_KEYS = {
    "values": {"values"},
    "cycle": {"values"},
    "constant": {"value"},
    "linspace": {"start", "end"},
    "fillFloat32": {"sinStep", "cosStep", "scale", "offset"},
}


def _generate(data: Mapping[str, Any], dtype: str, count: int, fixtures: Any) -> Array:
    kind = data["kind"]
    if kind not in _GENERATOR_KEYS:
        raise ValueError(f"there is no kind `{kind}`")
    if unknown := data.keys() - _GENERATOR_KEYS[kind] - {"kind", "$comment"}:
        raise ValueError(f"`{min(unknown)}` is not a known option of `{kind}`")
    match kind:
        case "values":
            return _numbers(data["values"], dtype, fixtures)
        case "cycle":
            return np.resize(_numbers(data["values"], dtype, fixtures), count)
        case "constant":
            return np.resize(_numbers([data["value"]], dtype, fixtures), count)
        case "linspace":
            return np.linspace(float(data["start"]), float(data["end"]), count).astype(dtype)
    steps = np.arange(count)
    wave = np.sin(steps * data.get("sinStep", 0.17)) + np.cos(steps * data.get("cosStep", 0.31)) / 2
    return np.asarray(wave * data.get("scale", 1) + data.get("offset", 0)).astype(dtype)


def _numbers(values: Any, dtype: str, fixtures: Any) -> Array:
    if isinstance(values, dict):
        values = fixtures[str(values["$ref"]).removeprefix("#/fixtureArrays/")]
    # Both also read the strings that stand for NaN, the infinities and long integers.
    convert = float if dtype.startswith("float") else int
    return np.array([convert(value) for value in values], dtype)
