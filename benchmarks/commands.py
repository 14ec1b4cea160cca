"""How long the commands take, as multiples of starting Python and importing click, lark and jinja2.

    python benchmarks/commands.py [--scaling]

It works on a copy of the library, with a cache of its own. Short commands give their best of several runs.
Memory is the largest total of proportional set sizes over a command's processes, sampled on Linux.
"""

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from kernelc import bundled

KERNELC = [sys.executable, "-m", "kernelc"]
MOD = ["Mod", "--shape", "2,3,4", "--shape", "4"]


def memory_of(pid):
    """In MB, with all its descendants."""
    with suppress(OSError, StopIteration):
        own = next(
            line for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines() if line.startswith("Pss:")
        )
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
        return int(own.split()[1]) / 1024 + sum(map(memory_of, children.split()))
    return 0


def best_seconds(command, runs, before=lambda: None):
    def once():
        before()
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


def seconds_and_memory(command):
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, memory_of(process.pid))
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.5)
    assert process.returncode == 0, command
    return time.perf_counter() - start, peak


def plain_loop():
    """The baseline for a build: render and validate each of its specializations in turn, sharing and caching nothing.

    It is spared the rest of a build, and the time that it takes to enumerate them.
    """
    from kernelc.diagnostics import Report
    from kernelc.manifest.discovery import find_manifests, template_roots
    from kernelc.shader.specializer import Specializer
    from kernelc.shader.template import TemplateLoader
    from kernelc.shader.validation import Validator, choose_validators
    from kernelc.specialize.lower import load_program
    from kernelc.specialize.targets import parse_targets

    seconds = count = 0
    with Validator(choose_validators()) as validator:
        for path in find_manifests(["manifests"]):
            program = load_program(path, parse_targets())
            for shader, point in Specializer(program, TemplateLoader(template_roots(path)), Report()).generic_points():
                start, evaluate = time.perf_counter(), shader.axes.evaluator(point)
                for target in point.targets:
                    # The comment keeps the validator from recognising a module that it has seen.
                    wgsl = shader.template.render(shader.scope(evaluate)) + f"\n// {(count := count + 1)}"
                    validator.check([shader.job(wgsl, target, evaluate)])
                seconds += time.perf_counter() - start
    return seconds, count


def main_rows():
    import numpy

    build, edits = [*KERNELC, "build", "manifests", "-o", "out"], itertools.count()

    def edit():
        path = Path("manifests/broadcast/Mod.json")
        path.write_text(
            json.dumps(json.loads(path.read_text()) | {"tunables": {"WORKGROUP_SIZE": {"default": 2 << next(edits)}}})
        )

    yield "`--help`", best_seconds([*KERNELC, "--help"], 10), ""
    yield "`explain Mod`", best_seconds([*KERNELC, "explain", *MOD], 10), ""
    yield (
        "`explain Conv`",
        best_seconds([*KERNELC, "explain", "Conv", "--shape=1,64,56,56", "--shape=64,64,3,3"], 10),
        "",
    )
    seconds, memory = seconds_and_memory(build)
    yield "cold `build`, naga and Tint", seconds, f"{memory:.0f} MB"
    yield "`build`, nothing changed", best_seconds(build, 5), ""
    yield "`build`, one op edited", best_seconds(build, 3, edit), ""
    seconds, memory = seconds_and_memory([*KERNELC, "build", "manifests", "-o", "naga", "--validator", "naga"])
    yield "cold `build`, naga alone", seconds, f"{memory:.0f} MB"
    seconds, count = plain_loop()
    yield "baseline: plain render-and-validate loop", seconds, f"{count:,} renders"
    yield "`check`, one op", best_seconds([*KERNELC, "check", "manifests", "--op", "Mod"], 3), ""
    yield "`check`, the library", best_seconds([*KERNELC, "check", "manifests"], 1), ""
    yield "`list`", best_seconds([*KERNELC, "list"], 3), ""
    yield "`pack`, one op", best_seconds([*KERNELC, "pack", "manifests", "--op", "Mod", "-o", "packed"], 1), ""
    yield "`new`", best_seconds([*KERNELC, "new", "Example", "-o", "example"], 1), ""
    numpy.save("x.npy", numpy.ones(1000, "float32"))
    yield "`run`, one op", best_seconds([*KERNELC, "run", "Relu", "x.npy", "--catalog", "out", "-o", "y.npy"], 3), ""
    yield "`test`, one op", best_seconds([*KERNELC, "test", "manifests", "--op", "Mod"], 1), ""
    for entry in ("load('out')", "compile()"):
        code = f"import kernelc, numpy; kernelc.{entry}.run('Relu', {{'x': numpy.load('x.npy')}})"
        yield f"`kernelc.{entry}`, to a first result", best_seconds([sys.executable, "-c", code], 3), ""


