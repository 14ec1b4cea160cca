"""Reads `test.json`, and the parts of a case that `bench.json` shares with it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from kernelc.diagnostics import Report
from kernelc.manifest.fields import Reader
from kernelc.manifest.located import Located, read_json
from kernelc.planning.signature import Signature
from kernelc.runtime.layout import Array
from kernelc.specialize.tuning import read_tensor_type, read_values
from kernelc.testing.case import Case, NotRunError, Tolerance

MAX_CASE_FILE_BYTES = 64 << 20


@dataclass(frozen=True)
class WrittenCase:
    """A case as its file has it. No array exists yet, so reading a file costs little whatever its shapes."""

    name: str
    place: str
    request: dict[str, Any]
    """`inputs` and `outputs` as `(dtype, shape)` by port, `attrs` and `args`: the keywords of `Library.plan`."""
    entry: Mapping[str, Any]


def read_cases(path: Path) -> tuple[list[WrittenCase], dict[str, Located]]:
    """The cases, and the file's top-level members. Published files carry notes, so unknown keys are let be."""
    reader = Reader(Report())
    document = read_json(path, max_bytes=MAX_CASE_FILE_BYTES)
    members = reader.entries(document)
    if "cases" not in members:
        reader.invalid(document, f"{path.name} needs a list of `cases`")
    cases = [_read_case(node, reader) for node in reader.items(members.get("cases"), allow_empty=True)]
    reader.report.raise_if_failed()
    return cases, members


def _read_case(node: Located, reader: Reader) -> WrittenCase:
    members = reader.entries(node)
    _check_tolerances(members, reader)
    request: dict[str, Any] = {kind: read_values(members.get(kind), reader) for kind in ("attrs", "args")}
    for side in ("inputs", "outputs"):
        tensors = reader.entries(members.get(side))
        request[side] = {name: read_tensor_type(tensor, reader) for name, tensor in tensors.items()}
        for tensor in tensors.values():
            _check_tolerances(reader.entries(tensor), reader)
    return WrittenCase(
        reader.text(members.get("name"), f"line {node.span.line}"), str(node.span), request, node.plain()
    )


def _check_tolerances(members: Mapping[str, Located], reader: Reader) -> None:
    for key in ("tolerance", "relTolerance"):
        reader.number(members.get(key))


def with_data(written: WrittenCase, signature: Signature, fixtures: Any) -> Case:
    """Make the arrays of a `test.json` case."""
    entry, request = written.entry, written.request
    inputs = dict(_arrays(written, "inputs", fixtures))
    if missing := request["inputs"].keys() - inputs.keys():
        raise NotRunError(f"input `{min(missing)}` has no data")
    # The published formula of `fillFloat32` is not known, so values worked out from it do not apply to ours.
    guessed = any(tensor["data"]["kind"] == "fillFloat32" for tensor in entry.get("inputs", {}).values())
    expected = {} if guessed else dict(_arrays(written, "outputs", fixtures))
    tolerances = {
        name: Tolerance(stated.get("relTolerance", 0), stated.get("tolerance", 0))
        for name, tensor in entry.get("outputs", {}).items()
        if (stated := {**entry, **tensor}).keys() & {"tolerance", "relTolerance"}
    }
    outputs = {name: tensor for name, tensor in request["outputs"].items() if name not in inputs}
    return Case(signature.id, inputs, request["attrs"], request["args"], outputs, expected, tolerances)


def _arrays(written: WrittenCase, side: str, fixtures: Any) -> Iterator[tuple[str, Array]]:
    for name, (dtype, shape) in written.request[side].items():
        data = written.entry[side][name].get("data")
        if data is None:
            continue
        try:
            with np.errstate(over="ignore"):
                yield name, _generate(data, dtype, prod(shape), fixtures).reshape(shape)
        except KeyError as error:
            raise NotRunError(f"the data of `{name}` needs {error}") from None
        except (TypeError, ValueError, OverflowError) as error:
            raise NotRunError(f"the data of `{name}` cannot be read: {error}") from None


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
