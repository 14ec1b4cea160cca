"""Writing to the terminal: colour, diagnostics and progress."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import click

from ..diagnostics import CompileError, Diagnostic, Severity
from ..diagnostics.diagnostic import printable


def styled(text: str, color: str | None = None, bold: bool = False) -> str:
    """`click.echo` drops the colour when the output is no terminal."""
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=color, bold=bold or None)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def print_diagnostics(diagnostics: Iterable[Diagnostic], err: bool = True) -> None:
    for diagnostic in diagnostics:
        label, colon, rest = diagnostic.render().partition(":")
        color = "red" if diagnostic.severity is Severity.ERROR else "yellow"
        click.echo(f"{styled(label, color, bold=True)}{colon}{rest}\n", err=err)


def print_error(error: Exception) -> None:
    if isinstance(error, CompileError):
        print_diagnostics(error.diagnostics)
    else:
        text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        lines = "\n".join(map(printable, text.split("\n")))
        click.echo(f"{styled('error', 'red', bold=True)}: {lines}", err=True)


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the amount done and the total. The bar shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _done, _total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    with Progress(label, BarColumn(), MofNCompleteColumn(), console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
