"""`kernelc tune`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..diagnostics.diagnostic import printable
from ..planning.values import show
from . import device_options, options
from .output import counted, progress
from .tables import print_table

if TYPE_CHECKING:
    from ..bench.tune import Candidate, Outcome
    from ..specialize.shorthand import Shorthand

_SHOWN = 8


@click.command()
@click.argument("ops", metavar="[OP]...", nargs=-1, shell_complete=options.complete_op)
@click.option(
    "-o",
    "--out",
    "destination",
    type=options.NEW_FILE,
    default="tuning.json",
    help="The tuning file to write or add to. Default: tuning.json.",
)
@options.request(options.variant, options.tunables)
@click.option("--requests", type=options.FILE, help="A JSON file of requests to tune.")
@click.option("--limit", type=click.IntRange(min=1), default=64, help="Settings to try for each case. Default: 64.")
@device_options.presets
@device_options.source()
def command(
    ops: tuple[str, ...],
    destination: Path,
    shorthand: Shorthand,
    requests: Path | None,
    limit: int,
    presets: tuple[str, ...],
    source: device_options.Source,
) -> None:
    """Find the fastest variant and tunables of OP on this device, for `build --tuning`.

    It searches the tunableSpace of the op's bench.json, to which `--tunable NAME=1,2,4` adds, for the
    given shapes or else that file's cases. A candidate whose output is wrong is rejected.

    \b
    kernelc tune MatMul --shape 128,384 --shape 384,1536 -o tuning.json
    """
    from ..bench.cases import read_bench_file, with_bench_data
    from ..bench.tune import Tuner, tunable_space
    from ..shader.validation import Validator, choose_validators
    from ..specialize.tuning import read_tuning, write_tuning
    from ..testing.variants import plan_request

    choices = {choice.subject: choice for choice in read_tuning(destination)} if destination.exists() else {}
    source, ops = source.with_paths_among(ops)
    library = source.open()
    untuned = shorthand._replace(tunables=())
    with Validator(choose_validators()) as validator:
        for op, written in device_options.cases_to_time(library, source, ops, untuned, presets, requests):
            manifest = source.manifest_paths()[op]
            space = tunable_space(manifest, read_bench_file(manifest).tunable_space, dict(shorthand.tunables))
            plan_request(library, op, written.request, library.target)
            tuner = Tuner(library, with_bench_data(written, library.signature(op)), validator, shorthand.variant)
            with progress(f"Tuning {written.name}") as advance:
                outcome = tuner.tune(space, limit, advance)
            _print_outcome(f"{op} {written.name}", outcome)
            choices.pop(outcome.choice.subject, None)
            if outcome.beats_default:
                choices[outcome.choice.subject] = outcome.choice
            # After each case, so that an interrupted search keeps what it has found.
            write_tuning(destination, choices.values())
    click.echo(f"{destination} holds {counted(len(choices), 'choice')}; use it with `kernelc build --tuning`.")


def _print_outcome(title: str, outcome: Outcome) -> None:
    default, rejected = outcome.default, [each for each in outcome.candidates if each.rejection]
    tried = f"{counted(len(outcome.candidates), 'candidate')}, {len(rejected)} rejected"
    click.echo(f"{title}: {tried}; outputs compared with {outcome.compared_with}")
    accepted = [each for each in outcome.candidates if not each.rejection]
    rows = [
        (
            each.variant,
            _settings(each),
            f"{each.seconds * 1e6:,.1f} us",
            "-" if default.rejection or not each.seconds else f"{default.seconds / each.seconds:.2f}x",
            "default" if each is default else "chosen" if rank == 0 and outcome.beats_default else "",
        )
        for rank, each in enumerate(accepted)
        if rank < _SHOWN or each is default
    ]
    print_table(("variant", "tunables", ">time", ">speed-up", ""), rows)
    for each in rejected[:_SHOWN]:
        click.echo(printable(f"rejected {each.variant} {_settings(each)}: {each.rejection.splitlines()[0]}"))
    click.echo()


def _settings(candidate: Candidate) -> str:
    return " ".join(f"{name}={show(value)}" for name, value in candidate.tunables.items()) or "-"
