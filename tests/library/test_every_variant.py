"""`kernelc test` over the whole library."""

import json
import subprocess
import sys

from tests.library.harness import library
from tests.support import LIBRARY


def test_the_search_finds_no_fault_in_any_variant_or_dtype():
    command = [sys.executable, "-m", "kernelc", "test", LIBRARY, "--format", "json"]
    reports = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)["ops"]
    assert {report["op"] for report in reports} == set(library.ops)
    problems = [f"{report['op']}: {problem}" for report in reports for problem in (*faults(report), *gaps(report))]
    assert not problems, "\n".join(problems)


def faults(report):
    if report["error"]:
        yield report["error"]
    yield from (f"{case['request']}: {case['details'][0]}" for case in report["cases"] if case["status"] == "failed")


def gaps(report):
    """Every variant and every dtype was run, and so was each pair of them that the search reached."""
    signature = library.signature(report["op"])

    def typings(case):
        return {(signature.inputs[name].type, tensor["dtype"]) for name, tensor in case["request"]["inputs"].items()}

    run = {(variant, typing) for case in report["cases"] for variant in case["variants"] for typing in typings(case)}
    allowed = {(port.type, dtype) for port in signature.inputs.values() for dtype in port.storage_dtypes}
    reached = {(case["winner"], typing) for case in report["cases"] for typing in typings(case)}
    missing = [*report["variantsNotRun"], *(allowed - {typing for _, typing in run}), *(reached - run)]
    yield from (f"{gap} was not run" for gap in missing)
