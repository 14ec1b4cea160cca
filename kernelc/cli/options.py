"""Options that several commands share."""

from collections.abc import Callable
from contextlib import suppress
from functools import reduce, wraps
from pathlib import Path
from typing import Any

import click

from ..planning.dtypes import DTYPES
from ..planning.errors import KernelcError
from ..specialize.shorthand import Shorthand, parse_dtype, parse_shape, parse_value

Command = Callable[..., Any]
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)


class _Named(click.ParamType):  # type: ignore[type-arg]
    """`NAME=VALUE`, as a pair. Unless `required`, the name may be left out."""

    def __init__(self, name: str, parse: Callable[[str], Any], required: bool) -> None:
        self.name = name
        self._parse = parse
        self._required = required

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        name, equals, text = value.partition("=")
        if self._required and not equals:
            self.fail(f"expected NAME=VALUE, not `{value}`", param, ctx)
        try:
            return (name.strip(), self._parse(text.strip())) if equals else (None, self._parse(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


def complete_op(context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from ..manifest.discovery import default_manifests, survey

    paths = context.params.get("paths") or [context.params.get("manifests") or default_manifests()]
    names: set[str] = set()
    with suppress(KernelcError):
        names.update(found.name for found in survey(paths))
    return sorted(name for name in names if name.lower().startswith(typed.lower()))


def _complete_dtype(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    return [dtype for dtype in DTYPES if dtype.startswith(typed)]


_SHAPE = _Named("[PORT=]SHAPE", parse_shape, required=False)
_DTYPE = _Named("[PORT=]DTYPE", parse_dtype, required=False)
_VALUE = _Named("NAME=VALUE", parse_value, required=True)

paths = click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=FILE_OR_FOLDER)
ops = click.option(
    "--op", "ops", multiple=True, metavar="NAME", shell_complete=complete_op, help="Only this op. May be repeated."
)
manifests = click.option(
    "--manifests", type=FILE_OR_FOLDER, help="Where the op is. Default: ./manifests, else the bundled library."
)
templates = click.option("--templates", multiple=True, type=FOLDER, help="Another folder to find templates in.")
targets = click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="TARGET",
    help="`default`, features joined by `+`, or a JSON device. Default: default, shader-f16 and shader-f16+subgroups.",
)
validators = click.option(
    "--validator",
    "validators",
    multiple=True,
    type=click.Choice(["naga", "tint"], case_sensitive=False),
    help="Default: naga, and Tint if it is installed.",
)
jobs = click.option("-j", "--jobs", type=click.IntRange(min=1), help="Processes to use. Default: one for each core.")
tuning = click.option("--tuning", type=FILE, help="A file from `kernelc tune`.")
attrs = click.option("--attr", "attrs", multiple=True, type=_VALUE, help="An attribute, such as fmod=1 or axes=[0,2].")
args = click.option("--arg", "args", multiple=True, type=_VALUE, help="A scalar arg.")
variant = click.option("--variant", metavar="ID", help="Pin a variant.")
tunables = click.option("--tunable", "tunables", multiple=True, type=_VALUE, help="Override a tunable.")


def require_shapes(shorthand: Shorthand) -> None:
    if not shorthand.shapes and (shorthand.attrs or shorthand.args or shorthand.outputs):
        raise click.UsageError("--attr, --arg and --output need --shape")


def request(*extra: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """The options that spell a request, passed as one `shorthand`. `extra` may be `variant` and `tunables`."""
    options = (
        click.option("--shape", "shapes", multiple=True, type=_SHAPE, help="2,3,4 or 2x3x4; [] is a scalar."),
        click.option(
            "--dtype",
            "dtypes",
            multiple=True,
            type=_DTYPE,
            shell_complete=_complete_dtype,
            help="For one port, or for all that allow it.",
        ),
        attrs,
        args,
        click.option("--output", "outputs", multiple=True, metavar="PORT", help="Ask for an optional output."),
        *extra,
    )

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_shorthand(**values: Any) -> Any:
            spelt = {name: values.pop(name) for name in Shorthand._fields if name in values}
            return command(shorthand=Shorthand(**spelt), **values)

        decorated: Command = with_shorthand
        return reduce(lambda function, option: option(function), reversed(options), decorated)

    return decorate
