import numpy as np
import pytest

from kernelc.onnx.reference import NoReferenceError, expected_outputs
from tests.onnx.graphs import library, normal


def expect(op, *arrays, outputs=(), **attrs):
    signature = library().signature(op)
    return list(
        expected_outputs(signature, dict(zip(signature.inputs, arrays, strict=False)), attrs, None, outputs).values()
    )


def test_attributes_become_the_inputs_that_onnx_wants():
    x = normal(3, 4)
    np.testing.assert_array_equal(expect("Slice", x, starts=[1], ends=[3], axes=[1])[0], x[:, 1:3])


def test_float16_is_rounded_once():
    (total,) = expect("ReduceSum", np.ones((4096, 2), np.float16), axes=[0], keepdims=0)
    np.testing.assert_array_equal(total, np.full(2, 4096, np.float16), strict=True)


def test_variadic_ports_keep_their_order():
    np.testing.assert_array_equal(expect("Concat", normal(2), normal(3), axis=0)[0], np.r_[normal(2), normal(3)])


def test_there_is_no_reference_beyond_onnx():
    with pytest.raises(NoReferenceError, match="does not define"):
        expect("QuickGelu", normal(2))
    with pytest.raises(NoReferenceError, match="has no `activation`"):
        expect("MatMul", normal(2, 2), normal(2, 2), activation="relu")
    with pytest.raises(NoReferenceError, match="has no `bias`"):
        expect("MatMul", normal(2, 2), normal(2, 2), normal(2))


def test_each_group_of_a_transposed_convolution_has_its_own_bias():
    (y,) = expect("ConvTranspose", np.zeros((1, 2, 1), np.float32), normal(2, 1, 1), np.float32([3, 5]), group=2)
    assert y.ravel().tolist() == [3, 5]


def test_attention_with_a_negative_scale_and_a_causal_mask_of_one_row():
    q, k, v = np.random.default_rng(0).standard_normal((3, 1, 1, 4, 2), np.float32)
    mask = np.float32([[0, 1, -1, 2]])
    weights = np.tril(np.exp(-0.5 * q @ k.swapaxes(-1, -2) + mask))
    attrs = {"scale": -0.5, "is_causal": 1, "softmax_precision": 16, "q_num_heads": 1, "kv_num_heads": 1}
    (y,) = expect("Attention", q, k, v, mask, **attrs)
    np.testing.assert_allclose(y, weights / weights.sum(-1, keepdims=True) @ v, rtol=1e-5)
