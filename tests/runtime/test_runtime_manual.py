"""The files that the docs show are read as the docs say."""

from kernelc.specialize.tuning import read_tuning
from tests.docs.pages import examples
from tests.support import LIBRARY


def test_the_example_files(cli, tmp_path):
    (test_file,), (bench_file, tuning_file) = examples("testing", "json"), examples("tuning", "json")
    for op, kind, text in (("Mod", "test", test_file), ("Add", "bench", bench_file)):
        assert cli("pack", LIBRARY, "--op", op, "-o", tmp_path / op).exit_code == 0
        next((tmp_path / op).rglob("manifest.json")).with_name(f"{kind}.json").write_text(text)
    assert "1 passed; against the case" in cli("test", tmp_path / "Mod", "--no-search").stdout
    assert "residual" in cli("bench", tmp_path / "Add").stdout
    (tmp_path / "tuning.json").write_text(tuning_file)
    assert read_tuning(tmp_path / "tuning.json")[0].tunables == {"TILE": 2}
