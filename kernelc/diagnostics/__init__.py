"""Faults as data, and the places that they point at."""

from .codes import Code, Severity
from .diagnostic import CompileError, Diagnostic, Report
from .source import Source, Span

__all__ = ["Code", "CompileError", "Diagnostic", "Report", "Severity", "Source", "Span"]
