"""One small manifest for each rule of the format, with requests and the parts of their plans that show it.

The expected values are worked out from the format's description, not taken from kernelc's output.
"""

import struct

from tests.format.sample_package import EVERYTHING, manifest, step, uniform, variant

REFUSED = {"error": True}
DEVICES = {
    "plain": {},
    "half": {"features": ["shader-f16"]},
    "wide": {
        "features": ["subgroups"],
        "limits": {"maxStorageBuffersPerShaderStage": 10, "maxComputeWorkgroupsPerDimension": 2**31},
        "adapterInfo": {"vendor": "NVIDIA", "subgroupMinSize": 32, "subgroupMatrixConfigs": [{"M": 8, "N": 8}]},
    },
}


def tensor(*shape, dtype="float32"):
    return {"dtype": dtype, "shape": list(shape)}


def ask(*shape, dtype="float32", more=None, on="plain", **keys):
    return {"inputs": {"x": tensor(*shape, dtype=dtype), **(more or {})}, "device": on, **keys}


def wins(name):
    return {"variant": name}


def only_pass(**keys):
    return {"passes": [keys]}


def packed(layout, *values):
    return {"params": struct.pack(f"<{layout}", *values).hex()}


def field(name, kind, **keys):
    return {"name": name, "type": kind, **keys}


def with_uniform(*fields, **keys):
    return manifest(variant("only", step("x", "y", uniform(*fields))), **keys)


def with_dispatch(**dispatch):
    return manifest(variant("only", step(dispatch=dispatch)))


def declares(*lines):
    return only_pass(wgsl="\n".join(lines))


def binding(number, access, text):
    return f"@group(0) @binding({number}) var<{access}> {text};"


READ, WRITE = "storage, read", "storage, read_write"
COUNT = "numel(shapes.x)"
INDEX = {"dtype": "int64", "storage": "int32", "narrowing": "checked"}
SCRATCH = [{"id": "s", "dtype": "uint8", "shape": COUNT}]

