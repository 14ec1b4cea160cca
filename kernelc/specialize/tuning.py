"""The tuning file: for each measured request, the variant and tunables that were fastest."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..diagnostics import Report, Span
from ..manifest.fields import Reader
from ..manifest.located import Located, read_json
from ..planning.dtypes import DTYPES
from ..planning.errors import KernelcError
from ..planning.plan import TensorType

TUNING_VERSION = 1


class TunedChoice(NamedTuple):
    op: str
    """The full id."""
    inputs: Mapping[str, TensorType]
    """Storage dtypes and shapes, as a planner takes them."""
    outputs: Mapping[str, TensorType]
    """Every output of the request, whether it was supplied or inferred."""
    attrs: Mapping[str, Any]
    args: Mapping[str, Any]
    variant: str
    tunables: Mapping[str, Any]
    target: str
    """The built target that it was measured with, and the only one that it applies to."""
    device: str
    microseconds: float = 0
    default_microseconds: float = 0
    span: Span | None = None

    @property
    def subject(self) -> str:
        """Equal for choices that are about the same request and target."""
        return json.dumps([self.op, self.target, self.inputs, self.outputs, self.attrs, self.args], sort_keys=True)

    def as_json(self) -> dict[str, Any]:
        tensors = {
            side: {name: {"dtype": dtype, "shape": list(shape)} for name, (dtype, shape) in ports.items()}
            for side, ports in (("inputs", self.inputs), ("outputs", self.outputs))
        }
        return {
            "op": self.op,
            "request": tensors | {"attrs": self.attrs, "args": self.args},
            "variant": self.variant,
            "tunables": self.tunables,
            "target": self.target,
            "device": self.device,
            "microseconds": round(self.microseconds, 2),
            "defaultMicroseconds": round(self.default_microseconds, 2),
        }


def write_tuning(path: Path, choices: Iterable[TunedChoice]) -> None:
    """One choice to a line, in a fixed order, so that two files compare well. Later choices replace earlier ones."""
    latest = {choice.subject: choice for choice in choices}
    lines = ",".join(f"\n    {json.dumps(latest[subject].as_json())}" for subject in sorted(latest))
    try:
        path.write_text(f'{{\n  "version": {TUNING_VERSION},\n  "choices": [{lines}\n  ]\n}}\n', encoding="utf-8")
    except OSError as error:
        raise KernelcError(f"cannot write {path}: {error.strerror}") from None


def read_tuning(path: Path) -> list[TunedChoice]:
    reader, document = Reader(Report()), read_json(path)
    version = reader.entries(document).get("version")
    if version and reader.integer(version, 1) > TUNING_VERSION:
        reader.invalid(version, f"this kernelc reads tuning files of version {TUNING_VERSION}; upgrade it")
    reader.report.raise_if_failed()
    fields = reader.fields(document, "a tuning file", "version choices")
    choices = [_read_choice(node, reader) for node in reader.items(fields.get("choices"), allow_empty=True)]
    reader.report.raise_if_failed()
    return choices


def _read_choice(node: Located, reader: Reader) -> TunedChoice:
    optional = "tunables device microseconds defaultMicroseconds"
    fields = reader.fields(node, "a tuned choice", "op request variant target", optional)
    request = reader.fields(fields.get("request"), "a request", "inputs outputs", "attrs args")

    def tensors(side: str) -> dict[str, TensorType]:
        return {name: read_tensor_type(entry, reader) for name, entry in reader.entries(request.get(side)).items()}

    return TunedChoice(
        op=reader.text(fields.get("op")),
        inputs=tensors("inputs"),
        outputs=tensors("outputs"),
        attrs=read_values(request.get("attrs"), reader),
        args=read_values(request.get("args"), reader),
        variant=reader.text(fields.get("variant")),
        tunables=read_values(fields.get("tunables"), reader),
        target=reader.text(fields.get("target")),
        device=reader.text(fields.get("device"), "an unnamed device"),
        microseconds=reader.number(fields.get("microseconds")),
        default_microseconds=reader.number(fields.get("defaultMicroseconds")),
        span=node.span,
    )


def read_values(node: Located | None, reader: Reader) -> dict[str, Any]:
    return {name: value.plain() for name, value in reader.entries(node).items()}


def read_tensor_type(node: Located, reader: Reader) -> TensorType:
    members = reader.entries(node)
    if not members.keys() >= {"dtype", "shape"}:
        reader.invalid(node, "a tensor needs `dtype` and `shape`")
    sizes = reader.items(members.get("shape"), allow_empty=True)
    return reader.choice(members.get("dtype"), DTYPES), tuple(reader.integer(size, 0) for size in sizes)
