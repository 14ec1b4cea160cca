"""What goes into validation, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...diagnostics import Code


@dataclass(frozen=True, slots=True)
class Job:
    """A module with its layout, and the device that must accept it."""

    wgsl: str
    layout: tuple[str, ...]
    """For each binding: "read-only-storage", "storage" or "uniform"."""
    features: frozenset[str]
    limits: Mapping[str, int]
    """Any that is left out has WebGPU's default."""
    opaque: tuple[str, ...] = ()
    """The WGSL names of the bindings that hold unprojected int64."""


@dataclass(frozen=True, slots=True)
class Finding:
    """A reason to refuse a module. Lines and columns are the WGSL's and start at 1."""

    code: Code
    message: str
    line: int | None
    column: int | None
    validator: str