SELECTION = {
    "priority then file order": (
        manifest(variant("low", priority=-1), variant("a", when=["ranks.x == 1"]), variant("b", when=["ranks.x < 3"])),
        [
            (ask(1), wins("a")),
            (ask(1, 1), wins("b")),
            (ask(1, 1, 1), wins("low")),
            (ask(1, variant="low"), wins("low")),
        ],
    ),
    "a clause must be exactly true": (
        manifest(variant("a", when=["attrs.flag"]), variant("b"), attributes={"flag": {}}),
        [(ask(1, attrs={"flag": True}), wins("a")), (ask(1, attrs={"flag": 1}), wins("b")), (ask(1), wins("b"))],
    ),
    "a failing clause rejects only its variant": (
        manifest(variant("a", when=["dim(shapes.x, 0) > 0"]), variant("b", demoteWhen=["true", "shapes.x[1] > 9"])),
        [(ask(2), wins("a")), (ask(0, 1), wins("b")), (ask(0), REFUSED), (ask(), REFUSED)],
    ),
    "demotion": (
        manifest(variant("a", demoteWhen=[f"{COUNT} < 9"]), variant("b", demoteWhen=["false", f"{COUNT} < 3"])),
        [(ask(9), wins("a")), (ask(5), wins("b")), (ask(2), wins("a")), (ask(5, variant="a"), wins("a"))],
    ),
    "supersededBy": (
        manifest(variant("a", when=["ranks.x == 1"], demoteWhen=[f"{COUNT} < 3"]), variant("b", supersededBy=["a"])),
        [(ask(5, variant="b"), REFUSED), (ask(2), wins("b")), (ask(5, 1, variant="b"), wins("b"))],
    ),
    "requires": (
        manifest(
            variant("other_matrix", requires={"features": ["subgroups"], "subgroupMatrixConfigs": [{"M": 16}]}),
            variant("wider", requires={"subgroupMinSize": 64}),
            variant("matrix", requires={"subgroupMinSize": 32, "subgroupMatrixConfigs": [{"M": 16}, {"N": 8}]}),
            variant("half", requires={"features": ["shader-f16"], "subgroupMatrixConfigs": [{"K": 4}]}),
            variant("roomy", requires={"limits": {"maxBindGroups": 5}}),
            variant("rest"),
        ),
        [(ask(1, on="wide"), wins("matrix")), (ask(1, on="half"), wins("half")), (ask(1), wins("rest"))],
    ),
    "the manifest's when and requires come first": (
        manifest(when=["ranks.x == 1"], requires={"features": ["shader-f16"]}),
        [(ask(1, on="half"), wins("only")), (ask(1, 1, on="half"), REFUSED), (ask(1), REFUSED)],
    ),
    "binding counts": (
        manifest(variant("many", step("y", *({"name": f"x{n}", "arg": "x"} for n in range(8)))), variant("few")),
        [(ask(1, on="wide"), wins("many")), (ask(1), wins("few"))],
    ),
    "the device": (
        manifest(
            variant("green", when=["device.adapterInfo.vendor == 'nvidia'", "device.features.size == 1"]),
            variant("rest", when=["not has(device.adapterInfo, 'subgroupMinSize')"]),
            when=["f16Ok(dtypes.T)", "device.limits.maxComputeWorkgroupsPerDimension == DISPATCH_FOLD_WIDTH"],
            typeConstraints={"T": ["float32", "float16"]},
        ),
        [
            (ask(1, on="wide"), wins("green")),
            (ask(1, dtype="float16", on="half"), wins("rest")),
            (ask(1, dtype="float16"), REFUSED),
        ],
    ),
    "a fault after selection tries no other variant": (
        manifest(variant("a", derive={"unused": "broadcastShape(shapes.x, [3])"}), variant("b")),
        [(ask(3), wins("a")), (ask(2), REFUSED)],
    ),
    "manifest derives are eager, and may be undefined or NaN": (
        manifest(derive={"nan": "0 / 0", "none_": "shapes.x[5]", "more": "min(none_, nan)", "odd": "shapes.x[0] + 1"}),
        [(ask(3), wins("only")), (ask(), REFUSED)],
    ),
    "families": (
        EVERYTHING,
        [
            (ask(2, 8, on="wide"), wins("v8b") | only_pass(uniformBytes=packed("If8x", 16, 0), wgsl="// bf32")),
            (ask(2, 8, dtype="int32"), wins("v4a") | only_pass(wgsl="// ai32")),
            (ask(3, 3), wins("v1a")),
            (ask(2, 2, args={"bias": 0}), wins("view")),
        ],
    ),
    "default ids and names": (
        manifest(
            {"cases": [{"n": 1}, {"n": 2}], "variants": [{"when": ["ranks.x == {n}"], "passes": [step(), step()]}]}
        ),
        [(ask(1, 1), wins("variant_1") | {"passes": [{"id": "pass_0"}, {"name": "test.Sample.variant_1.pass_1"}]})],
    ),
}

