"""The `kernelc` command."""

import os
import sys
from importlib import import_module
from typing import Any

import click

from .. import KernelcError, __version__
from ..garbage import collect_garbage_rarely

COMMANDS = {
    "build": "Compile manifests into a catalog.",
    "check": "Find faults in manifests and their shaders.",
    "explain": "Show how a request is planned, and why.",
    "run": "Run an op on NumPy files.",
    "test": "Run every variant on this device and compare the results.",
    "bench": "Time an op or a model on this device.",
    "tune": "Find the fastest variant and tunables for given shapes.",
    "list": "List ops with their dtypes and variants.",
    "new": "Start a new op.",
    "pack": "Flatten ops into standard packages.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__package__}.{cmd_name}").command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # From the table, so that `--help` imports none of them.
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("\ninterrupted", err=True)
            ctx.exit(130)
        except BrokenPipeError:
            raise  # click ends quietly.
        except (KernelcError, OSError) as error:
            from .output import print_error

            print_error(error)
            ctx.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="kernelc")
def cli() -> None:
    """An ahead-of-time compiler for WebGPU kernels."""


def main() -> None:
    collect_garbage_rarely()
    # Python gives None for a stream that was closed before it started.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    cli(prog_name="kernelc")
