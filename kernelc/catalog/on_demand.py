"""A catalog straight from manifests, which renders and validates each module when a request first needs it."""

import threading
import weakref
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING

from .. import bundled
from ..diagnostics import CompileError, Report
from ..manifest.discovery import manifests_by_id, template_roots
from ..manifest.loader import load_manifest
from ..planning.catalog import Catalog
from ..planning.errors import IneligibleError, PlanError
from ..planning.plan import Plan
from ..planning.signature import Signature
from ..planning.targets import Target
from ..planning.values import Value, show
from ..shader.hashing import module_hash
from ..shader.passes import PassShader
from ..shader.template import TemplateLoader
from ..shader.validation import Validator
from ..specialize.lower import lower
from ..specialize.program import ModuleTable, Program
from ..specialize.request import Request
from ..specialize.resolve import Resolver
from ..specialize.targets import parse_targets
from ..specialize.tuning import TunedChoice
from .python.planner import make_planner

if TYPE_CHECKING:
    from ..planning.catalog import Planner

Paths = Sequence[str | PathLike[str]]


class OnDemandCatalog(Catalog):
    def __init__(
        self,
        paths: Paths = (),
        templates: Paths = (),
        targets: Sequence[Target] = (),
        tuned: Sequence[TunedChoice] = (),
    ) -> None:
        self.manifests = manifests_by_id(paths or [bundled.MANIFESTS])
        super().__init__(self.manifests, targets or parse_targets(), self._compile)
        self._templates = templates
        self._tuned = tuned
        self._tunables: Mapping[str, Value] = {}
        self._views: dict[str, OnDemandCatalog] = {}
        self._modules = _Modules()

    def with_tunables(self, tunables: Mapping[str, Value]) -> OnDemandCatalog:
        if (key := show(dict(tunables))) not in self._views:
            view = copy(self)
            Catalog.__init__(view, self.ops, self.targets.values(), view._compile)
            view._tunables = dict(tunables)
            self._views[key] = view
        return self._views[key]

    def _compile(self, op: str) -> tuple[Signature, Planner]:
        report, path = Report(), self.manifests[op]
        with self._modules.lock:
            manifest = load_manifest(path, report)
            targets = list(self.targets.values())
            program = manifest and lower(manifest, targets, report, tunables=self._tunables, tuned=self._tuned)
            report.raise_if_failed()
            assert program
            loader = TemplateLoader(template_roots(path, self._templates))
            return program.signature, _GrowingPlanner(program, loader, self._modules)


class _Modules:
    """The modules made so far. The lock also keeps threads out of the compiler, which is not made for them."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.texts: dict[str, str] = {}

    @cached_property
    def validator(self) -> Validator:
        """Asked before the device is, since some shaders crash the process that compiles them."""
        validator = Validator(["naga"])
        weakref.finalize(self, validator.close)
        return validator


class _GrowingPlanner:
    """The generated planner, with the interpreter to fill in its tables whenever it misses."""

    def __init__(self, program: Program, loader: TemplateLoader, modules: _Modules) -> None:
        self._program = program
        self._modules = modules
        self._shaders = {
            step.number: PassShader(program, variant, step, loader)
            for variant in program.variants
            for step in variant.passes
        }
        self._tables = {number: ModuleTable(shader.axes.key, {}) for number, shader in self._shaders.items()}
        self._plan = make_planner(program, self._tables, modules.texts.__getitem__)

    def __call__(
        self, inputs: Value, attrs: Value, args: Value, outputs: Value, target: Target, variant: str | None
    ) -> Plan:
        try:
            plan = self._plan(inputs, attrs, args, outputs, target, variant)
            if not plan.fallback:
                return plan
        except IneligibleError:
            raise
        except PlanError, TypeError:
            pass  # The fault may be only a fallback's; the interpreter will say.
        with self._modules.lock:
            self._specialize(Request(inputs, attrs or {}, args or {}, outputs or {}, variant=variant), target)
        return self._plan(inputs, attrs, args, outputs, target, variant)

    def _specialize(self, request: Request, target: Target) -> None:
        for step in Resolver(self._program, request, target).resolve().passes:
            shader, modules = self._shaders[step.program.number], self._tables[step.program.number].modules
            if (key := shader.key(step.evaluate)) not in modules:
                wgsl = shader.render(step.evaluate)
                if findings := self._modules.validator.check([shader.job(wgsl, target, step.evaluate)])[0]:
                    raise CompileError(*(shader.diagnose(finding, step.evaluate) for finding in findings))
                self._modules.texts[module_hash(wgsl)] = wgsl
                modules[key] = module_hash(wgsl)
