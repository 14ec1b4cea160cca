"""What goes into compiling one op and what comes out. Light to import, for builds with nothing to compile."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..diagnostics import Diagnostic
from ..planning.targets import Target
from ..specialize.request import Request
from ..specialize.shorthand import Shorthand

if TYPE_CHECKING:
    from ..specialize.tuning import TunedChoice


class BuildOptions(NamedTuple):
    targets: tuple[Target, ...]
    validators: tuple[str, ...]
    emit: tuple[str, ...] = ("json", "python")
    templates: tuple[Path, ...] = ()
    shorthand: Shorthand = Shorthand()
    """Shapes to build for, and the dtypes to keep."""
    requests: tuple[Request, ...] = ()
    """Each is built for its `op`, or else for every op that accepts it."""
    tuned: tuple[TunedChoice, ...] = ()
    only_requested: bool = False
    """Build just what `requests` need, even of generic variants."""


class CompiledOp(NamedTuple):
    id: str
    diagnostics: tuple[Diagnostic, ...]
    sources: tuple[Path, ...] = ()
    """Every file that the result depends on, or would if it existed."""
    document: bytes = b""
    python: Mapping[str, bytes] = {}
    """Its files in the Python package, by path."""
    modules: Mapping[str, bytes] = {}
    variants: Mapping[str, bool] = {}
    """Whether each is generic. Empty if the op has none of the dtypes that were asked for."""
    refusals: Mapping[int, str | None] = {}
    """For each request that was tried, by position (-1 for the shorthand): why it was refused, or None."""
