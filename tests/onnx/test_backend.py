import numpy as np
import onnx
import pytest
from onnx import helper

from kernelc import KernelcError
from kernelc.onnx import Backend, ModelError
from kernelc.onnx.schedule import assign_buffers
from tests.onnx.graphs import assert_matches_cpu, kernels_of, library, normal, parse, program_of

I64 = np.int64


def run_node(op, *inputs, outputs=1, **attributes):
    node = helper.make_node(op, [f"x{i}" for i in range(len(inputs))], [f"y{i}" for i in range(outputs)], **attributes)
    return Backend.run_node(node, inputs, library=library())


@pytest.mark.parametrize(
    ("op", "expected"), [("Sum", np.sum), ("Mean", np.mean), ("Max", np.max), ("Min", np.min), ("Concat", None)]
)
def test_variadic_ops_take_more_inputs_than_they_have_ports(op, expected):
    inputs = [normal(2, 3, seed=seed) for seed in range(40)]
    (result,) = run_node(op, *inputs, **({} if expected else {"axis": 1}))
    np.testing.assert_allclose(result, expected(inputs, 0) if expected else np.hstack(inputs), atol=1e-5)


def test_split_gives_more_outputs_than_it_has_ports():
    x = normal(3, 40)
    np.testing.assert_array_equal(run_node("Split", x, outputs=20, axis=1, num_outputs=20), np.split(x, 20, 1))


@pytest.mark.parametrize(
    "body",
    [
        "y = Softmax(x)",
        "y = LogSoftmax<axis = 0>(x)",
        "y = Softmax<axis = 2>(x)",
        "y = ReduceSum<axes = [0, 2]>(x)",
        "t = Unsqueeze<axes = [1]>(x) u = Relu(t) y = Squeeze<axes = [1]>(u)",
        "a, b = Split<axis = 2, split = [1, 3]>(x) y = Concat<axis = 2>(b, a)",
        "a, b = Split<axis = 2>(x) y = Sub(a, b)",
        "unused, y = Split<axis = 2>(x)",
        "t = Dropout(x) y = Neg(t)",
    ],
)
def test_opset_11(body):
    assert_matches_cpu(parse(f"(float[2, 3, 4] x) => (y) {{ {body} }}", opset=11))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_of_opset_11_takes_empty_tensors_for_what_it_omits(mode):
    text = f'(float[1, 2, 3, 4] x) => (y) {{ y = Resize<mode = "{mode}">(x, empty, empty, sizes) }}'
    assert_matches_cpu(parse(text, opset=11, empty=normal(0), sizes=[1, 2, 5, 7]))


def test_group_normalization_of_opset_18_scales_by_group():
    x, scale, bias = normal(2, 6, 5), normal(2), normal(2, seed=1)
    node = helper.make_node("GroupNormalization", ["x", "scale", "bias"], ["y"], num_groups=2)
    (y,) = Backend.run_node(node, [x, scale, bias], opset_version=18, library=library())
    rows = x.reshape(2, 2, -1)
    rows = (rows - rows.mean(-1, keepdims=True)) / np.sqrt(rows.var(-1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(y, (rows * scale[:, None] + bias[:, None]).reshape(x.shape), atol=1e-5)


@pytest.mark.parametrize(("rows", "kernels"), [(1, ["Neg", "Add"]), (2, ["Abs"])])
def test_a_branch_on_a_size_is_taken_at_build_time(rows, kernels):
    text = f"""(float[{rows}, 3] x) => (y) {{
        size = Shape<end = 1>(x)
        single = Equal(size, one)
        negated = Neg(x)
        y = If(single) <
            then_branch = a () => (float[?, ?] p) <float[1] c = {{2}}> {{ p = Add(negated, c) }},
            else_branch = b () => (float[?, ?] q) {{ q = Abs(x) }}
        >
    }}"""
    assert kernels_of(parse(text, one=[1])) == kernels
    assert_matches_cpu(parse(text, one=[1]))


def test_symbolic_sizes_come_from_the_inputs():
    prepared = Backend.prepare(parse("(float[N, 3] x) => (y) { y = MatMul(x, w) }", w=normal(3, 2)), library=library())
    for rows in (1, 5, 0, 1):
        np.testing.assert_allclose(prepared.run([normal(rows, 3)])["y"], normal(rows, 3) @ normal(3, 2), atol=1e-5)


def test_an_input_that_decides_a_shape_can_change_between_runs():
    prepared = Backend.prepare(parse("(float[6] x, int64[2] s) => (y) { y = Reshape(x, s) }"), library=library())
    for shape in ([2, 3], [3, 2]):
        np.testing.assert_array_equal(prepared.run([normal(6), np.array(shape)])[0], normal(6).reshape(shape))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([normal(2)], "takes 2 inputs, not 1"),
        ({"a": normal(2), "c": normal(2)}, "takes the inputs"),
        ([normal(2), normal(3)], r"`b` is float32 \[3\], but the model wants float32 \[2\]"),
        ([normal(2), np.zeros(2)], "`b` is float64"),
        ([normal(2, 1), normal(2)], r"`a` is float32 \[2, 1\]"),
    ],
)
def test_wrong_inputs_are_named(inputs, message):
    with pytest.raises(ModelError, match=message):
        Backend.run_model(parse("(float[N] a, float[N] b) => (y) { y = Add(a, b) }"), inputs, library=library())


