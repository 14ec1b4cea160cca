"""ONNX's single-node test cases for the library's ops, and what the backend makes of each.

As a script it runs them in parallel and lists those that do not pass:

    python -m tests.onnx.node_cases [-j WORKERS] [OP]...
"""

import multiprocessing
import os
import pickle
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import onnx
import platformdirs

from kernelc.onnx import Backend, ModelError
from kernelc.planning.dtypes import ONNX_CODES
from tests.support import LIBRARY

CACHE = platformdirs.user_cache_path("kernelc") / f"onnx-{onnx.__version__}-node-cases.pickle"


class NodeCase(NamedTuple):
    op: str
    name: str
    model: bytes
    inputs: list
    outputs: list
    rtol: float
    atol: float


def _arrays(values):
    return [onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else np.asarray(v) for v in values]


def _generate():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    for case in cases:
        graph = case.model.graph
        dtypes = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}
        if len(graph.node) == 1 and "_expanded" not in case.name and dtypes <= set(ONNX_CODES.values()):
            ((inputs, outputs),) = case.data_sets
            model = case.model.SerializeToString()
            yield graph.node[0].op_type, case.name, model, _arrays(inputs), _arrays(outputs), case.rtol, case.atol


def load_cases():
    """Generating them takes seconds, so they are kept on disk."""
    if not CACHE.exists():
        CACHE.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=CACHE.parent, delete=False) as file:
            pickle.dump(list(_generate()), file)
        Path(file.name).replace(CACHE)
    ops = {path.stem for path in LIBRARY.glob("*/*.json")}
    return sorted((NodeCase(*case) for case in pickle.loads(CACHE.read_bytes()) if case[0] in ops), key=lambda c: c[:2])


def check(case):
    """Raises ModelError for a refusal, and AssertionError for a wrong answer."""
    results = Backend.run_model(onnx.load_from_string(case.model), case.inputs)
    for result, expected in zip(results, case.outputs, strict=True):
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(result, expected, rtol=case.rtol, atol=case.atol, strict=True)
        else:
            np.testing.assert_array_equal(result, expected, strict=True)


def _verdict(case):
    try:
        check(case)
    except Exception as error:
        verdict = "refused" if isinstance(error, ModelError) else f"FAILED ({type(error).__name__})"
        return verdict, " ".join(str(error).split())[:330]
    return "passed", ""


@click.command()
@click.option("-j", "workers", default=min(8, os.cpu_count()))
@click.argument("ops", nargs=-1)
def main(workers, ops):
    cases = [case for case in load_cases() if not ops or case.op in ops]
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        verdicts = list(pool.map(_verdict, cases, chunksize=12))
    for case, (verdict, reason) in zip(cases, verdicts, strict=True):
        if reason:
            click.echo(f"{verdict} {case.name}: {reason}")
    counts = Counter(verdict for verdict, _ in verdicts)
    click.echo(f"{len(cases)} cases: " + ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    raise SystemExit(bool(counts.keys() - {"passed", "refused"}))


if __name__ == "__main__":
    main()
