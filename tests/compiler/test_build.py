import json
import os
import subprocess
import sys

import pytest

import kernelc as api
from kernelc.catalog import publish
from tests.format.commands import kernelc, python_catalog_plans
from tests.format.sample_package import manifest, step, variant, write_package
from tests.support import LIBRARY
from tests.support import kernelc as kernelc_process

HEAD = "{{ env.wgsl.resourceDeclarations }}\n@compute @workgroup_size(64)\n"
SIZED = manifest(
    variant("baked", step(shader="baked.jinja", derive={"n": "numel(shapes.x)"}), priority=1, when=["ranks.x == 2"]),
    variant("any", step(shader="any.jinja"), when=["ranks.x >= 2"]),
    variant("rank1", step(shader="baked.jinja", derive={"n": "numel(shapes.x)"}), when=["ranks.x == 1"]),
)
SHADERS = {"baked.jinja": HEAD + "fn main() { y[{{ n }}] = x[0]; }", "any.jinja": HEAD + "fn main() { y[0] = x[0]; }"}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def request(*shape, dtype="float32"):
    return {"op": "Sample", "inputs": {"x": {"dtype": dtype, "shape": shape}}}


@pytest.fixture
def package(tmp_path):
    return write_package(tmp_path / "package", SIZED, SHADERS).parent


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def built(package, out, *options):
    result = kernelc("build", package, "-o", out, *options)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def test_declared_shapes_fallbacks_and_misses(package, out):
    assert "3 (1 generic, 2 shape-specialized)" in built(package, out, "--shape", "2x3")
    declared, other, missing = python_catalog_plans(out, [request(2, 3, dtype="int32"), request(2, 4), request(5)])
    assert (declared["variant"], declared["fallback"]) == ("baked", False)
    assert "y[6]" in declared["passes"][0]["wgsl"]
    assert (other["variant"], other["fallback"]) == ("any", True)
    assert "kernelc build --op test.Sample --shape x=5 --dtype float32" in missing["error"]
    shown = kernelc("explain", "Sample", "--catalog", out, "--shape", "2,4", "--dtype", "float32").stdout
    assert "not built" in shown and "fallback" in shown


def test_shapes_that_no_op_takes_are_an_error(package, out):
    result = kernelc("build", package, "-o", out, "--shape", "[]")
    assert result.exit_code == 1 and "no op accepts the shapes" in result.stderr and not out.exists()


def test_dtype_keeps_only_those_modules(package, out):
    built(package, out, "--dtype", "int32")
    [module] = out.rglob("*.wgsl")
    assert "array<i32>" in module.read_text()


@pytest.mark.parametrize("emit", ["python", "json"])
def test_either_catalog_alone_loads(package, out, emit):
    built(package, out, "--emit", emit)
    assert (out / "catalog.json").exists() == (emit == "json") != (out / "kernel_catalog").exists()
    catalog = api.load(out).catalog
    assert "y[0]" in catalog.plan("sample", {"x": ("int32", (2, 2))}).passes[0].wgsl
    with pytest.raises(api.PlanError, match="no variant accepts"):
        catalog.plan("sample", {"x": ("int32", ())})


def test_builds_are_reproducible(tmp_path):
    ops = [f"--op={op}" for op in ("Mod", "Relu", "Cast", "BiasAdd", "Softmax", "Concat")]
    for seed, folder in enumerate((LIBRARY, LIBRARY.parent), 1):
        path, environment = os.path.relpath(LIBRARY, folder), os.environ | {"PYTHONHASHSEED": str(seed)}
        options = "-o", tmp_path / str(seed), f"-j{seed}", "--no-cache"
        assert kernelc_process("build", path, *ops, *options, cwd=folder, env=environment).returncode == 0
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_the_cache_follows_content(package, out):
    built(package, out)
    first = contents(out)
    (package / "any.jinja").touch()
    assert "1 from the cache" in built(package, out) and contents(out) == first
    (package / "any.jinja").write_text(SHADERS["any.jinja"].replace("y[0]", "y[7]"))
    assert "from the cache" not in built(package, out)
    assert all(b"y[7]" in text for name, text in contents(out).items() if name.endswith(".wgsl"))
    (package / "requests.json").write_text(json.dumps([request(9)]))
    built(package, out)
    assert python_catalog_plans(out, [request(9)])[0]["variant"] == "rank1"


@pytest.mark.parametrize("damage", ["entries", "folder"])
def test_a_damaged_or_unusable_cache_changes_nothing(package, out, tmp_path, monkeypatch, damage):
    monkeypatch.setenv("KERNELC_CACHE_DIR", str(cache := tmp_path / "cache"))
    built(package, tmp_path / "first")
    for entry in (cache / "ops").iterdir():
        entry.write_bytes(entry.read_bytes().replace(b"y[0]", b"y[1]"))
    if damage == "folder":
        monkeypatch.setenv("KERNELC_CACHE_DIR", str(package / "any.jinja" / "cache"))
    built(package, out)
    assert contents(out) == contents(tmp_path / "first")


