"""Links lead somewhere, and the tables of the reference pages agree with the code."""

import json
import re

import pytest

from kernelc.cli.main import COMMANDS, cli
from kernelc.diagnostics import CompileError
from kernelc.expression.builtins import BUILTINS, FUNCTIONS
from kernelc.planning.values import show
from kernelc.specialize.lower import load_program
from kernelc.specialize.request import Request
from kernelc.specialize.resolve import Resolver
from kernelc.specialize.targets import parse_targets
from tests.docs.pages import PAGES, code_in, prose_of, table_under, text_of
from tests.format.sample_package import manifest, write_package

FUNCTION_ROWS = [(*code_in(row[0]), *code_in(row[1])) for row in table_under("manifest-format", "Functions")]
REFUSED = [text for row in table_under("manifest-format", "Formulas that are refused") for text in code_in(row[1])]


def anchors(page):
    """As GitHub spells them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        file, _, anchor = link.partition("#")
        path = PAGES[page].parent / file if file else PAGES[page]
        if not path.exists() or (anchor and anchor not in anchors(path.stem)):
            broken.append(link)
    assert not broken


def test_the_readme_links_to_every_page():
    assert not [page for page in PAGES if page != "README" and f"(docs/{page}.md" not in text_of("README")]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_described(name):
    page = text_of("commands")
    options = [word for parameter in cli.get_command(None, name).params for word in parameter.opts if word[0] == "-"]
    assert f"[`{name} " in page
    assert not [option for option in options if not re.search(rf"[` ]{option}[` ]", page)]


def program_with(folder, formula):
    document = manifest(derive={"s": "shapes.x", "value": formula})
    return load_program(write_package(folder, document, {}), parse_targets(["default"]))


@pytest.mark.parametrize(("formula", "shown"), FUNCTION_ROWS)
def test_a_function_gives_what_is_shown(tmp_path, formula, shown):
    program = program_with(tmp_path, formula)
    resolver = Resolver(program, Request({"x": ("float32", (2, 3, 4))}), program.targets[0])
    assert json.loads(show(resolver.evaluate(program.origin.scope.look_up("value")))) == json.loads(shown)


def test_every_function_filter_test_and_method_is_listed():
    assert set(re.findall(r"(\w+)\(", "".join(formula for formula, _ in FUNCTION_ROWS))) == {*FUNCTIONS, "f16Ok"}
    for label, prefix in (("Filters", "|"), ("Tests", "is "), ("Methods", ".")):
        listed = code_in(re.search(rf"^\| {label} \|.*", text_of("manifest-format"), re.MULTILINE)[0])
        assert {name.removeprefix(prefix) for name in BUILTINS if name.startswith(prefix)} <= set(listed)


@pytest.mark.parametrize("formula", REFUSED)
def test_a_formula_is_refused_as_listed(tmp_path, formula):
    with pytest.raises(CompileError):
        program_with(tmp_path, formula)
