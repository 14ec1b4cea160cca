"""Runs a plan program on one request with the plain interpreter, keeping what `explain` and `check` need."""

from collections.abc import Iterator
from struct import pack
from typing import NamedTuple

from ..expression.evaluate import Evaluator
from ..expression.graph import Input
from ..planning.checks import Unrolled
from ..planning.errors import FormulaError
from ..planning.plan import Grid, Pass, PassLayout, Plan, Scratch, TensorType
from ..planning.targets import Target
from ..planning.values import UNDEFINED, Value
from .inputs import bind_inputs
from .program import Nodes, PassProgram, Program, RepeatProgram, VariantProgram, uniform_format
from .request import Request


class ResolvedPass(NamedTuple):
    id: str
    program: PassProgram
    evaluate: Evaluator
    """It knows the repeat indexes too."""
    dispatch: Grid
    uniforms: dict[str, tuple[Value, ...]]

    def as_pass(self, layout: PassLayout, module: str) -> Pass:
        bindings = {binding["name"]: binding for binding in self.program.layout["bindings"]}
        packed = {name: pack(uniform_format(bindings[name]), *values) for name, values in self.uniforms.items()}
        return Pass((self.id, layout, module, self.dispatch, packed))


class Resolution(NamedTuple):
    variant: VariantProgram
    outputs: dict[str, TensorType]
    scratch: tuple[Scratch, ...]
    passes: tuple[ResolvedPass, ...]

    def as_plan(self) -> Plan:
        """A plan without shaders."""
        passes = tuple(step.as_pass(PassLayout(step.program.layout, str), "") for step in self.passes)
        return Plan((self.variant.id, self.outputs, self.scratch, passes, False))


class Resolver:
    """Making one checks the request and infers its outputs. Each step raises PlanError to refuse."""

    def __init__(self, program: Program, request: Request, target: Target) -> None:
        self.program = program
        self.request = request
        self.target = target
        signature = program.signature
        signature.check_variant(request.variant)
        try:
            values = bind_inputs(signature, target, request.inputs, request.attrs, request.args, request.outputs)
            self.evaluate = Evaluator(values)
            for inference in program.inferences:
                if values[Input("shape", inference.port)] is None:
                    _run(inference.checks, self.evaluate)
                    values[Input("shape", inference.port)] = self.evaluate(inference.shape)
            _run(program.checks, self.evaluate)
        except FormulaError as error:
            raise signature.error(error) from error
        self.tensors: dict[str, TensorType] = {
            name: (port.storage or values[Input("dtype", port.type)], shape)
            for name, port in signature.ports.items()
            if (shape := values[Input("shape", name)]) is not UNDEFINED
        }
        self.outputs = {name: self.tensors[name] for name in signature.outputs if name in self.tensors}

    def candidates(self) -> Iterator[VariantProgram]:
        """The variants that accept the request, best first."""
        seen = set()
        for index, condition in self.program.choices:
            variant = self.program.variants[index]
            if index not in seen and self.request.variant in (None, variant.id) and self.evaluate(condition):
                seen.add(index)
                yield variant

    def resolve(self, variant: VariantProgram | None = None) -> Resolution:
        """The plan by `variant`, or else by the winner."""
        variant = variant or next(self.candidates(), None)
        if variant is None:
            raise self.program.signature.ineligible(self.request.variant)
        passes = Unrolled()
        try:
            _run(variant.checks, self.evaluate)
            scratch = tuple((s.id, s.dtype, self.evaluate(s.shape), s.zero_init) for s in variant.scratch)
            _unroll(variant.steps, "", self.evaluate, passes)
            return Resolution(variant, self.outputs, scratch, passes.finish())
        except FormulaError as error:
            raise self.program.signature.error(error) from error


def _run(checks: Nodes, evaluate: Evaluator) -> None:
    for check in checks:
        evaluate(check)


def _unroll(steps: tuple[PassProgram | RepeatProgram, ...], prefix: str, evaluate: Evaluator, passes: Unrolled) -> None:
    for step in steps:
        if isinstance(step, RepeatProgram):
            for turn in passes.turns(evaluate(step.times)):
                _unroll(step.steps, f"{prefix}{step.id}[{turn}].", evaluate.given(step.counter, turn), passes)
            continue
        _run(step.checks, evaluate)
        dispatch = evaluate(step.dispatch)
        runs = 0 not in dispatch
        _run(step.checks_if_run if runs else step.checks_if_skipped, evaluate)
        uniforms = {name: tuple(map(evaluate, fields)) for name, fields in step.uniforms.items() if runs}
        passes.append(ResolvedPass(prefix + step.id, step, evaluate, dispatch, uniforms))
