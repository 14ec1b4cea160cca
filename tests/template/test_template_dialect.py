"""What templates mean, what they read, and where their faults point."""

import pytest

from kernelc.diagnostics import Code, CompileError
from kernelc.shader.template import TemplateLoader
from kernelc.shader.wgsl import blank_comments
from tests.template.rendering import fault, load, render, scope_of


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ n / 2 }} {{ n // 2 }} {{ 'a' ~ n / 2 }} {{ -7 % 3 }} {{ 1 + 2 ~ 3 }}", "4.0 4 a4 -1 33"),
        ("{{ whole }} {{ whole * 1.0 }} {{ ceil(n / 2) }} {{ (-n / 16) | int }}", "2 2.0 4 -1"),
        ("{{ 1 / (0 * -1) }} {{ 1 // 0 }} {{ (1 % 0) is integer }} {{ 0 / 0 or 5 }}", "-Infinity Infinity true 5"),
        ("{{ 9007199254740992 + 1 }} {{ 4294967296 * 4294967296 }}", "9007199254740992 18446744073709552000"),
        ("{{ 'x' if n > 9 }}|{% macro m(tail) %}{{ tail }}{% endmacro %}{{ m() }}|", "||"),
        ("{% for i in range(3) %}{% set n = n + 1 %}{{ n }} {% endfor %}{{ n }}", "9 10 11 8"),
        ("{% macro m() %}{{ i }}{% endmacro %}{% for i in range(n / 4) %}{{ m() }}{% endfor %}", "01"),
        ("{% for i in range(3) %}{{ i }}{% if i == 1 %}{% continue %}{% endif %},{% endfor %}", "0,2,"),
        ("{% for i in [1] %}a{% set t %}b{% break %}{% endset %}{% else %}none{% endfor %}", "none"),
        ("{% filter upper %}{% set t = 'a' %}{{ t }}{% endfilter %}{{ t }}", "Aa"),
        ("{% macro m(a) %}{{ varargs }}{{ kwargs }}{% endmacro %}{{ m(*[1, 2], class=3) }}", '[2]{"class": 3}'),
        (
            "{% macro m(x) %}{{ caller(x) }}{% endmacro %}{% call(v) m(1) %}{{ v }}{{ x is defined }}{% endcall %}",
            "1false",
        ),
        ("{{ [1, 2, 3][2:-1:-1] }} {{ '\U0001f600'.length }} {{ ['b', 'A'] | sort | join }}", "[3, 2, 1] 2 Ab"),
        ("{{ f16Ok('f16') }} {{ f16Ok('f32') }} {{ device.features.has('subgroups') }}", "false true false"),
        ("{% if n > 9 %}{{ n | nosuch }}{% endif %}ok", "ok"),
        ("\ufeff// caf\u00e9\nvar a: f16;\n", "enable f16;\n// caf\u00e9\nvar a: f16;"),
    ],
)
def test_meaning(tmp_path, text, expected):
    assert render(tmp_path, text, n=8, whole=2.0) == expected


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("{% raw %}a{% endraw %}", Code.TEMPLATE_SYNTAX, "no `raw`"),
        ("{% import 'a' as b %}", Code.TEMPLATE_SYNTAX, "no `import`"),
        ("{%- include 'a' %}", Code.TEMPLATE_SYNTAX, "only form of include"),
        ("{{ 1e3 }}", Code.TEMPLATE_SYNTAX, "plain digits"),
        ("{{ '\\q' }}", Code.TEMPLATE_SYNTAX, "unknown escape"),
        ("{{ n ? 1 }}", Code.TEMPLATE_SYNTAX, "'?'"),
        ("{{ n ", Code.TEMPLATE_SYNTAX, "never closed"),
        ("{% if n %}", Code.TEMPLATE_SYNTAX, "endif"),
        ("{% break %}", Code.TEMPLATE_SYNTAX, "inside a loop"),
        ("{{ [1] == [1] }}", Code.TEMPLATE_FAILED, "sameShape"),
        ("{{ [1][n / 8] }}", Code.TEMPLATE_FAILED, "`//`"),
        ("{{ n | default }}", Code.TEMPLATE_FAILED, "`default()`"),
        ("{{ absent + 1 }}", Code.TEMPLATE_FAILED, "`absent`"),
        ("{{ dim(n) }}", Code.TEMPLATE_FAILED, "`dim`"),
        ("{{ strftime_now('%Y') }}", Code.TEMPLATE_FAILED, "same shaders"),
        ("{{ raise_exception('odd ' ~ n) }}", Code.TEMPLATE_FAILED, "odd 8"),
        ("{{ tunables.absent }}", Code.TEMPLATE_UNDEFINED, "`tunables.absent`"),
    ],
)
def test_faults_name_their_cause_and_line(tmp_path, text, code, words):
    diagnostic = fault(tmp_path, "{% set a = 1 %}\n  {# note #}\n" + text, n=8, tunables={})
    assert (diagnostic.code, diagnostic.span.line) == (code, 3)
    assert words in diagnostic.message


