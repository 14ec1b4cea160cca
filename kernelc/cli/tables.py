"""Plain aligned columns, which read the same in a terminal, a log and a diff."""

from collections.abc import Sequence

import click

from ..diagnostics.diagnostic import printable
from .output import styled


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A heading that starts with `>` aligns its column to the right."""
    titles = [heading.removeprefix(">") for heading in headings]
    widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)]
    for number, row in enumerate([titles, *rows]):
        cells = (
            printable(cell).rjust(width) if heading.startswith(">") else printable(cell).ljust(width)
            for heading, cell, width in zip(headings, row, widths, strict=True)
        )
        click.echo(styled("  ".join(cells).rstrip(), bold=number == 0))
