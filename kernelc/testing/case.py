"""A request with its data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kernelc.planning.errors import KernelcError
from kernelc.runtime.layout import Array


@dataclass(frozen=True)
class Tolerance:
    """A float passes within `absolute + relative * |expected|`. None takes the dtype's default."""

    relative: float | None = None
    absolute: float | None = None
    of_largest: float = 0
    """`absolute` is at least this share of the largest expected magnitude."""


@dataclass(frozen=True)
class Case:
    op: str
    inputs: Mapping[str, Array]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    args: Mapping[str, Any] = field(default_factory=dict)
    outputs: Mapping[str, Any] = field(default_factory=dict)
    """By port, a `(dtype, shape)`, or None to ask for an output and have it inferred."""
    expected: Mapping[str, Array] = field(default_factory=dict)
    tolerances: Mapping[str, Tolerance] = field(default_factory=dict)
    tunables: Mapping[str, Any] = field(default_factory=dict)


class NotRunError(KernelcError):
    """Why a case cannot be run."""
