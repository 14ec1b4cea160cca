"""`kernelc explain`."""

import json
from pathlib import Path
from typing import Any

import click

from ..diagnostics import Report
from ..diagnostics.diagnostic import printable
from ..explain.explainer import CatalogExplainer, Explainer, ManifestExplainer
from ..explain.formats import as_json, as_text
from ..manifest.discovery import default_manifests, find_manifests
from ..manifest.fields import Reader
from ..manifest.loader import require_tunables
from ..manifest.located import Located, read_json
from ..planning.errors import KernelcError, PlanError
from ..specialize.request import MAX_REQUEST_FILE_BYTES, read_request
from ..specialize.shorthand import Shorthand
from ..specialize.targets import parse_target
from ..specialize.tuning import read_tuning
from . import model, options
from .output import print_error, styled


@click.command()
@click.argument("op", required=False, shell_complete=options.complete_op)
@options.request(options.variant, options.tunables)
@click.option("--request", "request_file", type=options.FILE, help="A JSON request, or a list of them.")
@model.path
@model.dims
@options.manifests
@options.templates
@click.option("--target", help="`default`, features joined by `+`, or a JSON device. Default: shader-f16.")
@options.tuning
@click.option("--catalog", type=options.FILE_OR_FOLDER, help="Show what this build does.")
@click.option("--json", "as_data", is_flag=True, help="Print JSON.")
@click.option("--wgsl", is_flag=True, help="Also show each pass's shader.")
def command(
    op: str | None,
    shorthand: Shorthand,
    request_file: Path | None,
    model_path: Path | None,
    dims: model.Dims,
    manifests: Path | None,
    templates: tuple[Path, ...],
    target: str | None,
    tuning: Path | None,
    catalog: Path | None,
    as_data: bool,
    wgsl: bool,
) -> None:
    """Show how a request is planned, and why.

    \b
    kernelc explain Mod --shape 2,3,4 --shape 4
    kernelc explain Mod --shape a=2,3,4 --shape b=4 --dtype float32 --attr fmod=1 --wgsl
    kernelc explain --model model.onnx --dim batch_size=1
    """
    model.check_usage(model_path, dims, an_OP=op, a_request=shorthand != Shorthand() or request_file)
    if model_path:
        from .device_options import Source

        ops = Source(manifests, templates, catalog, tuning, target).open().catalog
        chosen = ops.target(parse_target(target).name) if target else ops.default_target
        model.explain(model_path, dims, ops, chosen, as_data, wgsl)
        return
    if op is None:
        raise click.UsageError("name an OP, or give --model")
    if request_file and shorthand != Shorthand():
        raise click.UsageError("give the request either as a file or as options")
    device = parse_target(target) if target else None
    explainer: Explainer
    if catalog:
        from ..catalog.reader import open_json_catalog

        explainer = CatalogExplainer(open_json_catalog(catalog), op, device)
    else:
        path = _find(op, manifests)
        require_tunables(path, dict(shorthand.tunables))
        explainer = ManifestExplainer(path, device, templates, read_tuning(tuning) if tuning else ())
    remark, is_list = "", False
    if request_file:
        document = read_json(request_file, max_bytes=MAX_REQUEST_FILE_BYTES)
        is_list = isinstance(document.value, list)
        results = [_explain_entry(explainer, entry, wgsl) for entry in (document.value if is_list else [document])]
    else:
        result, remark = _explain_options(explainer, shorthand, wgsl)
        results = [result]
    if as_data:
        click.echo(json.dumps(results if is_list else results[0], indent=2))
    for position, result in enumerate(() if as_data else results):
        click.echo("\n" * bool(position), nl=False)
        _print(result, remark)
    if any("error" in result for result in results):
        raise click.exceptions.Exit(1)


def _find(op: str, manifests: Path | None) -> Path:
    try:
        return find_manifests([manifests or default_manifests()], [op])[0]
    except PlanError as error:
        if manifests:
            raise
        raise PlanError(
            f"{error}\nkernelc looked in {default_manifests()}; name another place with --manifests"
        ) from None


def _explain_entry(explainer: Explainer, entry: Located, wgsl: bool) -> dict[str, Any]:
    """A fault in one entry leaves the others to be answered."""
    reader = Reader(Report())
    try:
        request = read_request(entry, reader)
        reader.report.raise_if_failed()
        return as_json(explainer, explainer.explain(request), wgsl)
    except KernelcError as error:
        return {"error": str(error)}


def _explain_options(explainer: Explainer, shorthand: Shorthand, wgsl: bool) -> tuple[dict[str, Any], str]:
    signature = explainer.signature
    shapes, *more = shorthand.shape_sets(signature)
    required = [name for name, port in signature.inputs.items() if not port.optional]
    if more or (required and not shapes):
        raise click.UsageError(f"give one --shape for each input of {signature.id}: {', '.join(signature.inputs)}")
    candidates = list(shorthand.candidates(signature, shapes))
    accepted = next(filter(explainer.has_variant_for, candidates), None) if len(candidates) > 1 else None
    remark = "Using the first allowed dtype that some variant accepts; choose another with --dtype." * bool(accepted)
    return as_json(explainer, explainer.explain(accepted or candidates[0]), wgsl), remark


def _print(result: dict[str, Any], remark: str) -> None:
    for line in map(printable, as_text(result, remark) if "op" in result else ()):
        click.echo(line if line.startswith(" ") or not line else styled(line, bold=True))
    for step in result.get("passes", ()):
        if "wgsl" in step:
            click.echo(f"\n{styled(printable('WGSL of pass ' + step['id']), bold=True)}\n{step['wgsl']}")
    if "error" in result:
        print_error(KernelcError(result["error"]))
        if remedies := result.get("acceptedWith"):
            click.echo(printable(f"It would be accepted with any one of: {', '.join(remedies)}"), err=True)
