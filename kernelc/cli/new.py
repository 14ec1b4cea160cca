"""`kernelc new`."""

from pathlib import Path
from shlex import join

import click

from ..authoring.new_op import split_op_id, write_new_op


@click.command()
@click.argument("op", metavar="NAME")
@click.option(
    "-o", "--out", type=click.Path(file_okay=False, path_type=Path), help="The folder to write. Default: ./NAME."
)
def command(op: str, out: Path | None) -> None:
    """Start a new op: a manifest, a template and tests that already pass.

    NAME is `Softsign`, or `org.mine.Softsign` to give it a domain.
    """
    try:
        domain, name = split_op_id(op)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="NAME") from None
    folder = out or Path(name)
    for path in write_new_op(domain, name, folder):
        click.echo(f"wrote {path}")
    click.echo("\nIt computes y = alpha * x * x. Edit it, then try:")
    for words in (
        ["check", folder],
        ["test", folder],
        ["explain", name, "--manifests", folder, "--shape", "2,4", "--wgsl"],
        ["build", folder, "-o", "out"],
    ):
        click.echo(f"  {join(['kernelc', *map(str, words)])}")
