"""Every code has an example in docs/diagnostics.md, and the example draws it."""

import re

import pytest

from kernelc.diagnostics import Code
from tests.check.example import SECTIONS, diagnostics, files_in, write_package

EXAMPLES = dict(section.split("\n\n", 1) for section in SECTIONS)


def test_the_unedited_package_is_clean(tmp_path):
    assert diagnostics(write_package(tmp_path)) == []


def test_exactly_the_codes_that_exist_are_documented():
    assert sorted(EXAMPLES) == sorted(Code)


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_example_draws_its_code(code, tmp_path):
    text = EXAMPLES[code]
    edits = re.findall(r"^- (.*)\n(?:\+ (.*)\n)?", text, re.MULTILINE)
    found = diagnostics(write_package(tmp_path, edits, files_in(text)))
    severity = text.partition(".")[0].lower()
    assert (code, severity) in {(each["code"], each["severity"]) for each in found}
    assert all(each["file"] and each["line"] for each in found)
