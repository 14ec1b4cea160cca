"""Attention and RotaryEmbedding, against ONNX's reference."""

import numpy as np
import pytest

from kernelc.planning.errors import PlanError
from tests.library.contraction import FLOATS, tensors
from tests.library.harness import check_variants, library

PRESENT = ["present_key", "present_value"]


def heads(dtype="float32", queries=67, keys=131, key_size=20, value_size=12, past=None):
    shapes = {"q": (2, 4, queries, key_size), "k": (2, 2, keys, key_size), "v": (2, 2, keys, value_size)}
    if past is not None:
        shapes |= {"past_key": (2, 2, past, key_size), "past_value": (2, 2, past, value_size)}
    return tensors(dtype, **shapes)


def interleaved(inputs):
    return inputs | {name: np.concatenate(inputs[name].swapaxes(0, 1), axis=-1) for name in "qkv"}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("key_size", "value_size"), [(19, 9), (72, 64), (4, 131), (100, 132)])
def test_every_head_size(dtype, key_size, value_size):
    inputs = heads(dtype, keys=70, key_size=key_size, value_size=value_size)
    assert check_variants("Attention", inputs) == {"flash", "staged", *["decode"] * (value_size % 4 == 0)}


@pytest.mark.parametrize("keys", [1301, 8300])
def test_many_keys(keys):
    check_variants("Attention", heads(queries=1, keys=keys, key_size=8))


@pytest.mark.parametrize(
    "attrs",
    [
        {"is_causal": 1},
        {"is_causal": 1, "left_window_size": 5},
        {"left_window_size": 70, "right_window_size": 3},
        {"softcap": 0.5, "scale": 3.0},
        {"scale": 20.0},
    ],
)
def test_scoring(attrs):
    check_variants("Attention", heads(queries=135), attrs=attrs, atol=1e-4 if attrs.get("scale") == 20 else None)


@pytest.mark.parametrize("dtype", [*FLOATS, "bool", "int32", "uint8"])
@pytest.mark.parametrize("shape", [(2, 1, 1, 71), (4, 7, 71), (7, 66), (71,)])
def test_masks(dtype, shape):
    mask = np.random.default_rng(0).integers(0 if dtype in ("bool", "uint8") else -2, 2, shape).astype(dtype)
    inputs = interleaved(heads(queries=7, keys=71))
    attrs = {"q_num_heads": 4, "kv_num_heads": 2}
    check_variants("Attention", inputs | {"attn_mask": mask}, attrs=attrs)


@pytest.mark.parametrize("fill", [-np.inf, np.finfo("float32").min])
def test_rows_that_the_mask_shuts_out(fill):
    mask = np.zeros((5, 70), "float32")
    mask[1], mask[2, :65] = fill, fill
    check_variants("Attention", heads(queries=5, keys=70) | {"attn_mask": mask})


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("outputs", [[], PRESENT, PRESENT[:1]])
@pytest.mark.parametrize(("past", "size"), [(None, 8), (0, 8), (66, 8), (3, 7)])
def test_cache(dtype, outputs, past, size):
    inputs = heads(dtype, queries=3, keys=3, key_size=size, value_size=size, past=past)
    check_variants("Attention", inputs, attrs={"is_causal": 1}, outputs=outputs)
    masked = interleaved(inputs) | tensors(dtype, attn_mask=(3, 3 + (past or 0)))
    check_variants("Attention", masked, attrs={"q_num_heads": 4, "kv_num_heads": 2}, outputs=outputs)


@pytest.mark.parametrize("attrs", [{}, {"is_causal": 1}, {"left_window_size": 9}])
@pytest.mark.parametrize("masked", [False, True])
def test_padded_cache(attrs, masked):
    inputs = heads(queries=5) | {"nonpad_kv_seqlen": np.array([3, 100])}
    check_variants("Attention", inputs | (tensors("float32", attn_mask=(5, 120)) if masked else {}), attrs=attrs)


def test_padding_may_hold_nan():
    inputs = heads(queries=2, keys=9)
    expected = library.run("Attention", inputs)["y"]
    inputs |= {name: np.pad(inputs[name], [(0, 0), (0, 0), (0, 5), (0, 0)], constant_values=np.nan) for name in "kv"}
    check_variants("Attention", inputs | {"nonpad_kv_seqlen": np.array([9, 9])}, expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("mode", range(4))
def test_scores_as_an_output(dtype, mode):
    inputs = heads(dtype, queries=3, keys=270) | tensors(dtype, attn_mask=(3, 270))
    attrs = {"qk_matmul_output_mode": mode, "softcap": 2.0 * (mode > 0), "right_window_size": 260}
    check_variants("Attention", inputs, attrs=attrs, outputs=["qk_matmul_output"])


def test_values_of_another_dtype():
    inputs = heads(queries=3, keys=5)
    inputs["v"] = inputs["v"].astype("float16")
    expected = library.run("Attention", inputs | {"v": inputs["v"].astype("float32")})["y"]
    check_variants("Attention", inputs, expected)


def test_empty_attention():
    check_variants("Attention", heads(queries=0), np.zeros((2, 4, 0, 12)))
    check_variants("Attention", heads(queries=2, keys=0), np.zeros((2, 4, 2, 12)))


@pytest.mark.parametrize(
    "shapes",
    [
        {"k": (2, 3, 5, 8), "v": (2, 3, 5, 8)},
        {"k": (2, 2, 5, 7)},
        {"v": (2, 2, 6, 8)},
        {"attn_mask": (3, 6)},
        {"attn_mask": (2, 5)},
        {"past_key": (2, 2, 1, 8)},
        {"q": (2, 3, 8), "k": (2, 3, 8), "v": (2, 3, 8)},
    ],
)
def test_invalid_attention_is_refused(shapes):
    valid = {"q": (2, 4, 3, 8), "k": (2, 2, 5, 8), "v": (2, 2, 5, 8)}
    with pytest.raises(PlanError):
        library.run("Attention", tensors("float32", **valid | shapes))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("pairing", [0, 1])
@pytest.mark.parametrize(("size", "rotated"), [(16, 16), (24, 8), (10, 6)])
def test_rotary_embedding(dtype, pairing, size, rotated):
    attrs = {"interleaved": pairing, "rotary_embedding_dim": rotated % size, "num_heads": 3}
    positions = {"position_ids": np.array([[0, 6, 2, -1, 3], [5, 5, 1, 0, 4]])}
    for x in [(2, 3, 5, size), (2, 5, 3 * size)]:
        for angles, more in [((7, rotated // 2), positions), ((2, 5, rotated // 2), {}), ((1, 5, rotated // 2), {})]:
            check_variants(
                "RotaryEmbedding", tensors(dtype, x=x, cos_cache=angles, sin_cache=angles) | more, attrs=attrs
            )


def test_positions_outside_the_caches_are_clamped():
    inputs = tensors("float32", x=(1, 2, 2, 8), cos_cache=(3, 4), sin_cache=(3, 4))
    expected = library.run("RotaryEmbedding", inputs | {"position_ids": np.array([[2, 0]])})["y"]
    check_variants("RotaryEmbedding", inputs | {"position_ids": np.array([[2**31 - 1, -(2**31)]])}, expected)


@pytest.mark.parametrize(
    ("x", "angles"), [((1, 2, 3, 7), (1, 3, 3)), ((1, 3, 8), (1, 3, 4)), ((1, 2, 3, 8), (1, 2, 4))]
)
def test_invalid_rotation_is_refused(x, angles):
    with pytest.raises(PlanError):
        library.run("RotaryEmbedding", tensors("float32", x=x, cos_cache=angles, sin_cache=angles))
