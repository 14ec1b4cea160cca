"""What a comparison's JSON adds up to."""

import statistics
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

HOST_BOUND_MICROSECONDS = 40
"""Below this the peer's time is mostly its host's, not its kernel's."""
BUILDS = ("default", "tuned", "specialized")


def best_peer(case: Json) -> Json | None:
    """The peer's quickest setting, whether or not its output is within our tolerance."""
    timed = [result for label, result in case["results"].items() if label.startswith("peer") and "us" in result]
    return min(timed, key=lambda result: result["us"], default=None)


def ratio(case: Json, build: str) -> float | None:
    peer, ours = best_peer(case), case["results"].get(build, {})
    return peer["us"] / ours["us"] if peer and ours.get("us", 0) > 0 else None


def is_kernel_bound(case: Json) -> bool:
    peer = best_peer(case)
    return peer is not None and peer["us"] >= HOST_BOUND_MICROSECONDS


def rate(case: Json, microseconds: float, copy_rate: float) -> str:
    """FLOP/s where arithmetic dominates, otherwise bandwidth and its share of a plain copy's."""
    if case["flops"] > 10 * case["bytes"]:
        return f"{case['flops'] / microseconds / 1e6:.1f} TFLOP/s"
    gigabytes = case["bytes"] / microseconds / 1e3
    return f"{gigabytes:.0f} GB/s ({gigabytes / copy_rate:.0%})"


def failures(run: Json) -> list[str]:
    """Cases in which a contender of ours was refused, crashed or gave a wrong output."""
    return [
        case["name"]
        for case in run["cases"]
        if any(not result.get("right") for label, result in case["results"].items() if not label.startswith("peer"))
    ]


def totals(run: Json) -> Iterator[tuple[str, str, list[float]]]:
    """Each group of cases and build, with its ratios of the peer's time to ours."""
    large = [case for case in run["cases"] if is_kernel_bound(case)]
    small = [case for case in run["cases"] if not is_kernel_bound(case)]
    for group, cases, builds in (
        (f"peer at {HOST_BOUND_MICROSECONDS} us or more", large, BUILDS),
        (f"peer under {HOST_BOUND_MICROSECONDS} us", small, (*BUILDS, "unprepared")),
    ):
        for build in builds:
            if ratios := [value for case in cases if (value := ratio(case, build))]:
                yield group, build, ratios


def statistics_of(ratios: list[float]) -> dict[str, str]:
    return {
        "cases": str(len(ratios)),
        "geometric mean": f"{statistics.geometric_mean(ratios):.2f}x",
        "median": f"{statistics.median(ratios):.2f}x",
        "worst": f"{min(ratios):.2f}x",
        "slower": str(sum(value < 1 for value in ratios)),
    }
