"""`kernelc test`."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..diagnostics.diagnostic import printable
from ..manifest.discovery import default_manifests, manifests_by_id
from ..planning.catalog import find_op
from ..planning.dtypes import DTYPES
from ..workers import usable_cores
from . import device_options, options
from .output import counted, styled

if TYPE_CHECKING:
    from ..testing.suite import OpReport, Result

_MOST_JOBS = 8
_SHOWN_CASES = 5
_SHOWN_DETAILS = 4
_COLORS = {"passed": "green", "failed": "red", "unverified": "yellow", "not run": "yellow"}


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=options.FILE_OR_FOLDER)
@options.ops
@click.option(
    "--dtype",
    "dtypes",
    multiple=True,
    type=click.Choice(DTYPES),
    metavar="DTYPE",
    help="Only cases with such an input.",
)
@click.option("--no-search", is_flag=True, help="Run only the cases of test.json.")
@click.option(
    "--max-elements",
    type=click.IntRange(min=0),
    default=2**22,
    show_default=True,
    help="The largest request of the search, over all its tensors.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="For the random data.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=120,
    show_default=True,
    help="Seconds for a case.",
)
@click.option("--strict", is_flag=True, help="Also fail for a case that is unverified or not run.")
@click.option("-v", "--verbose", is_flag=True, help="List every case.")
@options.templates
@device_options.adapter
@options.jobs
@device_options.output_format
def command(
    paths: tuple[Path, ...],
    ops: tuple[str, ...],
    dtypes: tuple[str, ...],
    no_search: bool,
    max_elements: int,
    seed: int,
    timeout: float,
    strict: bool,
    verbose: bool,
    templates: tuple[Path, ...],
    adapter: str | None,
    jobs: int | None,
    output_format: str,
) -> None:
    """Run every eligible variant of the ops under PATH on this device.

    The cases are those of each test.json, and the requests that `check` finds, with random data. Outputs
    start as poison and have guard regions. Expected values come from the case, else from ONNX's
    reference evaluator, else from agreement between variants.
    """
    from ..testing.parallel import Setup, open_device, run_ops
    from ..testing.suite import Settings
    from ..testing.verdict import Status

    paths = paths or (default_manifests(),)
    manifests = manifests_by_id(paths)
    ids = list(dict.fromkeys(find_op(op, manifests) for op in ops)) or list(manifests)
    device = open_device(adapter)
    click.echo(f"Testing {counted(len(ids), 'op')} on {device.name}", err=True)
    setup = Setup(paths, templates, adapter, Settings(not no_search, max_elements, dtypes, seed, timeout))
    reports = []
    for report in run_ops(setup, ids, jobs or min(usable_cores(), _MOST_JOBS)):
        reports.append(report)
        if output_format == "text":
            _print_op(report, manifests[report.op], verbose)
    totals = {status: sum(report.count(status) for report in reports) for status in Status}
    broken = sum(bool(report.error) for report in reports)
    if output_format == "json":
        document = {"device": device.name, "summary": totals, "ops": [report.as_json() for report in reports]}
        click.echo(json.dumps(document, indent=2))
    else:
        _print_summary(reports, broken)
    ran = totals[Status.PASSED] + totals[Status.UNVERIFIED]
    doubtful = totals[Status.UNVERIFIED] + totals[Status.NOT_RUN]
    if broken or totals[Status.FAILED] or not ran or (strict and doubtful):
        raise SystemExit(1)


def _tally(results: list[Result]) -> str:
    counts = Counter(result.verdict.status.value for result in results)
    return (
        ", ".join(styled(f"{counts[status]:,} {status}", color) for status, color in _COLORS.items() if counts[status])
        or "no cases"
    )


def _sources(results: list[Result]) -> str:
    counts = Counter(oracle.value for result in results for oracle in result.verdict.oracles)
    return ", ".join(f"{oracle} ({count:,})" for oracle, count in counts.most_common())


def _print_op(report: OpReport, manifest: Path, verbose: bool) -> None:
    sources = _sources(report.results)
    click.echo(
        f"{styled(printable(report.op), bold=True)}: {_tally(report.results)}{'; against ' * bool(sources)}{sources}"
    )
    if report.error:
        click.echo(_indented(report.error, 2))
    elif report.variants_not_run:
        click.echo(f"  no case reached {', '.join(report.variants_not_run)}")
    failed = [result for result in report.results if result.verdict.status == "failed"]
    for result in report.results if verbose else failed[:_SHOWN_CASES]:
        _print_case(report.op, manifest, result, verbose)
    if not verbose:
        if len(failed) > _SHOWN_CASES:
            click.echo(f"  and {len(failed) - _SHOWN_CASES:,} more; -v lists them")
        doubtful = [each.verdict for each in report.results if each.verdict.status in ("unverified", "not run")]
        for (status, reason), count in Counter((each.status, each.details[0]) for each in doubtful).most_common(3):
            click.echo(printable(f"  {count:,} {status}: {reason}"))


def _print_case(op: str, manifest: Path, result: Result, verbose: bool) -> None:
    verdict = result.verdict
    facts = [result.place, ", ".join(verdict.variants), *(f"against {oracle}" for oracle in verdict.oracles)]
    label = styled(verdict.status, _COLORS[verdict.status])
    click.echo(f"  {label} " + printable("; ".join(filter(None, [result.name, *facts]))))
    for detail in verdict.details if verbose else verdict.details[:_SHOWN_DETAILS]:
        click.echo(_indented(detail, 4))
    if verdict.status == "failed":
        click.echo(_indented(result.request.explain_command(op, manifest), 4))


def _print_summary(reports: list[OpReport], broken: int) -> None:
    results = [result for report in reports for result in report.results]
    variants = sum(len(report.variants) for report in reports)
    run = variants - sum(len(report.variants_not_run) for report in reports)
    click.echo(f"\n{_tally(results)}; {run:,} of {counted(variants, 'variant')} run.")
    if sources := _sources(results):
        click.echo(f"Expected values came from {sources}.")
    if broken:
        click.echo(styled(f"{counted(broken, 'op')} could not be tested.", "red"))


def _indented(text: str, width: int) -> str:
    return "\n".join(" " * width + printable(line) for line in text.split("\n"))
