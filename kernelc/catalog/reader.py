"""Opening what `kernelc build` wrote."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import module_from_spec, spec_from_file_location
from itertools import count
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..planning import errors
from ..planning.catalog import Catalog, find_op
from ..planning.errors import KernelcError
from ..planning.signature import Signature
from ..planning.targets import Target
from ..shader.hashing import module_hash
from .format import INDEX, PACKAGE, VERSION, digest

if TYPE_CHECKING:
    from ..planning.catalog import Planner
    from .document import ProgramReader

_package_numbers = count()


def open_catalog(folder: str | PathLike[str]) -> Catalog:
    """From the JSON if it is there, since that is data; else by importing the Python package."""
    path = Path(folder).absolute()
    path = path.parent if path.name in (INDEX, PACKAGE) else path
    if (path / INDEX).is_file():
        return JsonCatalog(path)
    if (path / PACKAGE / "__init__.py").is_file():
        return _import_package(path / PACKAGE)
    raise KernelcError(f"there is no catalog in {folder}; make one with `kernelc build manifests/ -o {folder}`")


def open_json_catalog(folder: str | PathLike[str]) -> JsonCatalog:
    catalog = open_catalog(folder)
    if not isinstance(catalog, JsonCatalog):
        raise KernelcError(f"{folder} has no {INDEX}; build it with `--emit json` as well")
    return catalog


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KernelcError(
            f"cannot read {path}: {error.strerror}; was the catalog rebuilt since it was opened?"
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise KernelcError(f"{path} is damaged ({cause}); build the catalog again") from None


class JsonCatalog(Catalog):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with _reading(folder / INDEX):
            self.index = json.loads((folder / INDEX).read_bytes())
            if self.index["version"] > VERSION:
                found = self.index["version"]
                raise KernelcError(
                    f"{folder / INDEX} is version {found}, newer than this kernelc's {VERSION}; upgrade kernelc"
                )
            self._files = {op: (folder / entry["file"], entry["sha256"]) for op, entry in self.index["ops"].items()}
            self._modules: Path = folder / self.index["modules"]
            targets = [Target(target["name"], target) for target in self.index["targets"]]
            super().__init__(self._files, targets, self._load_op)

    def program(self, op: str) -> ProgramReader:
        from .document import ProgramReader

        path, expected = self._files[find_op(op, self.ops)]
        with _reading(path):
            data = _as_built(path)
            if digest(data) != expected:
                raise ValueError(f"its digest is not the one in {INDEX}")
            return ProgramReader(json.loads(data), list(self.targets.values()))

    def read_module(self, module: str) -> str:
        with _reading(path := self._modules / f"{module}.wgsl"):
            wgsl = path.read_bytes().decode()
            # A template's own CRLF is part of its module; Git's, on Windows, is not.
            for text in (wgsl, wgsl.replace("\r\n", "\n")):
                if module_hash(text) == module:
                    return text
            raise ValueError("its text does not have the hash in its name")

    def _load_op(self, op: str) -> tuple[Signature, Planner]:
        from .python.planner import make_planner

        read = self.program(op)
        with _reading(self._files[op][0]):
            return read.program.signature, make_planner(read.program, read.tables, self.read_module)


def _as_built(path: Path) -> bytes:
    """An op's JSON is one line, so its line end is all that Git may have changed."""
    return path.read_bytes().rstrip() + b"\n"


def _import_package(package: Path) -> Catalog:
    name = f"{PACKAGE}_{next(_package_numbers)}"
    spec = spec_from_file_location(name, package / "__init__.py")
    assert spec and spec.loader
    module: Any = module_from_spec(spec)
    # Its errors must be the classes that our callers catch.
    sys.modules.update({name: module, f"{name}._planning.errors": errors})
    spec.loader.exec_module(module)
    built = module.CATALOG
    targets = [Target(target.name, target.describe()) for target in built.targets.values()]
    return Catalog(built.ops, targets, built.load)
