"""The checks that run without any compiler. Tint is the judge of whether they are right."""

import random
from dataclasses import replace

import pytest

from kernelc.diagnostics import Code
from kernelc.shader.validation import Validator, tint, webgpu
from kernelc.shader.validation.module import Module, round_up
from tests.validation.test_validators import FEATURES, job


@pytest.fixture(scope="module")
def chrome():
    device = webgpu.Device(tint.load(), FEATURES, ())
    return lambda case: device.compile(case.wgsl, case.layout)


def own(case):
    return [finding.code for finding in Validator([]).check([case])[0]]


BIG = "var<workgroup> w: array<f32, 5000>;"
FAULTY = [
    (Code.ZERO_DIVISOR, "o[i / 0u] = 1.0;", ""),
    (Code.ZERO_DIVISOR, "o[i % 0] = 1.0;", ""),
    (Code.ZERO_DIVISOR, "var j = i; j /= (A * B);", "const A = 3u; const B: u32 = A - 3;"),
    (Code.ZERO_DIVISOR, "let v = vec2(i) % vec2<u32>(1, 0);", ""),
    (Code.FLOAT_OUT_OF_RANGE, "o[1] = max(o[2], -3.4028235e38);", ""),
    (Code.FLOAT_OUT_OF_RANGE, "o[1] = LOWEST;", "const LOWEST = -3.4028235e38;"),
    (Code.FLOAT_OUT_OF_RANGE, "o[1] = 340282350000000000000000000000000000000.0;", ""),
    (Code.FLOAT_OUT_OF_RANGE, "let x = 65505.0h;", "enable f16;"),
    (Code.FLOAT_OUT_OF_RANGE, "o[1] = bitcast<f32>(INF);", "const INF = 0x7f800000u;"),
    (Code.MISSING_DIRECTIVE, "o[1] = subgroupMax(o[i]);", "// enable subgroups;"),
    (Code.WORKGROUP_MEMORY, "f();", BIG + "fn f() { g(); } fn g() { w[0] = 1.0; }"),
    (
        Code.WORKGROUP_MEMORY,
        "w[0].x = 1.0;",
        "const N = 1u << 10u; alias V = vec3f; var<workgroup> w: array<V, N + 1>;",
    ),
    (Code.WORKGROUP_MEMORY, "w[0] = 1.0; b = 1u;", "var<workgroup> w: array<f32, 4093>; var<workgroup> b: u32;"),
]
FINE = [
    ("o[1] = o[2] / 0;", ""),
    ("// i / 0u\n /* 1e39f */", ""),
    ("let N = i + 1u; o[i / N] = 1.0;", "const N = 0u;"),
    ("o[i / (N + 1u)] = 1.0; o[i / max(N, 1u)] = 2.0;", "const N = 0u;"),
    ("o[i / vec2(1u, 0u).x] = 1.0; o[i / 0x10u] = 1.0;", ""),
    ("o[1] = 1e39 / 1e10; o[2] = 0.1 * -1e39; o[3] = HUGE * 0.5;", "const HUGE = 4e38; const UNUSED = 1e300;"),
    ("o[1] = subgroupAdd(1.0);", "fn subgroupAdd(x: f32) -> f32 { return x; }"),
    ("", BIG + "fn unused() { w[0] = 1.0; }"),
    ("var w = 1.0; o[1] = w; o[2] = vec4f().w;", BIG),
]


@pytest.mark.parametrize(("code", "body", "declarations"), FAULTY)
def test_a_fault_is_found_and_chrome_agrees(chrome, code, body, declarations):
    assert own(job(body, declarations)) == [code]
    assert chrome(job(body, declarations))


@pytest.mark.parametrize(("body", "declarations"), FINE)
def test_a_look_alike_passes_and_chrome_agrees(chrome, body, declarations):
    assert own(job(body, declarations)) == []
    assert chrome(job(body, declarations)) is None


@pytest.mark.parametrize(
    ("body", "directive"), [("let x = 1.0h;", "f16"), ("var x: vec4h;", "f16"), ("_ = subgroupAdd(i);", "subgroups")]
)
def test_a_missing_feature_points_at_its_use(body, directive):
    [[finding]] = Validator([]).check([job(body, f"enable {directive};", features=frozenset())])
    assert (finding.code, finding.line) == (Code.MISSING_FEATURE, 4)


@pytest.mark.parametrize(
    ("body", "computes"),
    [
        ("y[i] = x[i + 1u];", False),
        ("let v = x[i]; y[i] = select(v, x[0], i > 0u); o[0] = f32(arrayLength(&x) - 1u);", False),
        ("y[i] = x[i] + x[0];", True),
        ("y[i] += vec2(1u);", True),
        ("o[0] = f32(x[i].x);", True),
        ("let v = x[i]; o[0] = f32(v[1]);", True),
        ("if all(vec2(0u) == x[i]) { o[0] = 1.0; }", True),
    ],
)
def test_int64_may_only_be_copied(body, computes):
    bindings = "var<storage> x: array<vec2<u32>>; var<storage, read_write> y: array<vec2<u32>>;"
    assert own(replace(job(body, bindings), opaque=("x", "y"))) == [Code.OPAQUE_INT64] * computes


def random_type(rng, structs, depth=0):
    scalar = rng.choice(["f32", "f16"])
    match rng.randrange(7 if depth < 3 else 4):
        case 0:
            return rng.choice([scalar, "u32", "atomic<u32>"])
        case 1 | 2:
            return f"vec{rng.randint(2, 4)}{rng.choice(['f', 'h', 'u', f'<{scalar}>'])}"
        case 3:
            return f"mat{rng.randint(2, 4)}x{rng.randint(2, 4)}<{scalar}>"
        case 4:
            return f"array<{random_type(rng, structs, depth + 1)}, (N >> 1) + {rng.randint(0, 4)}>"
    members = [
        f"{rng.choice(['', '', '@align(64) '])}m{index}: {random_type(rng, structs, depth + 1)}"
        for index in range(rng.randint(1, 3))
    ]
    structs.append(f"struct S{len(structs)} {{ {', '.join(members)} }}")
    return f"S{len(structs) - 1}"


def test_type_sizes_equal_tints(chrome):
    rng = random.Random(7)
    for _ in range(150):
        structs = []
        type_text = f"array<{random_type(rng, structs)}, 9001>"
        case = job("_ = &w;", f"enable f16; const N = 3u; {' '.join(structs)} var<workgroup> w: {type_text};")
        assert f"({round_up(Module(case.wgsl).layout(type_text).size, 16)} bytes)" in chrome(case), case.wgsl
