"""`kernelc new` and `kernelc list`."""

import json
import shlex

import pytest

from tests.format.commands import kernelc
from tests.format.sample_package import EVERYTHING, manifest, write_package
from tests.support import LIBRARY, ROOT


def test_the_commands_that_new_suggests_all_pass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    created = kernelc("new", "org.mine.Square", "-o", "my ops")
    suggested = [shlex.split(line)[1:] for line in created.stdout.splitlines() if line.startswith("  kernelc ")]
    assert [words[0] for words in suggested] == ["check", "test", "explain", "build"]
    for words in [*suggested, ["check", "my ops", "--strict"]]:
        result = kernelc(*words)
        assert result.exit_code == 0, result.output
    assert list(json.loads((tmp_path / "out" / "catalog.json").read_bytes())["ops"]) == ["org.mine.Square"]


def test_new_overwrites_nothing(tmp_path):
    (tmp_path / "test.json").write_text("mine")
    assert kernelc("new", "Square", "-o", tmp_path).exit_code == 1
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"test.json": "mine"}


@pytest.mark.parametrize("name", ["../Up", 'Sq"uare', "1st", "", "Org.Square"])
def test_new_refuses_what_is_no_name(tmp_path, name):
    assert kernelc("new", name, "-o", tmp_path).exit_code == 2


def test_list_shows_ports_dtypes_and_variants_in_rank_order(tmp_path):
    write_package(tmp_path, EVERYTHING)
    assert kernelc("list", tmp_path).stdout == (
        "test.Sample(x, index?, bytes?) -> y\n"
        "  dtypes      float32 int32\n"
        "  attributes  mode axes\n"
        "  args        bias how\n"
        "  variants    v8b v4a v1a rounds view\n"
        "\n1 op, 5 variants\n"
    )
    (op,) = json.loads(kernelc("list", tmp_path, "--json").stdout)["ops"]
    assert op["inputs"]["index"] == {"dtypes": ["int64"], "optional": True, "storage": "int32"}


def test_a_description_cannot_break_the_table(tmp_path):
    write_package(tmp_path, manifest(description="a | b\n<script>\x1b[2J"))
    assert "a \\| b \\<script\\>\ufffd\\[2J | `(x) -> y` |" in kernelc("list", tmp_path, "--format", "markdown").stdout


def test_the_operator_table_is_current():
    page = (ROOT / "docs" / "operators.md").read_text(encoding="utf-8")
    listed = kernelc("list", LIBRARY, "--format", "markdown").stdout
    assert page == listed, "run: kernelc list --format markdown > docs/operators.md"
