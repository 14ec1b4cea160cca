"""`kernelc pack`."""

from pathlib import Path

import click

from ..manifest.discovery import default_manifests, find_manifests
from ..planning.errors import KernelcError
from . import options
from .output import counted, print_error, progress


@click.command()
@click.argument("subjects", metavar="PATH|OP...", nargs=-1, type=click.Path())
@click.option(
    "-o", "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Where the packages go."
)
@options.manifests
@options.ops
@options.templates
@click.option("--license", metavar="SPDX", help="The licence to state, such as Apache-2.0.")
def command(
    subjects: tuple[str, ...],
    out: Path,
    manifests: Path | None,
    ops: tuple[str, ...],
    templates: tuple[Path, ...],
    license: str | None,
) -> None:
    """Flatten ops into standard packages, one folder each, ready to publish.

    Give the ops by name, or a PATH to pack every op under it.
    """
    if not (subjects or ops or manifests):
        raise click.UsageError("name an op or a PATH to pack")
    from ..authoring.pack import pack
    from ..catalog.publish import publish

    paths = [Path(subject) for subject in subjects if Path(subject).exists() or Path(subject).name != subject]
    names = [subject for subject in subjects if Path(subject) not in paths]
    found = find_manifests([*paths, *filter(None, [manifests])] or [default_manifests()], [*names, *ops])
    packed: dict[str, Path] = {}
    with progress("Packing") as advance:
        for done, path in enumerate(found):
            advance(done, len(found))
            try:
                name, files = pack(path, templates, license)
                if name in packed:
                    raise KernelcError(f"{name} is defined twice, in {packed[name]} and {path}")
                publish(out / name, files)
                packed[name] = path
            except KernelcError as error:
                print_error(error)
    click.echo(f"packed {counted(len(packed), 'op')} into {out / next(iter(packed)) if len(packed) == 1 else out}")
    if len(packed) < len(found):
        raise KernelcError(f"{counted(len(found) - len(packed), 'op')} could not be packed")
