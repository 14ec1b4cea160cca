"""Loads one manifest, reporting every fault in its structure."""

import re
from collections.abc import Collection
from pathlib import Path

from ..diagnostics import Code, CompileError, Diagnostic, Report
from ..planning.errors import KernelcError
from ..planning.signature import suggestion
from ..planning.values import is_whole
from .bindings import BindingReader
from .families import expand_families
from .fields import JAVASCRIPT_MEMBERS, Reader
from .inheritance import Expander
from .interface import check_in_place_ports, read_args, read_attributes, read_ports, read_type_constraints
from .located import Located
from .model import DEFAULT_DOMAIN, Manifest
from .placeholders import Budget
from .requirements import NO_REQUIREMENTS, read_requirements
from .variants import VariantReader, read_tunables

_DOMAIN = re.compile(r"(?=.{1,100}$)[a-z][a-z0-9]*(\.[A-Za-z0-9_-]+)*")
_NAME = re.compile(r"[^\x00-\x1f\x7f]{1,100}")
_OPTIONAL_KEYS = (
    "domain sinceVersion description $schema onnx conformance args attributes attributeConstraints "
    "typeConstraints tunables derive when requires bindings"
)


def require_tunables(path: Path, names: Collection[str]) -> None:
    """The format lets a request override any name, but one that a person typed and the op lacks is a slip."""
    if names and (manifest := load_manifest(path, Report())):
        for name in names:
            if name not in manifest.tunable_names:
                raise KernelcError(f"{path} has no tunable `{name}`{suggestion(name, sorted(manifest.tunable_names))}")


def load_manifest(path: Path, report: Report) -> Manifest | None:
    """None if nothing could be made of the file. Otherwise even a faulty manifest is given, for further checks."""
    budget = Budget()
    expander = Expander(path, budget)
    try:
        document = expander.read(path)
        _require_spec_2(document)
        return _read(path, tuple(expander.files), document, Reader(report), budget)
    except CompileError as error:
        report.extend(error.diagnostics)
        return None


def _require_spec_2(document: Located) -> None:
    if not isinstance(document.value, dict):
        raise CompileError(Diagnostic(Code.INVALID_VALUE, "a manifest must be a JSON object", document.span))
    inputs = document.value.get("inputs")
    if inputs and isinstance(inputs.value, list):
        message = "this is a spec 1 manifest (`inputs` is a list), and kernelc reads spec 2"
        note = "use a revision of the package whose metadata.json gives manifestSpec 2.0 or 2.1"
        raise CompileError(Diagnostic(Code.OLD_MANIFEST_SPEC, message, inputs.name_span, notes=(note,)))


def without_comments(node: Located, reader: Reader) -> Located:
    """Also refuses the keys that the format forbids everywhere."""
    if isinstance(node.value, list):
        return node.with_value([without_comments(item, reader) for item in node.value])
    if not isinstance(node.value, dict):
        return node
    members = {}
    for key, member in node.value.items():
        if key in JAVASCRIPT_MEMBERS:
            reader.report.error(Code.RESERVED_NAME, f"`{key}` is a member of every JavaScript object", member.name_span)
        elif key == "$use":
            reader.report.error(Code.UNKNOWN_KEY, "`$use` is left over from authoring", member.name_span)
        elif key != "$comment":
            members[key] = without_comments(member, reader)
        elif not isinstance(member.value, str):
            reader.invalid(member, "`$comment` must be a string")
    return node.with_value(members)


def _read(path: Path, files: tuple[Path, ...], document: Located, reader: Reader, budget: Budget) -> Manifest:
    fields = reader.fields(
        without_comments(document, reader), "a manifest", "name inputs outputs variants", _OPTIONAL_KEYS
    )
    domain = reader.matching(fields.get("domain"), _DOMAIN, "dotted words, the first in lower case", DEFAULT_DOMAIN)
    name = reader.matching(fields.get("name"), _NAME, "one line of at most 100 characters", path.stem)
    reader.choice(fields.get("conformance"), ("internal-lowering", "legacy-default-domain"))
    constraints = read_type_constraints(fields.get("typeConstraints"), reader)
    inputs = read_ports(fields.get("inputs"), constraints, True, reader)
    outputs = read_ports(fields.get("outputs"), constraints, False, reader)
    check_in_place_ports(inputs, outputs, reader)
    bindings = BindingReader(reader, inputs, outputs, reader.named(fields.get("bindings"), "a binding"), {})
    for entry in bindings.dictionary.values():
        bindings.check_keys(entry)
    requires = read_requirements(fields.get("requires"), NO_REQUIREMENTS, reader)
    variants = expand_families(reader.items(fields.get("variants")), reader, budget)
    version = fields.get("sinceVersion")
    return Manifest(
        path=path,
        files=files,
        document=document,
        domain=domain,
        name=name,
        since_version=int(version.value) if version and is_whole(version.value) else None,
        description=str(fields["description"].value) if "description" in fields else "",
        inputs=inputs,
        outputs=outputs,
        args=read_args(fields.get("args"), inputs | outputs, reader),
        attributes=read_attributes(fields.get("attributes"), fields.get("attributeConstraints"), reader),
        type_constraints=constraints,
        tunables=read_tunables(fields.get("tunables"), reader),
        derives=reader.named(fields.get("derive"), "a derive"),
        when=reader.strings(fields.get("when")),
        bindings=bindings.dictionary,
        variants=VariantReader(reader, f"{domain}.{name}", requires, bindings).read_all(variants),
    )
