"""Requests, as JSON and as command-line options."""

import json
from collections.abc import Mapping
from pathlib import Path
from shlex import join
from types import MappingProxyType
from typing import Any, NamedTuple

from ..diagnostics import Report, Span
from ..manifest.fields import Reader
from ..manifest.located import Located, read_json
from ..planning.catalog import request_options
from ..planning.targets import Target
from ..planning.values import Value, show
from .targets import read_device

_NOTHING: Mapping[str, Any] = MappingProxyType({})
MAX_REQUEST_FILE_BYTES = 64 * 2**20


class Request(NamedTuple):
    inputs: Mapping[str, tuple[Any, Any]]
    """`(dtype, shape)` by port name."""
    attrs: Mapping[str, Value] = _NOTHING
    args: Mapping[str, Value] = _NOTHING
    outputs: Mapping[str, tuple[Any, Any]] = _NOTHING
    """Either part may be None, to have it inferred."""
    tunables: Mapping[str, Value] = _NOTHING
    variant: str | None = None
    device: Mapping[str, Any] | None = None
    name: str | None = None
    op: str | None = None
    """In a file for several ops, the one that it is meant for."""
    span: Span | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Request, tuple(dict(part) if part is _NOTHING else part for part in self)

    def target(self, default: Target) -> Target:
        return default if self.device is None else Target("device", self.device)

    def as_json(self) -> dict[str, Any]:
        def tensors(ports: Mapping[str, tuple[Any, Any]]) -> dict[str, Any]:
            return {
                name: ({"dtype": dtype} if dtype else {}) | ({} if shape is None else {"shape": list(shape)})
                for name, (dtype, shape) in ports.items()
            }

        optional = {
            "outputs": tensors(self.outputs),
            **{key: json.loads(json.dumps(dict(getattr(self, key)))) for key in ("attrs", "args", "tunables")},
            "variant": self.variant,
        }
        return {
            **({"name": self.name} if self.name else {}),
            "inputs": tensors(self.inputs),
            **{key: value for key, value in optional.items() if value},
            **({} if self.device is None else {"device": dict(self.device)}),
        }

    def explain_command(self, op: str, manifests: Path | None = None) -> str:
        """A command to paste."""
        words = [word for name, value in self.tunables.items() for word in ("--tunable", f"{name}={show(value)}")]
        words += ["--variant", self.variant] if self.variant else []
        if self.device is not None:
            features = "+".join(self.device.get("features", ())) or "default"
            words += ["--target", features if self.device.keys() <= {"features"} else json.dumps(self.device)]
        words += ["--manifests", str(manifests)] if manifests else []
        options = request_options(self.inputs, self.attrs, self.args, self.outputs)
        return " ".join(filter(None, [join(["kernelc", "explain", op]), options, join(words)]))


def device_description(target: Target) -> dict[str, Any]:
    """A target as a request's `device`, without what is default."""
    default = Target("", {}).limits
    described = target.describe() | {"limits": {k: v for k, v in target.limits.items() if default.get(k) != v}}
    return {key: value for key, value in described.items() if value}


def read_requests(path: Path) -> tuple[list[Request], bool]:
    """The requests of a file, and whether it held a list rather than a single one."""
    document, report = read_json(path, max_bytes=MAX_REQUEST_FILE_BYTES), Report()
    is_list = isinstance(document.value, list)
    requests = [read_request(node, Reader(report)) for node in (document.value if is_list else [document])]
    report.raise_if_failed()
    return requests, is_list


def read_cases(path: Path) -> list[Request]:
    """The requests in a `test.json` or a `bench.json`."""
    reader = Reader(Report())
    cases = reader.entries(read_json(path, max_bytes=MAX_REQUEST_FILE_BYTES)).get("cases")
    requests = [read_request(node, reader, strict=False) for node in reader.items(cases, allow_empty=True)]
    reader.report.raise_if_failed()
    return requests


def read_request(node: Located, reader: Reader, strict: bool = True) -> Request:
    """Unless `strict`, other keys are ignored, as test and benchmark cases have many."""
    optional = "name op outputs attrs args tunables variant device $comment"
    fields = reader.fields(node, "a request", "inputs", optional) if strict else reader.entries(node)

    def tensor(entry: Located, required: str) -> tuple[Any, Any]:
        if entry.value is None and not required:
            return None, None
        parts = reader.fields(entry, "a tensor", required, "dtype shape") if strict else reader.entries(entry)
        shape = parts.get("shape")
        sizes = shape and tuple(reader.integer(size, least=0) for size in reader.items(shape, allow_empty=True))
        return reader.text(parts.get("dtype")).lower() or None, sizes

    def values(key: str) -> dict[str, Value]:
        return {name: value.plain() for name, value in reader.entries(fields.get(key)).items()}

    return Request(
        inputs={name: tensor(entry, "dtype shape") for name, entry in reader.entries(fields.get("inputs")).items()},
        attrs=values("attrs"),
        args=values("args"),
        outputs={name: tensor(entry, "") for name, entry in reader.entries(fields.get("outputs")).items()},
        tunables=values("tunables"),
        variant=reader.text(fields.get("variant")) or None,
        device=read_device(fields["device"], reader) if "device" in fields else None,
        name=reader.text(fields.get("name")) or None,
        op=reader.text(fields.get("op")) or None,
        span=node.span,
    )
