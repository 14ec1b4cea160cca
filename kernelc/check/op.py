"""Checks one manifest: loads it, searches for requests, and applies each rule."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..catalog.compiler import DECLARED
from ..diagnostics import Code, CompileError, Diagnostic, Report, Source, Span
from ..manifest.digests import verify_digests
from ..manifest.discovery import data_path, template_roots
from ..manifest.loader import load_manifest
from ..manifest.model import Manifest
from ..planning.errors import LimitError
from ..planning.targets import Target
from ..shader.template import TemplateLoader
from ..shader.validation import Validator
from ..specialize.lower import lower
from ..specialize.request import Request
from ..specialize.search import Survey
from ..specialize.search.devices import with_flipped_devices
from .coverage import Coverage, measure
from .grids import check_grids
from .plans import check_plans
from .reachability import check_dtypes, check_reachability
from .shaders import ShaderCheck, vary_shaders
from .silencing import without_silenced
from .subject import Subject
from .unused import check_idle_bindings, check_unused
from .writes import check_writes

_MOST_SEEDS = 64


class CheckOptions(NamedTuple):
    targets: Sequence[Target]
    flip_devices: bool = True
    templates: Sequence[Path] = ()
    shaders: bool = True
    coverage: bool = False
    """Whether to go on until the coverage report is complete."""


class CheckedOp(NamedTuple):
    diagnostics: list[Diagnostic]
    coverage: Coverage | None = None
    """None if errors kept the search from running."""
    modules: int = 0


def check_op(options: CheckOptions, path: Path, validator: Validator) -> CheckedOp:
    report, checked = Report(), CheckedOp([])
    manifest = load_manifest(path, report)
    if manifest is None:
        return CheckedOp(list(report))
    verify_digests(path, report)
    try:
        checked = _examine(manifest, options, validator, report)
    except CompileError as error:
        report.extend(error.diagnostics)
    except LimitError as error:
        report.error(Code.LIMIT_EXCEEDED, str(error), Span(Source(path, "")))
    return checked._replace(diagnostics=without_silenced(report, manifest.document))


def _examine(manifest: Manifest, options: CheckOptions, validator: Validator, report: Report) -> CheckedOp:
    targets = with_flipped_devices(manifest, options.targets) if options.flip_devices else options.targets
    program = lower(manifest, targets, report)
    is_sound = not report.failed
    # Even when shaders are not checked, templates that are at hand show which derives are used.
    shaders = ShaderCheck(program, TemplateLoader(template_roots(manifest.path, options.templates)), validator)
    report.extend(shaders.faults if options.shaders else ())
    if not is_sound:
        return CheckedOp([])
    survey = Survey(program, _declared_requests(manifest.path))
    survey.explore()
    subject = Subject(program, survey, shaders.specializer.shaders, report)
    check_unused(subject)
    if not options.shaders:
        subject = subject._replace(shaders={})
    check_reachability(subject, options.targets, options.flip_devices)
    check_dtypes(subject)
    for variant in subject.reached():
        if options.coverage or (options.shaders and not shaders.specializer.is_generic(variant)):
            vary_shaders(subject, variant)
    for rule in (check_writes, check_plans, check_grids, check_idle_bindings):
        rule(subject)
    if survey.limit_met:
        state, error = survey.limit_met
        subject.show(
            Code.LIMIT_EXCEEDED,
            str(error),
            manifest.document.span,
            state,
            doubt="such requests are refused, and were not checked",
        )
    modules = shaders.validate(subject) if options.shaders else 0
    return CheckedOp([], measure(subject, options.coverage), modules)


def _declared_requests(manifest: Path) -> Iterator[Request]:
    """None is needed, but each is one more place for the search to start from."""
    for kind, read in DECLARED.items():
        if (path := data_path(manifest, kind)).is_file():
            yield from islice(read(path), _MOST_SEEDS)
