"""Colour, progress, completion and unusual streams."""

import os
import pty
import shlex
import subprocess
import sys
from contextlib import suppress

import pytest
from click.shell_completion import BashComplete

from kernelc import __version__
from kernelc.cli.main import cli
from tests.support import LIBRARY, kernelc

COMMAND = [sys.executable, "-m", "kernelc"]
GREEN = "\x1b[32m"


def on_a_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as screen:  # Linux reports the end as an error.
            while data := screen.read(4096):
                shown += data
    return shown.decode()


def test_colour_and_progress_are_for_terminals(tmp_path):
    build = ("build", LIBRARY, "--op", "Relu", "-o", tmp_path / "out", "--no-cache")
    coloured, plain, piped = on_a_terminal(*build), on_a_terminal(*build, NO_COLOR="1"), kernelc(*build)
    assert "Building" in coloured and GREEN in coloured
    assert "Building" in plain and "\x1b[3" not in plain
    assert piped.stdout.startswith("Built") and "\x1b" not in piped.stdout and not piped.stderr


def test_version():
    assert kernelc("--version").stdout.split()[-1] == __version__


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("b", ["build", "bench"]),
        ("build --em", ["--emit"]),
        ("explain softm", ["Softmax"]),
        ("check manifests/unary --op Rel", ["Relu"]),
        ("bench Add --dtype fl", ["float32", "float16"]),
        ("explain --manifests nowhere Softm", ["Softmax"]),
    ],
)
def test_completion(typed, offered):
    *words, last = typed.split()
    assert [item.value for item in BashComplete(cli, {}, "kernelc", "").get_completions(words, last)] == offered


def test_a_closed_pipe_ends_the_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*COMMAND, "list", "--op", "Mod"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (1, b"")


@pytest.mark.parametrize("redirection", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_build_needs_no_streams(tmp_path, redirection):
    build = shlex.join([*COMMAND, "build", str(LIBRARY), "--op", "Relu", "--no-cache", "-o", str(tmp_path)])
    assert subprocess.run(f"{build} {redirection}", shell=True, capture_output=True).returncode == 0
    assert (tmp_path / "catalog.json").exists()


@pytest.mark.parametrize(
    ("encoding", "name"), [("utf-8", "größe 日本"), ("cp1252", "日本"), ("utf-8", "not \udcff text")]
)
def test_any_folder_name_can_be_used_and_printed(tmp_path, encoding, name):
    folder, environment = tmp_path / name, os.environ | {"PYTHONIOENCODING": encoding}
    for words in (["new", "Square", "-o", folder], ["build", folder, "-o", folder / "out"]):
        result = kernelc(*words, env=environment)
        assert (result.returncode, result.stderr) == (0, "")
