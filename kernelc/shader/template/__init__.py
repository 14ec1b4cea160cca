"""WGSL templates, in the reference engine's dialect of Jinja (docs/templates.md).

loader      finds a template and pastes in its includes
syntax      adapts jinja's tokens and parser
reads       finds what the template needs from its scope
codegen     adapts jinja's code generator; `tracing` is its instrumented twin
program     compiles and runs the result, on `runtime`, `operators`, `methods`, `filters` and `values`
template    points every fault and every character of output back at a file
"""

from .loader import TemplateLoader
from .reads import ScopePath
from .template import Branch, Template, Trace

__all__ = ["Branch", "ScopePath", "Template", "TemplateLoader", "Trace"]