def long_manifest(characters):
    """A package of about that size: pairs of a derive and a variant that uses it."""
    folder, manifest = Path(f"long{characters}"), {"name": "Long", "inputs": {"x": {"dtype": "float32"}}, "outputs": {}}
    manifest |= {"derive": {"count": "numel(shapes.x)"}, "variants": []}
    for n in range(1, characters // 280):
        manifest["derive"][f"fits{n}"] = f"count % {n} == 0 and dim(shapes.x, -1) > {n}"
        step = {
            "shader": "s.jinja",
            "derive": {"n": n},
            "bindings": ["x"],
            "dispatch": {"workgroups": f"ceilDiv(count, {n})"},
        }
        manifest["variants"].append(
            {"id": f"v{n}", "priority": n, "when": ["ranks.x > 0", f"fits{n}"], "passes": [step]}
        )
    folder.mkdir()
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (folder / "s.jinja").write_text(
        "{{ env.wgsl.resourceDeclarations }}\n@compute @workgroup_size(1) fn main() { _ = x[{{ n }}]; }"
    )
    return folder


def scaling_rows():
    for characters in (16_000, 160_000):
        folder = long_manifest(characters)
        note = f"{(folder / 'manifest.json').stat().st_size:,} characters"
        yield "`build`, one manifest", best_seconds([*KERNELC, "build", folder, "-o", "long", "--no-cache"], 2), note
        yield (
            "`explain`, one manifest",
            best_seconds([*KERNELC, "explain", "Long", "--manifests", folder, "--shape=9"], 3),
            note,
        )
    for copy in range(10):
        for path in Path(shutil.copytree("manifests", f"ten/{copy}/manifests")).rglob("[!_]*.json"):
            if "name" in (manifest := json.loads(path.read_text())):
                path.write_text(json.dumps(manifest | {"name": f"{manifest['name']}{copy}"}))
        # Each copy's shaders differ, as those of other ops would.
        for path in Path(shutil.copytree("templates", f"ten/{copy}/templates")).rglob("*.jinja"):
            path.write_text(f"// copy {copy}\n{path.read_text()}")
    seconds, memory = seconds_and_memory([*KERNELC, "build", "ten/0", "-o", "one-out", "--no-cache"])
    yield "cold `build`, one library", seconds, f"{memory:.0f} MB"
    build = [*KERNELC, "build", "ten", "-o", "ten-out"]
    seconds, memory = seconds_and_memory(build)
    yield "cold `build`, ten libraries", seconds, f"{memory:.0f} MB"
    yield "`build`, ten libraries, nothing changed", best_seconds(build, 2), ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scaling", action="store_true", help="time a long manifest and ten times the library instead")
    rows = scaling_rows if parser.parse_args().scaling else main_rows
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["KERNELC_CACHE_DIR"] = os.path.abspath("cache")
        shutil.copytree(bundled.MANIFESTS, "manifests")
        shutil.copytree(bundled.TEMPLATES, "templates")
        print("| command | seconds | units | |\n|---|---|---|---|")
        for name, seconds, note in rows():
            # Taken again for each row, since a shared machine's speed drifts.
            unit = best_seconds([sys.executable, "-c", "import click, lark, jinja2"], 10)
            print(f"| {name} | {seconds:.2f} | {seconds / unit:.1f} | {note} |", flush=True)


if __name__ == "__main__":
    main()
