"""Variants, their passes and their repeat groups."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..diagnostics import Code, CompileError, Diagnostic
from ..limits import MAX_PASSES_DECLARED, MAX_REPEAT_DEPTH
from ..planning.dtypes import DTYPES
from ..planning.signature import suggestion
from .bindings import BindingReader
from .fields import Reader
from .located import Located
from .model import Binding, Intermediate, Pass, Repeat, Requirements, Variant
from .requirements import read_requirements

_VARIANT_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_]*")
_DISPATCH_FORMS = ({"x"}, {"x", "y"}, {"x", "z"}, {"x", "y", "z"}, {"workgroups"}, {"threads", "workgroupSize"})
_SUBGROUP_WIDTHS = ("portable", 4, 8, 16, 32, 64, 128)


def read_tunables(node: Located | None, reader: Reader) -> dict[str, Located]:
    tunables = {}
    for name, entry in reader.named(node, "a tunable").items():
        default = reader.fields(entry, "a tunable", "default", "description").get("default", entry.with_value(0))
        if not (
            isinstance(default.value, (str, int)) or (isinstance(default.value, float) and math.isfinite(default.value))
        ):
            reader.invalid(default, "a tunable's default must be a finite number, a string or a boolean")
            default = default.with_value(0)
        tunables[name] = default._replace(key_span=entry.key_span)
    return tunables


class VariantReader(NamedTuple):
    reader: Reader
    op_id: str
    requires: Requirements
    bindings: BindingReader

    def read_all(self, nodes: Iterable[Located]) -> tuple[Variant, ...]:
        """The variants in rank order."""
        found, passes = [], 0
        for position, node in enumerate(nodes):
            found.append((variant := self._variant(node, position), node))
            if (passes := passes + max(1, len(variant.passes))) > MAX_PASSES_DECLARED:
                message = f"the variants have over {MAX_PASSES_DECLARED:,} passes in all, which is the limit"
                raise CompileError(Diagnostic(Code.LIMIT_EXCEEDED, message, node.span))
        self.reader.unique([(variant.id, node) for variant, node in found], "a variant called")
        ranked = sorted((variant for variant, _ in found), key=lambda variant: -variant.priority)
        ranks = {variant.id: rank for rank, variant in enumerate(ranked)}
        return tuple(
            variant._replace(superseded_by=self._superseders(variant, rank, ranks))
            for rank, variant in enumerate(ranked)
        )

    def _superseders(self, variant: Variant, rank: int, ranks: Mapping[str, int]) -> tuple[Located, ...]:
        for other in variant.superseded_by:
            if other.value not in ranks:
                message = f"there is no variant `{other.value}`{suggestion(other.value, ranks)}"
                self.reader.report.error(Code.UNKNOWN_NAME, message, other.span)
            elif ranks[other.value] >= rank:
                self.reader.invalid(other, f"`{other.value}` must rank ahead of `{variant.id}` to supersede it")
        return tuple(other for other in variant.superseded_by if ranks.get(other.value, rank) < rank)

    def _variant(self, node: Located, position: int) -> Variant:
        reader = self.reader
        optional = "id priority when demoteWhen supersededBy requires tunables derive intermediates description"
        fields = reader.fields(node, "a variant", "passes", optional)
        name = reader.matching(fields.get("id"), _VARIANT_ID, "letters, digits and `_`", f"variant_{position}")
        scratch = [(self._intermediate(item), item) for item in reader.items(fields.get("intermediates"), True)]
        reader.unique([(found.id, item) for found, item in scratch], "an intermediate called")
        bindings = self.bindings._replace(intermediates={found.id: found for found, _ in scratch})
        steps = self._replace(op_id=f"{self.op_id}.{name}", bindings=bindings)._steps(fields.get("passes"), ())
        return Variant(
            id=name,
            span=fields.get("id", node).span,
            description=str(fields["description"].value) if "description" in fields else "",
            priority=reader.number(fields.get("priority")),
            when=reader.strings(fields.get("when")),
            demote_when=reader.strings(fields.get("demoteWhen")),
            superseded_by=reader.strings(fields.get("supersededBy")),
            requires=read_requirements(fields.get("requires"), self.requires, reader),
            tunables=read_tunables(fields.get("tunables"), reader),
            derives=reader.named(fields.get("derive"), "a derive"),
            intermediates=tuple(bindings.intermediates.values()),
            steps=steps,
        )

    def _intermediate(self, node: Located) -> Intermediate:
        reader = self.reader
        fields = reader.fields(node, "an intermediate", "id dtype shape", "zeroInit")
        name = reader.text(fields.get("id"), "scratch")
        if name in self.bindings.inputs or name in self.bindings.outputs:
            reader.report.error(Code.DUPLICATE_NAME, f"there is already a port called `{name}`", node.span)
        if "zeroInit" in fields and fields["zeroInit"].value is not True:
            reader.invalid(fields["zeroInit"], "`zeroInit` must be true, or be left out")
        dtype = reader.choice(fields.get("dtype"), [dtype for dtype in DTYPES if dtype != "int64"], "float32")
        return Intermediate(name, node.span, dtype, fields.get("shape", node.with_value(1)), "zeroInit" in fields)

    def _steps(self, node: Located | None, counters: tuple[str, ...]) -> tuple[Pass | Repeat, ...]:
        found: list[tuple[Pass | Repeat, Located]] = []
        for position, item in enumerate(self.reader.items(node)):
            is_group = isinstance(item.value, dict) and "repeat" in item.value
            found.append((self._repeat(item, position, counters) if is_group else self._pass(item, position), item))
        for kind in (Pass, Repeat):
            self.reader.unique([(step.id, item) for step, item in found if isinstance(step, kind)], "a pass called")
        return tuple(step for step, _ in found)

    def _repeat(self, node: Located, position: int, counters: tuple[str, ...]) -> Repeat:
        reader = self.reader
        fields = reader.fields(node, "a repeat group", "repeat passes", "id")
        loop = reader.fields(fields["repeat"], "`repeat`", "count index")
        counter = reader.identifier(loop.get("index"), f"i{len(counters)}")
        if counter in ("index", "count", *counters):
            reader.report.error(Code.RESERVED_NAME, f"`repeat.{counter}` already has a meaning here", node.span)
        too_deep = len(counters) == MAX_REPEAT_DEPTH
        if too_deep:
            reader.report.error(
                Code.LIMIT_EXCEEDED, f"repeat groups nest past the limit of {MAX_REPEAT_DEPTH}", node.span
            )
        steps = () if too_deep else self._steps(fields.get("passes"), (*counters, counter))
        name = reader.text(fields.get("id"), f"repeat_{position}")
        return Repeat(name, node.span, loop.get("count", node.with_value(1)), counter, steps)

    def _pass(self, node: Located, position: int) -> Pass:
        reader = self.reader
        optional = "id name derive viewAlias submitAfter profile subgroupCollectivesWidth"
        fields = reader.fields(node, "a pass", "shader bindings dispatch", optional)
        if (width := fields.get("subgroupCollectivesWidth")) and width.value not in _SUBGROUP_WIDTHS:
            reader.invalid(width, '`subgroupCollectivesWidth` must be "portable" or a power of two from 4 to 128')
        name = reader.text(fields.get("id"), f"pass_{position}")
        bindings = self.bindings.read_all(fields.get("bindings"))
        return Pass(
            id=name,
            span=node.span,
            name=reader.text(fields.get("name"), f"{self.op_id}.{name}"),
            shader=fields.get("shader", node).with_value(reader.text(fields.get("shader"))),
            derives=reader.named(fields.get("derive"), "a derive"),
            bindings=bindings,
            dispatch=self._dispatch(fields.get("dispatch")) or {"x": node.with_value(1)},
            view_alias=tuple(self._alias(item, bindings) for item in reader.items(fields.get("viewAlias"))),
            submit_after=reader.flag(fields.get("submitAfter")),
            profile=reader.entries(fields.get("profile")),
        )

    def _dispatch(self, node: Located | None) -> dict[str, Located]:
        fields = self.reader.fields(node, "a dispatch", optional="x y z workgroups threads workgroupSize")
        if node and set(fields) not in _DISPATCH_FORMS:
            self.reader.invalid(node, "a dispatch is {x, y, z}, {workgroups} or {threads, workgroupSize}")
            return {}
        return {
            key: value if isinstance(value.value, str) else value.with_value(self.reader.integer(value, 0, default=1))
            for key, value in fields.items()
        }

    def _alias(self, node: Located, bindings: tuple[Binding, ...]) -> tuple[str, str]:
        fields = self.reader.fields(node, "a view alias", "input output")
        read, written = (
            self.reader.choice(fields.get(key), [binding.name for binding in bindings if binding.buffer == buffer])
            for key, buffer in (("input", "read-only-storage"), ("output", "storage"))
        )
        return read, written
