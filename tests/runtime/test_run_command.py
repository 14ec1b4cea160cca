"""`kernelc run`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

X, Z = np.int8([1, -2, 3]), np.int8([10, 20, 30])


@pytest.fixture
def run(cli, toy_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    np.save("z.npy", Z)
    np.save("floats.npy", np.float32([1, 2]))
    np.savez("both.npz", x=X, z=Z)
    return lambda *words: cli("run", *words, "--manifests", toy_folder)


@pytest.mark.parametrize("files", [["x.npy", "z.npy"], ["z=z.npy", "x.npy"], ["both.npz"], ["x=both.npz", "z.npy"]])
def test_ways_to_give_inputs(run, files):
    assert run("add", *files, "-o", "y.npy").exit_code == 0
    assert_array_equal(np.load("y.npy"), X + Z, strict=True)


def test_several_outputs_go_to_an_archive(run):
    assert run("Optional", "floats.npy", "--output", "twice", "-o", "all.npz").exit_code == 0
    assert {name: array.tolist() for name, array in np.load("all.npz").items()} == {"y": [1, 2], "twice": [2, 4]}
    assert "name a .npz file" in run("Optional", "floats.npy", "--output", "twice", "-o", "one.npy").stderr


def test_outputs_are_printed_by_default(run):
    assert run("Scale", "floats.npy", "--attr", "by=2.5").stdout == "y: float32 [2]\n[2.5 5. ]\n"


def test_a_built_catalog(cli, run, toy_folder):
    assert cli("build", toy_folder, "--op", "Add", "-o", "out", "--validator", "naga").exit_code == 0
    assert "[11 18 33]" in cli("run", "Add", "both.npz", "--catalog", "out").stdout


def test_bad_files_are_named(run, tmp_path):
    np.save("objects.npy", np.array([{}]), allow_pickle=True)
    np.save("doubles.npy", np.ones(3))
    (tmp_path / "empty.npy").touch()
    (tmp_path / "cut.npz").write_bytes((tmp_path / "both.npz").read_bytes()[:200])
    for files, message in [
        (["missing.npy"], "missing.npy: No such file"),
        *(([name], f"{name} is not a readable") for name in ("objects.npy", "empty.npy", "cut.npz")),
        (["doubles.npy"], "input `x` is float64"),
        (["x.npy", "z.npy"], "z.npy is one file too many"),
        (["q=x.npy"], "there is no input `q`"),
        (["x=x.npy", "x=z.npy"], "given twice"),
        ([], "input `x` is required"),
    ]:
        result = run("Copy", *files)
        assert (result.exit_code, message in result.stderr) == (1, True), result.stderr
