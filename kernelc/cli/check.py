"""`kernelc check`."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..diagnostics import Code, Diagnostic, Report, Severity
from ..diagnostics.diagnostic import printable
from . import options
from .output import counted, print_diagnostics, progress, styled

if TYPE_CHECKING:
    from ..check.op import CheckedOp


@click.command()
@options.paths
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "github", "sarif"], case_sensitive=False),
    default="text",
    help="`github` prints workflow annotations. Default: text.",
)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--no-shaders", is_flag=True, help="Check the manifests alone; no template is needed.")
@click.option("--coverage", is_flag=True, help="Report the variants, dtypes and template branches that were reached.")
@options.ops
@options.targets
@options.templates
@options.validators
@options.jobs
def command(
    paths: Sequence[Path],
    output_format: str,
    strict: bool,
    no_shaders: bool,
    coverage: bool,
    ops: Sequence[str],
    targets: Sequence[str],
    templates: Sequence[Path],
    validators: Sequence[str],
    jobs: int | None,
) -> None:
    """Find faults in manifests and their shaders.

    It needs no test cases and no GPU: it searches for requests that reach each variant, and validates what they render.
    """
    from ..check.op import CheckOptions, check_op
    from ..manifest.discovery import find_manifests
    from ..shader.processes import map_with_validator
    from ..shader.validation import choose_validators
    from ..specialize.targets import parse_targets
    from ..workers import usable_cores

    manifests = find_manifests(paths, ops)
    chosen = () if no_shaders else choose_validators(validators)
    work = partial(check_op, CheckOptions(parse_targets(targets), not targets, templates, not no_shaders, coverage))
    results = {}
    with progress("Checking") as advance:
        for path, result in map_with_validator(work, manifests, chosen, jobs or usable_cores()):
            results[path] = result
            advance(len(results), len(manifests))
    checked = {path: results[path] for path in manifests}
    diagnostics = _gathered(checked)
    _print(diagnostics, list(checked.values()), output_format, coverage)
    click.echo(_summary(diagnostics, list(checked.values()), chosen), err=output_format != "text")
    if any(strict or found.severity is Severity.ERROR for found in diagnostics):
        raise click.exceptions.Exit(1)


def _gathered(checked: dict[Path, CheckedOp]) -> list[Diagnostic]:
    """Op by op in the order of their files, and a fault in a shared file once."""
    report, homes = Report(), dict[str, Path]()
    for path, op in checked.items():
        report.extend(sorted(op.diagnostics, key=lambda d: (d.span.source.name, d.span.start) if d.span else ("", 0)))
        if op.coverage and (home := homes.setdefault(op.coverage.op, path)) != path:
            report.warning(Code.DUPLICATE_NAME, f"{op.coverage.op} is defined twice, in {home} and {path}", None)
    return list(report)


def _print(diagnostics: list[Diagnostic], checked: list[CheckedOp], output_format: str, with_coverage: bool) -> None:
    from ..check.coverage import coverage_json, coverage_text
    from ..check.formats import github_annotation, sarif_log

    coverages = [op.coverage for op in checked if op.coverage]
    if output_format == "json":
        extra = {"coverage": coverage_json(coverages)} if with_coverage else {}
        click.echo(json.dumps({"diagnostics": [found.as_json() for found in diagnostics], **extra}, indent=2))
        return
    if output_format == "sarif":
        click.echo(json.dumps(sarif_log(diagnostics), indent=2))
    elif output_format == "github":
        for found in diagnostics:
            click.echo(github_annotation(found))
    else:
        print_diagnostics(diagnostics, err=False)
    for line in coverage_text(coverages) if with_coverage else ():
        click.echo(printable(line), err=output_format != "text")


def _summary(diagnostics: list[Diagnostic], checked: list[CheckedOp], validators: Sequence[str]) -> str:
    from ..shader.validation import unchecked_note

    errors = sum(found.severity is Severity.ERROR for found in diagnostics)
    verdict = f"{counted(errors, 'error')}, {counted(len(diagnostics) - errors, 'warning')}"
    color = "red" if errors else "yellow" if diagnostics else "green"
    variants = [dtypes for op in checked if op.coverage for dtypes in op.coverage.dtypes.values()]
    facts = [f"{sum(map(bool, variants))} of {counted(len(variants), 'variant')} reached"]
    if validators:
        facts.append(f"{counted(sum(op.modules for op in checked), 'module')} passed {' and '.join(validators)}")
    lines = [f"Checked {counted(len(checked), 'op')}: {styled(verdict, color, bold=True)}; {', '.join(facts)}."]
    if stopped := sum(op.coverage is None for op in checked):
        lines.append(f"Not checked: the variants and shaders of {counted(stopped, 'op')}. Fix the errors above first.")
    note = (
        unchecked_note(validators) if validators else "Not checked: shaders. To check them, leave out `--no-shaders`."
    )
    return "\n".join(filter(None, [*lines, note]))
