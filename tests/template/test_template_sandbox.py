"""A stranger's template reaches nothing outside its folder and cannot exhaust the compiler."""

import random

import pytest

from kernelc import limits
from kernelc.diagnostics import Code, CompileError
from kernelc.shader.template import TemplateLoader, faults
from tests.template.rendering import fault, load, render, scope_of


def repeated(times, update, start="'ab'", then=""):
    return (
        f"{{% set s = namespace(v={start}) %}}{{% for i in range({times}) %}}"
        f"{{% set s.v = {update} %}}{{% endfor %}}{then}"
    )


OVER_A_LIMIT = {
    "nested loops": "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
    "long range": "{{ range(10 ** 18) }}",
    "endless range": "{{ range(0.5, 1 / 0) }}",
    "long fill": "{{ fill(0, 10 ** 12) }}",
    "endless recursion": "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
    "forking recursion": "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(40) }}",
    "doubling string": repeated(99, "s.v ~ s.v"),
    "doubling list": repeated(99, "s.v + s.v", "[1]"),
    "many large strings": repeated(9999, "[s.v, 'a' | indent(999999, true)]"),
    "shared sublists, printed": repeated(60, "[s.v, s.v]", then="{{ s.v }}"),
    "shared sublists, compared": repeated(60, "[s.v, s.v]", then="{{ s.v == 1 }}"),
    "shared sublists, passed on": repeated(60, "[s.v, s.v]", then="{{ min(s.v) }}"),
    "cyclic namespace": repeated(1, "s", then="{{ s }}"),
    "replace": repeated(9, "s.v | replace('', s.v)"),
    "indent": "{{ 'a' | indent(10 ** 12, true) }}",
    "join": repeated(18, "s.v ~ s.v", then="{{ range(9999) | join(s.v) }}"),
    "large output": "{% for i in range(9999) %}" + "x" * 9999 + "{% endfor %}",
    "deep brackets": "{{ " + "(" * 999 + "1" + ")" * 999 + " }}",
    "deep statements": "{% if true %}" * 999 + "{% endif %}" * 999,
    "deep loops": "{% for i in [1] %}" * 30 + "{% endfor %}" * 30,
    "long sum": "{{ 1" + " + 1" * 9999 + " }}",
    "long negation": "{{ " + "not " * 9999 + "1 }}",
    "long elif chain": "{% if a %}" + "{% elif a %}" * 9999 + "{% endif %}",
    "many tokens": "{{a}}" * limits.MAX_TEMPLATE_TOKENS,
    "many macros": "{% macro m() %}{% endmacro %}" * (limits.MAX_TEMPLATE_MACROS + 1),
    "large file": "x" * (limits.MAX_TEMPLATE_CHARACTERS + 1),
}


@pytest.mark.parametrize("name", OVER_A_LIMIT)
def test_limits(tmp_path, monkeypatch, name):
    monkeypatch.setattr(faults, "MAX_TEMPLATE_WORK", limits.MAX_TEMPLATE_WORK // 5)
    assert fault(tmp_path, OVER_A_LIMIT[name]).code is Code.LIMIT_EXCEEDED


def test_a_heavily_unrolled_kernel_is_well_inside_the_limits(tmp_path):
    body = "acc{{ i }}_{{ j }} += a[{{ i * 4 + j // 2 }}] * b[{{ j % 8 }}];\n"
    text = "{% for i in range(128) %}{% for j in range(128) %}" + body + "{% endfor %}{% endfor %}"
    assert render(tmp_path, text).count("\n") == 128 * 128


@pytest.mark.parametrize(
    "owner", ["''", "[]", "{}", "1", "range", "min", "namespace()", "''.upper", "device.features", "m", "absent"]
)
def test_python_attributes_do_not_exist(tmp_path, owner):
    names = ["__class__", "__globals__", "implementation", "members", "names", "name", "format", "real", "append"]
    text = (
        f"{{% macro m() %}}{{% endmacro %}}{{% for n in names if ({owner})[n] is defined %}}{{{{ n }}}}{{% endfor %}}"
    )
    assert render(tmp_path, text, names=names) == ""


@pytest.mark.parametrize("name", ["self", "environment", "context", "runtime", "cycler", "lipsum", "scope_0"])
def test_the_generated_code_is_out_of_reach(tmp_path, name):
    assert fault(tmp_path, f"{{{{ {name} }}}}").code is Code.TEMPLATE_UNDEFINED


@pytest.mark.parametrize("path", ["../secret", "a/../../secret", "link", "linked/secret", "{secret}"])
def test_files_outside_the_root_are_refused(tmp_path, path):
    root, secret = tmp_path / "root", tmp_path / "secret"
    root.mkdir()
    secret.write_text("secret")
    (root / "link").symlink_to(secret)
    (root / "linked").symlink_to(tmp_path)
    path = path.format(secret=secret)
    assert fault(root, f'{{% include "{path}" %}}').code is Code.OUTSIDE_ROOT
    with pytest.raises(CompileError, match="outside-root"):
        TemplateLoader([root]).load(path)


def test_include_faults(tmp_path):
    assert fault(tmp_path, '{% include "./main" %}').code is Code.INCLUDE_CYCLE
    assert fault(tmp_path, '{# {% include "absent" %} #}').code is Code.TEMPLATE_NOT_FOUND
    assert fault(tmp_path, '{% include "a\0b" %}').code is Code.TEMPLATE_NOT_FOUND
    doubling = {f"f{level}": f'{{% include "f{level + 1}" %}}' * 2 for level in range(40)}
    with pytest.raises(CompileError, match="includes"):
        load(tmp_path, '{% include "f0" %}', f40="", **doubling)


SAMPLE = """\
{% macro row(name, count=n // 2) %}
  {% for i in range(count) if i is even %}
  let {{ name ~ i }} = {{ shape[i % 2] * 1.5 }}{{ "," if not loop.last }} {# note #}
  {% else %}{{ caller() }}{% endfor %}
{%- endmacro %}
{% set s = namespace(v=[1, {"a": (2, 3)}]) %}{% set s.v = s.v[:1] + shape %}
{% filter indent(2) %}{% call row("a") %}b{% endcall %}{% endfilter %}
{% if n in s.v and n > 2 %}{{ numel(shape) | string }}{% elif n %}{{ "a,b".split(",") | join("-") }}{% endif %}
"""


def test_damaged_templates_give_diagnostics(tmp_path):
    rng, scope, rendered = random.Random(3), scope_of(n=8, shape=[2, 3]), 0
    for _ in range(600):
        start, source = rng.randrange(len(SAMPLE)), rng.randrange(len(SAMPLE))
        text = SAMPLE[:start] + SAMPLE[source : source + rng.randrange(6)] + SAMPLE[start + rng.randrange(4) :]
        try:
            template = load(tmp_path, text)
            assert template.trace(scope).text == template.render(scope)
            rendered += 1
        except CompileError as error:
            assert "main:" in str(error)
    assert 50 < rendered < 550
