"""Follows a page as a reader would, block by block, in the working folder.

sh               each line must succeed
console          each `$ command` must print what follows it; `...` stands for any text, and times may differ
python           runs, with the names of the earlier blocks
text output      is what the last Python block printed
diff FILE        edits that file
LANGUAGE FILE    writes that file
"""

import contextlib
import doctest
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

_TIME = re.compile(r" *\b[\d.,]+ (s|ms|us)\b")
_COMMANDS = f"""
python() {{ {shlex.quote(sys.executable)} "$@"; }}
kernelc() {{ python -m kernelc "$@"; }}
"""


class Reader:
    def __init__(self):
        self.names = {}
        self.rewrites = {}
        """Replacements for parts of commands. A command that becomes empty is left out."""
        self._printed = ""

    def follow(self, block):
        match block:
            case "sh", _, text:
                for command in text.replace("\\\n", "").splitlines():
                    result = self._run(command)
                    assert result.returncode == 0, f"{command}\n{result.stdout}"
            case "console", _, text:
                for entry in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                    self._compare_command(*entry.split("\n", 1))
            case "python", "", text:
                with contextlib.redirect_stdout(io.StringIO()) as printed:
                    exec(text, self.names)
                self._printed = printed.getvalue()
            case "text", "output", text:
                assert_shows(text, self._printed)
            case "diff", name, text if name:
                _edit(Path(name), text)
            case _, name, text if name:
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_text(text, encoding="utf-8")

    def _run(self, command):
        for pattern, replacement in self.rewrites.items():
            command = re.sub(pattern, replacement, command)
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
        return subprocess.run(["bash", "-c", _COMMANDS + command], text=True, **streams)

    def _compare_command(self, command, shown):
        result = self._run(command)
        assert_shows(shown, result.stdout)
        shows_a_fault = re.search(r"^(error|  failed)", shown, re.MULTILINE)
        assert result.returncode in ((0, 1) if shows_a_fault else (0,)), f"{command}\n{result.stdout}"


def assert_shows(shown, printed):
    wanted, got = (_TIME.sub(" TIME", text).strip() for text in (shown, printed))
    assert doctest.OutputChecker().check_output(wanted, got, doctest.ELLIPSIS), f"shown:\n{shown}\nprinted:\n{printed}"


def _edit(path, diff):
    text = path.read_text(encoding="utf-8")
    for old, new in re.findall(r"^-(.*)\n\+(.*)\n", diff, re.MULTILINE):
        assert text.count(old) == 1, f"{path} must have this once: {old}"
        text = text.replace(old, new)
    path.write_text(text, encoding="utf-8")
