"""Time the kernel library beside ONNX Runtime's WebGPU provider, on the cases of comparison/cases.json."""

import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, wait
from importlib import metadata
from pathlib import Path
from typing import Any

import click
from comparison import summary, trial
from comparison.cases import Case, load_cases
from comparison.method import reach_full_clock
from comparison.summary import Json

from kernelc.bench import ceilings
from kernelc.bundled import MANIFESTS
from kernelc.runtime import default_device


def build(folder: Path, cases: list[Case], *options: str) -> str:
    ops = [f"--op={op}" for op in dict.fromkeys(case.op for case in cases)]
    command = [sys.executable, "-m", "kernelc", "build", str(MANIFESTS), "-o", str(folder), *ops, *options]
    subprocess.run(command, check=True, stdout=sys.stderr)
    return str(folder)


class Worker:
    """A process that holds one case. After a crash it skips that case's remaining stages."""

    def __init__(self) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._last: Future[Any] | None = None

    @property
    def crash(self) -> BaseException | None:
        return self._last.exception() if self._last else None

    def start(self, stage: Callable[..., Any], *arguments: Any) -> Future[Any]:
        if self._last is None or not self.crash:
            self._last = self._pool.submit(stage, *arguments)
        return self._last


def run_cases(cases: list[Case], options: trial.Options, jobs: int) -> Iterator[Json]:
    """In rounds: the workers each prepare a case at once, are timed one after another, and check their outputs."""
    workers = [Worker() for _ in range(jobs)]
    for start in range(0, len(cases), jobs):
        workers = [Worker() if worker.crash else worker for worker in workers]
        batch = list(zip(workers, cases[start : start + jobs], strict=False))
        wait([worker.start(trial.prepare, case, options) for worker, case in batch])
        for worker, _ in batch:
            reach_full_clock()
            wait([worker.start(trial.time)])
        reports = [worker.start(trial.report) for worker, _ in batch]
        wait(reports)
        for (worker, case), report in zip(batch, reports, strict=True):
            outcome = {"results": {"default": {"refused": repr(worker.crash)}}} if worker.crash else report.result()
            yield {"name": case.name, "family": case.family, "note": case.note, **outcome}


def describe(case: Json, copy_rate: float) -> Iterator[str]:
    best = summary.best_peer(case)
    yield f"{case['name']}: " + (f"peer {best['us']:.1f} us" if best else "no peer")
    for label, result in case["results"].items():
        if label.startswith("peer") or (label == "unprepared" and summary.is_kernel_bound(case) and result["right"]):
            continue
        if "refused" in result:
            yield f"    {label}: FAILED {result['refused'][:300]}"
            continue
        parts = [
            f"    {label} [{result['variant']}] {result['us']:.1f} us",
            summary.rate(case, result["us"], copy_rate),
        ]
        if ratio := summary.ratio(case, label):
            parts.append(f"{ratio:.2f}x")
        if not result["right"]:
            parts.append(f"WRONG by {result['error']:.1e}")
        yield ", ".join(parts)


def _candidates(_context: object, _option: object, texts: tuple[str, ...]) -> dict[str, list[Any]]:
    try:
        return {name: json.loads(f"[{values}]") for name, _, values in (text.partition("=") for text in texts)}
    except ValueError:
        raise click.BadParameter("write NAME=VALUE,VALUE with JSON values") from None


FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.option("-k", "patterns", multiple=True, help="Only cases whose family or name matches this regular expression.")
@click.option("--default/--no-default", default=True, help="Time the catalog that a plain `kernelc build` writes.")
@click.option("--tuning", type=FILE, help="Also time a catalog built with this tuning file.")
@click.option("--specialized", is_flag=True, help="Also time kernels specialized to each case's shapes.")
@click.option("--variants", is_flag=True, help="Also time every eligible variant.")
@click.option("--tunable", "tunables", multiple=True, callback=_candidates, help="Also time each of NAME=1,2,4.")
@click.option("--peer-from", type=FILE, help="Take the peer's times from an earlier run's JSON.")
@click.option("--json", "destination", type=click.Path(dir_okay=False, path_type=Path), help="Write all results here.")
@click.option("-j", "jobs", type=click.IntRange(1), default=max(1, (os.cpu_count() or 1) - 1), help="Worker processes.")
def main(
    patterns: tuple[str, ...],
    default: bool,
    tuning: Path | None,
    specialized: bool,
    variants: bool,
    tunables: dict[str, list[Any]],
    peer_from: Path | None,
    destination: Path | None,
    jobs: int,
) -> None:
    cases = [
        case
        for case in load_cases()
        if not patterns or any(re.search(pattern, text) for pattern in patterns for text in (case.family, case.name))
    ]
    if not cases:
        raise click.UsageError("no case matches")
    earlier = (
        {case["name"]: case["results"] for case in json.loads(peer_from.read_bytes())["cases"]} if peer_from else {}
    )
    device = default_device()
    versions = {name: metadata.version(name) for name in ("onnxruntime", "onnxruntime-ep-webgpu")}
    run: Json = {"device": device.name, "peer": versions, "peerInSameRun": not peer_from, "cases": []}
    with tempfile.TemporaryDirectory() as folder:
        catalogs: dict[str, str | None] = {"default": build(Path(folder, "default"), cases)} if default else {}
        if tuning:
            catalogs["tuned"] = build(Path(folder, "tuned"), cases, f"--tuning={tuning}")
        if specialized or variants or tunables:
            catalogs["specialized"] = None
        reach_full_clock()
        run["copyRate"] = ceilings.copy_rate(device) / 1e9
        click.echo(f"{device.name}: a plain copy moves {run['copyRate']:.0f} GB/s")
        for case in run_cases(cases, trial.Options(catalogs, not peer_from, variants, tunables), jobs):
            case["results"] |= {
                key: old for key, old in earlier.get(case["name"], {}).items() if key.startswith("peer")
            }
            run["cases"].append(case)
            click.echo("\n".join(describe(case, run["copyRate"])))
            if destination:
                destination.write_text(json.dumps(run), encoding="utf-8")
    for group, label, ratios in summary.totals(run):
        figures = ", ".join(f"{name} {value}" for name, value in summary.statistics_of(ratios).items())
        click.echo(f"{group}, {label}: {figures}")
    if failed := summary.failures(run):
        raise click.ClickException(f"{len(failed)} cases were refused or wrong: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
