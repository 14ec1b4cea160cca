"""Where the grammar and the kernel library are: inside the wheel, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent

GRAMMAR = _ROOT / "grammar"
MANIFESTS = _ROOT / "manifests"
TEMPLATES = _ROOT / "templates"
