"""Each of ONNX's cases passes, or is one of the few that are refused. Select an op with `-k`."""

import pytest

from kernelc.onnx import ModelError
from tests.onnx.node_cases import check, load_cases

CASES = load_cases()
REFUSED = {
    "test_batchnorm_epsilon_training_mode": "running_mean",
    "test_batchnorm_example_training_mode": "running_mean",
    "test_bitshift_left_int64": "64-bit",
    "test_bitshift_right_int64": "64-bit",
    "test_mod_float16_mixed_sign_fmod_0": "attrs.fmod == 1",
    "test_mod_float32_mixed_sign_fmod_0": "attrs.fmod == 1",
    "test_mod_float_edge_cases_fmod_0_float16": "attrs.fmod == 1",
    "test_mod_float_edge_cases_fmod_0_float32": "attrs.fmod == 1",
    "test_scatter_elements_mean_integer": "reduction",
    "test_scatternd_mean_integer": "reduction",
    "test_pow_types_int64_float32": "64-bit",
    "test_pow_types_int64_int64": "64-bit",
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.op}-{case.name}")
def test_case(case):
    if case.name in REFUSED:
        with pytest.raises(ModelError, match=REFUSED[case.name]):
            check(case)
    else:
        check(case)


def test_enough_cases_are_held_to_pass():
    assert len(CASES) >= 852
    assert len(CASES) - len(REFUSED) >= 800
