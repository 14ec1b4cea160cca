import json

import pytest

from tests.format.commands import kernelc
from tests.format.sample_package import manifest, step, uniform, variant, write_package
from tests.support import LIBRARY


def mod(*options):
    return kernelc("explain", "mod", "--manifests", LIBRARY, *options)


@pytest.mark.parametrize("shapes", [("2,3,4", "4"), ("2x3x4", "[4]"), ("B=4", "a=[2, 3, 4]")])
def test_shapes_in_any_spelling(shapes):
    result = mod(*(f"--shape={shape}" for shape in shapes), "--json")
    plan = json.loads(result.stdout)
    assert (plan["variant"], plan["outputs"]) == (
        "last_axis_broadcast_vec4",
        {"c": {"dtype": "int32", "shape": [2, 3, 4]}},
    )


def test_a_refusal_says_what_would_be_accepted():
    result = mod("--shape", "4", "--shape", "[]", "--dtype", "float32")
    assert result.exit_code == 1 and "--attr fmod=1" in result.stderr
    assert mod("--shape", "4", "--shape", "[]", "--dtype", "float32", "--attr", "fmod=1").exit_code == 0


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--shape", "2,x"], 2, "not a shape"),
        ([], 2, "one --shape for each input"),
        (["--shape", "2", "--shape", "3"], 1, "do not broadcast"),
        (["--shape", "2", "--shape", "2", "--attr", "fmodd=1"], 1, "did you mean `fmod`"),
        (["--shape", "2", "--shape", "2", "--dtype", "bool"], 1, "must be float32 or"),
        (["--shape", "100000000", "--shape", "1"], 1, "maxStorageBufferBindingSize"),
        (["--shape", "2", "--shape", "2", "--target", "f17"], 1, "target `f17`"),
    ],
)
def test_faults(options, status, words):
    result = mod(*options)
    assert result.exit_code == status and words in result.stderr


def test_a_rejection_is_followed_through_derives(tmp_path):
    document = manifest(
        variant("wide", when=["ranks.x > 0", "isWide"]),
        variant("slow", demoteWhen=["width < 8"]),
        variant("rest", step("x", "y", uniform({"name": "n", "type": "u32", "value": "width"}))),
        variant("never", supersededBy=["rest"]),
        derive={"width": "dim(shapes.x, -1)", "isWide": "ranks.x < 5 and width % 4 == 0"},
    )
    path = write_package(tmp_path, document, templates={})
    assert kernelc("explain", "Sample", "--manifests", path, "--shape", "2,6", "--dtype", "int32").stdout == EXPLAINED


EXPLAINED = """\
test.Sample on target shader-f16
  input   x  int32  [2, 6]
  output  y  int32  [2, 6]

Variants, in rank order
  wide   rejected: isWide
      isWide = false, from ranks.x < 5 and width % 4 == 0
        width % 4 == 0 = false
          width = 6, from dim(shapes.x, -1)
            shapes.x = [2, 6]
  slow   demoted: demoteWhen width < 8
      width = 6, from dim(shapes.x, -1)
        shapes.x = [2, 6]
  rest   chosen
  never  rejected: superseded by rest

Pass pass_0 (main.wgsl.jinja)
  dispatch 1 x 1 x 1
  @binding(0)  x       read        array<i32>  48 bytes
  @binding(1)  y       read_write  array<i32>  48 bytes
  @binding(2)  params  uniform     Params      16 bytes
  params: n = 6
"""


def test_one_bad_request_does_not_stop_the_others(tmp_path):
    good = {"inputs": {port: {"dtype": "int32", "shape": [3]} for port in "ab"}}
    (file := tmp_path / "asked.json").write_text(json.dumps([{"inptus": {}}, good]))
    result = mod("--request", file, "--json")
    first, second = json.loads(result.stdout)
    assert result.exit_code == 1 and "did you mean `inputs`" in first["error"] and second["variant"] == "broadcast"
