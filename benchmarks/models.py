"""Time whole models beside ONNX Runtime's WebGPU provider: building, each run, and process start to first result."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import click
import numpy as np
import onnx
from comparison import networks, peer
from comparison.method import microseconds_a_call, reach_full_clock, relative_error
from comparison.networks import Arrays

import kernelc
from kernelc.bundled import MANIFESTS

RUN_BUDGET = 0.08
OUR_FIRST_RESULT = "import kernelc, numpy, sys; kernelc.load_model(sys.argv[1]).run(dict(numpy.load(sys.argv[2])))"
PEER_FIRST_RESULT = """
import json, numpy, sys
from comparison import peer
settings, dims = json.loads(sys.argv[3])
peer.webgpu_session(sys.argv[1], settings, dims).run(None, dict(numpy.load(sys.argv[2])))
"""


@dataclass(frozen=True)
class Subject:
    name: str
    path: Path
    inputs: Callable[[int], Arrays]
    fixed_dims: dict[str, int]
    layout_matters: bool

    def dims(self, batch: int) -> dict[str, int]:
        return {"batch_size": batch, **self.fixed_dims}


def python(*arguments: object, **environment: str) -> bytes:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, cwd=Path(__file__).parent, env=os.environ | environment)


def seconds_to_finish(script: str, *arguments: object, **environment: str) -> float:
    """From starting a Python process to the script's last statement; tearing down is left out."""
    start = time.time()
    return float(python("-c", f"{script}\nimport time; print(time.time())", *arguments, **environment)) - start


def build_seconds(subject: Subject, batches: tuple[int, ...], out: Path) -> float:
    dims = [*(("batch_size", batch) for batch in batches), *subject.fixed_dims.items()]
    options = [f"--dim={name}={size}" for name, size in dims]
    start = time.perf_counter()
    python("-m", "kernelc", "build", MANIFESTS, "-o", out, "--no-cache", "--model", subject.path, *options)
    return time.perf_counter() - start


def repeated(once: Callable[[], object]) -> Callable[[int], None]:
    def run(calls: int) -> None:
        for _ in range(calls):
            once()

    return run


def time_ours(out: Path, feeds: Arrays, expected: Arrays) -> dict[str, Any]:
    model = kernelc.load_model(out)
    error = relative_error(model.run(feeds), expected)
    sequence, marker = model.schedule_for(feeds).sequence, model.device.allocate(4)

    def resident(calls: int) -> None:
        repeated(sequence.run)(calls)
        model.device.read([marker])

    reach_full_clock()
    return {
        "resident": microseconds_a_call(resident, RUN_BUDGET),
        "arrays": microseconds_a_call(repeated(lambda: model.run(feeds)), RUN_BUDGET),
        "error": error,
    }


def time_peer(subject: Subject, batch: int, settings: peer.Settings, feeds: Arrays, expected: Arrays) -> dict[str, Any]:
    try:
        run = peer.PeerRun(peer.webgpu_session(str(subject.path), settings, subject.dims(batch)), feeds, expected)
    except Exception as error:  # ONNX Runtime's errors have no common base.
        return {"refused": str(error)[:200]}

    def with_arrays() -> None:
        run.write(feeds)
        run.call()
        run.outputs()

    reach_full_clock()
    return {
        "resident": microseconds_a_call(run.run, RUN_BUDGET),
        "arrays": microseconds_a_call(repeated(with_arrays), RUN_BUDGET),
        "error": relative_error(run.outputs(), expected),
    }


def compare_runs(subject: Subject, batch: int, out: Path) -> None:
    feeds = subject.inputs(batch)
    expected = peer.cpu_outputs(str(subject.path), feeds, threads=0)
    ours = time_ours(out, feeds, expected)
    peers = {
        peer.label(settings): time_peer(subject, batch, settings, feeds, expected)
        for settings in peer.settings_to_try(subject.layout_matters)
    }
    for label, result in {"kernelc": ours, **peers}.items():
        click.echo(f"{subject.name}, batch {batch}, {label}: {json.dumps(result)}")
    for measure in ("resident", "arrays"):
        best = min(result[measure] for result in peers.values() if measure in result)
        click.echo(f"{subject.name}, batch {batch}, {measure}: {best / ours[measure]:.2f}x")
    if ours["error"] > 1e-4:
        raise click.ClickException(f"{subject.name} is off by {ours['error']:.1e}")


def compare_first_results(subject: Subject, batch: int, out: Path) -> None:
    """Once with an empty cache of NVIDIA's or Mesa's compiled shaders, then three times with what that run left."""
    np.savez(feeds := out / "inputs.npz", **subject.inputs(batch))  # type: ignore[arg-type]
    commands = {"kernelc": (OUR_FIRST_RESULT, out, feeds)}
    for settings in peer.settings_to_try(subject.layout_matters)[::2]:
        commands[peer.label(settings)] = (
            PEER_FIRST_RESULT,
            subject.path,
            feeds,
            json.dumps([settings, subject.dims(batch)]),
        )
    for label, command in commands.items():
        with tempfile.TemporaryDirectory() as cache:
            caches = {"__GL_SHADER_DISK_CACHE_PATH": cache, "MESA_SHADER_CACHE_DIR": cache}
            cold, *warm = (seconds_to_finish(*command, **caches) for _ in range(4))
        click.echo(f"{subject.name}, first result, {label}: {cold:.2f} s cold, {median(warm):.2f} s warm")


@click.command(help=__doc__)
@click.option("--minilm", type=click.Path(exists=True, resolve_path=True, path_type=Path), help="Else downloaded.")
@click.option("--batch", "batches", type=click.IntRange(1), multiple=True, default=(1, 32), show_default=True)
@click.option("--only", type=click.Choice(["MiniLM", "ResNet-18"]))
@click.option(
    "--keep", type=click.Path(file_okay=False, resolve_path=True, path_type=Path), help="Build into this folder."
)
def main(minilm: Path | None, batches: tuple[int, ...], only: str | None, keep: Path | None) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        onnx.save(networks.resnet18(), folder / "resnet18.onnx")
        for subject in (
            Subject(
                "MiniLM", minilm or networks.download_minilm(), networks.minilm_inputs, {"sequence_length": 128}, False
            ),
            Subject("ResNet-18", folder / "resnet18.onnx", networks.resnet_inputs, {}, True),
        ):
            if only in (None, subject.name):
                out = folder / subject.name
                click.echo(f"{subject.name}: built in {build_seconds(subject, batches, out):.1f} s")
                for batch in batches:
                    compare_runs(subject, batch, out)
                compare_first_results(subject, batches[0], out)


if __name__ == "__main__":
    main()