REQUESTS = {
    "args": (
        with_uniform(
            field("n", "u32"),
            field("k", "i32", default=-7),
            field("gain", "f32", value="args.gain if args.on and args.how == 'a' else 0.5"),
            field("spare", "u32", internal=True),
            args={
                "n": {"kind": "u32"},
                "k": {"kind": "i32", "required": False},
                "gain": {"kind": "f32", "required": False},
                "on": {"kind": "bool", "required": False},
                "how": {"kind": "string", "oneOf": ["a", "b"], "required": False},
            },
        ),
        [
            (ask(1, args={"n": 3}), only_pass(uniformBytes=packed("IifI", 3, -7, 0.5, 0))),
            (
                ask(1, args={"n": 2**32 - 1, "k": 1, "gain": 0.1, "on": True, "how": "a"}),
                only_pass(uniformBytes=packed("IifI", 2**32 - 1, 1, 0.1, 0)),
            ),
            *(
                (ask(1, args=args), REFUSED)
                for args in (
                    {},
                    {"n": -1},
                    {"n": 1.5},
                    {"n": True},
                    {"n": 1, "on": 1},
                    {"n": 1, "how": "c"},
                    {"n": 1, "z": 1},
                )
            ),
        ],
    ),
    "attribute constraints": (
        manifest(
            attributes={"eps": {"default": 0.1}, "mode": {}},
            attributeConstraints={"eps": {"values": [0.1, 2]}, "mode": {"required": True, "values": [1, "a"]}},
        ),
        [
            (ask(1, attrs={"mode": 1.0, "eps": 0.10000000149011612}), wins("only")),
            *((ask(1, attrs=attrs), REFUSED) for attrs in ({}, {"mode": True}, {"mode": "1"}, {"mode": 1, "eps": 0.2})),
            (ask(1, attrs={"mode": 1, "other": 1}), REFUSED),
        ],
    ),
    "type variables": (
        manifest(inputs={"x": {"dtype": "T"}, "b": {"dtype": "T", "optional": True}}),
        [
            (ask(1, dtype="int32"), {"outputs": {"y": tensor(1, dtype="int32")}}),
            (ask(1, dtype="uint8"), REFUSED),
            (ask(1, more={"b": tensor(1, dtype="int32")}), REFUSED),
            (ask(1, more={"c": tensor(1)}), REFUSED),
        ],
    ),
    "an unconstrained variable takes its last port's dtype": (
        manifest(
            variant("only", step("x", {"arg": "y", "elementType": "$V"}), when=["f16Ok(dtypes.V)"]),
            inputs={"x": {"dtype": "V"}, "b": {"dtype": "V"}},
            outputs={"y": {"shape": ["ranks.x", 2]}},
        ),
        [
            (
                ask(1, more={"b": tensor(dtype="bool")}),
                {"outputs": {"y": tensor(1, 2)}} | only_pass(wgsl="x: array<u32>"),
            )
        ],
    ),
    "optional ports": (
        manifest(
            variant("both", step("x", "b", "y", "z"), when=["present.z"]),
            variant("one", when=["ranks.b is undefined or ranks.b == 1"]),
            inputs={"x": {"dtype": "T"}, "b": {"dtype": "T", "optional": True}},
            outputs={"y": {"dtype": "T", "shape": "shapes.x"}, "z": {"dtype": "T", "shape": "[2]", "optional": True}},
        ),
        [
            (ask(1), wins("one")),
            (ask(1, more={"b": tensor(1)}, outputs={"z": None}), wins("both") | {"outputs": {"z": tensor(2)}}),
            (ask(1, outputs={"z": None}), REFUSED),
            (ask(1, more={"b": tensor()}), REFUSED),
        ],
    ),
    "in-place ports": (
        manifest(variant("only", step("x")), outputs={"x": {"dtype": "T"}}),
        [
            (ask(3), {"outputs": {"x": tensor(3)}} | declares(binding(0, WRITE, "x: array<f32>"))),
            (ask(0), only_pass(dispatch=[0, 0, 0])),
        ],
    ),
    "a supplied output is not compared with its shape": (
        manifest(outputs={"y": {"dtype": "T", "shape": "shapes.x"}, "z": {"dtype": "T"}}),
        [(ask(1, outputs={"y": tensor(5), "z": tensor(2)}), {"outputs": {"y": tensor(5)}}), (ask(1), REFUSED)],
    ),
    "inference uses the default device": (
        manifest(derive={"n": "device.features.size + tunables.WG"}, outputs={"y": {"dtype": "T", "shape": "[n]"}}),
        [(ask(1, on="half"), {"outputs": {"y": tensor(64)}})],
    ),
    "the dtype from `to`": (
        manifest(
            domain="ai.onnx",
            outputs={"y": {"dtype": "U", "shape": "shapes.x"}},
            typeConstraints={"T": ["float32"], "U": ["float32", "bool"]},
            attributes={"to": {}},
            attributeConstraints={"to": {"required": True}},
        ),
        [(ask(1, attrs={"to": 9}), {"outputs": {"y": tensor(1, dtype="bool")}}), (ask(1, attrs={"to": 6}), REFUSED)],
    ),
    "int64": (
        manifest(
            variant(
                "only",
                step("x", "i", "y"),
                when=["logicalDtypes.I == 'int64' and tensorDtypes.i == 'int32' and dtypes.I == 'i32'"],
            ),
            inputs={"x": {"dtype": "int64"}, "i": INDEX | {"dtype": "I"}},
            outputs={"y": {"dtype": "int64", "storage": "uint32", "shape": "shapes.x"}},
            typeConstraints={"I": ["int64"]},
        ),
        [
            (
                ask(2, dtype="int64", more={"i": tensor(1, dtype="int32")}),
                {"outputs": {"y": tensor(2, dtype="uint32")}}
                | declares(
                    binding(0, READ, "x: array<vec2<u32>>"),
                    binding(1, READ, "i: array<i32>"),
                    binding(2, WRITE, "y: array<u32>"),
                ),
            ),
            (ask(2, dtype="int64", more={"i": tensor(1, dtype="int64")}), REFUSED),
        ],
    ),
    "a packed port holds four bytes a word": (
        manifest(
            variant("only", step({"arg": "x", "length": 2}, "y")),
            inputs={"x": {"dtype": "uint8", "layout": "packed"}},
            outputs={"y": {"dtype": "float32", "shape": "[1]"}},
        ),
        [(ask(5, dtype="uint8"), declares(binding(0, READ, "x: array<u32, 2u>"))), (ask(4, dtype="uint8"), REFUSED)],
    ),
}

