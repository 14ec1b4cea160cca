"""The package of docs/diagnostics.md, which the tests of `check` edit."""

import json

from click.testing import CliRunner

from kernelc.cli.main import cli
from tests.docs.pages import blocks_in, text_of

INTRODUCTION, *SECTIONS = text_of("diagnostics").split("\n### ")


def files_in(markdown):
    return {block.name: block.text for block in blocks_in(markdown) if block.name}


def write_package(folder, edits=(), extra_files=()):
    """Each edit replaces text that occurs once in the package."""
    files = files_in(INTRODUCTION)
    for old, new in edits:
        [name] = [name for name, text in files.items() for _ in range(text.count(old))]
        files[name] = files[name].replace(old, new)
    for name, text in (files | dict(extra_files)).items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def check(*arguments):
    return CliRunner().invoke(cli, ["check", *map(str, arguments)], catch_exceptions=False)


def diagnostics(*arguments):
    return json.loads(check(*arguments, "--format", "json").stdout)["diagnostics"]
