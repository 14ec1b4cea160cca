"""The reference's one-feature probes, and the shaders that it rendered."""

import json

from kernelc.diagnostics import CompileError
from kernelc.shader.wgsl import with_f16_directive
from tests.support import CONFORMANCE, needs_shared
from tests.template.rendering import load, scope_of

pytestmark = needs_shared

# Everything else must give the reference's result.
REFUSED = {
    "{{ true }} {{ flag }} {{ none }}|{{ attrs.nul }}|{{ nosuch }}|",
    "{{ nosuch.a.b }}|",
    '{{ shapes.x == shapes.y }} {{ "1" == 1 }} {{ nosuch == none }}',
}


def probes(name):
    return json.loads((CONFORMANCE / name).read_text(encoding="utf-8"))


def probe_scope(scope):
    derived = scope.pop("derived")
    return scope_of(scope.pop("device")["features"], **scope, **derived, derive=derived, DISPATCH_FOLD_WIDTH=65535)


def outcome(folder, text, scope):
    try:
        return load(folder, text).render(scope)
    except CompileError:
        return None


def test_template_probes(tmp_path):
    document = probes("templates.json")
    scope = probe_scope(document["scope"])
    results = {case["template"]: outcome(tmp_path, case["template"], scope) for case in document["cases"]}
    assert results == {
        case["template"]: None if case["template"] in REFUSED else case.get("output") for case in document["cases"]
    }


def test_expression_probes_mean_the_same_in_a_template(tmp_path):
    document = probes("expressions.json")
    scope = probe_scope(document["scope"])
    refused = set()
    for case in document["cases"]:
        if "nosuch" in case["expr"] or case["expr"] in ("null", "range(3)", "device.adapterInfo", "(1, 2)"):
            continue  # manifests and templates differ on unknown names, and tuples do not print
        text = outcome(tmp_path, "{{ (" + case["expr"] + ") | tojson }}", scope)
        if text is None and "error" not in case:
            refused.add(case["expr"])
        elif text is not None:
            expected = case["value"]
            if isinstance(expected, dict) and "$js" in expected:
                expected = 0 if expected["$js"] == "-0" else None
            assert json.dumps(json.loads(text)) == json.dumps(expected), case
    assert refused == {
        *("007", "[1 2, 3,]", "broadcastShape([1], [2], [3, 2])", "[1, 2] == [1, 2]", "[] == []", "e == e", "o == o"),
        *("shapes.x == shapes.x", "shapes.x == shapes.y", "shapes.x != shapes.y"),
    }


def test_f16_probes():
    cases = probes("enable-f16.json")["cases"]
    assert [with_f16_directive(case["input"]) for case in cases] == [case["output"] for case in cases]
