"""Starts an op as a copy of the small, working package in `scaffold/`."""

import re
from pathlib import Path

from ..planning.errors import KernelcError

EXAMPLE_DOMAIN = "com.example"
_SCAFFOLD = Path(__file__).with_name("scaffold")
_OP_ID = re.compile(r"(?:(?P<domain>[a-z][a-z0-9]*(?:\.[\w-]+)*)\.)?(?P<name>[A-Za-z]\w*)", re.ASCII)
_LONGEST_ID = 100


def split_op_id(text: str) -> tuple[str, str]:
    """The domain and the name. Raises ValueError for text that names no op."""
    parts = _OP_ID.fullmatch(text)
    if not parts or len(text) > _LONGEST_ID:
        raise ValueError("expected a name of letters, digits and `_`, such as Softsign or com.example.Softsign")
    return parts["domain"] or EXAMPLE_DOMAIN, parts["name"]


def write_new_op(domain: str, name: str, folder: Path) -> list[Path]:
    files = {folder / source.name: source.read_text(encoding="utf-8") for source in sorted(_SCAFFOLD.iterdir())}
    if taken := next((path for path in files if path.exists()), None):
        raise KernelcError(f"{taken} already exists; choose another folder with -o")
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        named = text.replace('"NewOp"', f'"{name}"').replace(f'"{EXAMPLE_DOMAIN}"', f'"{domain}"')
        path.write_text(named, encoding="utf-8", newline="\n")
    return list(files)
