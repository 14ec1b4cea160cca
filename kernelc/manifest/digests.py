"""Verifies the digests in a package's `metadata.json`."""

import hashlib
from base64 import b64encode
from io import BufferedIOBase
from pathlib import Path

from ..diagnostics import Code, CompileError, Report, Severity
from ..diagnostics.reading import require_inside
from .discovery import data_file
from .located import Located, read_json


def digest_of(file: BufferedIOBase) -> str:
    """Closes the file."""
    with file:
        return b64encode(hashlib.file_digest(file, "sha256").digest()).decode()


def verify_digests(manifest: Path, report: Report) -> None:
    """All findings are warnings: editing a downloaded package is no fault, but its user should know."""
    try:
        metadata = data_file(manifest, "metadata")
        digest = _members(read_json(metadata) if metadata else None).get("digest")
        for name, recorded in _members(_members(digest).get("files")).items():
            path = manifest.parent / name
            require_inside(path, manifest.parent, recorded.name_span)
            if not path.is_file():
                report.warning(Code.DIGEST_MISMATCH, f"{name} has a digest but is missing", recorded.name_span)
            elif digest_of(path.open("rb")) != recorded.value:
                report.warning(Code.DIGEST_MISMATCH, f"{name} has changed since it was published", recorded.name_span)
    except CompileError as error:
        report.extend(diagnostic._replace(severity=Severity.WARNING) for diagnostic in error.diagnostics)


def _members(node: Located | None) -> dict[str, Located]:
    return node.value if node and isinstance(node.value, dict) else {}
