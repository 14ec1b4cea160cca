import json

import pytest

from kernelc.diagnostics import Report
from kernelc.manifest.loader import load_manifest
from kernelc.specialize.lower import lower
from kernelc.specialize.targets import parse_targets
from tests.format.sample_package import manifest, variant, write_package


def faults(folder, document):
    report = Report()
    if loaded := load_manifest(write_package(folder, document), report):
        lower(loaded, parse_targets(), report)
    return list(report)


@pytest.mark.parametrize(
    ("guard", "code", "marked", "words"),
    [
        ("cuont > 0", "unknown-name", "cuont", "did you mean `count`"),
        ('dtypes.T == "f32" and ranks.z > 0', "unknown-name", "z", "unknown port"),
        ("attrs.axsi == 0", "unknown-name", "axsi", "did you mean `axis`"),
        ("tunables.wg > 1", "unknown-name", "wg", "did you mean `WG`"),
        ("WG > 1", "unknown-name", "WG", "did you mean `tunables.WG`"),
        ("ceildiv(count, 2) > 1", "unknown-name", "ceildiv", "did you mean `ceilDiv`"),
        ("ceilDiv(count) > 1", "wrong-arity", "ceilDiv(count)", "takes 2 arguments, not 1"),
        ("shapes.x % 4 == 0", "operand-type", "shapes.x", "is a list"),
        ("shapes.x[count / 2] == 1", "operand-type", "count / 2", "is a float"),
        ("ranks.x > 0 and count", "guard-not-boolean", "ranks.x > 0 and count", "is a number"),
        ("shapes.x == shapes.y", "impossible-comparison", "shapes.x == shapes.y", "contents"),
        ("count > 0 && true", "formula-syntax", "&", "write `and`"),
    ],
)
def test_a_fault_points_at_its_place(tmp_path, guard, code, marked, words):
    document = manifest(variant("only", when=[guard]), derive={"count": "numel(shapes.x)"}, attributes={"axis": {}})
    [fault] = faults(tmp_path, document)
    source, start, end = fault.span
    assert (fault.code, source.text[start:end]) == (code, marked) and words in fault.message
    *_, excerpt, carets = [line for line in fault.render().splitlines() if " | " in line]
    assert excerpt[carets.index("^") :][: carets.count("^")] == marked


def test_a_run_reports_every_fault(tmp_path):
    document = manifest(variant("a", when=["nothing"], prority=1), variant("a", when=["1 +"]), colour="red")
    codes = sorted(fault.code for fault in faults(tmp_path, document))
    assert codes == ["duplicate-name", "formula-syntax", "unknown-key", "unknown-key", "unknown-name"]


def expanded(folder, files):
    for name, document in files.items():
        (folder / name).write_text(json.dumps(document))
    report = Report()
    loaded = load_manifest(folder / "Op.json", report)
    return loaded.document.plain() if loaded else next(iter(report)).code


def test_extends_merges(tmp_path):
    base = manifest(variant("a"), variant("b"), derive={"first": 1, "second": 2, "third": 3}, when=["true"])
    own = {"extends": "_base.json", "derive": {"last": 4, "first": 0, "second": None}, "when": ["1 < 2"]}
    own["variants"] = [{"id": "a", "priority": 5}, variant("c")]
    document = expanded(tmp_path, {"_base.json": base, "Op.json": own})
    assert list(document["derive"].items()) == [("first", 0), ("third", 3), ("last", 4)]
    assert document["when"] == ["true", "1 < 2"]
    assert document["variants"] == [variant("a", priority=5), variant("b"), variant("c")]


@pytest.mark.parametrize(("base", "code"), [("Op.json", "invalid-expansion"), ("../_base.json", "outside-root")])
def test_extends_is_confined(tmp_path, base, code):
    assert expanded(tmp_path, {"Op.json": {"extends": base}}) == code


def test_for_and_join(tmp_path):
    derive = {
        "$for i in range(2, 0, -1)": {"size{i}": "dim(shapes.x, {i-1})"},
        "numbers": [{"$for i in range(2)": [{"$for j in [5, 7]": "{j}"}, "{i}"]}],
        "total": {"$join": "*", "$for p in [x, y]": "ranks.{p}"},
    }
    assert expanded(tmp_path, {"Op.json": manifest(derive=derive)})["derive"] == {
        "size2": "dim(shapes.x, 1)",
        "size1": "dim(shapes.x, 0)",
        "numbers": [5, 7, 0, 5, 7, 1],
        "total": "(ranks.x) * (ranks.y)",
    }
