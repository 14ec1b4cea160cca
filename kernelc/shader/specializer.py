"""Renders and validates an op's modules: all of a generic variant's, and those that declared requests need."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..diagnostics import Code, CompileError, Diagnostic, Report, Severity
from ..expression.evaluate import Evaluator
from ..expression.graph import Node
from ..limits import MAX_OP_SHADER_CHARACTERS, MAX_OP_TEMPLATE_WORK, MAX_SPECIALIZATIONS
from ..planning.errors import FormulaError, PlanError
from ..planning.targets import Target
from ..planning.values import Value, show
from ..specialize.axes import Point, TooManyPointsError, describe_axis
from ..specialize.inputs import Inputs
from ..specialize.program import ModuleTable, PassProgram, Program, RepeatProgram, VariantProgram
from ..specialize.request import Request, device_description
from ..specialize.resolve import Resolver
from .hashing import module_hash
from .passes import PassShader
from .template import TemplateLoader
from .validation import Validator

if TYPE_CHECKING:
    from ..specialize.search import Survey

_SEARCHES_PER_FAULT = 8


class _Instance:
    """One value of one pass's key."""

    def __init__(self, shader: PassShader, key: tuple[Value, ...], evaluate: Evaluator) -> None:
        self.shader = shader
        self.key = key
        self.evaluate = evaluate
        self.requests: dict[Target, Request | None] = {}
        """The targets that need it, each with a declared request that reaches it if there is one."""
        self.faults: dict[Target, Sequence[Diagnostic]] = {}
        self.wgsl = ""


class Modules(NamedTuple):
    tables: dict[int, ModuleTable]
    """By pass number."""
    texts: dict[str, str]
    """By hash."""