PASSES = {
    "scopes": (
        manifest(
            variant(
                "only",
                step("x", "y", derive={"n": "n + 1", "label": "[n, seen, derive.n, T] | join('/')"}),
                when=["tunables.WG == 64"],
                tunables={"WG": {"default": 8}},
                derive={"n": "n * tunables.WG"},
            ),
            derive={"n": 2, "seen": "n + tunables.WG"},
        ),
        [(ask(1), only_pass(wgsl="// 17/66/17/f32\n@compute @workgroup_size(8)"))],
    ),
    "repeat groups": (
        manifest(
            variant(
                "only",
                {
                    "id": "round",
                    "repeat": {"count": "ranks.x", "index": "i"},
                    "passes": [
                        {
                            "repeat": {"count": "repeat.i + 1", "index": "j"},
                            "passes": [
                                step(id="s", dispatch={"x": "repeat.i_count", "y": "repeat.count", "z": "repeat.index"})
                            ],
                        }
                    ],
                },
            )
        ),
        [
            (
                ask(1, 1),
                {
                    "passes": [
                        {"id": "round[0].repeat_0[0].s", "dispatch": [2, 1, 0]},
                        {"id": "round[1].repeat_0[0].s", "dispatch": [2, 2, 0]},
                        {"id": "round[1].repeat_0[1].s", "dispatch": [2, 2, 1]},
                    ]
                },
            ),
            (ask(), REFUSED),
        ],
    ),
    "intermediates": (
        manifest(
            variant(
                "only",
                step("s", {"name": "t", "scratch": "z", "buffer": "read-only-storage"}, submitAfter=True),
                intermediates=[*SCRATCH, {"id": "z", "dtype": "int32", "shape": ["ranks.x", 3], "zeroInit": True}],
            )
        ),
        [
            (
                ask(2, 4),
                {"scratch": [{"id": "s", **tensor(8, dtype="uint8")}, {"id": "z", **tensor(2, 3, dtype="int32")}]}
                | {"zeroInit": ["z"]}
                | only_pass(
                    submitAfter=True, wgsl=f"{binding(0, WRITE, 's: array<u32>')}\n{binding(1, READ, 't: array<i32>')}"
                ),
            ),
            (ask(0, 4), {"scratch": [{"shape": [0]}, {"shape": [0]}]}),
        ],
    ),
    "view aliases": (
        manifest(variant("only", step(viewAlias=[{"input": "x", "output": "y"}]))),
        [(ask(1), only_pass(viewAlias=[{"input": "x", "output": "y"}]))],
    ),
    "an inline binding ignores the dictionary": (
        manifest(
            variant(
                "only", step("x", {"arg": "y"}, "sizes", derive={"wide": "'vec4<' ~ T ~ '>'", "n": f"{COUNT} / 4"})
            ),
            bindings={
                "x": {"name": "source", "arg": "x", "elementType": "$wide", "length": "$n"},
                "y": {"elementType": "u32"},
                "sizes": {"struct": [field("_pad0", "u32", value=1), field("b", "f32", value=2)]},
            },
        ),
        [
            (
                ask(8),
                declares(
                    "struct Params { _pad0: u32, b: f32, _pad1: u32, _pad2: u32 };",
                    binding(0, READ, "source: array<vec4<f32>, 2u>"),
                    binding(1, WRITE, "y: array<f32>"),
                    binding(2, "uniform", "sizes: Params"),
                ),
            ),
            (ask(6), REFUSED),
            (ask(0), REFUSED),
        ],
    ),
    "uniforms are never truncated": (
        with_uniform(
            field("a", "u32", value="attrs.a"), field("b", "f32", value="attrs.b"), attributes={"a": {}, "b": {}}
        ),
        [
            (ask(1, attrs={"a": 2.0, "b": 1e39}), only_pass(uniformBytes=packed("If8x", 2, float("inf")))),
            *((ask(1, attrs={"a": a, "b": 0}), REFUSED) for a in (-1, 0.5, 2**32, True, "1")),
            (ask(1, attrs={"a": 0}), REFUSED),
            (ask(0), only_pass(dispatch=[0, 0, 0])),
        ],
    ),
    "f16 is enabled where it is used": (
        manifest(when=["f16Ok(dtypes.T)"], typeConstraints={"T": ["float16"]}),
        [(ask(1, dtype="float16", on="half"), declares("enable f16;", binding(0, READ, "x: array<f16>")))],
    ),
    "dispatch by counts": (
        with_dispatch(x=f"{COUNT} / 2", z=3),
        [(ask(4), only_pass(dispatch=[2, 1, 3])), (ask(3), REFUSED), (ask(131072, on="wide"), REFUSED)],
    ),
    "dispatch by workgroups": (
        with_dispatch(workgroups=COUNT),
        [(ask(65535), only_pass(dispatch=[65535, 1, 1])), (ask(65536), only_pass(dispatch=[65535, 2, 1]))],
    ),
    "dispatch by threads": (
        with_dispatch(threads=COUNT, workgroupSize="tunables.WG"),
        [(ask(65), only_pass(dispatch=[2, 1, 1])), (ask(65535 * 64 + 1), only_pass(dispatch=[65535, 2, 1]))],
    ),
}

