"""The files of a catalog."""

import hashlib
import json
import re
from typing import Any

VERSION = 1
INDEX = "catalog.json"
PACKAGE = "kernel_catalog"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_stem(op_id: str) -> str:
    """A name for the op's files that is also a Python identifier, and its own on a file system that ignores case."""
    return f"{re.sub(r'[^a-z0-9]+', '_', op_id.lower())}_{digest(op_id.encode())[:6]}"


def to_json(document: Any, indent: int | None = None) -> bytes:
    separators = (",", ":") if indent is None else (",", ": ")
    return json.dumps(document, indent=indent, separators=separators, allow_nan=False).encode() + b"\n"
