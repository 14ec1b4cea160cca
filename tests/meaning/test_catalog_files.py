"""The JSON catalog as a published format: its schema, its page, and what its two readers make of old or bad files."""

import json
import re
import shutil
import struct
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from kernelc.catalog.browser import browser_files
from kernelc.catalog.reader import open_catalog
from kernelc.expression.builtins import BUILTINS
from kernelc.planning.errors import KernelcError
from tests.meaning.node import browser_module_plans
from tests.support import ROOT

VERSION_1 = Path(__file__).with_name("version_1")
"""Written by kernelc 0.1.0. Never rebuild it: every later release must open it as it is."""
SCHEMA = json.loads((ROOT / "docs" / "catalog.schema.json").read_text())
OPERATIONS = {name for name, builtin in BUILTINS.items() if not builtin.folded_only}


def in_python(folder):
    try:
        plan = open_catalog(folder).plan("Sample", {"x": ("float32", (2, 3))}, {"mode": "scan"})
        answer = plan.as_json()
        passes = zip(answer["passes"], plan.passes, strict=True)
        return answer | {"passes": [entry | {"wgsl": step.wgsl} for entry, step in passes]}
    except KernelcError as error:
        return {"error": str(error)}


def in_javascript(folder):
    for name, data in browser_files().items():
        (folder / name).write_bytes(data)
    request = {"op": "Sample", "inputs": {"x": {"dtype": "float32", "shape": [2, 3]}}, "attrs": {"mode": "scan"}}
    return browser_module_plans(folder, [request])[0]


each_reader = pytest.mark.parametrize("read", [in_python, in_javascript])


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "a catalog")


def rewrite(folder, pattern, change):
    for path in folder.glob(pattern):
        path.write_bytes(change(path.read_bytes()))


@each_reader
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_version_1_still_opens(folder, read, line_end):
    rewrite(folder, "**/*.*", lambda data: data.replace(b"\r\n", b"\n").replace(b"\n", line_end))
    answer = read(folder)
    assert (answer["variant"], answer["scratch"]) == ("rounds", [{"id": "sums", "dtype": "float32", "shape": [6]}])
    assert [(step["id"], step["dispatch"], step["uniformBytes"]) for step in answer["passes"]] == [
        ("pass_0", [1, 1, 1], {}),
        *((f"round[{i}].pass_0", [1, 1, 1], {"params": struct.pack("<I12x", 2**i).hex()}) for i in range(3)),
        ("pass_2", [6, 1, 1], {}),
    ]
    assert all(step["wgsl"].endswith("@compute @workgroup_size(32)\nfn main() {}") for step in answer["passes"])


DAMAGE = {
    "newer": ("catalog.json", lambda data: data.replace(b'"version": 1', b'"version": 2'), "is version 2, newer"),
    "cut index": ("catalog.json", lambda data: data[:-20], "catalog.json is damaged"),
    "no object": ("catalog.json", lambda _: b"null", "catalog.json is damaged"),
    "no targets": ("catalog.json", lambda data: data.replace(b'"targets"', b'"other"'), "catalog.json is damaged"),
    "no op file": ("catalog.json", lambda data: data.replace(b'"ops/', b'"gone/'), "cannot (read|load) .*gone"),
    "changed op": ("ops/*", lambda data: data.replace(b"65535", b"65534"), r"test_sample_\w+.json is damaged"),
    "changed shader": ("wgsl/*", lambda data: data.replace(b"32", b"64"), r"\.wgsl is damaged"),
}


@each_reader
@pytest.mark.parametrize("case", DAMAGE)
def test_a_newer_or_damaged_file_is_a_clear_error(folder, read, case):
    pattern, change, message = DAMAGE[case]
    rewrite(folder, pattern, change)
    assert re.search(message, read(folder)["error"])


def test_builds_follow_the_schema(library_catalog):
    Draft202012Validator.check_schema(SCHEMA)
    # The validator is slow, so it gets a sample of the op files.
    small = [path for path in sorted(library_catalog.glob("ops/*")) if path.stat().st_size < 40_000]
    for path in (library_catalog / "catalog.json", *small[::4], *VERSION_1.glob("**/*.json")):
        Draft202012Validator(SCHEMA).validate(json.loads(path.read_text()))


@pytest.mark.parametrize(
    ("old", "new"), [('"numel"', '"volume"'), ('"size":16', '"size":12'), ('"dispatch"', '"grid"'), ('"u32"', '"u64"')]
)
def test_the_schema_refuses_a_changed_op(old, new):
    (path,) = VERSION_1.glob("ops/*")
    assert not Draft202012Validator(SCHEMA).is_valid(json.loads(path.read_text().replace(old, new)))


def test_the_schema_and_the_page_list_every_operation():
    assert set(SCHEMA["$defs"]["operation"]["enum"]) == OPERATIONS
    page = (ROOT / "docs" / "catalog-format.md").read_text(encoding="utf-8").partition("\n## Operations\n")[2]
    first_cells = "".join(re.findall(r"^\| (.+?) \| ", page, re.MULTILINE)).replace("\\|", "|")
    assert set(re.findall(r"`([^`]+)`", first_cells)) == OPERATIONS
