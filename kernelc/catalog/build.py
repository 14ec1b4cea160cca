"""`kernelc build`: compile each op that the cache lacks, and assemble the catalog's files."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .. import __version__
from ..diagnostics import Code, Diagnostic, Report
from ..manifest.digests import verify_digests
from ..planning.errors import KernelcError
from ..planning.targets import DEFAULT_LIMITS, by_capability, default_target
from ..shader.processes import map_with_validator
from ..shader.validation import validator_versions
from .browser import browser_files
from .cache import BuildCache
from .compiled import BuildOptions, CompiledOp
from .format import INDEX, PACKAGE, VERSION, digest, file_stem, to_json
from .python.package import package_files

if TYPE_CHECKING:
    from ..shader.validation import Validator


class Build(NamedTuple):
    files: dict[str, bytes]
    """By path within the output folder; give them to `publish`."""
    ops: list[CompiledOp]
    cached: int
    """How many of the ops came from the cache."""
    validators: dict[str, str]
    warnings: list[Diagnostic]


def build(
    manifests: Sequence[Path],
    options: BuildOptions,
    jobs: int = 1,
    use_cache: bool = True,
    progress: Callable[[int, int], None] = lambda _done, _total: None,
) -> Build:
    """Raises CompileError with the faults of every op. Writes nothing but the cache."""
    report, validators = Report(), validator_versions(options.validators)
    cache = BuildCache(options, validators) if use_cache else None
    compiled = {path: found for path in manifests if cache and (found := cache.get(path))}
    cached = len(compiled)
    if stale := [path for path in manifests if path not in compiled]:
        progress(cached, len(manifests))
        for path, op in map_with_validator(partial(_compile, options), stale, options.validators, jobs):
            compiled[path] = op
            progress(len(compiled), len(manifests))
            if cache and op.sources:
                cache.put(path, op)
        if cache:
            cache.drop_old_entries()
    homes: dict[str, Path] = {}
    for path in manifests:
        verify_digests(path, report)
        report.extend(compiled[path].diagnostics)
        if (home := homes.setdefault(compiled[path].id, path)) != path:
            report.error(Code.DUPLICATE_NAME, f"{compiled[path].id} is defined twice, in {home} and {path}", None)
    report.raise_if_failed()
    ops = sorted((op for op in compiled.values() if op.variants), key=lambda op: op.id)
    if manifests and not ops:
        raise KernelcError("none of the ops takes the dtypes that were asked for")
    _check_requests(ops, options, report)
    report.raise_if_failed()
    return Build(_files(ops, options, validators), ops, cached, validators, list(report))


def _compile(options: BuildOptions, path: Path, validator: Validator) -> CompiledOp:
    from .compiler import compile_op

    return compile_op(path, options, validator)


def _check_requests(ops: Sequence[CompiledOp], options: BuildOptions, report: Report) -> None:
    """Something that was asked for by name must not be dropped in silence."""
    for position, request in enumerate(options.requests):
        refusals = [op.refusals[position] for op in ops if position in op.refusals]
        if all(refusals):
            notes = [str(refusal) for refusal in refusals[:3]] or [f"{request.op} is not in this build"]
            report.error(Code.REQUEST_REFUSED, "no op accepts this request", request.span, *notes)
    if options.shorthand.shapes and all(op.refusals.get(-1) for op in ops):
        notes = [str(op.refusals[-1]) for op in ops[:3]]
        report.error(Code.REQUEST_REFUSED, "no op accepts the shapes given with `--shape`", None, *notes)


def _files(ops: Sequence[CompiledOp], options: BuildOptions, validators: dict[str, str]) -> dict[str, bytes]:
    # One copy of the modules serves both catalogs, and the Python package can be shipped alone.
    modules = f"{PACKAGE}/wgsl" if "python" in options.emit else "wgsl"
    files = {f"{modules}/{name}.wgsl": text for op in ops for name, text in op.modules.items()}
    if "python" in options.emit:
        files |= package_files([op.id for op in ops], options.targets, validators)
        files |= {name: data for op in ops for name, data in op.python.items()}
    if "json" in options.emit:
        entries = {op.id: {"file": f"ops/{file_stem(op.id)}.json", "sha256": digest(op.document)} for op in ops}
        index = {
            "version": VERSION,
            "generator": f"kernelc {__version__}",
            "validators": validators,
            "targets": [{"name": target.name, **target.describe()} for target in by_capability(options.targets)],
            "defaultTarget": default_target(options.targets).name,
            "defaultLimits": DEFAULT_LIMITS,
            "modules": modules,
            "ops": entries,
        }
        files[INDEX] = to_json(index, indent=1)
        files |= {entries[op.id]["file"]: op.document for op in ops}
        files |= browser_files()
    return files
