"""The README and the pages under docs/, read as examples."""

import re
from typing import NamedTuple

from tests.support import ROOT

PAGES = {path.stem: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
_FENCE = re.compile(r"^```(\w*) ?(\S*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    name: str
    """The word after the language: the file that the block makes or edits."""
    text: str


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks_in(markdown):
    return [Block(*parts) for parts in _FENCE.findall(markdown)]


def examples(page, language):
    return [block.text for block in blocks_in(text_of(page)) if block.language == language]


def prose_of(page):
    return _FENCE.sub("", text_of(page))


def table_under(page, heading):
    """The cells of the first table after a heading, without its header."""
    table = re.search(r"(^\|.*\n)+", text_of(page).partition(f"# {heading}\n")[2], re.MULTILINE)[0]
    rows = [re.split(r"(?<!\\)\|", line)[1:-1] for line in table.splitlines()[2:]]
    return [[cell.strip().replace("\\|", "|") for cell in row] for row in rows]


def code_in(cell):
    return re.findall(r"`([^`]+)`", cell)
