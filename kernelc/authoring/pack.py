"""Flattens an op into a package as they are published, which uses none of kernelc's extensions.

    <domain>.<Name>/README.md
    <domain>.<Name>/build/webgpu/   manifest.json, the templates, test.json, metadata.json

`extends`, `$for` and families are expanded, and includes are pasted in.
"""

import hashlib
import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from ..diagnostics import Report
from ..manifest.digests import digest_of
from ..manifest.discovery import data_file, template_roots
from ..manifest.families import expand_families
from ..manifest.fields import Reader
from ..manifest.loader import without_comments
from ..manifest.located import read_json
from ..manifest.model import Manifest
from ..manifest.placeholders import Budget
from ..planning.errors import KernelcError
from ..shader.template import TemplateLoader
from ..specialize.lower import load_program
from ..specialize.request import MAX_REQUEST_FILE_BYTES
from ..specialize.targets import parse_targets
from .listing import markdown_table, markdown_text
from .sample_cases import generate_cases

FOLDER = "build/webgpu"
MANIFEST_SPEC = "2.1"
_TEMPLATE_SUFFIX = ".wgsl.jinja"
_UNSAFE_IN_FILE_NAME = re.compile(r"[^\w.-]")
_LINE_WIDTH = 120


def pack(path: Path, templates: Sequence[Path] = (), license: str | None = None) -> tuple[str, dict[str, bytes]]:
    """The package's name, and its files by relative path."""
    program = load_program(path, parse_targets())
    manifest = program.manifest
    if _UNSAFE_IN_FILE_NAME.search(manifest.id):
        raise KernelcError(f"{path}: `{manifest.id}` cannot name a folder; use letters, digits, `_` and `-`")
    loader = TemplateLoader(template_roots(path, templates))
    shaders = {step.shader.value: step.shader.span for variant in manifest.variants for step in variant.passes}
    flat_names = _flat_names(sorted(shaders))
    texts = {flat_names[name]: loader.load(name, where).text for name, where in shaders.items()}
    documents = {"manifest.json": _standard_document(manifest, flat_names), **dict(_data_files(path))}
    if "test.json" not in documents:
        documents["test.json"] = {"cases": generate_cases(program)}
    files = {name: text.encode() for name, text in texts.items()}
    files |= {name: _json_bytes(document) for name, document in documents.items()}
    files["metadata.json"] = _json_bytes(_metadata(manifest, flat_names, files, license))
    readme = _readme(manifest, license).encode()
    return manifest.id, {"README.md": readme} | {f"{FOLDER}/{name}": data for name, data in files.items()}


def _flat_names(shaders: Sequence[str]) -> dict[str, str]:
    """File names that differ even on a file system that ignores letter case."""
    names: dict[str, str] = {}
    taken = set()
    for shader in shaders:
        stem = posixpath.basename(shader).removesuffix(".jinja").removesuffix(".wgsl")
        name = stem = _UNSAFE_IN_FILE_NAME.sub("-", stem).lstrip(".") or "shader"
        copies = 1
        while name.casefold() in taken:
            copies += 1
            name = f"{stem}-{copies}"
        taken.add(name.casefold())
        names[shader] = name + _TEMPLATE_SUFFIX
    return names


def _standard_document(manifest: Manifest, flat_names: Mapping[str, str]) -> dict[str, Any]:
    def rename_shaders(owner: dict[str, Any]) -> None:
        for step in owner["passes"]:
            if "repeat" in step:
                rename_shaders(step)
            else:
                step["shader"] = flat_names[step["shader"]]

    reader = Reader(Report())
    located = without_comments(manifest.document, reader)
    variants = [variant.plain() for variant in expand_families(located.value["variants"].value, reader, Budget())]
    for variant in variants:
        rename_shaders(variant)
    body = {key: value.plain() for key, value in located.value.items() if key not in ("$schema", "variants")}
    return {"domain": manifest.domain, "name": manifest.name, **body, "variants": variants}


def _data_files(manifest: Path) -> Iterator[tuple[str, Any]]:
    for kind in ("test", "bench", "requests"):
        if path := data_file(manifest, kind):
            yield f"{kind}.json", read_json(path, max_bytes=MAX_REQUEST_FILE_BYTES).plain()


def _metadata(
    manifest: Manifest, flat_names: Mapping[str, str], files: Mapping[str, bytes], license: str | None
) -> dict[str, Any]:
    digests = {name: digest_of(BytesIO(data)) for name, data in sorted(files.items())}
    needs = {v.id: sorted({flat_names[step.shader.value] for step in v.passes}) for v in manifest.variants}
    return {
        "name": manifest.id,
        "id": hashlib.sha256(json.dumps(digests).encode()).hexdigest()[:16],
        "version": 1,
        **({"license": license} if license else {}),
        "backend": {"type": "webgpu"},
        "digest": {"algorithm": "sha256", "files": digests},
        "webgpu": {"manifestSpec": MANIFEST_SPEC, "variants": needs},
    }


def _readme(manifest: Manifest, license: str | None) -> str:
    header = f"---\nlicense: {json.dumps(license.lower())}\n---\n\n" if license else ""
    return (
        f"{header}# {markdown_text(manifest.id)}\n\n{markdown_table([manifest])}\n"
        f"A WebGPU kernel package, packed by kernelc. The manifest, its templates and its tests are in `{FOLDER}`.\n"
    )


def _json_bytes(document: Any) -> bytes:
    return (_json_text(document, "") + "\n").encode()


def _json_text(value: Any, indent: str) -> str:
    """Indented, but with short objects and lists of numbers on one line."""
    # `json` reads 1e999 as infinite, as JavaScript does, but would write it as a word that JSON lacks.
    if isinstance(value, float) and abs(value) == float("inf"):
        return "-1e999" if value < 0 else "1e999"
    if not isinstance(value, (list, dict)):
        return json.dumps(value, ensure_ascii=False)
    inner = indent + "  "
    if isinstance(value, dict):
        opening, closing = "{}"
        items = [f"{_json_text(key, inner)}: {_json_text(item, inner)}" for key, item in value.items()]
    else:
        opening, closing = "[]"
        items = [_json_text(item, inner) for item in value]
    flat = ", ".join(items)
    is_data = isinstance(value, list) and all(isinstance(item, (int, float)) for item in value)
    if is_data or (len(inner + flat) < _LINE_WIDTH and "\n" not in flat):
        return opening + flat + closing
    return opening + ",".join(f"\n{inner}{item}" for item in items) + f"\n{indent}{closing}"
