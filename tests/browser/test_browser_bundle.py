"""The minified module that every build copies."""

import gzip
import re
import subprocess

from kernelc.catalog.browser import browser_files
from scripts.bundle_browser import header
from tests.meaning.test_catalog_files import OPERATIONS

MODULE = browser_files()["kernelc.js"].decode()


def test_it_was_made_from_the_present_sources():
    assert MODULE.startswith(header()), "run `python scripts/bundle_browser.py`"


def test_it_is_under_10_kb_gzipped():
    assert len(gzip.compress(MODULE.encode(), compresslevel=6)) < 10_000


def test_it_imports_nothing_and_evaluates_no_text():
    assert not re.search(r"\b(eval|Function|require)\b|\bimport\b(?!\.meta)", MODULE)


def test_it_names_every_operation():
    assert [
        name for name in OPERATIONS if f'"{name}"' not in MODULE and not re.search(rf"[{{,]{re.escape(name)}:", MODULE)
    ] == []


def test_a_commonjs_project_can_import_it(library_catalog, tmp_path):
    (tmp_path / "package.json").write_text('{"type": "commonjs"}')
    (out := tmp_path / "out").mkdir()
    for name in browser_files():
        (out / name).write_bytes((library_catalog / name).read_bytes())
    script = "import('./out/kernelc.js').then((module) => console.log(Object.keys(module).join()))"
    done = subprocess.run(["node", "-e", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr == ""
    declared = re.findall(r"^export (?:class|function) (\w+)", browser_files()["kernelc.d.ts"].decode(), re.MULTILINE)
    assert done.stdout.strip().split(",") == sorted(declared)