def test_an_invalid_shader_names_its_place_and_leaves_the_old_catalog(package, out):
    built(package, out)
    before = contents(out)
    (package / "any.jinja").write_text(HEAD + 'fn main() {\n{% if T == "i32" %}\n  y[0] = 1.5;\n{% endif %}\n}')
    result = kernelc("build", package, "-o", out)
    assert result.exit_code == 1 and contents(out) == before
    assert all(
        words in result.stderr for words in ("any.jinja:5:", "variant `any`", "kernelc explain", "--dtype int32")
    )


def test_a_module_that_no_request_needs_is_left_out(tmp_path, out):
    derive = {"even": "numel(shapes.x) % 2 == 0", "quad": "numel(shapes.x) % 4 == 0"}
    shader = HEAD + "fn main() { {% if quad and not even %} nonsense {% endif %} }"
    path = write_package(
        tmp_path / "package", manifest(variant("only", step(derive=derive))), {"main.wgsl.jinja": shader}
    )
    result = kernelc("build", path, "-o", out)
    assert result.exit_code == 0 and "module-left-out" in result.stderr
    assert not any("error" in plan for plan in python_catalog_plans(out, [request(n) for n in range(5)]))


@pytest.mark.parametrize("inside", [False, True], ids=["swapped", "in place"])
def test_only_our_files_are_replaced(package, out, monkeypatch, inside):
    built(package, out, "--shape", "7")
    theirs = {"notes.txt": b"mine", "kernel_catalog/wgsl/mine.wgsl": b"fn f() {}", "ops/deep/mine.json": b"{}"}
    for name, data in theirs.items():
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_bytes(data)
    (out / "empty").mkdir()
    if inside:
        monkeypatch.chdir(out)
    built(package, out, "--emit", "json")
    built(package, fresh := out.with_name("fresh"), "--emit", "json")
    assert contents(out) == contents(fresh) | theirs and (out / "empty").is_dir()
    assert sorted(path.name for path in out.parent.iterdir()) == ["fresh", "out", "package"]


def test_somebody_elses_file_is_not_overwritten(package, out):
    out.mkdir()
    (out / "catalog.json").write_text("my shopping list")
    result = kernelc("build", package, "-o", out)
    assert result.exit_code == 1 and "kernelc did not write it" in result.stderr
    assert contents(out) == {"catalog.json": b"my shopping list"}


@pytest.mark.parametrize("victim", ["_write_all", "_exchange"])
def test_a_killed_build_leaves_the_old_catalog(out, victim):
    publish.publish(out, old := {"catalog.json": b"old", "wgsl/a.wgsl": b"a"})
    code = (
        f"import os, pathlib, sys; from kernelc.catalog import publish; publish.{victim} = lambda *_: os._exit(9); "
        "publish.publish(pathlib.Path(sys.argv[1]), {'catalog.json': b'new', 'wgsl/b.wgsl': b'b'})"
    )
    assert subprocess.run([sys.executable, "-c", code, out]).returncode == 9
    assert contents(out).items() - old.items() == {(publish.LISTING, b"catalog.json\nwgsl/a.wgsl\n")}
    publish.publish(out, {"catalog.json": b"newer"})
    assert [path.name for path in out.parent.iterdir()] == ["out"] and not (out / "wgsl").exists()


def test_two_builds_at_once(package, out, tmp_path):
    command = [sys.executable, "-m", "kernelc", "build", package, "-o", out, "--shape"]
    assert [build.wait() for build in [subprocess.Popen([*command, shape]) for shape in "78"]] == [0, 0]
    for shape in "78":
        built(package, tmp_path / shape, "--shape", shape)
    assert contents(out) in (contents(tmp_path / "7"), contents(tmp_path / "8"))


def test_a_newer_or_damaged_catalog_is_refused(package, out):
    built(package, out)
    [op] = (out / "ops").iterdir()
    op.write_text(op.read_text().replace("any", "ant"))
    with pytest.raises(api.KernelcError, match="damaged"):
        api.load(out).signature("Sample")
    (out / "catalog.json").write_text('{"version": 2}')
    with pytest.raises(api.KernelcError, match="newer"):
        api.load(out)


def test_the_library_is_generic_and_each_module_is_stored_once(library_catalog):
    modules = [path.read_bytes() for path in library_catalog.rglob("*.wgsl")]
    assert len(set(modules)) == len(modules) > 1000
    summary = kernelc_process("build", LIBRARY, "-o", library_catalog).stdout
    assert "130 from the cache" in summary and " 0 shape-specialized" in summary
