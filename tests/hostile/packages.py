"""Packages that try to make the compiler run out of time, memory or stack. Each is a function that writes one."""

import json

from kernelc import limits
from tests.format.sample_package import SHADER, TEMPLATES, manifest, step, uniform, variant, write_package


def package(document, shader=None, **files):
    templates = TEMPLATES | ({"main.wgsl.jinja": shader} if shader else {})
    extra = {f"{name}.json": json.dumps(content) for name, content in files.items()}
    return lambda folder: write_package(folder, document() if callable(document) else document, templates | extra)


def deriving(*formulas, uses="1"):
    """`d0`, `d1`, ... In a formula, `@` is the previous derive."""
    derives = {f"d{n}": formula.replace("@", f"d{n - 1}") for n, formula in enumerate(formulas)}
    value = uses.replace("@", f"d{len(formulas) - 1}")
    return manifest(
        variant("only", step("x", "y", uniform({"name": "a", "type": "f32", "value": value}))), derive=derives
    )


def flags(count, shader_head):
    """An op with boolean attributes that the shader reads."""
    names = [f"a{n}" for n in range(count)]
    document = manifest(
        attributes={name: {"default": False} for name in names},
        attributeConstraints={name: {"values": [False, True]} for name in names},
    )
    return package(document, shader_head + "".join(f"// {{{{ attrs.{name} }}}}\n" for name in names) + SHADER)


def nested_repeats(depth, count):
    inner = step()
    for level in range(depth):
        inner = {"repeat": {"count": count, "index": f"i{level}"}, "passes": [inner]}
    return manifest(variant("only", inner))


def axis(name, size):
    return [{"$key": f"k{n}", name: n} for n in range(size)]


BUSY = "{% for a in range(400) %}{% for b in range(400) %}{% endfor %}{% endfor %}"

# Each has the words that its refusal must contain.
OVER_A_LIMIT = {
    "large file": (package(lambda: json.dumps(manifest()) + " " * limits.MAX_FILE_BYTES), "bytes"),
    "deep JSON": (package(lambda: "[" * 100_000 + "]" * 100_000), "nests deeper"),
    "many JSON values": (package(lambda: json.dumps(manifest(onnx=[None] * 600_000))), "keys and values"),
    "much test data": (package(manifest(), test="0," * 3_000_000), "list items"),
    "long formula": (package(lambda: deriving("1" + " + 1" * 100_000)), "characters"),
    "deep brackets": (package(deriving("[" * 5_000 + "]" * 5_000)), "nests past"),
    "deep signs": (package(deriving("-" * 30_000 + "1")), "nests past"),
    "long sum": (package(deriving("ranks.x" + "+1" * 10_000)), "nests past"),
    "many formulas": (package(lambda: deriving(*["[" + "1," * 9_000 + "]"] * 99)), "parts in all"),
    "chained derives": (package(lambda: deriving("ranks.x", *["@ * 3 % 7"] * 2_000)), "derives written out"),
    "doubling string": (package(deriving("'ab'", *["@ ~ @"] * 60)), "builds a string"),
    "doubling list": (package(deriving("[1]", *["@ + @"] * 60)), "builds a list"),
    "doubling sublists": (package(deriving("[1]", *["[@, @]"] * 60)), "builds a list"),
    "huge fill": (package(deriving("fill(0, 10 ** 12)")), "builds a list"),
    "many large lists": (package(lambda: deriving(*(f"fill({n}, 65536)" for n in range(5_000)))), "long lists"),
    "many large strings": (
        package(lambda: deriving("'ab'", *["@ ~ @"] * 18, *(f"d18 ~ {n}" for n in range(20_000)))),
        "long lists and strings",
    ),
    "wide family": (
        package(manifest({"axes": {"a": axis("p", 999), "b": axis("q", 999)}, "variants": [variant("v{p}_{q}")]})),
        "passes in all",
    ),
    "nested $for": (
        package(manifest(derive={"$for i in range(9999)": {"$for j in range(9999)": {"a{i}_{j}": 1}}})),
        "expands past",
    ),
    "doubling extends": (
        package(
            manifest(extends="_0.json"),
            **{f"_{n}": {"extends": [f"_{n + 1}.json"] * 9, "variants": [{"passes": [step()]}]} for n in range(40)},
        ),
        "deeper than",
    ),
    "deep repeats": (package(nested_repeats(20, 1)), "repeat groups nest"),
    "many specializations": (flags(40, ""), "attrs.a0 (2 values), attrs.a1 (2 values)"),
    "many busy renders": (flags(13, BUSY), "in all"),
    "many large shaders": (flags(13, "// {{ 'a' | indent(4000000, true) }}\n"), "in all"),
    "many unknown names": (package(lambda: deriving(*["1"] * 9_000, *["d99_"] * 9_000)), "stopped after"),
}

OVER_A_LIMIT_FOR_A_REQUEST = {
    "doubling string": (package(deriving("'a' ~ numel(shapes.x)", *["@ ~ @"] * 60, uses="@ | length")), "a string"),
    "doubling list": (package(deriving("shapes.x", *["@ + @"] * 60, uses="@ | length")), "builds a list"),
    "doubling sublists": (package(deriving("shapes.x", *["[@, @]"] * 60, uses="('' ~ @) | length")), "builds a list"),
    "doubling objects": (package(deriving("ranks.x", *["derive"] * 60, uses="(@ ~ '') | length")), "builds a list"),
    "many large lists": (
        package(lambda: deriving(*(f"fill({n}, 65536 - numel(shapes.x))" for n in range(99)))),
        "long lists",
    ),
    "long repeats": (package(nested_repeats(8, 65535)), "unrolls past"),
}
