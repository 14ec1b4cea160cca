"""Running kernelc's commands in this process, and a built Python catalog in another."""

import json
import subprocess
import sys

from click.testing import CliRunner

from kernelc.cli.main import cli

_PLAN_ALL = """
import json, sys
import kernel_catalog

def tensors(ports):
    def pair(dtype=None, shape=None):
        return dtype, shape if shape is None else tuple(shape)

    return {name: tensor if tensor is None else pair(**tensor) for name, tensor in ports.items()}

def answer(op, inputs, device=None, outputs={}, **keys):
    try:
        plan = kernel_catalog.plan(op, tensors(inputs), outputs=tensors(outputs), target=device, **keys)
    except kernel_catalog.PlanError as error:
        return {"error": str(error)}
    result = plan.as_json() | {"zeroInit": [name for name, _, _, zeroed in plan.scratch if zeroed]}
    for entry, step in zip(result["passes"], plan.passes):
        aliases = [{"input": read, "output": written} for read, written in step.layout.view_alias]
        entry.update(wgsl=step.wgsl, name=step.layout.name, submitAfter=step.layout.submit_after, viewAlias=aliases)
    return result

json.dump([answer(**request) for request in json.load(sys.stdin)], sys.stdout)
"""


def kernelc(*words):
    """A traceback is raised, not reported as a status."""
    return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


def explain(op, requests, folder, *options):
    file = folder / "asked.txt"
    file.write_text(json.dumps(requests))
    result = kernelc("explain", op, "--request", file, "--json", "--wgsl", *options)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def python_catalog_plans(out, requests):
    """Each request names its `op`. The process has only the standard library."""
    command = [sys.executable, "-S", "-E", "-B", "-c", _PLAN_ALL]
    done = subprocess.run(command, input=json.dumps(requests), cwd=out, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
