"""Each fusion fires where it should, leaves near misses alone, and keeps the result."""

import numpy as np
import pytest

from tests.onnx.graphs import assert_matches_cpu, kernels_of, normal, parse, random_feeds

F = np.float32
SCALARS = {"half": F(0.5), "one": F(1), "two": F(2), "three": F(3), "eps": F(1e-3), "root": F(2**0.5)}
SCALARS |= {"inverse": F(0.5**0.5), "cubic": F(0.044715), "slope": F((2 / np.pi) ** 0.5)}

LAYER_NORM = """m = ReduceMean<axes = {axes}>(x) d = Sub(x, m) p = Pow(d, two) v = ReduceMean<axes = {axes}>(p)
    e = Add(v, eps) s = Sqrt(e) n = Div(d, s) t = Mul(w, n) y = Add(t, b)"""
RMS = "p = Pow(x, two) v = ReduceMean<axes = [-1]>(p) e = Add(v, eps) s = Sqrt(e) "
GATE = "d = Div(x, {root}) e = Erf(d) g = Add(e, one) "


def check(model, expected):
    """`expected` is the ops that run, or one op that must not be among them."""
    kernels = kernels_of(model)
    assert kernels == expected if isinstance(expected, list) else expected not in kernels
    assert_matches_cpu(model)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (LAYER_NORM.format(axes=[-1]), ["LayerNormalization"]),
        (LAYER_NORM.format(axes=[1]), "LayerNormalization"),
        (RMS + "n = Div(x, s) y = Mul(w, n)", ["RMSNormalization"]),
        (RMS + "r = Div(one, s) n = Mul(x, r) y = Mul(n, w)", ["RMSNormalization"]),
        (RMS + "r = Div(two, s) n = Mul(x, r) y = Mul(n, w)", "RMSNormalization"),
        (GATE.format(root="root") + "m = Mul(x, g) y = Mul(m, half)", ["Gelu"]),
        (GATE.format(root="root") + "m = Mul(half, x) y = Mul(m, g)", ["Gelu"]),
        (GATE.format(root="two") + "m = Mul(x, g) y = Mul(m, half)", "Gelu"),
        ("d = Mul(x, inverse) e = Erf(d) g = Add(one, e) m = Mul(half, g) y = Mul(x, m)", ["Gelu"]),
        (
            """p = Pow(x, three) c = Mul(p, cubic) s = Add(x, c) i = Mul(s, slope) t = Tanh(i) g = Add(t, one)
            m = Mul(x, half) y = Mul(m, g)""",
            ["Gelu"],
        ),
        ("s = Sigmoid(x) y = Mul(s, x)", ["Swish"]),
    ],
)
def test_spelled_out_ops(body, expected):
    check(parse(f"(float[2, 6, 6] x) => (y) {{ {body} }}", 13, w=normal(6), b=normal(6, seed=1), **SCALARS), expected)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("p = MatMul(x, w) s = Add(b, p) y = Gelu(s)", ["MatMul"]),
        ("p = MatMul(x, w) s = Add(p, b) t = Add(s, x) y = Relu(t)", ["MatMul"]),
        ("p = MatMul(x, w) late = Neg(x) y = Add(p, late)", ["Neg", "MatMul"]),
        ("p = MatMul(x, w) s = Relu(p) y = Add(s, b)", ["MatMul", "Add"]),
        ("p = MatMul(x, w) s = Relu(p) y = Add(s, p)", ["MatMul", "Relu", "Add"]),
        ("p = MatMul(x, w) y = Add(p, p)", ["MatMul", "Add"]),
        ('p = MatMul(x, w) y = Gelu<approximate = "tanh">(p)', ["MatMul", "Gelu"]),
        ("p = MatMul(b, w) y = Add(p, x)", ["Add"]),
        ("p = Gemm<transB = 1>(x, w, b) y = Relu(p)", ["Gemm"]),
        ("p = MatMul(x, w) q = MatMul(x, v) s = Add(p, b) t = Add(q, b) y = Mul(s, t)", ["MatMul", "Mul"]),
    ],
)
def test_products_take_over_what_follows(body, expected):
    weights = {"w": normal(8, 8), "v": normal(8, 8, seed=1), "b": normal(8)}
    check(parse(f"(float[8, 8] x) => (y) {{ {body} }}", 20, **weights), expected)


@pytest.mark.parametrize(
    ("tail", "expected"),
    [
        ("n = BatchNormalization(c, b, b, b, variance) s = Add(n, x) y = Relu(s)", ["Conv"]),
        ("s = Add(c, by_channel) y = Relu(s)", ["Conv"]),
        ("y = Add(c, b)", ["Conv", "Add"]),
    ],
)
def test_convolutions_take_over_what_follows(tail, expected):
    weights = {"w": normal(4, 4, 3, 3), "b": normal(4), "variance": np.exp(normal(4)), "by_channel": normal(4, 1, 1)}
    text = f"(float[2, 4, 4, 4] x) => (y) {{ c = Conv<pads = [1, 1, 1, 1]>(x, w) {tail} }}"
    check(parse(text, **weights), expected)


def attention(scores, mask_shape="2, 1, 1, 5", axis=-1):
    heads = " ".join(
        f"{x}r = Reshape({x}, split) {x}h = Transpose<perm = {perm}>({x}r)"
        for x, perm in (("q", [0, 2, 1, 3]), ("k", [0, 2, 3, 1]), ("v", [0, 2, 1, 3]))
    )
    text = f"""(float[2, 5, 24] q, float[2, 5, 24] k, float[2, 5, 24] v, float[{mask_shape}] mask) => (y) {{
        {heads} {scores} p = Softmax<axis = {axis}>(s) o = MatMul(p, vh)
        t = Transpose<perm = [0, 2, 1, 3]>(o) y = Reshape(t, join)
    }}"""
    return parse(text, split=[2, 5, 3, 8], join=[2, 5, 24], **SCALARS)


MASKED = "m = MatMul(qh, kh) d = Div(m, three) s = Add(d, mask)"


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (attention(MASKED), ["Attention"]),
        (attention("s = MatMul(qh, kh)"), ["Attention"]),
        (attention("a = Mul(qh, half) b = Mul(half, kh) m = MatMul(a, b) s = Add(mask, m)", "5, 5"), ["Attention"]),
        (attention(MASKED, mask_shape="2, 1, 5, 1"), "Attention"),
        (attention(MASKED, axis=2), "Attention"),
    ],
)
def test_attention(model, expected):
    check(model, expected)


def test_attention_over_a_row_that_is_all_padding():
    model = attention(MASKED)
    feeds = random_feeds(model)
    feeds["mask"][0] = np.finfo(F).min
    assert_matches_cpu(model, feeds)
