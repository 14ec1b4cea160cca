"""Explains requests to one op, from its manifest or from a built catalog."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..diagnostics import Diagnostic, Report
from ..manifest.discovery import template_roots
from ..manifest.loader import load_manifest
from ..planning.catalog import no_plan
from ..planning.errors import PlanError
from ..planning.signature import Signature
from ..planning.targets import Target
from ..planning.values import show
from ..specialize.lower import lower
from ..specialize.program import Program, VariantProgram
from ..specialize.request import Request
from ..specialize.resolve import Resolution, ResolvedPass, Resolver
from ..specialize.targets import DEFAULT_TARGET, parse_target
from .reasons import Verdict, verdicts

if TYPE_CHECKING:
    from ..catalog.reader import JsonCatalog
    from ..shader.passes import PassShader
    from ..specialize.tuning import TunedChoice

_MAX_HINTS = 6


class Explanation(NamedTuple):
    request: Request
    target: Target
    resolver: Resolver | None = None
    """None if the request was refused before any guard."""
    verdicts: Sequence[Verdict] = ()
    resolution: Resolution | None = None
    error: PlanError | None = None

    @property
    def fallback(self) -> bool:
        return any(verdict.status == "not built" for verdict in self.verdicts)


class Explainer(ABC):
    signature: Signature

    @abstractmethod
    def program(self, request: Request) -> tuple[Program, Target]:
        """The program that plans this request, and the target that it does so for."""

    @abstractmethod
    def wgsl(self, explanation: Explanation, step: ResolvedPass) -> str: ...

    def is_built(self, _resolution: Resolution) -> bool:
        return True

    def explain(self, request: Request) -> Explanation:
        program, target = self.program(request)
        resolver = resolution = chosen = refusal = None
        unbuilt: list[VariantProgram] = []
        try:
            resolver = Resolver(program, request, target)
            for chosen in resolver.candidates():
                if self.is_built(resolved := resolver.resolve(chosen)):
                    resolution = resolved
                    break
                unbuilt.append(chosen)
            else:
                chosen, parts = None, (request.inputs, request.attrs, request.args, request.outputs)
                raise (
                    no_plan(self.signature, None, unbuilt[0].id, *parts)
                    if unbuilt
                    else self.signature.ineligible(request.variant)
                )
        except PlanError as error:
            refusal = error
        found = list(verdicts(resolver, chosen, unbuilt)) if resolver else []
        return Explanation(request, target, resolver, found, resolution, refusal)

    def has_variant_for(self, request: Request) -> bool:
        try:
            program, target = self.program(request)
            return any(Resolver(program, request, target).candidates())
        except PlanError:
            return False

    def accepts(self, request: Request) -> bool:
        try:
            program, target = self.program(request)
            return self.is_built(Resolver(program, request, target).resolve())
        except PlanError:
            return False

    def remedies(self, request: Request) -> list[str]:
        """Options that each, alone, would get a refused request accepted."""
        return [option for option, changed in self._neighbours(request) if self.accepts(changed)][:_MAX_HINTS]

    def _neighbours(self, request: Request) -> Iterator[tuple[str, Request]]:
        signature = self.signature
        for name, entry in signature.attributes.items():
            for value in entry.get("values", ()):
                yield f"--attr {name}={show(value)}", request._replace(attrs={**request.attrs, name: value})
        ports = [signature.inputs[name] for name in request.inputs if name in signature.inputs]
        keys = list(dict.fromkeys(port.type for port in ports if len(port.dtypes) > 1))
        for key in keys:
            names = [port.name for port in ports if port.type == key]
            for dtype in signature.types[key]:
                inputs = {**request.inputs, **{name: (dtype, request.inputs[name][1]) for name in names}}
                yield f"--dtype {f'{names[0]}=' * (len(keys) > 1)}{dtype}", request._replace(inputs=inputs)
        device: Mapping[str, Any] = self.program(request)[1].describe()
        for feature in ("shader-f16", "subgroups"):
            if feature not in device["features"]:
                features = sorted([*device["features"], feature])
                yield f"--target {'+'.join(features)}", request._replace(device={**device, "features": features})


class ManifestExplainer(Explainer):
    """Raises CompileError if the manifest has faults."""

    def __init__(
        self,
        path: Path,
        target: Target | None = None,
        templates: Sequence[Path] = (),
        tuned: Sequence[TunedChoice] = (),
    ) -> None:
        self._report = Report()
        manifest = load_manifest(path, self._report)
        if manifest is None:
            self._report.raise_if_failed()
        assert manifest
        self._manifest = manifest
        self._target = target or parse_target(DEFAULT_TARGET)
        self._roots = template_roots(path, templates)
        self._tuned = tuned
        self._programs: dict[str, Program] = {}
        self._shaders: dict[tuple[int, int], PassShader] = {}
        self.signature = self.program(Request({}))[0].signature

    @property
    def warnings(self) -> list[Diagnostic]:
        return list(self._report)

    def program(self, request: Request) -> tuple[Program, Target]:
        target = request.target(self._target)
        if (key := repr((target.name, target.describe(), dict(request.tunables)))) not in self._programs:
            program = lower(self._manifest, [target], self._report, tunables=request.tunables, tuned=self._tuned)
            if self._programs and self._report.failed:
                message, self._report = list(self._report)[-1].message, Report()
                raise program.signature.error(message)
            self._report.raise_if_failed()
            self._programs[key] = program
        return self._programs[key], target

    def wgsl(self, explanation: Explanation, step: ResolvedPass) -> str:
        from ..shader.passes import PassShader
        from ..shader.template import TemplateLoader

        assert explanation.resolver and explanation.resolution
        program, variant = explanation.resolver.program, explanation.resolution.variant
        if (key := (id(program), step.program.number)) not in self._shaders:
            self._shaders[key] = PassShader(program, variant, step.program, TemplateLoader(self._roots))
        return self._shaders[key].render(step.evaluate)


class CatalogExplainer(Explainer):
    def __init__(self, catalog: JsonCatalog, op: str, target: Target | None = None) -> None:
        self._catalog = catalog
        self._read = catalog.program(op)
        self._target = catalog.default_target
        if target:
            self._target = catalog.targets.get(target.name) or catalog.target(target.describe())
        self.signature = self._read.program.signature

    def program(self, request: Request) -> tuple[Program, Target]:
        if request.tunables:
            self._catalog.with_tunables(request.tunables)
        return self._read.program, self._target if request.device is None else self._catalog.target(request.device)

    def _module(self, step: ResolvedPass) -> str | None:
        key, modules = self._read.tables[step.program.number]
        return modules.get(tuple(map(step.evaluate, key)))

    def is_built(self, resolution: Resolution) -> bool:
        return all(map(self._module, resolution.passes))

    def wgsl(self, explanation: Explanation, step: ResolvedPass) -> str:
        return self._catalog.read_module(self._module(step) or "")
