"""Paths and markers that the tests share."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
LIBRARY = ROOT / "manifests"
SHARED = ROOT.parent / "shared"
CONFORMANCE = SHARED / "conformance"

needs_shared = pytest.mark.skipif(
    not CONFORMANCE.is_dir(), reason="the published packages are not in ../shared/conformance"
)