def test_shape_arithmetic_and_reshapes_cost_nothing():
    model = parse(
        """(float[2, 3, 4] x) => (y) {
            shape = Shape(x)
            first = Gather(shape, zero)
            target = Concat<axis = 0>(first, rest)
            flat = Reshape(x, target)
            doubled = Add(w, w)
            y = Mul(flat, doubled)
        }""",
        zero=[0],
        rest=[-1],
        w=normal(12),
    )
    assert kernels_of(model) == ["Mul"]
    assert_matches_cpu(model)


def test_other_vendors_ops_get_their_shapes_from_the_library():
    text = "(float[2, 8] x) => (y) { g = com.microsoft.BiasGelu(x, w) s = Shape(g) y = Expand(w, s) }"
    assert_matches_cpu(parse(text, w=normal(8)))


def test_outputs_may_be_inputs_constants_or_views_of_each_other():
    text = "(float[2, 3] x) => (float[2, 3] x, s, a, b) { s = Shape(x) a = Neg(x) b = Flatten<axis = 0>(a) }"
    assert_matches_cpu(parse(text))


def test_buffers_are_reused_by_lifetime():
    body = " ".join(f"t{i + 1} = Neg(t{i})" for i in range(10))
    sizes, _ = assign_buffers(program_of(parse(f"(float[100] t0) => (t10) {{ {body} }}")))
    assert sizes == [400, 400]


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_never_overwrite_a_live_tensor(seed):
    random = np.random.default_rng(seed)
    forms = [
        "{y} = Add({a}, {b})",
        "{y} = Neg({a})",
        "{y} = Identity({a})",
        "{y} = Softmax({a})",
        "{y}w = Concat<axis = 0>({a}, {b}) {y}p, {y}q = Split<num_outputs = 2>({y}w) {y} = Sub({y}q, {y}p)",
        "{y}w = Concat<axis = 0>({a}, {b}) {y}, {y}q = Split<num_outputs = 2>({y}w)",
    ]
    body = [
        random.choice(forms).format(y=f"t{i}", a=f"t{random.integers(max(0, i - 4), i)}", b=f"t{random.integers(i)}")
        for i in range(1, 25)
    ]
    assert_matches_cpu(parse(f"(float[2, 32] t0) => (t9, t22, t23, t24) {{ {' '.join(body)} }}"))


def test_int64_is_moved_whole():
    x = np.array([[2**40, -(2**50)], [-1, 2**63 - 1]])
    np.testing.assert_array_equal(run_node("Transpose", x)[0], x.T)


