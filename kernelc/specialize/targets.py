"""Targets as users name and describe them."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..diagnostics import Code, Report, Source
from ..manifest.fields import Reader
from ..manifest.located import Located, parse_json, read_json
from ..manifest.requirements import ALL_LIMITS, FEATURES
from ..planning.errors import KernelcError
from ..planning.signature import suggestion
from ..planning.targets import Target

DEFAULT_TARGET = "shader-f16"
"""What a request is planned for when it names no device."""
DEFAULT_TARGET_NAMES = ("default", DEFAULT_TARGET, "shader-f16+subgroups")


def parse_targets(texts: Iterable[str] = ()) -> tuple[Target, ...]:
    """The default three if there are none."""
    targets: dict[str, Target] = {}
    for target in map(parse_target, list(texts) or DEFAULT_TARGET_NAMES):
        if targets.setdefault(target.name, target).describe() != target.describe():
            raise KernelcError(f'two targets are called `{target.name}`; give each a "name"')
    return tuple(targets.values())


def parse_target(text: str) -> Target:
    """`default`, features joined by `+`, a JSON file, or JSON itself."""
    if text.lstrip().startswith("{"):
        return _described("device", parse_json(Source(Path("--target"), text)))
    if text.lower().endswith(".json") or Path(text).is_file():
        return _described(Path(text).stem, read_json(Path(text)))
    words = [word for word in re.split(r"[+,\s]+", text.lower()) if word != "default"]
    features = sorted({"shader-f16" if word == "f16" else word for word in words})
    for feature in features:
        if feature not in FEATURES:
            hint = suggestion(text, DEFAULT_TARGET_NAMES)
            raise KernelcError(f"target `{text}` is no JSON file, nor `default` or features joined by `+`{hint}")
    return Target("+".join(features) or "default", {"features": features})


def _described(name: str, node: Located) -> Target:
    report = Report()
    description = read_device(node, Reader(report))
    report.raise_if_failed()
    return Target(description.get("name", name), description)


def read_device(node: Located, reader: Reader) -> dict[str, Any]:
    fields = reader.fields(node, "a device", optional="name $comment features limits adapterInfo wgslLanguageFeatures")
    reader.text(fields.get("name"))
    for key in ("features", "wgslLanguageFeatures"):
        for item in reader.items(fields.get(key), allow_empty=True):
            reader.text(item)
    for name, limit in reader.entries(fields.get("limits")).items():
        reader.integer(limit, least=0)
        if name not in ALL_LIMITS and (hint := suggestion(name, ALL_LIMITS)) and not name.endswith("Stage"):
            reader.report.error(Code.UNKNOWN_KEY, f"`{name}` is not a WebGPU limit{hint}", limit.name_span)
    adapter = reader.entries(fields.get("adapterInfo"))
    for key in ("subgroupMinSize", "subgroupMaxSize"):
        reader.integer(adapter.get(key), least=1)
    for config in reader.items(adapter.get("subgroupMatrixConfigs"), allow_empty=True):
        reader.entries(config)
    return {key: value.plain() for key, value in fields.items()}
