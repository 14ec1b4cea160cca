"""`kernelc run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import device_options, options

if TYPE_CHECKING:
    from ..specialize.shorthand import Shorthand


@click.command()
@click.argument("op", shell_complete=options.complete_op)
@click.argument("files", metavar="[PORT=]FILE...", nargs=-1, type=click.Path())
@click.option(
    "-o",
    "--out",
    "destination",
    type=options.NEW_FILE,
    help="A .npz file for the outputs, or a .npy file if there is one. Default: print them.",
)
@options.request(options.variant, options.tunables)
@device_options.source(device_options.catalog, options.tuning)
def command(
    op: str, files: tuple[str, ...], destination: Path | None, shorthand: Shorthand, source: device_options.Source
) -> None:
    """Run OP on NumPy files.

    A .npy file is for the port that it names, or else the next input; a .npz file names its arrays by
    port. --shape and --dtype describe an output that the manifest cannot infer.

    \b
    kernelc run Mod a=a.npy b=b.npy --attr fmod=1 -o c.npy
    """
    from ..runtime.files import load_inputs, save_outputs
    from ..runtime.request import describe_inputs

    if destination and destination.suffix not in (".npy", ".npz"):
        raise click.BadParameter("it must end in .npy or .npz", param_hint="-o")
    library = source.open()
    signature = library.signature(op)
    source.check_tunables(signature.id, shorthand)
    inputs = load_inputs(signature, files)
    tensors = describe_inputs(signature, inputs)
    given = tuple((name, tuple(shape)) for name, (_, shape) in tensors.items())
    dtypes = tuple((name, dtype) for name, (dtype, _) in tensors.items() if not signature.inputs[name].storage)
    shorthand = shorthand._replace(shapes=given + shorthand.shapes, dtypes=shorthand.dtypes + dtypes)
    shapes, *repeated = shorthand.shape_sets(signature)
    if repeated:
        raise click.BadParameter("it is only for outputs, once each", param_hint="--shape")
    request = next(shorthand.candidates(signature, shapes))
    results: dict[str, Any] = library.run(
        op, inputs, request.attrs, request.args, request.outputs, request.variant, request.tunables
    )
    if destination:
        save_outputs(destination, results)
    for name, array in results.items():
        click.echo(f"{name}: {array.dtype} {list(array.shape)}", err=bool(destination))
        if not destination:
            click.echo(str(array))
