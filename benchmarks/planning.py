"""How long a plan takes, beside interpreters of the same formulas.

    python benchmarks/planning.py [MANIFESTS] [--op NAME]... [--build-shapes] [--jinja RELEASE]

Each request has shapes that no earlier one had, and nothing keeps results. The baselines evaluate the
formulas that the format makes any engine evaluate (output shapes, derives, guards up to the winner, and
the winner's scratch shapes, uniforms and dispatch), each parsed once. They do less than the catalogs:
they neither check the request nor pack uniforms nor find the module. Times are the best of several
rounds, in processor time. The JavaScript half needs Node.js, and installs @huggingface/jinja.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median

from jinja2 import Environment

from kernelc.bundled import MANIFESTS
from kernelc.expression.builtins import FUNCTIONS
from kernelc.expression.checker import mentioned_names
from kernelc.manifest.discovery import find_manifests
from kernelc.manifest.located import Located
from kernelc.planning.values import UNDEFINED
from kernelc.specialize.lower import load_program
from kernelc.specialize.request import Request
from kernelc.specialize.resolve import Resolver
from kernelc.specialize.targets import parse_target

REQUESTS, ROUNDS = 40, 5
F32, I32 = "float32", "int32"
CASES = [
    ("Mod", "row", lambda n: {"a": (I32, (n, 3, 4)), "b": (I32, (4,))}, {}),
    ("Mod", "same shape", lambda n: {"a": (F32, (n, 64)), "b": (F32, (n, 64))}, {"fmod": 1}),
    ("Mod", "broadcast", lambda n: {"a": (I32, (n, 1, 5)), "b": (I32, (7, 1))}, {}),
    ("BiasAdd", "", lambda n: {"X": (F32, (2, n, 320)), "bias": (F32, (320,)), "skip": (F32, (2, n, 320))}, {}),
    ("Relu", "", lambda n: {"x": (F32, (n, 768))}, {}),
    ("Softmax", "", lambda n: {"x": (F32, (8, n, 512))}, {}),
    (
        "InstanceNormalization",
        "",
        lambda n: {"input": (F32, (2, 8, n, 32)), "scale": (F32, (8,)), "b": (F32, (8,))},
        {},
    ),
    ("ReduceSum", "", lambda n: {"x": (F32, (n, 1000))}, {"axes": [1]}),
    ("Transpose", "", lambda n: {"data": (F32, (2, n, 12, 64))}, {"perm": [0, 2, 1, 3]}),
    ("MatMul", "", lambda n: {"a": (F32, (n, 384)), "b": (F32, (384, 1536))}, {}),
    ("Conv", "", lambda n: {"x": (F32, (1, 64, n, 56)), "w": (F32, (64, 64, 3, 3))}, {"pads": [1, 1, 1, 1]}),
]


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items() if item is not UNDEFINED}
    return [plain(item) for item in value] if isinstance(value, tuple) else None if value is UNDEFINED else value


def interpreter_work(program, request, target):
    """The formulas that an interpreter evaluates for this request, each with the names that it reads."""
    resolver = Resolver(program, request, target)
    resolution, manifest = resolver.resolve(), program.manifest
    scope, evaluate = program.origin.scope, resolver.evaluate
    shapes = [port.shape for port in manifest.outputs.values() if port.shape and not port.optional]
    guards = []
    for variant in program.variants:
        failing = (at for at, clause in enumerate(variant.origin.when) if not holds(clause, evaluate))
        guards += [clause.formula for clause in variant.origin.when[: next(failing, len(variant.origin.when)) + 1]]
        if variant is resolution.variant:
            break
    source = resolution.variant.origin.source
    work = [(formula, scope, evaluate) for formula in (*shapes, *manifest.derives.values(), *guards)]
    for position, step in enumerate(resolution.passes):
        own = step.program.origin.source
        formulas = [*source.derives.values(), *(s.shape for s in source.intermediates)] * (position == 0)
        formulas += [*own.derives.values(), *own.dispatch.values()]
        formulas += [field.value for binding in own.bindings for field in binding.fields if field.value]
        work += [(formula, step.program.origin.scope, step.evaluate) for formula in formulas]
    return [(text, names_read(text, scope, evaluate)) for formula, scope, evaluate in work for text in texts(formula)]


def holds(clause, evaluate):
    try:
        return evaluate(clause.node) is True
    except TypeError:
        return False


def texts(formula):
    items = formula.value.values() if isinstance(formula.value, dict) else formula.value
    if isinstance(formula.value, (list, dict)):
        return [text for item in items for text in texts(item)]
    return [formula.value] if isinstance(formula.value, str) else []


def names_read(text, scope, evaluate):
    nodes = {name: scope.look_up(name) for name in sorted(mentioned_names(Located(text, None)))}
    return {name: plain(evaluate(node)) for name, node in nodes.items() if node}


def best_microseconds(*contenders):
    """Each is a function and how many plans it makes. They take turns, so that both meet the same noise."""

    def once(run, count):
        start = time.process_time_ns()
        run()
        return (time.process_time_ns() - start) / 1000 / count

    rounds = [[once(*contender) for contender in contenders] for _ in range(4 * ROUNDS)]
    return map(min, zip(*rounds, strict=True))


def with_jinja2(work):
    def as_tuples(function):
        return lambda *items: plain(function(*(tuple(item) if isinstance(item, list) else item for item in items)))

    environment = Environment()
    functions = {name: as_tuples(function) for name, function in FUNCTIONS.items()} | {"f16Ok": lambda _: True}
    environment.globals = functions
    compiled = {text: environment.compile_expression(text) for text in {t for formulas in work for t, _ in formulas}}
    # A formula on which jinja2 and the format disagree is left out, in the baseline's favour.
    calls = [(compiled[text], names) for formulas in work for text, names in formulas if runs(compiled[text], names)]
    return lambda: [expression(names) for expression, names in calls], len(work)


def runs(expression, names):
    try:
        expression(names)
    except Exception:
        return False
    return True


def with_catalog(plan, op, requests):
    def run():
        for request in requests:
            plan(op, request.inputs, request.attrs)

    return run, len(requests)


def first_plan_milliseconds(folder, op, request):
    code = (
        "import time; start = time.perf_counter(); from kernel_catalog import plan; "
        f"plan({op!r}, {request.inputs!r}, {request.attrs!r}); print(1000 * (time.perf_counter() - start))"
    )
    run = [sys.executable, "-c", code]
    return median(float(subprocess.check_output(run, cwd=folder)) for _ in range(ROUNDS))


def time_javascript(folder, cases, release):
    subprocess.run(["npm", "install", "--silent", "--no-save", f"@huggingface/jinja@{release}"], cwd=folder, check=True)
    (folder / "planning.mjs").write_text(Path(__file__).with_suffix(".mjs").read_text())
    return json.loads(subprocess.check_output(["node", "planning.mjs"], cwd=folder, input=json.dumps(cases).encode()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifests", nargs="?", default=MANIFESTS)
    parser.add_argument("--op", action="append")
    parser.add_argument("--build-shapes", action="store_true", help="for variants that are specialized to shapes")
    parser.add_argument("--jinja", default="0.5.13", help="the release of @huggingface/jinja to compare with")
    options = parser.parse_args()
    cases = [case for case in CASES if case[0] in (options.op or [case[0]])]
    target, rows, exported = parse_target("shader-f16"), [], []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        requests = [[Request(inputs(100 + n), attrs) for n in range(REQUESTS * 25)] for _, _, inputs, attrs in cases]
        programs = [load_program(find_manifests([options.manifests], [op])[0], [target]) for op, *_ in cases]
        declared = [
            request.as_json() | {"op": program.signature.id}
            for program, some in zip(programs, requests, strict=True)
            for request in (some if options.build_shapes else some[:1])
        ]
        (folder / "requests.json").write_text(json.dumps(declared))
        build = ["build", options.manifests, "-o", folder, "--requests", folder / "requests.json"]
        ops = [f"--op={op}" for op in options.op or ()]
        subprocess.run([sys.executable, "-m", "kernelc", *build, *ops], check=True, stdout=subprocess.DEVNULL)
        sys.path.insert(0, temporary)
        from kernel_catalog import plan

        for (op, label, _, _), program, some in zip(cases, programs, requests, strict=True):
            work = [interpreter_work(program, request, target) for request in some[:REQUESTS]]
            first = first_plan_milliseconds(folder, op, some[0])
            times = best_microseconds(with_catalog(plan, op, some), with_jinja2(work))
            rows.append([f"{op} {label}", len(work[0]), first, *times])
            exported.append({"op": op, "requests": [request.as_json() for request in some], "work": work})
        rows = [
            [*row, *times] for row, times in zip(rows, time_javascript(folder, exported, options.jinja), strict=True)
        ]
    print("| request | formulas | import and first plan, ms | Python, us | jinja2, us | ratio ", end="")
    print("| browser module, us | @huggingface/jinja, us | ratio |\n|" + "---|" * 9)
    for name, count, first, python, jinja2, ours, theirs in rows:
        print(
            f"| {name.strip()} | {count} | {first:.1f} | {python:.1f} | {jinja2:.0f} | {jinja2 / python:.0f}x ", end=""
        )
        print(f"| {ours:.2f} | {theirs:.0f} | {theirs / ours:.0f}x |")
    means = [geometric_mean(row[at + 1] / row[at] for row in rows) for at in (3, 5)]
    print(f"\nGeometric means: Python {means[0]:.0f}x, browser module {means[1]:.0f}x")


if __name__ == "__main__":
    main()