class Specializer:
    """Making one loads the templates; a pass whose template does not load is reported and left out."""

    def __init__(self, program: Program, loader: TemplateLoader, report: Report) -> None:
        self.program = program
        self.shaders: dict[int, PassShader] = {}
        self._report = report
        self._survey: Survey | None = None
        self._work = self._characters = 0
        self._instances: dict[tuple[int, tuple[Value, ...]], _Instance] = {}
        for variant in program.variants:
            for step in variant.passes:
                try:
                    self.shaders[step.number] = PassShader(program, variant, step, loader)
                except CompileError as error:
                    report.extend(error.diagnostics)

    def is_generic(self, variant: VariantProgram) -> bool:
        return all(step.number in self.shaders and not self.shaders[step.number].axes.open for step in variant.passes)

    def add_generic(self) -> None:
        for shader, point in self.generic_points():
            self._add_point(shader, point)

    def generic_points(self) -> Iterator[tuple[PassShader, Point]]:
        """Raises CompileError if there are too many."""
        for variant in filter(self.is_generic, self.program.variants):
            assert variant.origin
            for step, guard in self._guarded(variant.steps, variant.origin.eligible):
                shader = self.shaders[step.number]
                try:
                    for point in shader.axes.points(guard, MAX_SPECIALIZATIONS - len(self._instances)):
                        yield shader, point
                except TooManyPointsError:
                    raise CompileError(self._too_many(shader)) from None

    def _guarded(self, steps: Sequence[PassProgram | RepeatProgram], guard: Node) -> Iterator[tuple[PassProgram, Node]]:
        graph = self.program.graph
        for step in steps:
            if isinstance(step, PassProgram):
                yield step, guard
            else:
                entered = graph.apply("holds", guard, graph.apply("<", step.counter, step.times))
                yield from self._guarded(step.steps, entered)

    def _add_point(self, shader: PassShader, point: Point) -> None:
        instance = self._instance(shader, shader.axes.key_of(point.values), shader.axes.evaluator(point))
        instance.requests = dict.fromkeys(point.targets) | instance.requests

    def _instance(self, shader: PassShader, key: tuple[Value, ...], evaluate: Evaluator) -> _Instance:
        return self._instances.setdefault((shader.step.number, key), _Instance(shader, key, evaluate))

    def _too_many(self, shader: PassShader) -> Diagnostic:
        axes = [
            f"{describe_axis(self.program, n)} ({len(shader.axes.values_of(n) or ())} values)"
            for n in shader.axes.nodes
        ]
        message = f"{self.program.signature.id} has more specializations than the limit of {MAX_SPECIALIZATIONS:,}"
        notes = f"the axes that multiply here: {', '.join(axes)}", "pass some of them to the shader as uniforms"
        return Diagnostic(Code.TOO_MANY_SPECIALIZATIONS, message, shader.origin.source.shader.span, notes=notes)

    def add_request(self, request: Request) -> PlanError | None:
        """For every target that accepts it. If none does, gives the last refusal."""
        refusals = []
        for target in self.program.targets:
            # The real device may bind more than the target; that is checked when it plans.
            roomy = Target(target.name, target.describe())
            roomy.byte_limit = 2**52
            try:
                passes = Resolver(self.program, request, roomy).resolve().passes
            except PlanError as error:
                refusals.append(error)
                continue
            for step in passes:
                if shader := self.shaders.get(step.program.number):
                    requests = self._instance(shader, shader.key(step.evaluate), step.evaluate).requests
                    requests[target] = requests.get(target) or request
        return refusals[-1] if len(refusals) == len(self.program.targets) else None

    def finish(self, validator: Validator) -> Modules:
        """Render and validate everything that was added, reporting what is invalid."""
        instances = [instance for instance in self._instances.values() if self._render(instance)]
        rendered = [instance for instance in instances if not instance.faults]
        # What is valid on a target is valid on any that satisfies it, so most modules are checked once.
        self._validate([(i, target) for i in rendered for target in _weakest(list(i.requests))], validator)
        self._validate([(i, t) for i in rendered if i.faults for t in i.requests if t not in i.faults], validator)
        self._report_faults([instance for instance in instances if instance.faults])
        by_pass: dict[int, list[_Instance]] = {number: [] for number in self.shaders}
        for instance in instances:
            if len(instance.faults) < len(instance.requests):
                by_pass[instance.shader.step.number].append(instance)
        tables = {number: self._table(self.shaders[number], valid) for number, valid in by_pass.items()}
        return Modules(tables, {module_hash(i.wgsl): i.wgsl for valid in by_pass.values() for i in valid})

    def _render(self, instance: _Instance) -> bool:
        work_before = instance.shader.template.work
        try:
            instance.wgsl = instance.shader.render(instance.evaluate)
        except CompileError as error:
            if any(diagnostic.code is Code.LIMIT_EXCEEDED for diagnostic in error.diagnostics):
                raise  # Each of the other modules would take as long to fail.
            instance.faults = dict.fromkeys(instance.requests, error.diagnostics)
        except FormulaError:
            return False  # With these values planning fails before it needs a module.
        self._work += instance.shader.template.work - work_before
        self._characters += len(instance.wgsl)
        for amount, limit, unit in (
            (self._work, MAX_OP_TEMPLATE_WORK, "template steps"),
            (self._characters, MAX_OP_SHADER_CHARACTERS, "characters"),
        ):
            if amount > limit:
                message = f"the op's {len(self._instances):,} modules take over {limit:,} {unit} in all"
                raise CompileError(Diagnostic(Code.LIMIT_EXCEEDED, message, instance.shader.origin.source.shader.span))
        return True

    def _validate(self, work: list[tuple[_Instance, Target]], validator: Validator) -> None:
        jobs = {(i.wgsl, i.shader.step.number, t): i.shader.job(i.wgsl, t, i.evaluate) for i, t in work}
        verdicts = dict(zip(jobs, validator.check(list(jobs.values())), strict=True))
        for instance, target in work:
            if findings := verdicts[instance.wgsl, instance.shader.step.number, target]:
                instance.faults[target] = [instance.shader.diagnose(finding, instance.evaluate) for finding in findings]

    def _report_faults(self, instances: list[_Instance]) -> None:
        """One diagnostic for each place: an error if a request shows it, else a warning."""
        places: dict[object, list[tuple[_Instance, Target, Diagnostic]]] = {}
        for instance in instances:
            for target, faults in instance.faults.items():
                for fault in faults:
                    places.setdefault((fault.code, str(fault.span)), []).append((instance, target, fault))
        for found in places.values():
            found.sort(key=lambda entry: entry[0].requests[entry[1]] is None)
            stride = max(1, len(found) // _SEARCHES_PER_FAULT)
            for instance, target, fault in found[::stride]:
                if request := instance.requests[target] or self._witness(instance, target):
                    self._report.add(self._shown(fault, instance, request._replace(device=device_description(target))))
                    break
            else:
                self._report.add(self._left_out(*found[0][::2], len({instance for instance, _, _ in found})))

    def _witness(self, instance: _Instance, target: Target) -> Request | None:
        from ..specialize.search import Survey, request_for_module

        if self._survey is None:
            self._survey = Survey(self.program, ())
        axes = instance.shader.axes
        point = Point(tuple(map(instance.evaluate, axes.nodes)), (target,))
        reached = request_for_module(self._survey, instance.shader.variant, axes, point)
        return reached.request if reached else None

    def _shown(self, fault: Diagnostic, instance: _Instance, request: Request) -> Diagnostic:
        command = request.explain_command(self.program.signature.id, self.program.manifest.path)
        notes = *fault.notes, instance.shader.whereabouts, f"to see it: {command} --wgsl"
        return fault._replace(notes=notes, request=request.as_json())

    def _left_out(self, instance: _Instance, fault: Diagnostic, count: int) -> Diagnostic:
        axes = instance.shader.axes.nodes
        values = ", ".join(f"{describe_axis(self.program, node)} = {show(instance.evaluate(node))}" for node in axes)
        message = (
            f"left out {count} invalid module{'s' * (count != 1)} that no request was found to need: {fault.message}"
        )
        notes = *fault.notes, instance.shader.whereabouts + f", with {values}" * bool(values)
        return Diagnostic(Code.MODULE_LEFT_OUT, message, fault.span, Severity.WARNING, notes)

    def _table(self, shader: PassShader, instances: list[_Instance]) -> ModuleTable:
        if not any(instance.faults for instance in instances):
            return ModuleTable(shader.axes.key, {instance.key: module_hash(instance.wgsl) for instance in instances})
        # Some module suits only some targets, so the target joins the key.
        target = Inputs(self.program.graph, self.program.signature, self.program.targets).get("target")
        modules = {(*i.key, t.name): module_hash(i.wgsl) for i in instances for t in i.requests if t not in i.faults}
        return ModuleTable((*shader.axes.key, target), modules)


def _weakest(targets: list[Target]) -> list[Target]:
    return [a for a in targets if not any(a.satisfies(b) and not b.satisfies(a) for b in targets)]