def test_a_misspelt_argument_is_traced_through_an_include(tmp_path):
    part = "{% macro size(x) %}\n  {% if true %}\n  let a = {{ x }};\n  {% endif %}\n{% endmacro %}\n"
    template = load(tmp_path, '// top\n{% include "part" %}\n{{ size(hiden) }}\n', part=part)
    with pytest.raises(CompileError) as raised:
        template.render({}, known_names=["hidden", "rows"])
    (diagnostic,) = raised.value.diagnostics
    assert (diagnostic.span.source.path.name, diagnostic.span.line, diagnostic.span.column) == ("part", 3, 11)
    assert diagnostic.notes[0] == "did you mean `hidden`?"
    assert diagnostic.notes[1].endswith("main:3:1")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ a }}{{ tunables.WG }}{{ shapes['x'][0] }}{{ table.size }}", {"a", "tunables.WG", "shapes.x", "table"}),
        ("{{ attrs[key] }}{{ args.items() }}", {"attrs", "key", "args"}),
        ("{{ has(attrs, 'a') }}{{ 'b' in attrs }}{{ attrs.get('c', d) }}", {"attrs.a", "attrs.b", "attrs.c", "d"}),
        ("{{ f16Ok(T) }}{{ min(1, 2) }}{{ env.device.limits }}", {"device", "T", "env.device"}),
        ("{% macro unused() %}{{ a }}{% endmacro %}{% set b = 1 %}{{ b }}", set()),
        ("{% set a = a | default(1) %}{{ a }}", {"a"}),
        ("{% if c %}{% set a, b = 1, 1 %}{% else %}{% set a = 2 %}{% endif %}{{ a }}{{ b }}", {"b", "c"}),
        ("{% for i in l %}{{ i }}{{ loop.index }}{% set t = 1 %}{% endfor %}{{ t }}", {"l", "t"}),
        ("{% macro m() %}{{ i }}{{ j }}{% endmacro %}{% for i in [1] %}{{ m() }}{% endfor %}", {"j"}),
        ("{% macro m() %}{{ i }}{% endmacro %}{{ m() }}{% set i = 1 %}{{ m() }}", {"i"}),
        ("{% macro p() %}{{ q() }}{{ a }}{% endmacro %}{% macro q() %}{{ p() }}{% endmacro %}{{ q() }}", {"a"}),
        ("{% macro m() %}{{ a }}{% endmacro %}{% set alias = m %}{{ alias() }}", {"a"}),
    ],
)
def test_reads(tmp_path, text, expected):
    assert {".".join(path) for path in load(tmp_path, text).reads} == expected


def test_includes_are_text_and_resolve_nearest_first(tmp_path):
    files = {
        "first/shared": "wrong root",
        "first/other": "other",
        "second/shared": "{% set n = 2 %}",
        "second/ops/near": "near\n",
        "second/ops/main": '{% include "shared" %}{{ n }}\n  {% include "./near" %}\n{% include "other" %}',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    template = TemplateLoader([tmp_path / "first", tmp_path / "second"]).load("ops/main")
    assert template.render({}) == "2\n  near\n\nother"
    assert [name for name, _ in template.files] == ["ops/main", "shared", "ops/near", "other"]


def test_crlf_stays_as_the_reference_leaves_it(tmp_path):
    assert render(tmp_path, "{% if true %}\r\na\r\n{% endif %}\r\nb\r\n") == "\r\na\r\n\r\nb\r"


@pytest.mark.parametrize("use", ["var a: vec{{ width() }}<f32>;", "// {{ width() }} lanes"])
def test_crlf_never_changes_the_code(tmp_path, use):
    text = "{% macro width() %}\n4{% endmacro %}\n" + use + "\n"
    assert render(tmp_path, text.replace("\n", "\r\n")) == render(tmp_path, text)


def test_trace_follows_output_through_macros_filters_and_includes(tmp_path):
    part = (
        "{% macro body() %}\nlet a = 1h;\n{% if wide %}\nlet b = {{ n }} + c;\n{% else %}\n{% endif %}\n{% endmacro %}"
    )
    template = load(tmp_path, '{% include "part" %}\nfn main() {\n{{ body() | indent(4, true) }}}\n', part=part)
    trace = template.trace(scope_of(wide=True, n=128))
    assert trace.text == "enable f16;\nfn main() {\n    let a = 1h;\n    let b = 128 + c;\n}"

    def origin(line, column):
        span = trace.origin(line, column)
        return span.source.path.name, span.line, span.source.text[span.start : span.end]

    assert origin(2, 4) == ("main", 2, "m")
    assert origin(3, 1) == ("part", 2, "l")
    assert origin(4, 14) == ("part", 4, "{{ n }}")
    assert origin(4, 19) == ("part", 4, "c")
    assert [(arm.keyword, arm.span.line) for arm in template.branches] == [("if", 3), ("else", 5)]
    assert trace.branches_taken == {template.branches[0]}


def test_blank_comments_keeps_offsets():
    assert blank_comments("a /* b /* c */\n*/ d // e /*\nf") == "a             \n   d        \nf"
