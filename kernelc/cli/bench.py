"""`kernelc bench`."""

import json
from typing import TYPE_CHECKING

import click

from ..planning.errors import KernelcError
from . import device_options, model, options
from .output import progress
from .tables import print_table

if TYPE_CHECKING:
    from pathlib import Path

    from ..bench.benchmark import Measurement
    from ..specialize.shorthand import Shorthand


@click.command()
@click.argument("ops", metavar="[OP]...", nargs=-1, shell_complete=options.complete_op)
@options.request(options.variant, options.tunables)
@click.option("--all-variants", is_flag=True, help="Time every eligible variant, not only the winner.")
@device_options.presets
@model.path
@model.dims
@device_options.source(device_options.catalog, options.tuning)
@device_options.output_format
def command(
    ops: tuple[str, ...],
    shorthand: Shorthand,
    all_variants: bool,
    presets: tuple[str, ...],
    model_path: Path | None,
    dims: model.Dims,
    source: device_options.Source,
    output_format: str,
) -> None:
    """Time OP with GPU timestamps, beside the device's measured ceiling.

    Without --shape it times the cases of the op's bench.json. OP may also be a manifest or a package
    folder; without one, every op that has a bench.json is timed.

    \b
    kernelc bench Softmax --shape 64,32000 --dtype float32 --all-variants
    kernelc bench --model model.onnx --dim batch_size=1
    """
    from ..bench.benchmark import bench_case

    model.check_usage(
        model_path, dims, an_OP=ops, a_request=any(shorthand) or presets, a_choice_of_variants=all_variants
    )
    if model_path:
        model.bench(model_path, dims, source.open(), output_format == "json")
        return
    source, ops = source.with_paths_among(ops)
    library = source.open()
    cases = device_options.cases_to_time(library, source, ops, shorthand, presets)
    measurements: list[Measurement] = []
    failures = []
    with progress("Timing") as advance:
        for done, (op, case) in enumerate(cases):
            advance(done, len(cases))
            try:
                measurements += bench_case(library, op, case, all_variants)
            except KernelcError as error:
                failures.append({"op": op, "case": case.name, "error": str(error)})
    if output_format == "json":
        results = [measurement.as_json() for measurement in measurements]
        document = {
            "device": library.device.name,
            "target": library.target.name,
            "results": results,
            "notTimed": failures,
        }
        click.echo(json.dumps(document, indent=2))
    elif measurements:
        click.echo(f"{library.device.name}, target {library.target.name}")
        print_table(_HEADINGS, [_row(measurement, all_variants) for measurement in measurements])
    if failures:
        raise KernelcError("\n".join(f"{failure['case']} was not timed: {failure['error']}" for failure in failures))


_HEADINGS = ("op", "case", "variant", ">passes", ">time", ">bandwidth", ">compute", ">ceiling", ">share")


def _row(measurement: Measurement, mark_winner: bool) -> tuple[str, ...]:
    work = measurement.work
    return (
        measurement.op.removeprefix("ai.onnx."),
        measurement.case,
        measurement.variant + " *" * (mark_winner and measurement.is_winner),
        str(measurement.passes),
        f"{measurement.timing.seconds * 1e6:,.1f} us",
        _rate(measurement.rate(work.bytes), "B"),
        _rate(measurement.rate(work.flops), "FLOP"),
        _rate(measurement.flop_rate, "FLOP") if measurement.is_compute_bound else _rate(measurement.copy_rate, "B"),
        f"{measurement.share_of_ceiling:.0%}",
    )


def _rate(amount: float, unit: str) -> str:
    if not amount:
        return "-"
    return f"{amount / 1e12:.2f} T{unit}/s" if amount >= 1e12 else f"{amount / 1e9:.1f} G{unit}/s"
