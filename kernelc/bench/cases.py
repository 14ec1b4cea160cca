"""What to time: a request from the command line, or the cases of a `bench.json`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kernelc.diagnostics import Report
from kernelc.manifest.discovery import data_file
from kernelc.manifest.fields import Reader
from kernelc.planning.errors import KernelcError
from kernelc.planning.plan import Shape
from kernelc.planning.signature import Signature
from kernelc.runtime.layout import Array
from kernelc.testing.case import Case
from kernelc.testing.case_files import WrittenCase, read_case_file
from kernelc.testing.random_data import random_inputs


@dataclass(frozen=True)
class BenchFile:
    cases: list[WrittenCase] = field(default_factory=list)
    tunable_space: dict[str, list[Any]] = field(default_factory=dict)


def read_bench_file(manifest: Path) -> BenchFile:
    """The one beside the manifest; an empty one if there is none."""
    path = data_file(manifest, "bench")
    if path is None:
        return BenchFile()
    cases, members = read_case_file(path)
    reader = Reader(Report())
    space = {
        name: [value.plain() for value in reader.items(values)]
        for name, values in reader.entries(members.get("tunableSpace")).items()
    }
    reader.report.raise_if_failed()
    return BenchFile(cases, space)


def with_bench_data(written: WrittenCase, signature: Signature) -> Case:
    """An input with no `dist` gets random values that are valid for the op."""
    request = written.request
    stated = {
        name: _distributed(name, entry, *request.inputs[name])
        for name, entry in written.get("inputs", {}).items()
        if "dist" in entry
    }
    inputs = random_inputs(signature, request.inputs, request.attrs, given=stated)
    return Case(signature.id, inputs, request.attrs, request.args, request.outputs, tunables=request.tunables)


def _distributed(name: str, entry: Mapping[str, Any], dtype: str, shape: Shape) -> Array:
    try:
        rng = np.random.default_rng(entry.get("seed", 0))
        match entry["dist"]:
            case "normal":
                values = rng.standard_normal(shape, np.float32) * entry.get("scale", 1)
            case "uniform":
                values = rng.uniform(entry.get("min", 0), entry.get("max", 1), shape)
            case "constant" | "empty":
                values = np.full(shape, entry.get("value", 0))
            case other:
                raise ValueError(f"there is no `dist` called {other}")
        with np.errstate(all="ignore"):
            return np.asarray(values).astype(dtype)
    except (TypeError, ValueError) as error:
        raise KernelcError(f"the data of `{name}` cannot be made: {error}") from None
