"""`kernelc list`."""

import json
from pathlib import Path

import click

from ..authoring import listing
from ..diagnostics import Report
from ..manifest.discovery import default_manifests, find_manifests
from ..manifest.loader import load_manifest
from . import options
from .output import counted, styled


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=options.FILE_OR_FOLDER)
@options.manifests
@options.ops
@click.option("--format", "style", type=click.Choice(["text", "json", "markdown"]), default="text", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
def command(paths: tuple[Path, ...], manifests: Path | None, ops: tuple[str, ...], style: str, as_json: bool) -> None:
    """List ops with their ports, dtypes and variants.

    Without a PATH: ./manifests, else the bundled library.
    """
    report = Report()
    roots = [*paths, *filter(None, [manifests])] or [default_manifests()]
    found = [manifest for path in find_manifests(roots, ops) if (manifest := load_manifest(path, report))]
    report.raise_if_failed()
    if as_json or style == "json":
        click.echo(json.dumps({"ops": [listing.summary(manifest) for manifest in found]}, indent=1))
    elif style == "markdown":
        click.echo(listing.markdown_page(found), nl=False)
    else:
        for name, lines in sorted(map(listing.text_entry, found)):
            click.echo(styled(name, bold=True) + "\n".join(lines))
        variants = sum(len(manifest.variants) for manifest in found)
        click.echo(f"\n{counted(len(found), 'op')}, {counted(variants, 'variant')}")