# Each on x = [2, 3, 4], so that nothing is folded before a catalog runs it.
FUNCTION_CALLS = {
    "ceil(n / 5) * 10 + floor(n / 5)": 54,
    "pow(ranks.x, 2)": 9,
    "min(n, 7, 9) + max(n, true)": 31,
    "ceilDiv(n, 2.5)": 10,
    "pow2ceil(n) + log2ceil(n)": 37,
    "dim(s, 4) * 10 + dim(s, -1)": 34,
    "rows(s, 1) * 100 + outer(s, 2) * 10 + inner(s, 1)": 864,
    "numel(prefix(s, 2)) * 100 + numel(suffix(s, 1))": 612,
    "numel(fill(2, ranks.x))": 8,
    "moveAxis(s, 0, -1)[1] * 10 + permuteShape(s, reversedAxes(ranks.x))[2]": 42,
    "numel(broadcastShape(s, [5, 1, 1, 1])) + numel(matmulShape(s, [4]))": 126,
    "(broadcastable([3, 1], s) and not broadcastable(s, [3, 1]) and sameShape(s, [2, 3, 4])) | int": 1,
    "(hasAxis([-1], 2, ranks.x) and isUniqueIntList(s, 0, 5) and not isUniqueIntList(s, 0, 5, 2)) | int": 1,
    "axisValue(s, [0, -1], 2, ranks.x, 9) * 10 + axisValue(s, [0], 1, ranks.x, 9)": 39,
    "pick([[has(s, 3), 1], [has(s, 2), 2]], 3)": 2,
    "dtypeBytes(dtypes.T) * 10 + onnxDtypeCode(tensorDtypes.x)": 41,
    "(0 - n) % 5 * 10 + (0 - n) // 5": -45,
}
FUNCTIONS = {
    "every function": (
        with_uniform(
            *(field(f"result{number}", "i32", value=call) for number, call in enumerate(FUNCTION_CALLS)),
            derive={"s": "shapes.x", "n": COUNT},
        ),
        [(ask(2, 3, 4), only_pass(uniformBytes=packed(f"{len(FUNCTION_CALLS)}i12x", *FUNCTION_CALLS.values())))],
    )
}

FEATURES = SELECTION | REQUESTS | PASSES | FUNCTIONS
