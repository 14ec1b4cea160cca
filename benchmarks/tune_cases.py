"""Run `kernelc tune` on the cases of comparison/cases.json, for `compare.py --tuning`."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import click
from comparison.cases import load_cases

import kernelc
from kernelc.onnx.compiler import compile_model
from kernelc.onnx.graph import read_model
from kernelc.specialize.request import Request


@click.command(help=__doc__)
@click.argument("destination", type=click.Path(dir_okay=False))
@click.option("--op", "ops", multiple=True, help="Only this op's cases.")
@click.option("--limit", default=64, help="Settings to try for each case.")
def main(destination: str, ops: tuple[str, ...], limit: int) -> None:
    library, requests = kernelc.compile(), dict[str, list[object]]()
    for case in load_cases():
        if not ops or case.op in ops:
            (program,) = compile_model(read_model(case.model()), {}, library.catalog, [library.catalog.default_target])
            (step,) = program.steps
            request = Request(**{key: value for key, value in step.request.items() if value is not None})
            requests.setdefault(step.request["op"], []).append(request.as_json())
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "requests.json")
        for op, some in requests.items():
            file.write_text(json.dumps(some), encoding="utf-8")
            tune = ["tune", op, "--requests", str(file), "--limit", str(limit), "-o", destination]
            subprocess.run([sys.executable, "-m", "kernelc", *tune], check=True)


if __name__ == "__main__":
    main()
