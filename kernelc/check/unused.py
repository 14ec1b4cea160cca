"""Derives, bindings and tunables that nothing reads."""

import re
from collections.abc import Iterator, Mapping

from ..diagnostics import Code, CompileError, Span
from ..expression.syntax import Literal, Name, Operation
from ..manifest.located import Located
from ..planning.errors import FormulaError
from ..shader.passes import PassShader
from ..shader.wgsl import blank_comments
from .subject import Subject, pass_origin

_EVERY = "*"


def check_unused(subject: Subject) -> None:
    manifest = subject.program.manifest
    passes = [step for variant in manifest.variants for step in variant.passes]
    derives, tunables = _reads(subject)

    def warn(code: Code, kind: str, entries: Mapping[str, Located], used: set[str] | set[Span]) -> None:
        for name, entry in entries.items():
            if subject.is_own(entry.name_span) and not used & {name, entry.name_span, _EVERY}:
                subject.report.warning(code, f"{kind} `{name}` is never used", entry.name_span)

    entries = {binding.entry or "" for step in passes for binding in step.bindings}
    warn(Code.UNUSED_BINDING, "binding", manifest.bindings, entries)
    for table in (manifest.tunables, *(variant.tunables for variant in manifest.variants)):
        warn(Code.UNUSED_TUNABLE, "tunable", table, tunables)
    for table in (manifest.derives, *(v.derives for v in manifest.variants), *(step.derives for step in passes)):
        warn(Code.UNUSED_DERIVE, "derive", table, derives)


def _reads(subject: Subject) -> tuple[set[Span], set[str]]:
    """The derives that are read, by where they are defined (a family's copies share that), and the tunables."""
    assert subject.program.origin
    derives, tunables = set[Span](), set[str]()
    for formula in subject.program.origin.formulas:
        namespaces = 0
        for piece in formula.pieces():
            if piece.derive:
                derives.add(piece.derive.value.formula.name_span)
            match piece.syntax:
                case Operation(operator="[]", operands=(Name(name="tunables"), Literal(value=str(name)))):
                    tunables.add(name)
                    namespaces -= 1
                case Name(name="tunables"):
                    namespaces += 1
                case Name(name="derive"):
                    derives.update(entry.name_span for entry in subject.program.manifest.derives.values())
        tunables.update([_EVERY] * namespaces)
    for step in (step for variant in subject.program.variants for step in variant.passes):
        shader, visible = subject.shaders.get(step.number), pass_origin(step).scope.derives
        # A template that is not at hand might read anything.
        for name, *members in shader.template.reads if shader else [("derive",), ("tunables",)]:
            if name == "tunables":
                tunables.update(members or [_EVERY])
            names = (members or visible) if name == "derive" else [name]
            derives.update(visible[read].value.formula.name_span for read in names if read in visible)
    return derives, tunables


def check_idle_bindings(subject: Subject) -> None:
    """A buffer that a pass binds, and that its shader mentions for no request that was found."""
    idle: dict[Span, tuple[str, PassShader]] = {}
    used: set[Span] = set()
    for shader in subject.shaders.values():
        bindings = [binding for binding in shader.origin.source.bindings if subject.is_own(binding.span)]
        for code in _texts(subject, shader) if bindings else ():
            idle |= {binding.span: (binding.name, shader) for binding in bindings}
            used.update(
                binding.span
                for binding in bindings
                if len(re.findall(rf"(?<![\w.]){re.escape(binding.name)}\b", code)) > 1
            )
            if all(binding.span in used for binding in bindings):
                break
    for span, (name, shader) in idle.items():
        if span not in used:
            message = (
                f"pass `{shader.step.id}` of `{shader.variant.id}` binds `{name}`, which its shader never mentions"
            )
            subject.report.warning(Code.UNUSED_BINDING, message, span)


def _texts(subject: Subject, shader: PassShader) -> Iterator[str]:
    for state, _ in subject.survey.found[shader.variant.id]:
        try:
            yield blank_comments(shader.render(state))
        except CompileError, FormulaError:
            continue  # Other rules report it.
