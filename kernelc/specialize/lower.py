"""Lowers a manifest to its plan program, checking every formula on the way."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ..diagnostics import Report
from ..expression.checker import mentioned_names
from ..expression.comparisons import check_guard
from ..expression.graph import Graph, Node
from ..expression.typed import Typed
from ..manifest import model
from ..manifest.loader import load_manifest
from ..manifest.located import Located
from ..manifest.requirements import unmet_requirement
from ..planning.targets import Target
from ..planning.values import UNDEFINED, Value, from_host, show
from .context import Context, may_fail
from .inputs import Inputs
from .lower_passes import BodyLowering
from .program import Choice, Inference, Nodes, Program, ProgramOrigin, VariantOrigin, VariantProgram
from .scope import by_target, request_scope, signature_of, storage_dtype
from .tuning import TunedChoice


def load_program(path: Path, targets: Sequence[Target]) -> Program:
    """Load and lower one manifest, raising CompileError with all its faults."""
    report = Report()
    manifest = load_manifest(path, report)
    program = manifest and lower(manifest, targets, report)
    report.raise_if_failed()
    assert program
    return program


def lower(
    manifest: model.Manifest,
    targets: Sequence[Target],
    report: Report,
    *,
    tunables: Mapping[str, Value] | None = None,
    dtypes: Collection[str] = (),
    tuned: Sequence[TunedChoice] = (),
) -> Program:
    """The program is fit to run only if no error was reported. `tunables` override the defaults."""
    inputs = Inputs(Graph(), signature_of(manifest, dtypes), targets)
    context = Context(manifest, inputs, report)
    selection = _Selection(context, tunables or {})
    variants = [selection.lower(variant) for variant in manifest.variants]
    origins = [variant.origin for variant in variants if variant.origin]
    choices = [Choice(rank, selection.preferred(origin.source)) for rank, origin in enumerate(origins)]
    choices += [Choice(rank, o.eligible) for rank, o in enumerate(origins) if not o.demoted.is_exactly(False)]
    for choice in tuned:
        if choice.op == manifest.id and (found := _tuned_variant(context, choice)):
            choices.insert(0, Choice(len(variants), found[1]))
            variants.append(found[0])
    return Program(
        graph=inputs.graph,
        signature=inputs.signature,
        targets=tuple(targets),
        inferences=tuple(_inferences(context)),
        checks=selection.checks,
        choices=tuple(choice for choice in choices if not choice.condition.is_exactly(False)),
        variants=tuple(variants),
        origin=ProgramOrigin(manifest, selection.scope, context.formulas),
    )


def unsupported(variant: model.Variant, target: Target) -> str | None:
    """Why no request can have this variant on this target."""
    if reason := unmet_requirement(variant.requires, target):
        return reason
    for step in variant.passes:
        uniforms = sum(binding.buffer == "uniform" for binding in step.bindings)
        counts = {"Storage": len(step.bindings) - uniforms, "Uniform": uniforms}
        for kind, count in counts.items():
            if count > (limit := target.limits[name := f"max{kind}BuffersPerShaderStage"]):
                return f"pass `{step.id}` has {count} {kind.lower()} bindings, and {name} is {limit}"
    return None


def _defaults(tunables: Mapping[str, Located]) -> dict[str, Value]:
    return {name: default.value for name, default in tunables.items()}


class _Selection:
    """The manifest's derives and each variant's guards, under one set of tunables."""

    def __init__(self, context: Context, overrides: Mapping[str, Value]) -> None:
        manifest = context.manifest
        self._context = context
        self._overrides = overrides
        scope = request_scope(context.inputs, manifest, inferring=False)
        scope = context.with_tunables(scope, _defaults(manifest.tunables), overrides)
        self.scope, self.checks = context.with_derives(scope, manifest.derives)
        self._when = self._guards(manifest.when)
        self._accepted = context.apply("holds", *(clause.node for clause in self._when))
        self._accepted.name = self._accepted.name or "accepted"
        self._empty = _all_outputs_empty(context)
        self._origins: dict[str, VariantOrigin] = {}

    def _guards(self, clauses: Sequence[model.Formula]) -> tuple[Typed, ...]:
        guards = tuple(self._context.check(clause, self.scope) for clause in clauses)
        for guard in guards:
            check_guard(guard, self._context.report)
        return guards

    def lower(self, variant: model.Variant) -> VariantProgram:
        context = self._context
        layers = _defaults(context.manifest.tunables), _defaults(variant.tunables), self._overrides
        scope = context.with_tunables(self.scope, *layers) if variant.tunables else self.scope
        return BodyLowering(context, variant, self._empty).lower(scope)._replace(origin=self.origin(variant))

    def preferred(self, variant: model.Variant) -> Node:
        origin = self.origin(variant)
        return self._context.apply("and", origin.eligible, self._context.apply("not", origin.demoted))

    def origin(self, variant: model.Variant) -> VariantOrigin:
        if variant.id in self._origins and self._origins[variant.id].source is variant:
            return self._origins[variant.id]
        context, apply = self._context, self._context.apply
        when, demote_when = self._guards(variant.when), self._guards(variant.demote_when)
        supported = by_target(context.inputs, [not unsupported(variant, target) for target in context.inputs.targets])
        names = [name.value for name in variant.superseded_by]
        rivals = [self.preferred(self._origins[name].source) for name in names if name in self._origins]
        demotions_computed = _all_computable(context, (clause.node for clause in demote_when))
        own = apply("holds", *(clause.node for clause in when), demotions_computed)
        eligible = apply("and", self._accepted, supported, own, *(apply("not", rival) for rival in rivals))
        demoted = apply("or", *(apply("holds", clause.node) for clause in demote_when), False)
        self._origins[variant.id] = VariantOrigin(variant, self._when + when, demote_when, eligible, demoted)
        return self._origins[variant.id]


def _all_outputs_empty(context: Context) -> Node:
    apply, graph = context.apply, context.graph
    shapes = [context.inputs.get("shape", name) for name in context.manifest.outputs]
    empties = [apply("or", apply("is undefined", shape), apply("==", apply("numel", shape), 0)) for shape in shapes]
    empty = apply("holds", apply("or", *map(graph.is_defined, shapes), False), *empties)
    empty.name = empty.name or "empty"
    return empty


def _inferences(context: Context) -> Iterator[Inference]:
    """Inference sees the default device and tunables, and only the derives that output shapes mention."""
    manifest = context.manifest
    shapes = {name: port.shape for name, port in manifest.ports.items() if port.shape}
    needs = {name: _derives_needed(shape, manifest.derives) for name, shape in shapes.items()}
    needed = {name: formula for name, formula in manifest.derives.items() if any(name in n for n in needs.values())}
    scope = request_scope(context.inputs, manifest, inferring=True)
    scope, _ = context.with_derives(context.with_tunables(scope, _defaults(manifest.tunables)), needed)
    for name, formula in shapes.items():
        checks: Nodes = may_fail(derive.value.node for derive in scope.derives.values() if derive.name in needs[name])
        shape = context.apply("asShape", context.check(formula, scope).node, f"the shape of `{name}`")
        yield Inference(name, checks, shape)


def _derives_needed(formula: model.Formula, derives: Mapping[str, model.Formula]) -> set[str]:
    names = mentioned_names(formula)
    for name in reversed(list(derives)):
        if name in names:
            names |= mentioned_names(derives[name])
    return names


def _tuned_variant(context: Context, choice: TunedChoice) -> tuple[VariantProgram, Node] | None:
    """A copy of the chosen variant, and the condition for taking it. None if the manifest has since lost it."""
    ranks = {variant.id: rank for rank, variant in enumerate(context.manifest.variants)}
    if choice.variant not in ranks:
        return None
    selection = _Selection(context, choice.tunables)
    for ranked in context.manifest.variants[: ranks[choice.variant] + 1]:
        origin = selection.origin(ranked)
    applies = context.apply("holds", *_same_request(context, choice), _all_computable(context, selection.checks))
    condition = context.apply("and", applies, origin.eligible)
    variant = selection.lower(origin.source)
    checks = selection.checks + variant.checks
    return variant._replace(tuned=True, checks=checks, origin=origin._replace(eligible=condition)), condition


def _same_request(context: Context, choice: TunedChoice) -> Iterator[Node]:
    apply, inputs, signature = context.apply, context.inputs, context.inputs.signature
    yield apply("==", inputs.get("target"), choice.target)
    for name in signature.ports:
        shape, tensor = inputs.get("shape", name), choice.inputs.get(name) or choice.outputs.get(name)
        if tensor is None:
            yield apply("is undefined", shape)
        else:
            yield apply("sameShape", shape, tuple(tensor[1]))
            yield apply("==", storage_dtype(inputs, name), tensor[0])
    attrs = {**signature.defaults, **choice.attrs}
    for kind, declared, given in (("attr", signature.attributes, attrs), ("arg", signature.args, choice.args)):
        for name in declared:
            yield apply("==", apply("show", inputs.get(kind, name)), show(from_host(given.get(name, UNDEFINED))))


def _all_computable(context: Context, nodes: Iterable[Node]) -> Node:
    """True, or a failure if any of `nodes` fails."""
    return context.apply("is iterable", context.apply("list", *may_fail(nodes)))
