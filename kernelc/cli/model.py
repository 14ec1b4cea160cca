"""What `--model` makes `build`, `explain` and `bench` do."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from ..planning.errors import KernelcError
from . import options
from .output import counted
from .tables import print_table

if TYPE_CHECKING:
    from ..catalog.compiled import BuildOptions
    from ..planning.catalog import Catalog
    from ..planning.targets import Target
    from ..runtime import Library

Dims = dict[str, list[int]]


def _parse_dims(_context: click.Context, _option: click.Parameter, texts: Sequence[str]) -> Dims:
    dims: Dims = {}
    for text in texts:
        name, _, sizes = text.rpartition("=")
        if not name or not all(size.isdecimal() and len(size) < 11 for size in sizes.split(",")):
            raise click.BadParameter(f"expected NAME=SIZE, such as batch_size=1, not `{text}`")
        dims.setdefault(name, []).extend(map(int, sizes.split(",")))
    return dims


path = click.option("--model", "model_path", type=options.FILE, help="An ONNX model.")
dims = click.option(
    "--dim", "dims", multiple=True, metavar="NAME=SIZE", callback=_parse_dims, help="A size of the model; repeatable."
)


def check_usage(model_path: Path | None, dims: Dims, **others: object) -> None:
    """`others` is what makes no sense beside a model, by what to call it."""
    if dims and not model_path:
        raise click.UsageError("--dim needs --model")
    if model_path and (given := [name for name, value in others.items() if value]):
        raise click.UsageError(f"--model cannot be combined with {given[0].replace('_', ' ')}")
    if model_path and not all(map(find_spec, ("onnx", "onnx_ir", "onnxscript"))):
        raise KernelcError("--model needs the onnx extra: pip install '.[onnx]' in a kernelc checkout")


class ModelBuild(NamedTuple):
    manifests: list[Path]
    settings: BuildOptions
    files: dict[str, bytes]
    """To publish beside the catalog's."""
    summary: list[str]


def for_build(path: Path, dims: Dims, paths: Sequence[Path], settings: BuildOptions) -> ModelBuild:
    from ..catalog.on_demand import OnDemandCatalog
    from ..onnx.build import model_files, model_requests
    from ..onnx.compiler import compile_sizes
    from ..onnx.report import describe

    catalog = OnDemandCatalog(paths, settings.templates, settings.targets, settings.tuned)
    programs = compile_sizes(path, dims, catalog, settings.targets)
    requests, used = model_requests(programs), {program.target for program in programs}
    targets = tuple(target for target in settings.targets if target in used)
    reports = [describe(program) for program in programs if program.target is programs[0].target]
    return ModelBuild(
        [catalog.manifests[op] for op in sorted({str(request.op) for request in requests})],
        settings._replace(targets=targets, requests=requests, only_requested=True),
        model_files(programs),
        [f"{_sizes(report)}: {_memory(report)}" for report in reports],
    )


def explain(path: Path, dims: Dims, catalog: Catalog, target: Target, as_data: bool, wgsl: bool) -> None:
    from ..onnx.compiler import compile_sizes
    from ..onnx.report import describe

    programs = compile_sizes(path, dims, catalog, [target])
    reports = [describe(program, wgsl) for program in programs]
    if as_data:
        click.echo(json.dumps(reports, indent=2))
        return
    for position, report in enumerate(reports):
        click.echo("\n" * bool(position) + _heading(report))
        rows = [
            (
                *_identity(node),
                " ".join("x".join(map(str, grid)) for grid in node["dispatches"]),
                ", ".join(f"{out['dtype']} {out['shape']} in {out['place']}" for out in node["outputs"]),
                _amount(node["bytes"]),
                _amount(node["scratchBytes"]),
            )
            for node in report["nodes"]
        ]
        print_table(("node", "op", "variant", "dispatch", "outputs", ">memory", ">scratch"), rows)
        click.echo(_memory(report))
        for text in dict.fromkeys(text for node in report["nodes"] for text in node.get("wgsl", ())):
            click.echo(f"\n{text}")


def bench(path: Path, dims: Dims, library: Library, as_data: bool) -> None:
    from ..bench.model import time_programs
    from ..onnx.compiler import compile_sizes

    reports = time_programs(compile_sizes(path, dims, library.catalog, [library.target]), library.device)
    if as_data:
        click.echo(json.dumps({"device": library.device.name, "results": reports}, indent=2))
        return
    for position, report in enumerate(reports):
        click.echo("\n" * bool(position) + f"{library.device.name}, {_heading(report)}")
        timed = [node for node in report["nodes"] if node["dispatches"]]
        total = sum(node["seconds"] for node in timed) or 1
        rows = [
            (*_identity(node), str(node["outputs"][0]["shape"]), _time(node), f"{node['seconds'] / total:.1%}")
            for node in timed
        ]
        print_table(("node", "op", "variant", "output", ">time", ">share"), rows)
        click.echo(f"The whole model, in one submission: {_time(report)}")


def _memory(report: dict[str, Any]) -> str:
    return (
        f"{counted(sum(len(node['dispatches']) for node in report['nodes']), 'kernel')}, "
        f"{_amount(report['weightBytes'])} of weights, "
        f"{_amount(report['bufferBytes'])} in {counted(report['buffers'], 'buffer')} "
        f"({_amount(report['bytesWithoutReuse'])} without reuse)"
    )


def _sizes(report: dict[str, Any]) -> str:
    return " ".join(f"{name}={size}" for name, size in report["dims"].items()) or "fixed sizes"


def _heading(report: dict[str, Any]) -> str:
    return f"target {report['target']}, {_sizes(report)}"


def _identity(node: dict[str, Any]) -> tuple[str, str, str]:
    op = "+".join([node["op"].removeprefix("ai.onnx."), *filter(None, [node["attrs"].get("activation")])])
    return node["name"], op, node["variant"] or "(view)"


def _time(entry: dict[str, Any]) -> str:
    return f"{entry['seconds'] * 1e6:,.1f} us"


def _amount(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB" if size >= 1e3 else f"{size} B"
