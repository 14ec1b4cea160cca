"""Measures how many one-edit faults `kernelc check` finds, and how many only `kernelc test` does.

    python benchmarks/mutants.py [PACKAGE]... [--count 200] [--seed 0]

Edits are drawn at random from every place where one applies, half from manifests and half from templates.
Without PACKAGE, the library's first five ops are packed and used. A copy that neither command fails is run
beside its original on further requests; if they never differ, the edit changes nothing and is left out.
"""

import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from math import prod
from pathlib import Path
from typing import NamedTuple

import click

from kernelc import bundled
from kernelc.shader.wgsl import blank_comments

DEFAULT_OPS = ("Mod", "BitwiseAnd", "BatchNormalization", "InstanceNormalization", "BiasAdd")
TIME_LIMIT = 180
COMPARISONS = 120
SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 31, 32, 33, 64, 255, 256, 257, 1000, 1024, 4097, 70_000)
MOST_ELEMENTS = 2**21

SWAPS = {
    **{"==": "!=", "!=": "==", "<": "<=", "<=": "<", ">": ">=", ">=": ">", "+": "-", "-": "+", "*": "+", "/": "*"},
    **{"%": "/", "&": "|", "|": "&", "<<": ">>", ">>": "<<", "and": "or", "or": "and", "&&": "||", "||": "&&"},
}
# A name, what it matches, and what a match becomes.
CODE_EDITS = (
    ("operator", rf"(?<= )({'|'.join(map(re.escape, SWAPS))})(?= )", lambda found: SWAPS[found[0]]),
    ("number", r"(?<![\w.])\d+(?=u?\b)", lambda found: str(int(found[0]) + 1)),
    ("min or max", r"\b(min|max)(?=\()", lambda found: {"min": "max", "max": "min"}[found[0]]),
    ("typo", r"(?<![\w$\\])[A-Za-z]\w{3,}", lambda found: found[0][:-1]),
)
TEMPLATE_EDITS = (
    ("statement dropped", r"(?m)^ +[^{}\n]*;$|^ +if [^\n]*\{ return; \}$", lambda _: ""),
    ("component", r"\.[xy]\b", lambda found: {".x": ".y", ".y": ".x"}[found[0]]),
)
STRING = r'"(?:[^"\\]|\\.)*"'
PROSE_KEYS = ("description", "$comment", "name", "id", "onnx", "domain", "rank")


class Edit(NamedTuple):
    kind: str
    file: Path
    start: int
    end: int
    text: str

    def __str__(self) -> str:
        source = self.file.read_text(encoding="utf-8")
        package = next(folder.name for folder in self.file.parents if folder.name not in ("webgpu", "build"))
        place = f"{package}/{self.file.name}:{source.count(chr(10), 0, self.start) + 1}"
        before, after = source[: self.start].rpartition("\n")[2][-30:], source[self.end :].partition("\n")[0][:30]
        return f"{place} {before.lstrip()}[{source[self.start : self.end].strip()} -> {self.text}]{after}"


def edits_within(file: Path, text: str, rules: tuple, start: int = 0, end: int = sys.maxsize) -> Iterator[Edit]:
    for kind, pattern, rewrite in rules:
        for found in re.compile(pattern).finditer(text, start, end):
            yield Edit(kind, file, *found.span(), rewrite(found))


def manifest_edits(file: Path) -> Iterator[Edit]:
    text = file.read_text(encoding="utf-8")
    for string in re.finditer(rf"(?:({STRING})\s*:\s*)?({STRING})(\s*:)?", text):
        if not string[3] and (string[1] or "").strip('"') not in PROSE_KEYS:
            yield from edits_within(file, text, CODE_EDITS, *string.span(2))
    for guards in re.finditer(rf'"when":\s*\[((?:\s*{STRING}\s*,?)+)\s*\]', text):
        for clause in re.compile(STRING).finditer(text, *guards.span(1)):
            yield Edit("guard dropped", file, *clause.span(), '"true"')


def template_edits(file: Path) -> Iterator[Edit]:
    text = file.read_text(encoding="utf-8")
    code = blank_comments(re.sub(r"\{#.*?#\}", lambda found: re.sub(r"[^\n]", " ", found[0]), text, flags=re.DOTALL))
    yield from edits_within(file, code, CODE_EDITS + TEMPLATE_EDITS)


