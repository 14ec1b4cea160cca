"""Reading a user's file, with each way that it can fail as a diagnostic."""

from pathlib import Path

from ..limits import MAX_FILE_BYTES
from .codes import Code
from .diagnostic import CompileError, Diagnostic
from .source import Source, Span


def read_source(path: Path, where: Span | None = None, max_bytes: int = MAX_FILE_BYTES) -> Source:
    """The file's text, without a BOM and with its line ends as saved. `where` is what named the file."""
    where = where or Span(Source(path, ""))
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
        if len(data) > max_bytes:
            message = f"{path.name} is over the limit of {max_bytes} bytes"
            raise CompileError(Diagnostic(Code.LIMIT_EXCEEDED, message, where))
        return Source(path, data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"line {line} is not UTF-8; save the file as UTF-8"
    except (OSError, ValueError) as error:
        problem = getattr(error, "strerror", None) or str(error)
    raise CompileError(Diagnostic(Code.UNREADABLE_FILE, f"cannot read {path}: {problem}", where))


def require_inside(path: Path, root: Path, where: Span | None) -> None:
    """Refuse a path that leaves `root`, by `..` or through a symbolic link."""
    try:
        inside = path.resolve().is_relative_to(root.resolve())
    except OSError, RuntimeError, ValueError:
        inside = False
    if not inside:
        raise CompileError(Diagnostic(Code.OUTSIDE_ROOT, f"{path} is not a file inside {root}", where))
