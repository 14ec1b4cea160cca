"""`kernelc build`."""

import time
from pathlib import Path

import click

from ..catalog.build import Build, build
from ..catalog.compiled import BuildOptions
from ..catalog.publish import publish
from ..manifest.discovery import find_manifests
from ..shader.validation import choose_validators, unchecked_note
from ..specialize.request import read_requests
from ..specialize.shorthand import Shorthand
from ..specialize.targets import parse_targets
from ..specialize.tuning import read_tuning
from ..workers import usable_cores
from . import model, options
from .output import counted, print_diagnostics, progress, styled


@click.command()
@options.paths
@click.option("-o", "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The output folder.")
@options.ops
@options.request()
@click.option("--requests", "request_files", multiple=True, type=options.FILE, help="A JSON file of requests to build.")
@model.path
@model.dims
@options.targets
@options.templates
@options.tuning
@options.validators
@click.option(
    "--emit", multiple=True, type=click.Choice(["python", "json"], case_sensitive=False), help="Default: both."
)
@options.jobs
@click.option("--no-cache", is_flag=True, help="Neither read nor write the build cache.")
def command(
    paths: tuple[Path, ...],
    out: Path,
    ops: tuple[str, ...],
    shorthand: Shorthand,
    request_files: tuple[Path, ...],
    model_path: Path | None,
    dims: model.Dims,
    targets: tuple[str, ...],
    templates: tuple[Path, ...],
    tuning: Path | None,
    validators: tuple[str, ...],
    emit: tuple[str, ...],
    jobs: int | None,
    no_cache: bool,
) -> None:
    """Compile manifests into a catalog.

    Generic variants are built whole. Shape-specialized ones are built for --shape, for --requests, and for the
    requests.json, test.json and bench.json beside each manifest. --dtype keeps only those dtypes.

    With --model, only what that ONNX model needs is built, with its static schedule and its weights.
    """
    model.check_usage(model_path, dims, a_request=shorthand != Shorthand() or request_files, a_choice_of_ops=ops)
    options.require_shapes(shorthand)
    started = time.perf_counter()
    settings = BuildOptions(
        targets=parse_targets(targets),
        validators=choose_validators(validators),
        emit=tuple(sorted(set(emit or ("json", "python")))),
        templates=templates,
        shorthand=shorthand,
        requests=tuple(request for file in request_files for request in read_requests(file)[0]),
        tuned=tuple(read_tuning(tuning)) if tuning else (),
    )
    compiled = model.for_build(model_path, dims, paths, settings) if model_path else None
    manifests, settings = (
        (compiled.manifests, compiled.settings) if compiled else (find_manifests(paths, ops), settings)
    )
    with progress("Building") as advance:
        result = build(manifests, settings, jobs or usable_cores(), not no_cache, advance)
    publish(out, result.files | (compiled.files if compiled else {}))
    print_diagnostics(result.warnings)
    _summarize(result, settings, out, time.perf_counter() - started)
    for line in compiled.summary if compiled else ():
        click.echo(f"  {'model':<11} {line}")


def _summarize(result: Build, settings: BuildOptions, out: Path, seconds: float) -> None:
    kinds = [is_generic for op in result.ops for is_generic in op.variants.values()]
    modules = {name for op in result.ops for name in op.modules}
    rows = {
        "ops": f"{len(result.ops):,}" + f" ({result.cached:,} from the cache)" * bool(result.cached),
        "variants": f"{len(kinds):,} ({sum(kinds):,} generic, {kinds.count(False):,} shape-specialized)",
        "modules": f"{len(modules):,}",
        "targets": ", ".join(target.name for target in settings.targets),
        "validators": ", ".join(f"{name} ({version})" for name, version in result.validators.items()),
    }
    warned = f", with {counted(len(result.warnings), 'warning')}" * bool(result.warnings)
    click.echo(f"{styled('Built', 'green', bold=True)} {out} in {seconds:.2f} s{warned}")
    for label, text in rows.items():
        click.echo(f"  {label:<11} {text}")
    if bare := [op.id for op in result.ops if not op.modules]:
        click.echo(f"No module was built for {', '.join(bare)}: declare shapes with --shape or --requests.")
    if note := unchecked_note(settings.validators):
        click.echo(note)
