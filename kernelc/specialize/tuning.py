"""The tuning file: for each measured request, the variant and tunables that were fastest."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..diagnostics import Report, Span
from ..manifest.fields import Reader
from ..manifest.located import Located, read_json
from ..planning.errors import KernelcError
from ..planning.plan import TensorType
from .request import Request, read_request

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
    def request(self) -> Request:
        return Request(self.inputs, self.attrs, self.args, self.outputs)

    @property
    def subject(self) -> str:
        """Equal for choices that are about the same request and target."""
        return json.dumps([self.op, self.target, self.request.as_json()], sort_keys=True)

    def as_json(self) -> dict[str, Any]:
        return {
            "op": self.op,
            "request": self.request.as_json(),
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
    request = read_request(fields["request"], reader) if "request" in fields else Request({})
    if any(None in tensor for tensor in request.outputs.values()):
        reader.invalid(fields["request"], "every output of a tuned request needs `dtype` and `shape`")
    return TunedChoice(
        op=reader.text(fields.get("op")),
        inputs=request.inputs,
        outputs=request.outputs,
        attrs=request.attrs,
        args=request.args,
        variant=reader.text(fields.get("variant")),
        tunables={name: value.plain() for name, value in reader.entries(fields.get("tunables")).items()},
        target=reader.text(fields.get("target")),
        device=reader.text(fields.get("device"), "an unnamed device"),
        microseconds=reader.number(fields.get("microseconds")),
        default_microseconds=reader.number(fields.get("defaultMicroseconds")),
        span=node.span,
    )
