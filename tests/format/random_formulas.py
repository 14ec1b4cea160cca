"""Seeded random formulas that are well typed, and requests to try them on.

Well typed does not mean safe: optional values may be absent, and zero, NaN, -0 and 2**53 all turn up.
"""

import re

from kernelc.specialize.request import Request

INTERFACE = {
    "inputs": {"x": {"dtype": "T"}, "y": {"dtype": "U", "optional": True}},
    "outputs": {"out": {"dtype": "float32", "shape": "[1]"}},
    "typeConstraints": {"T": ["float32", "float16", "uint8"], "U": ["int32", "float32"]},
    "attributes": {"axis": {"default": -1}, "mode": {"default": "a"}, "level": {}, "perm": {}, "scale": {}},
    "attributeConstraints": {"mode": {"values": ["a", "b", ""]}, "level": {"values": [0, 1, -2]}},
    "args": {
        "u": {"kind": "u32"},
        "i": {"kind": "i32"},
        "f": {"kind": "f32"},
        "on": {"kind": "bool", "required": False},
    },
    "tunables": {"WG": {"default": 64}},
}

# For each kind: its leaves, then its compound forms. `<kind>` stands for a smaller formula.
_INTEGER_FUNCTIONS = ("ceil", "floor", "pow2ceil", "log2ceil")
GRAMMAR = {
    "int": (
        "0 1 2 3 4 7 256 65535 4294967296 9007199254740992 (-1) (-3) ranks.x ranks.x ranks.y args.u args.u args.i "
        "args.i attrs.axis attrs.level tunables.WG numel(shapes.x) dim(shapes.x,0) dtypeBytes(dtypes.T)",
        [
            *(f"(<int> {operator} <int>)" for operator in ("+", "-", "*", "//", "%") * 2),
            *(f"{function}(<number>)" for function in _INTEGER_FUNCTIONS),
            *(f"{function}(<int>, <int>)" for function in ("min", "max", "ceilDiv") * 2),
            *(f"{function}(<list>, <int>)" for function in ("dim", "rows", "outer", "inner")),
            *("(-<int>)", "(<int> | abs)", "(<number> | int)", "(<bool> | int)", "(<int> ** 2)", "numel(<list>)"),
            *("(<list> | length)", "<list>.length", "<list>[<int>]", "(<list> | first)", "(<list> | last)"),
            *("(<int> if <any> else <int>)", "(<int> or <int>)", "(<int> and <int>)", "(<int> | default(<int>))"),
            *("pick([[<bool>, <int>], [<any>, <int>]], <int>)", "axisValue(<list>, <list>, <int>, <int>, <int>)"),
            *('attrs.get("level", <int>)', '{"a": <int>, "b": <any>}.a', "onnxDtypeCode(tensorDtypes.x)"),
            *("(<text> | length)", "min(<int>, <bool>, <int>)", "(<int> | default(<int>, true))"),
        ],
    ),
    "number": (
        "0.5 2.0 0.0 (-1.5) args.f args.f attrs.scale",
        [
            *("<int>",) * 4,
            *(f"(<number> {operator} <number>)" for operator in ("+", "-", "*", "/", "/", "//", "%")),
            *(f"{function}(<number>, <number>)" for function in ("min", "max", "ceilDiv")),
            *(
                "(<int> / <int>)",
                "(-<number>)",
                "(<number> | abs)",
                "(<int> | float)",
                "(<number> | int(1))",
                "pow(2, <int>)",
            ),
            *("(<number> if <any> else <number>)", "(<number> or <number>)"),
        ],
    ),
    "bool": (
        "true false present.y args.on f16Ok(dtypes.T) device.features.has('subgroups') has(attrs,'perm')",
        [
            *(
                f"(<{kind}> {operator} <{kind}>)"
                for kind in ("int", "number")
                for operator in "< <= > >= == !=".split()
            ),
            *("(<bool> and <bool>)", "(<bool> or <bool>)", "(not <any>)", "(<text> == <text>)", "(<int> == <any>)"),
            *("(<int> in <list>)", "(<text> not in [<text>, <text>])", "(<text> in <text>)", "('level' in attrs)"),
            *(f"(<any> is {test})" for test in "defined undefined none number string boolean true false".split()),
            *("(<number> is integer)", "(<int> is odd)", "(<int> is even)", "has(<list>, <int>)"),
            *("sameShape(<list>, <list>)", "broadcastable(<list>, <list>)", "hasAxis(<list>, <int>, <int>)"),
            *("isUniqueIntList(<list>, <int>, <int>, <int>)", "(<bool> if <any> else <bool>)"),
        ],
    ),
    "text": (
        "'' 'a' 'f16' '1' dtypes.T dtypes.U tensorDtypes.x logicalDtypes.U attrs.mode",
        [
            *("(<text> ~ <text>)", "(<text> ~ <number>)", "(<bool> ~ <text>)", "(<text> + <int>)", "('' ~ <list>)"),
            *("(<list> | join('x'))", "(<text> if <any> else <text>)", "(<text> or <text>)", "<text>[1:]"),
        ],
    ),
    "list": (
        "shapes.x shapes.x shapes.y attrs.perm [] [1] [2,1,3]",
        [
            *("[<int>]", "[<int>, <int>]", "[<int>, <number>]", "(<list> + <list>)", "(<list> if <any> else <list>)"),
            *("prefix(<list>, <int>)", "suffix(<list>, <int>)", "fill(<int>, <int> % 5)", "reversedAxes(<int> % 5)"),
            *(
                "moveAxis(<list>, <int>, <int>)",
                "permuteShape(<list>, <list>)",
                "(<list> | reverse)",
                "(<list> | sort)",
            ),
            *("broadcastShape(<list>, <list>)", "matmulShape(<list>, <list>)", "(<list> | default(<list>))"),
            *("<list>[<int>:]", "<list>[:<int>]", "<list>[<int>:<int>:<int>]"),
        ],
    ),
}


def random_formula(rng, kind="any", depth=3):
    if kind == "any":
        kind = rng.choice(list(GRAMMAR))
    leaves, forms = GRAMMAR[kind]
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(leaves.split())
    return re.sub(r"<([a-z]+)>", lambda hole: random_formula(rng, hole[1], depth - 1), rng.choice(forms))


def random_request(rng):
    def shape():
        return tuple(rng.choice((0, 1, 1, 2, 3, 4, 7, 256)) for _ in range(rng.randrange(5)))

    def some(**choices):
        return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.8}

    fractions = (0, -0.0, 0.25, -2.5, 3, 1e-7, 1e30, float("inf"), float("nan"))
    return Request(
        inputs={
            "x": (rng.choice(INTERFACE["typeConstraints"]["T"]), shape()),
            **some(y=[("int32", shape()), ("float32", shape())]),
        },
        attrs=some(
            axis=(0, 1, -1, -4),
            mode=("a", "b", ""),
            level=(0, 1, -2),
            perm=([0], [1, 0], [2, -3, 1], []),
            scale=fractions,
        ),
        args={
            "u": rng.choice((0, 1, 2, 5, 64, 2**32 - 1)),
            "i": rng.choice((0, 1, -1, -2, 3, -(2**31), 2**31 - 1)),
            "f": rng.choice(fractions),
            **some(on=(True, False)),
        },
    )
