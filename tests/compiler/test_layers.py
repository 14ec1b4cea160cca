"""Imports go one way, and commands import no more than they need."""

import ast
import subprocess
import sys
from importlib.util import resolve_name

import pytest

from tests.support import LIBRARY, ROOT

LAYERS = [
    {"planning", "limits", "bundled", "cache_folder", "garbage"},
    {"diagnostics", "locks", "workers"},
    {"manifest"},
    {"expression"},
    {"specialize"},
    {"shader"},
    {"catalog", "runtime"},
    {"explain", "check"},
    {"onnx"},
    {"testing"},
    {"bench", "authoring"},
    {"cli"},
    {"__main__"},
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}


def imported_by(path):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_no_stage_imports_a_later_one():
    wrong = []
    for path in set((ROOT / "kernelc").rglob("*.py")) - {ROOT / "kernelc" / "__init__.py"}:
        own = path.relative_to(ROOT / "kernelc").parts[0].removesuffix(".py")
        used = {name.split(".")[1] for name in imported_by(path) if name.startswith("kernelc.")} & LEVELS.keys() - {own}
        wrong += [f"{path.relative_to(ROOT)} imports {other}" for other in used if LEVELS[other] >= LEVELS[own]]
    assert not wrong


def test_planning_needs_only_the_standard_library():
    used = {name for path in (ROOT / "kernelc" / "planning").glob("*.py") for name in imported_by(path)}
    assert all(name.startswith("kernelc.planning.") or name.split(".")[0] in sys.stdlib_module_names for name in used)


def modules_after(code):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); "
    done = subprocess.run([sys.executable, "-c", report + code], capture_output=True, text=True, check=True)
    return set(done.stderr.split())


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"lark", "jinja2", "numpy", "kernelc.manifest"}),
        (
            ["explain", "Mod", "--manifests", str(LIBRARY), "--shape=2", "--shape=2"],
            {"jinja2", "numpy", "wgpu", "rich"},
        ),
    ],
)
def test_commands_start_light(arguments, unwanted):
    assert not unwanted & modules_after(f"from kernelc.cli.main import cli; cli({arguments})")


def test_running_a_catalog_needs_no_front_end(library_catalog):
    run = "run('Relu', {'x': numpy.ones(4, 'f4')})"
    assert not {"lark", "jinja2"} & modules_after(
        f"import kernelc, numpy; kernelc.load({str(library_catalog)!r}).{run}"
    )
