"""The examples in the docs run."""

import re

from kernelc.specialize.tuning import read_tuning
from tests.support import LIBRARY, ROOT


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_python_examples(capsys):
    exec("\n".join(blocks("runtime.md", "python")), {})
    assert capsys.readouterr().out.splitlines() == ["[ 1.5 -1. ]", "8192.0", "16384.0"]


def test_the_example_files(cli, tmp_path):
    (test_file,), (bench_file, tuning_file) = blocks("testing.md", "json"), blocks("tuning.md", "json")
    for op, kind, text in (("Mod", "test", test_file), ("Add", "bench", bench_file)):
        assert cli("pack", LIBRARY, "--op", op, "-o", tmp_path / op).exit_code == 0
        next((tmp_path / op).rglob("manifest.json")).with_name(f"{kind}.json").write_text(text)
    assert "1 passed; against the case" in cli("test", tmp_path / "Mod", "--no-search").stdout
    assert "residual" in cli("bench", tmp_path / "Add").stdout
    (tmp_path / "tuning.json").write_text(tuning_file)
    assert read_tuning(tmp_path / "tuning.json")[0].tunables == {"TILE": 2}
