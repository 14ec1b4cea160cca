"""A made-up package that uses every part of the format, and a way to write packages to disk."""

import json

SHADER = """\
{{ env.wgsl.resourceDeclarations }}
{% include "./note.wgsl.jinja" %}
@compute @workgroup_size({{ tunables.WG }})
fn main() {}
"""
TEMPLATES = {"main.wgsl.jinja": SHADER, "note.wgsl.jinja": '// {{ label | default("plain") }}'}


def step(*bindings, **keys):
    return {"shader": "main.wgsl.jinja", "bindings": list(bindings or ("x", "y")), "dispatch": {"x": 1}, **keys}


def variant(name, *passes, **keys):
    return {"id": name, "passes": list(passes or [step()]), **keys}


def uniform(*fields, **keys):
    return {"name": "params", "struct": list(fields), **keys}


def manifest(*variants, **keys):
    """A copy from `x` to `y`, but for `keys`."""
    return {
        "domain": "test",
        "name": "Sample",
        "inputs": {"x": {"dtype": "T"}},
        "outputs": {"y": {"dtype": "T", "shape": "shapes.x"}},
        "typeConstraints": {"T": ["float32", "int32"]},
        "tunables": {"WG": {"default": 64}},
        "variants": list(variants or [variant("only")]),
        **keys,
    }


def write_package(folder, document, templates=TEMPLATES):
    folder.mkdir(parents=True, exist_ok=True)
    text = document if isinstance(document, str) else json.dumps(document, indent=1)
    for name, content in {"manifest.json": text, **templates}.items():
        (folder / name).write_bytes(content.encode(errors="surrogatepass"))
    return folder / "manifest.json"


EVERYTHING = manifest(
    {
        "axes": {
            "width": [
                {"$key": "wide", "lanes": 4, "needs": ["count % 4 == 0"]},
                {"$key": "narrow", "lanes": 1, "needs": []},
            ],
            "kind": [
                {"$key": "plain", "tag": "a", "features": None},
                {"$key": "fast", "tag": "b", "features": ["subgroups"]},
            ],
        },
        "exclude": [{"width": "narrow", "kind": "fast"}],
        "cases": [{"width": "wide", "kind": "fast", "lanes": 8}],
        "variants": [
            variant(
                "v{lanes}{tag}",
                step("x", "y", "params", dispatch={"threads": "count // {lanes}", "workgroupSize": "tunables.WG"}),
                priority="{lanes}",
                when=["attrs.mode == 'map'", "{needs}"],
                demoteWhen=["count < 8"],
                requires={"features": "{features}", "limits": {"maxBindGroups": 2}},
                derive={"label": "'{tag}' ~ dtypes.T"},
            )
        ],
    },
    variant(
        "rounds",
        step("x", {"scratch": "sums", "length": "$size"}, derive={"size": 2}, submitAfter=True, profile={"n": "count"}),
        {
            "id": "round",
            "repeat": {"count": "log2ceil(count)", "index": "i"},
            "passes": [step("sums", uniform({"name": "stride", "type": "u32", "value": "2 ** repeat.i"}))],
        },
        step(
            {"name": "totals", "scratch": "sums", "buffer": "read-only-storage"}, "y", dispatch={"workgroups": "count"}
        ),
        when=["not present.index", "args.bias is undefined or args.bias > 0"],
        supersededBy=["v4a"],
        tunables={"WG": {"default": 32}},
        intermediates=[{"id": "sums", "dtype": "float32", "shape": ["max(count, 2)"], "zeroInit": True}],
    ),
    variant("view", step(viewAlias=[{"input": "x", "output": "y"}]), priority=-1),
    inputs={
        "x": {"dtype": "T", "rank": 2},
        "index": {"dtype": "int64", "storage": "int32", "narrowing": "checked", "optional": True},
        "bytes": {"dtype": "uint8", "layout": "packed", "optional": True},
    },
    args={"bias": {"kind": "f32", "required": False}, "how": {"kind": "string", "oneOf": ["a"], "required": False}},
    attributes={"mode": {"default": "map"}, "axes": {"default": [0]}},
    attributeConstraints={"mode": {"values": ["map", "scan"]}},
    derive={"count": "numel(shapes.x)", "parts": {"last": "dim(shapes.x, -1)", "all": ["ranks.x", 1.5, None]}},
    when=["isUniqueIntList(attrs.axes, -8, 8)"],
    bindings={
        "params": uniform(
            {"name": "count", "type": "u32", "value": "count"}, {"name": "bias", "type": "f32", "default": 0}
        )
    },
)
