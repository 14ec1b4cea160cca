"""The benchmark's cases and arithmetic. Nothing is timed here."""

import numpy as np

from benchmarks.comparison import summary
from benchmarks.comparison.cases import load_cases
from benchmarks.comparison.method import relative_error


def test_cases_have_unique_names_and_cover_both_float_types():
    cases = load_cases()
    assert len({case.name for case in cases}) == len(cases) >= 80
    for family in {case.family for case in cases} - {"first five"}:
        assert {case.dtype for case in cases if case.family == family} >= {"float32", "float16"}


def test_a_nan_or_a_wrong_shape_is_an_infinite_error():
    right = {"y": np.float32([1, -4])}
    assert relative_error({"y": np.float32([2, -4])}, right) == 0.25
    assert relative_error({"y": np.float32([1, np.nan])}, right) == np.inf
    assert relative_error({"y": np.float32([[1, -4]])}, right) == np.inf


def test_the_peer_gets_its_best_time_and_host_bound_cases_stand_apart():
    def case(ours, *peers):
        timed = {f"peer {index}": {"us": us} for index, us in enumerate(peers)}
        return {"name": str(ours), "results": {"default": {"us": ours, "right": ours != 10}, **timed}}

    run = {"cases": [case(25, 300, 100), case(10, 90, 30), case(5)]}
    assert [ratios for _, _, ratios in summary.totals(run)] == [[4], [3]]
    assert summary.failures(run) == ["10"]
