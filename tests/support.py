"""Paths and markers that the tests share."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
LIBRARY = ROOT / "manifests"
SHARED = ROOT.parent / "shared"
CONFORMANCE = SHARED / "conformance"

needs_shared = pytest.mark.skipif(
    not CONFORMANCE.is_dir(), reason="the published packages are not in ../shared/conformance"
)


def kernelc(*arguments, **options):
    """Run the command in a process of its own, as a user would."""
    command = [sys.executable, "-m", "kernelc", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)
