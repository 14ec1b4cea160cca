"""Loading and rendering a template given as text."""

import pytest

from kernelc.diagnostics import CompileError
from kernelc.planning.values import FeatureSet, Record, from_host
from kernelc.shader.template import TemplateLoader


def load(folder, text, **includes):
    for name, content in {"main": text, **includes}.items():
        (folder / name).write_bytes(content.encode())
    return TemplateLoader([folder]).load("main")


def scope_of(features=(), **values):
    return {"device": Record(features=FeatureSet(features)), **from_host(values)}


def render(folder, text, **values):
    return load(folder, text).render(scope_of(**values))


def fault(folder, text, **values):
    with pytest.raises(CompileError) as raised:
        render(folder, text, **values)
    (diagnostic,) = raised.value.diagnostics
    return diagnostic
