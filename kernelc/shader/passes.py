"""A pass's shader: what its template reads, and its text for given values of that."""

from collections.abc import Hashable, Iterator

from ..diagnostics import Diagnostic, Span
from ..expression.evaluate import Evaluator
from ..expression.graph import Node
from ..expression.types import OBJECT, identity
from ..planning.targets import Target
from ..planning.values import Record, Value
from ..specialize.axes import Axes
from ..specialize.program import PassProgram, Program, VariantProgram
from .declarations import declarations
from .template import TemplateLoader
from .validation import Finding, Job


class PassShader:
    """Making one loads the template, and raises CompileError if that fails."""

    def __init__(self, program: Program, variant: VariantProgram, step: PassProgram, loader: TemplateLoader) -> None:
        assert step.origin
        self.program = program
        self.variant = variant
        self.step = step
        self.origin = origin = step.origin
        self.template = loader.load(origin.source.shader.value, origin.source.shader.span)
        self.reads = dict(self._find_reads())
        """The node behind each name, or each namespace and member, that the template mentions."""
        self._nodes = [*self.reads.values(), *step.element_types.values(), *step.lengths.values()]
        self.axes = Axes(program, self._nodes)
        self._rendered: dict[Hashable, str] = {}

    @property
    def whereabouts(self) -> str:
        return f"in variant `{self.variant.id}` of {self.program.signature.id}, pass `{self.step.id}`"

    def _find_reads(self) -> Iterator[tuple[tuple[str, ...], Node]]:
        scope, graph, paths = self.origin.scope, self.program.graph, self.template.reads
        for path in sorted(paths):
            name, *members = path
            if name == "env":
                if members != ["wgsl"]:
                    yield ("env", "device"), scope.names["device"]
            elif whole := scope.look_up(name):
                is_split = members and (name,) not in paths and whole.type.only(OBJECT)
                yield (path, graph.apply("[]", whole, graph.const(members[0]))) if is_split else ((name,), whole)

    def scope(self, evaluate: Evaluator) -> dict[str, Value]:
        """The template's context."""
        scope: dict[str, Value] = {"env": Record(wgsl=Record(resourceDeclarations=declarations(self.step, evaluate)))}
        for (name, *members), node in self.reads.items():
            if members:
                scope.setdefault(name, Record())[members[0]] = evaluate(node)
            else:
                scope[name] = evaluate(node)
        return scope

    def key(self, evaluate: Evaluator) -> tuple[Value, ...]:
        return tuple(map(evaluate, self.axes.key))

    def render(self, evaluate: Evaluator) -> str:
        """Raises CompileError if the template fails."""
        values = tuple([identity(evaluate(node)) for node in self._nodes])
        if values not in self._rendered:
            self._rendered[values] = self.template.render(self.scope(evaluate), self._known_names())
        return self._rendered[values]

    def _known_names(self) -> Iterator[str]:
        scope = self.origin.scope
        yield from (*scope.derives, *scope.names)
        yield from (f"{name}.{member}" for name, members in scope.members.items() for member in members)

    def job(self, wgsl: str, target: Target, evaluate: Evaluator) -> Job:
        bindings, ports = self.origin.source.bindings, self.program.signature.ports
        opaque = tuple(
            binding.name
            for binding in bindings
            if binding.port
            and "int64" in ports[binding.port].storage_dtypes
            and evaluate(self.step.element_types[binding.name]) == "vec2<u32>"
        )
        return Job(wgsl, tuple(binding.buffer for binding in bindings), target.features, target.limits, opaque)

    def diagnose(self, finding: Finding, evaluate: Evaluator) -> Diagnostic:
        """A validator's finding, at the place that wrote the faulty WGSL."""
        notes = []
        trace = self.template.trace(self.scope(evaluate))
        lines = trace.text.split("\n")
        line = finding.line or next((n for n, text in enumerate(lines, 1) if "@workgroup_size" in text), 1)
        span: Span = trace.origin(line, finding.column or 1)
        text = lines[min(line, len(lines)) - 1].strip()
        if finding.line and text != span.source.line_text(span.line).strip():
            notes.append(f"the WGSL reads: {text[:200]}")
        bindings = self.origin.source.bindings
        if text in (declared := declarations(self.step, evaluate).split("\n")[-len(bindings) :]):
            binding = bindings[declared.index(text)]
            span = (binding.element_type or binding).span
        return Diagnostic(finding.code, finding.message, span, notes=tuple(notes))