def test_int64_is_narrowed_through_the_ops_that_move_it():
    text = """(int64[3] ids, float[4, 3] scores) => (rows, mask, best, big) {
        column = Unsqueeze(ids, one)
        rows = Gather(scores, column)
        mask = Cast<to = 1>(column)
        top = ArgMax<keepdims = 0>(scores)
        both = Concat<axis = 0>(top, ids)
        best = Max(both, one)
        big = Concat<axis = 0>(ids, huge)
    }"""
    assert_matches_cpu(parse(text, one=[1], huge=[2**40]), {"ids": np.array([3, -1, 0]), "scores": normal(4, 3)})


def test_int64_arithmetic_runs_where_it_is_sure_to_stay_small():
    text = """(int64[2, 4] ids) => (positions) {
        padding = Equal(ids, one)
        real = Not(padding)
        mask = Cast<to = 6>(real)
        counts = CumSum(mask, one)
        masked = Mul(counts, mask)
        wide = Cast<to = 7>(masked)
        positions = Add(wide, one)
    }"""
    assert_matches_cpu(parse(text, one=1), {"ids": np.array([[5, 9, 1, 1], [7, 7, 7, 1]])})


def test_int64_that_does_not_fit_is_refused():
    with pytest.raises(KernelcError, match="input `x1` holds 4294967296"):
        run_node("Max", np.array([1]), np.array([2**32]))


@pytest.mark.parametrize(
    ("op", "dtype", "extra"), [("Mul", I64, {}), ("Add", I64, {}), ("Cast", np.float32, {"to": 7})]
)
def test_int64_results_that_could_overflow_are_refused(op, dtype, extra):
    x = np.array([2**30], dtype)
    with pytest.raises(ModelError, match="64-bit integer arithmetic"):
        run_node(op, *[x] * (1 if extra else 2), **extra)


def test_every_unsupported_node_is_reported_at_once():
    model = parse(
        """(float[3, 3] x, double[2] d, int64[2] n) => (a, b, c, e, f, g) {
            [determinant] t = Det(x)
            [fine] a = Neg(t)
            [where] u = NonZero(x)
            [downstream] b = Unique(u)
            [wide] c = Neg(d)
            [moved] m = Transpose(n)
            [dynamic] e = Reshape(x, m)
            [mismatch] f = Add(x, w)
            [large] g = Expand(x, big)
        }""",
        w=normal(2),
        big=[4_000_000, 3, 3],
    )
    with pytest.raises(ModelError) as caught:
        program_of(model)
    heading, *lines = str(caught.value).splitlines()
    assert heading.startswith("7 nodes cannot be compiled")
    wanted = {
        "`determinant` (Det)": "no op ai.onnx.Det",
        "`where` (NonZero)": "no op",
        "`downstream` (Unique)": "no op",
        "`wide` (Neg)": "`d` is float64",
        "`dynamic` (Reshape)": "`m` is known only at run time",
        "`mismatch` (Add)": "Incompatible dimensions",
        "`large` (Expand)": "144,000,000 bytes, over the target's maxStorageBufferBindingSize",
    }
    for line, (node, reason) in zip(lines, wanted.items(), strict=True):
        assert node in line and reason in line


def test_an_opset_before_11_is_refused_where_the_op_has_changed():
    with pytest.raises(ModelError, match="opset 9 is older than 11"):
        program_of(parse("(float[4] x) => (y) { y = Slice<starts = [1], ends = [3]>(x) }", opset=9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(float[2] x) => (y) { y = Add(x, nowhere) }", "nothing defines the tensor `nowhere`"),
        ("(float[2] x) => (y) { y = Add(x, z) z = Neg(y) }", "cycle"),
        ("(seq(float[2]) x) => (y) { y = SequenceLength(x) }", "not a tensor"),
    ],
)
def test_malformed_graphs_are_refused(text, message):
    with pytest.raises(ModelError, match=message):
        Backend.prepare(parse(text), library=library())


def test_an_empty_model_is_refused():
    with pytest.raises(ModelError, match="no outputs"):
        Backend.prepare(onnx.ModelProto(), library=library())
