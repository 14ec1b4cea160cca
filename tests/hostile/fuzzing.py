"""Mutation fuzzers for formulas and manifests. Bad input must give diagnostics, and nothing else.

    python -m tests.hostile.fuzzing formulas|manifests|commands SECONDS [SEED]

prints the shortest input for each distinct crash. The tests run a few seeded rounds of each.
"""

import copy
import json
import os
import random
import re
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

from kernelc.planning.errors import KernelcError
from kernelc.planning.targets import Target
from kernelc.specialize.lower import load_program
from kernelc.specialize.request import Request
from kernelc.specialize.resolve import Resolver
from tests.format.commands import kernelc
from tests.format.random_formulas import INTERFACE, random_formula, random_request
from tests.format.sample_package import EVERYTHING, manifest, step, uniform, variant, write_package

TARGETS = [Target("default", {}), Target("rich", {"features": ["shader-f16", "subgroups"]})]
SLOW_SECONDS = 3

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|[\w.]+|\S""")
_STRAY_TOKENS = r"""( ) [ ] { } , : . | ~ ** // - not in is if else and or none true 1e3 0. '\q' '\n' " 😀
derive device attrs shapes repeat tunables device.features .length .get .has .startswith |upper |lower |string
|join |sort |default |abs has fill pick pow dtypeBytes (0/0) (1/0) (-1/0) (0*-1)
[[]] {} [none] {'a':[1]} [0] [-1] [::-1]""".split()
_STRAY_TOKENS += ["9" * 400, "0." + "0" * 400 + "1"]
_STRAY_VALUES = [
    *(
        None,
        True,
        False,
        0,
        -1,
        1.5,
        2**53,
        10**400,
        1e308,
        -0.0,
        "",
        " ",
        "x",
        "y",
        "T",
        "sums",
        "$",
        "$count",
        "$parts",
    ),
    *("{lanes}", "{needs}", "{}", "{i+1}", "\0", "\ud800", "a\nb", "__proto__", "int64", "uniform", "../manifest.json"),
    *("manifest.json", "derive", "0/0", "1/0", "shapes", "[]", [], {}, [[]], [None], [{}], {"": None}, ["x", "x"]),
]
_STRAY_KEYS = [
    "extends",
    "$join",
    "$for i in range(2)",
    "$for i in [a, 1]",
    "$comment",
    "$key",
    "",
    "{lanes}",
    "a b",
    "valueOf",
]


def damaged_formula(rng):
    tokens = _TOKEN.findall(random_formula(rng, depth=rng.randint(1, 3)))
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(tokens) + 1)
        stray = rng.choice(_STRAY_TOKENS) if rng.random() < 0.6 else random_formula(rng, depth=1)
        tokens[at : at + rng.randrange(2)] = [stray] * (rng.random() < 0.9)
    return " ".join(tokens)


def ill_typed_formula(rng):
    """It parses, but one operand is of any kind at all."""
    text = random_formula(rng, depth=rng.randint(1, 2))
    leaves = list(re.finditer(r"\b(?:\d[\d.]*|[a-zA-Z]+\.[a-zA-Z]+)(?![\w.(])|'\w*'", text))
    for leaf in reversed(rng.sample(leaves, min(len(leaves), 1))):
        stray = rng.choice([random_formula(rng, depth=1), *_STRAY_TOKENS[-15:-5], "attrs", "device", "none", "derive"])
        text = f"{text[: leaf.start()]}({stray}){text[leaf.end() :]}"
    return text


def manifest_using(formula, rng):
    """The formula goes in one of the places where a manifest can have one."""
    field = {"name": "a", "type": rng.choice(("u32", "i32", "f32")), "value": formula}
    chosen = rng.choice(
        [
            variant("a", step("out"), when=[formula]),
            variant("a", step("out"), demoteWhen=[formula]),
            variant("a", step("out", uniform(field))),
            variant("a", step("out", dispatch={rng.choice(("x", "workgroups")): formula})),
            variant("a", step({"arg": "out", rng.choice(("length", "elementType")): "$v"}, derive={"v": formula})),
            variant("a", {"repeat": {"count": formula, "index": "i"}, "passes": [step("out")]}),
            variant("a", step("s"), intermediates=[{"id": "s", "dtype": "float32", "shape": formula}]),
        ]
    )
    return manifest(chosen, **INTERFACE)


def _places(value):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield value, key
        yield from _places(child)


def damaged_manifest(rng, original=EVERYTHING):
    document = copy.deepcopy(original)
    for _ in range(rng.choice((1, 1, 2, 3))):
        places = list(_places(document))
        (parent, key), (other_parent, other_key) = rng.choice(places), rng.choice(places)
        value = copy.deepcopy(rng.choice([rng.choice(_STRAY_VALUES), other_parent[other_key], [parent[key]]]))
        action = rng.random()
        if action < 0.15:
            del parent[key]
        elif action < 0.45 and isinstance(parent, dict):
            parent[rng.choice([*_STRAY_KEYS, *[str(other_key)] * 9])] = rng.choice([value, copy.deepcopy(parent[key])])
        else:
            parent[key] = value
    text = json.dumps(document, indent=rng.choice((None, 1)))
    if rng.random() < 0.1:
        at = rng.randrange(len(text))
        text = (
            text[:at]
            + rng.choice(["", ",", '"', "\\", "}", "[", "//", "NaN", "1e999", "\r", "é"])
            + text[at + rng.randrange(3) :]
        )
    return text


def compile_and_plan(folder, document, requests):
    """Whether the manifest was accepted."""
    try:
        program = load_program(write_package(folder, document, {}), TARGETS)
    except KernelcError as error:
        assert f"{folder.name}{os.sep}" in str(error)
        return False
    for request in requests:
        with suppress(KernelcError):
            Resolver(program, request, TARGETS[1]).resolve()
    return True


def formula_case(rng):
    formula = rng.choice((damaged_formula, ill_typed_formula))(rng)
    return formula, manifest_using(formula, rng), [random_request(rng) for _ in range(4)]


def manifest_case(rng):
    text = damaged_manifest(rng)
    requests = [Request({"x": ("float32", (2, size))}, {"mode": mode}) for size in (0, 8) for mode in ("map", "scan")]
    return text, text, requests


def run_commands(folder, document, requests):
    """What the loader accepts also goes through the commands, whose search, shaders and catalogs see more of it."""
    if not compile_and_plan(folder / "op", document, requests):
        return False
    path = write_package(folder / "op", document)
    quick = ("--validator", "naga", "--no-cache", "-j1")
    kernelc("check", path, "--no-shaders", "-j1")
    kernelc("explain", "Sample", "--manifests", path, "--shape", "2,8", "--wgsl")
    kernelc("build", path, "-o", folder / "out", *quick)
    kernelc("pack", path, "-o", folder / "packed")
    return True


def any_case(rng):
    return rng.choice((formula_case, manifest_case, manifest_case))(rng)


FUZZERS = {
    "formulas": (formula_case, compile_and_plan),
    "manifests": (manifest_case, compile_and_plan),
    "commands": (any_case, run_commands),
}


def main(kind, seconds, seed="0"):
    make_case, attempt = FUZZERS[kind]
    rng, findings, tried, accepted = random.Random(seed), {}, 0, 0
    deadline = time.monotonic() + float(seconds)
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < deadline:
            shown, document, requests = make_case(rng)
            started, finding = time.process_time(), None
            try:
                accepted += attempt(Path(folder), document, requests)
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                finding = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno} `{place.line}`"
            finding = finding or ("slow" if time.process_time() - started > SLOW_SECONDS else None)
            if finding:
                findings[finding] = min(findings.get(finding, shown), shown, key=len)
            tried += 1
    print(json.dumps({"tried": tried, "accepted": accepted, "findings": findings}, indent=1))
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
