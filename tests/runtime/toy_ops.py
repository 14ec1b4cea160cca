"""Tiny ops, each for one thing that the format lets a manifest ask of the runtime."""

import json

TEMPLATE = """{{ env.wgsl.resourceDeclarations }}
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) gid: vec3<u32>) {
  let i = gid.x + gid.y * {{ DISPATCH_FOLD_WIDTH * 64 }}u;
  if (i >= params.count) { return; }
  {{ body }}
}
"""
NUMBERS = ["float32", "float16", "int32", "uint32", "int16", "int8", "uint8"]
X, Y = {"x": {"dtype": "T", "onnx": "X"}}, {"y": {"dtype": "T", "onnx": "Y", "shape": "shapes.x"}}


def step(body, bindings, count="numel(shapes.x)", **extra):
    """A pass that runs `body` for each `i` below `count`."""
    params = {"name": "params", "struct": [{"name": "count", "type": "u32", "value": count}]}
    return {
        "shader": "each.wgsl.jinja",
        "derive": {"body": json.dumps(body)},
        "bindings": [*bindings, params],
        "dispatch": {"threads": count, "workgroupSize": 64},
        **extra,
    }


def op(inputs, outputs, *passes, dtypes=("float32",), scratch=None, **extra):
    variant = {"id": "only", "passes": list(passes)} | ({"intermediates": scratch} if scratch else {})
    typed = any(port["dtype"] == "T" for port in [*inputs.values(), *outputs.values()])
    types = {"typeConstraints": {"T": list(dtypes)}, "when": ["f16Ok(dtypes.T)"]} if typed else {}
    return {"domain": "test", "inputs": inputs, "outputs": outputs, "variants": [variant]} | types | extra


def write_ops(folder, ops):
    (folder / "each.wgsl.jinja").write_text(TEMPLATE)
    for name, manifest in ops.items():
        (folder / f"{name}.json").write_text(json.dumps({"name": name} | manifest))
    return folder


def _projection(narrowing):
    port = {"dtype": "int64", "storage": "int32"}
    return op(
        {"x": port | {"narrowing": narrowing}}, {"y": port | {"shape": "shapes.x"}}, step("y[i] = x[i];", ["x", "y"])
    )


_TOTAL = {"name": "total", "elementType": "atomic<i32>"}

OPS = {
    "Copy": op(X, Y, step("y[i] = x[i];", ["x", "y"]), dtypes=[*NUMBERS, "bool", "int64"]),
    "Add": op(
        X | {"z": {"dtype": "T"}},
        Y,
        dtypes=NUMBERS,
        when=["f16Ok(dtypes.T)", "sameShape(shapes.x, shapes.z)", "sameShape(shapes.x, shapes.y)"],
        variants=[
            {"id": "forward", "passes": [step("y[i] = x[i] + z[i];", ["x", "z", "y"])]},
            {"id": "backward", "passes": [step("let j = params.count - 1 - i; y[j] = z[j] + x[j];", ["x", "z", "y"])]},
        ],
    ),
    "Scale": op(
        X,
        Y,
        step(
            "y[i] = x[i] * by.factor;",
            [
                "x",
                "y",
                {"name": "by", "structName": "By", "struct": [{"name": "factor", "type": "f32", "value": "attrs.by"}]},
            ],
        ),
        attributes={"by": {"default": 1}},
    ),
    "Total": op(
        X,
        {"y": {"dtype": "T", "shape": "[1]"}},
        step("atomicAdd(&total[0], x[i]);", ["x", _TOTAL], submitAfter=True),
        step("y[0] = atomicLoad(&total[0]);", [_TOTAL, "y"], count="1"),
        dtypes=["int32"],
        scratch=[{"id": "total", "dtype": "int32", "shape": "[1]", "zeroInit": True}],
    ),
    "Increment": op(X, X, step("x[i] += 1;", ["x"]), dtypes=["int32"]),
    "Flatten": op(
        X,
        {"y": {"dtype": "T", "shape": "[numel(shapes.x)]"}},
        step("y[i] = x[i];", ["x", "y"], viewAlias=[{"input": "x", "output": "y"}]),
    ),
    "Optional": op(
        X | {"bias": {"dtype": "T", "optional": True}},
        Y | {"twice": {"dtype": "T", "shape": "shapes.x", "optional": True}},
        variants=[
            {"id": "biased", "when": ["present.bias"], "passes": [step("y[i] = x[i] + bias[0];", ["x", "bias", "y"])]},
            {
                "id": "both",
                "when": ["present.twice"],
                "passes": [step("y[i] = x[i]; twice[i] = 2 * x[i];", ["x", "y", "twice"])],
            },
            {"id": "plain", "passes": [step("y[i] = x[i];", ["x", "y"])]},
        ],
    ),
    "Checked": _projection("checked"),
    "Saturating": _projection("saturating"),
    "Unpack": op(
        {"x": {"dtype": "uint8", "layout": "packed"}},
        {"y": {"dtype": "uint8", "shape": "shapes.x"}},
        step("y[i] = extractBits(x[i / 4], i % 4 * 8, 8);", ["x", "y"]),
    ),
}
