"""Options of the commands that run ops on a device."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from ..manifest.discovery import default_manifests, manifests_by_id
from ..planning.errors import KernelcError, PlanError
from . import options

if TYPE_CHECKING:
    from ..runtime import Library
    from ..specialize.request import Request
    from ..specialize.shorthand import Shorthand
    from ..testing.case_files import WrittenCase

Decorator = Callable[[options.Command], options.Command]

catalog = click.option("--catalog", type=options.FOLDER, help="Use this output of `kernelc build`.")
presets = click.option(
    "--preset", "presets", multiple=True, metavar="NAME", help="Only bench.json cases of this preset."
)
adapter = click.option("--adapter", metavar="NAME", help="Part of the adapter's name. Default: the best one.")
output_format = click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text")


class Source(NamedTuple):
    """Where the ops come from, and where they run."""

    manifests: Path | None = None
    templates: tuple[Path, ...] = ()
    catalog: Path | None = None
    tuning: Path | None = None
    target: str | None = None
    adapter: str | None = None

    def with_paths_among(self, ops: tuple[str, ...]) -> tuple[Source, tuple[str, ...]]:
        """A lone OP may be a path instead, which stands for all the ops there."""
        if len(ops) == 1 and not self.manifests and Path(ops[0]).exists():
            return self._replace(manifests=Path(ops[0])), ()
        return self, ops

    def manifest_paths(self) -> dict[str, Path]:
        return manifests_by_id([self.manifests or default_manifests()])

    def check_tunables(self, op: str, shorthand: Shorthand) -> None:
        if shorthand.tunables and not self.catalog:
            from ..manifest.loader import require_tunables

            require_tunables(self.manifest_paths()[op], dict(shorthand.tunables))

    def open(self) -> Library:
        from ..runtime import Device, Library

        device = Device(self.adapter) if self.adapter else None
        if self.catalog:
            from ..catalog import open_catalog

            if self.tuning:
                raise click.UsageError("--tuning does not change a built catalog; give it to `kernelc build`")
            return Library(open_catalog(self.catalog), device, self.target)
        from ..catalog.on_demand import OnDemandCatalog
        from ..specialize.targets import parse_targets
        from ..specialize.tuning import read_tuning

        targets = parse_targets([self.target] if self.target else ())
        tuned = read_tuning(self.tuning) if self.tuning else ()
        return Library(OnDemandCatalog([self.manifests or default_manifests()], self.templates, targets, tuned), device)


def source(*extra: Decorator) -> Decorator:
    """The options that fill a `Source`, passed as `source`. `extra` may be `catalog` and `options.tuning`."""
    target = click.option("--target", metavar="TARGET", help="Default: the best one that the device satisfies.")
    declared = (options.manifests, options.templates, *extra, target, adapter)

    def decorate(command: options.Command) -> options.Command:
        @wraps(command)
        def with_source(**values: Any) -> Any:
            given = {name: values.pop(name) for name in Source._fields if name in values}
            return command(source=Source(**given), **values)

        decorated: options.Command = with_source
        return reduce(lambda function, option: option(function), reversed(declared), decorated)

    return decorate


def cases_to_time(
    library: Library,
    source: Source,
    ops: tuple[str, ...],
    shorthand: Shorthand,
    presets: tuple[str, ...],
    request_file: Path | None = None,
) -> list[tuple[str, WrittenCase]]:
    """By op id: the requests of the file or the command line, or else the cases of each `bench.json`."""
    from ..bench.cases import read_bench_file
    from ..specialize.request import read_requests
    from ..testing.case_files import WrittenCase

    ids = [library.signature(op).id for op in ops]
    if not ids and len(library.ops) == 1:
        ids = list(library.ops)
    for op in ids:
        source.check_tunables(op, shorthand)
    if request_file:
        requests, _ = read_requests(request_file)
        if not ids and not all(request.op for request in requests):
            raise click.UsageError("name an OP, or give each request an `op`")
        return [
            (op, WrittenCase(request))
            for request in requests
            for op in ([library.signature(request.op).id] if request.op else ids)
            if not ops or op in ids
        ]
    if shorthand.shapes:
        if not ids:
            raise click.UsageError("--shape needs an OP")
        return [(op, WrittenCase(request)) for op in ids for request in _spelt_requests(library, op, shorthand)]
    options.require_shapes(shorthand)
    paths, dtypes = source.manifest_paths(), {dtype for _, dtype in shorthand.dtypes}
    pins: dict[str, Any] = {"variant": shorthand.variant, "tunables": dict(shorthand.tunables)}
    cases = [
        (op, replace(case, request=case.request._replace(**{key: pin for key, pin in pins.items() if pin})))
        for op in ids or library.ops
        for case in (read_bench_file(paths[op]).cases if op in paths else ())
        if (not presets or case.get("preset") in presets)
        and (not dtypes or dtypes & {dtype for dtype, _ in case.request.inputs.values()})
    ]
    if not cases:
        raise KernelcError(
            f"no bench.json has a matching case{' for ' * bool(ids)}{', '.join(ids)}; give shapes with --shape"
        )
    return cases


def _spelt_requests(library: Library, op: str, shorthand: Shorthand) -> list[Request]:
    """For each set of shapes, the request in each dtype that was named, or else in the first that the op accepts."""
    from ..testing.variants import plan_request

    signature = library.signature(op)
    named = tuple(entry for entry in shorthand.dtypes if entry[0])
    alternatives = [(*named, entry) for entry in shorthand.dtypes if not entry[0]] or [named]
    requests = []
    for shapes in shorthand.shape_sets(signature):
        for dtypes in alternatives:
            refusals = []
            for request in shorthand._replace(dtypes=dtypes).candidates(signature, shapes):
                try:
                    plan_request(library, op, request, library.target)
                except PlanError as error:
                    refusals.append(error)
                else:
                    requests.append(request)
                    break
            else:
                raise refusals[0]
    return requests
