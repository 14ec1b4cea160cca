"""The examples of every page run, and print what the page shows."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.browser.chromium import chromium
from tests.check.example import check, write_package
from tests.docs.pages import PAGES, blocks_in, examples, text_of
from tests.docs.reader import Reader, assert_shows
from tests.docs.settings import prepare
from tests.support import ROOT, kernelc

RUNNABLE = [page for page in PAGES if any(examples(page, language) for language in ("sh", "console", "python"))]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setattr(sys, "path", list(sys.path))
    _forget_catalog()
    yield
    _forget_catalog()


def _forget_catalog():
    for name in [name for name in sys.modules if name.partition(".")[0] == "kernel_catalog"]:
        del sys.modules[name]


def follow(page):
    reader = Reader()
    prepare(page, reader)
    for block in blocks_in(text_of(page)):
        reader.follow(block)


@pytest.mark.parametrize("page", [page for page in RUNNABLE if page not in ("writing-a-kernel", "catalogs")])
def test_the_page_can_be_followed(page):
    follow(page)


def test_the_tutorial_ends_in_a_browser():
    follow("writing-a-kernel")
    with chromium(Path.cwd()) as browser:
        assert f"It shows `{browser.read_page('/index.html').strip()}`" in text_of("writing-a-kernel")


def test_the_catalogs_page_in_python_and_in_a_browser():
    follow("catalogs")
    first, second = examples("catalogs", "js")
    Path("examples.js").write_text(f"""{first}
        const x = {{ dtype: "float32", shape: [2], data: Float32Array.of(-1, 2) }};
        const myBuffer = kernels.upload(x).buffer;
        {second}
        export const results = [c, await kernels.read({{ ...x, buffer: myBuffer }})];
    """)
    with chromium(Path.cwd()) as browser:
        remainders, clamped = browser.run("return (await import(`${location.origin}/examples.js`)).results;")
    assert f"c.data is {', '.join(map(str, remainders.flat))}" in first
    assert clamped.tolist() == [0, 2]


def test_a_page_that_shows_other_output_fails():
    [block] = blocks_in("```console\n$ kernelc --version\nkernelc, version 0.0...\n```")
    with pytest.raises(AssertionError, match="printed"):
        Reader().follow(block)


@pytest.mark.parametrize("page", PAGES)
def test_no_command_hides_in_a_block_that_is_not_run(page):
    unrun = [block.text for block in blocks_in(text_of(page)) if block.language in ("", "text", "bash", "shell")]
    assert not [text for text in unrun if re.match(r"(\$ )?kernelc \w", text)]


def test_the_fault_that_the_check_page_shows():
    Path("double").mkdir()
    write_package(Path("double"), [('{"workgroups": ', '{"x": ')])
    assert_shows(f"...{examples('check', 'text')[0]}...", check("double").stdout)


def test_the_op_that_the_elementwise_page_adds():
    prepare("elementwise", Reader())
    [manifest] = examples("elementwise", "json")
    Path("manifests/broadcast", f"{json.loads(manifest)['name']}.json").write_text(manifest)
    result = kernelc("check", "manifests", "--strict")
    assert result.returncode == 0, result.stdout


def test_the_template_that_the_templates_page_shows():
    [template] = examples("templates", "jinja")
    write_package(Path(), [], {"double.wgsl.jinja": template.replace("params.count", "params.items")})
    assert check(".", "--templates", ROOT / "templates").exit_code == 0