def draw(packages: list[Path], count: int, rng: random.Random) -> list[Edit]:
    """Each kind of edit is equally likely, or typos, which are easy to find, would swamp the rest."""
    chosen = []
    for pattern, find in (("manifest.json", manifest_edits), ("*.jinja", template_edits)):
        by_kind: dict[str, list[Edit]] = {}
        for edit in (edit for package in packages for file in sorted(package.rglob(pattern)) for edit in find(file)):
            by_kind.setdefault(edit.kind, []).append(edit)
        for edits in by_kind.values():
            chosen += rng.sample(edits, min(len(edits), -(-count // (2 * len(by_kind)))))
    return chosen


def run(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIME_LIMIT)
    if "Traceback" in done.stderr:
        raise click.ClickException(f"{' '.join(command)} crashed:\n{done.stderr}")
    return done


def findings(package: Path) -> Counter[tuple[str, str]]:
    diagnostics = json.loads(run("-m", "kernelc", "check", package, "--format", "json").stdout)["diagnostics"]
    return Counter((found["severity"], found["code"]) for found in diagnostics if found["code"] != "digest-mismatch")


def judge(edit: Edit, baselines: dict[Path, Counter[tuple[str, str]]], scratch: Path) -> str:
    package = edit.file.parent
    copy = Path(tempfile.mkdtemp(dir=scratch))
    for file in package.iterdir():
        shutil.copyfile(file, copy / file.name)
    text = edit.file.read_text(encoding="utf-8")
    (copy / edit.file.name).write_text(text[: edit.start] + edit.text + text[edit.end :], encoding="utf-8")
    severities = {severity for severity, _ in findings(copy) - baselines[package]}
    if "error" in severities:
        return "check"
    try:
        if run("-m", "kernelc", "test", copy, "-j1", "--timeout", TIME_LIMIT // 6).returncode:
            return "check" if severities else "test"
        if run(__file__, "--compare", package, copy).returncode:
            return "check" if severities else "missed"
    except subprocess.TimeoutExpired:
        return "too slow"
    return "no change"


def differs(original: Path, copy: Path) -> bool:
    """Whether the two ever refuse different requests or give different results."""
    import numpy as np

    import kernelc
    from kernelc.specialize.lower import load_program
    from kernelc.specialize.search import find_requests
    from kernelc.specialize.targets import parse_targets
    from kernelc.testing.random_data import random_inputs

    rng = random.Random(0)
    programs = [load_program(folder / "manifest.json", parse_targets()) for folder in (copy, original)]
    libraries = [kernelc.compile(folder) for folder in (copy, original)]
    requests = [reached.request for program in programs for reached in find_requests(program)]
    signature = programs[1].signature
    for request in rng.choices(requests, k=COMPARISONS):
        sizes = {
            size: rng.choice(SIZES) for _, shape in request.inputs.values() for size in shape if rng.random() < 0.4
        }
        inputs = {
            name: (t, tuple(sizes.get(size, size) for size in shape)) for name, (t, shape) in request.inputs.items()
        }
        if sum(prod(shape) for _, shape in inputs.values()) > MOST_ELEMENTS:
            inputs = dict(request.inputs)
        arrays, results = random_inputs(signature, inputs, request.attrs, rng.randrange(2**32)), []
        for library in libraries:  # The copy first, so that it cannot inherit a buffer that holds the answer.
            try:
                results.append(library.run(signature.id, arrays, attrs=request.attrs, args=request.args))
            except kernelc.KernelcError:
                results.append({})
        if results[0].keys() != results[1].keys():
            return True
        for name, wanted in results[1].items():
            tolerance = {"float16": 1e-2, "float32": 1e-4}.get(wanted.dtype.name, 0)
            given = results[0][name]
            if given.shape != wanted.shape or not np.allclose(given, wanted, tolerance, tolerance, equal_nan=True):
                return True
    return False


@click.command(help=__doc__)
@click.argument("packages", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--count", default=200)
@click.option("--seed", default=0)
@click.option("-j", "--jobs", default=2)
@click.option("--compare", is_flag=True, hidden=True)
def main(packages: tuple[Path, ...], count: int, seed: int, jobs: int, compare: bool) -> None:
    if compare:
        sys.exit(differs(*packages))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as pool:
        scratch = Path(folder)
        if not packages:
            run("-m", "kernelc", "pack", bundled.MANIFESTS, "-o", scratch, *(f"--op={op}" for op in DEFAULT_OPS))
        homes = sorted(file.parent for root in packages or [scratch] for file in root.rglob("manifest.json"))
        baselines = {home: findings(home) for home in homes}
        for home in homes:
            if run("-m", "kernelc", "test", home).returncode or any(key[0] == "error" for key in baselines[home]):
                raise click.ClickException(f"{home} fails without any edit")
        edits, verdicts = draw(homes, count, random.Random(seed)), Counter[str]()
        for edit, verdict in zip(edits, pool.map(lambda edit: judge(edit, baselines, scratch), edits), strict=True):
            verdicts[verdict] += 1
            click.echo(f"{verdict:<10}{edit.kind:<18}{edit}")
    faults = verdicts["check"] + verdicts["test"] + verdicts["missed"]
    click.echo(
        f"\n{verdicts.total()} edits: {verdicts['no change']} change nothing, {verdicts['too slow']} ran too long."
    )
    click.echo(f"Of the {faults} faults:")
    for verdict, label in (("check", "found by check"), ("test", "found only by test"), ("missed", "missed")):
        click.echo(f"  {verdicts[verdict]:>4} {label} ({verdicts[verdict] / faults:.1%})")


if __name__ == "__main__":
    main()
