"""Compiles one op, from its manifest to its files."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ..diagnostics import Code, CompileError, Report, Source, Span
from ..manifest.discovery import data_path, template_roots
from ..manifest.loader import load_manifest
from ..planning.errors import LimitError, PlanError
from ..planning.signature import Signature
from ..shader.specializer import Modules, Specializer
from ..shader.template import TemplateLoader
from ..shader.validation import Validator
from ..shader.wgsl import required_features
from ..specialize.lower import lower
from ..specialize.program import Program
from ..specialize.request import Request, read_cases, read_requests
from ..specialize.shorthand import Shorthand
from .compiled import BuildOptions, CompiledOp
from .document import write_program
from .format import file_stem, to_json
from .python.package import with_bytecode
from .python.planner import planner_source

DECLARED: dict[str, Callable[[Path], Iterable[Request]]] = {
    "requests": lambda path: read_requests(path)[0],
    "test": read_cases,
    "bench": read_cases,
}


def compile_op(path: Path, options: BuildOptions, validator: Validator) -> CompiledOp:
    """Faults come back as diagnostics, in which case the rest is empty."""
    report, compiled = Report(), None
    try:
        compiled = _compile(path, options, validator, report)
    except CompileError as error:
        report.extend(error.diagnostics)
    except LimitError as error:
        report.error(Code.LIMIT_EXCEEDED, str(error), Span(Source(path, "")))
    return CompiledOp(str(path), tuple(report)) if report.failed or not compiled else compiled


def _compile(path: Path, options: BuildOptions, validator: Validator, report: Report) -> CompiledOp | None:
    manifest = load_manifest(path, report)
    if manifest is None:
        return None
    dtypes = [dtype for port, dtype in options.shorthand.dtypes if port is None]
    program = lower(manifest, options.targets, report, dtypes=dtypes, tuned=options.tuned)
    roots = template_roots(path, options.templates)
    specializer = Specializer(program, TemplateLoader(roots), report)
    if report.failed:
        return None
    if dtypes and not any(dtype in allowed for dtype in dtypes for allowed in program.signature.types.values()):
        return CompiledOp(manifest.id, tuple(report), manifest.files)
    if not options.only_requested:
        specializer.add_generic()
        add_declared(specializer, path, report, quiet=bool(dtypes))
    refusals = _add_requested(specializer, options)
    modules = specializer.finish(validator)
    report.raise_if_failed()
    templates = {name for shader in specializer.shaders.values() for name, _ in shader.template.files}
    return CompiledOp(
        id=manifest.id,
        diagnostics=tuple(report),
        sources=(
            *manifest.files,
            *(data_path(path, kind) for kind in DECLARED),
            *(root / name for name in sorted(templates) for root in roots),
        ),
        document=_document(program, modules) if "json" in options.emit else b"",
        python=_python_files(program, modules) if "python" in options.emit else {},
        modules={name: text.encode() for name, text in modules.texts.items()},
        variants={variant.id: specializer.is_generic(variant) for variant in program.variants if not variant.tuned},
        refusals=refusals,
    )


def add_declared(specializer: Specializer, manifest: Path, report: Report, quiet: bool) -> None:
    for kind, read in DECLARED.items():
        path = data_path(manifest, kind)
        for request in read(path) if path.is_file() else ():
            # A test or benchmark may well be for another device, but requests.json is there to be built.
            if (refusal := specializer.add_request(request)) and kind == "requests" and not quiet:
                report.warning(Code.REQUEST_REFUSED, f"no target accepts this request: {refusal}", request.span)


def _add_requested(specializer: Specializer, options: BuildOptions) -> dict[int, str | None]:
    signature, refusals = specializer.program.signature, dict[int, str | None]()
    for position, request in enumerate(options.requests):
        if _is_for(request, signature):
            refusal = specializer.add_request(request)
            refusals[position] = str(refusal) if refusal else None
    for choice in options.tuned:
        if choice.op == signature.id:
            specializer.add_request(Request(choice.inputs, choice.attrs, choice.args, choice.outputs))
    if options.shorthand.shapes:
        refusals[-1] = _add_shapes(specializer, options.shorthand)
    return refusals


def _add_shapes(specializer: Specializer, shorthand: Shorthand) -> str | None:
    """For each dtype and constrained attribute that was left open. Gives the reason if some shapes fit none."""
    signature, refusal = specializer.program.signature, None
    try:
        for shapes in shorthand.shape_sets(signature):
            errors = list(map(specializer.add_request, shorthand.candidates(signature, shapes, vary_attrs=True)))
            refusal = refusal or (str(errors[0]) if all(errors) else None)
    except PlanError as error:
        return str(error)
    return refusal


def _is_for(request: Request, signature: Signature) -> bool:
    return request.op is None or request.op.lower() in (signature.id.lower(), signature.name.lower())


def _document(program: Program, modules: Modules) -> bytes:
    features = {module: needed for module, wgsl in modules.texts.items() if (needed := required_features(wgsl))}
    return to_json(write_program(program, modules.tables) | {"moduleFeatures": features})


def _python_files(program: Program, modules: Modules) -> dict[str, bytes]:
    return with_bytecode(f"ops/{file_stem(program.signature.id)}.py", planner_source(program, modules.tables).encode())
