"""A second compilation of a template, which records where its output comes from and which arms run.

The filters that real templates apply to blocks (`indent`, `trim`) change only whitespace. So a traced
text keeps one position for each of its *visible* characters, and those survive such filters.
"""

from array import array
from contextvars import ContextVar

from jinja2 import nodes
from jinja2.compiler import Frame

from ...planning.values import Value
from . import runtime
from .codegen import DialectGenerator
from .faults import spend_on_text
from .filters import apply_filter

ARMS_TAKEN: ContextVar[set[int]] = ContextVar("ARMS_TAKEN")


def count_visible(text: str) -> int:
    return sum(map(len, text.split()))


class TracedText(str):
    positions: array[int]


def _traced(text: str, positions: array[int]) -> TracedText:
    traced = TracedText(text)
    traced.positions = positions
    return traced


def literal(text: str, position: int) -> TracedText:
    spend_on_text(len(text))
    return _traced(text, array("i", [at for at, character in enumerate(text, position) if not character.isspace()]))


def computed(text: str, position: int) -> TracedText:
    if isinstance(text, TracedText):
        return text
    spend_on_text(len(text))
    return _traced(text, array("i", [position]) * count_visible(text))


def join(pieces: list[TracedText]) -> TracedText:
    text, positions = runtime.join(list(pieces)), array("i")
    for piece in pieces:
        positions += piece.positions
    return _traced(text, positions)


def filtered(name: str, operand: Value, /, *args: Value, **kwargs: Value) -> Value:
    result = apply_filter(name, operand, *args, **kwargs)
    if isinstance(operand, TracedText) and name in ("indent", "indent()", "trim"):
        aligned = count_visible(result) == len(operand.positions)
        return _traced(result, operand.positions) if aligned else result
    return result


def take(arm: int) -> None:
    ARMS_TAKEN.get().add(arm)


class TracingGenerator(DialectGenerator):
    join_function = "tracing.join"
    filter_function = "tracing.filtered"

    def write_piece(self, node: nodes.Expr, frame: Frame) -> None:
        self.write("tracing.literal(" if isinstance(node, nodes.TemplateData) else "tracing.computed(")
        super().write_piece(node, frame)
        self.write(f", {node.lineno})")

    def visit_If(self, node: nodes.If, frame: Frame) -> None:
        arms = zip(self.syntax.arms[node.lineno], [node, *node.elif_, None], strict=False)
        for (keyword, position), arm in arms:
            self.writeline(f"{keyword} ", arm)
            if arm is not None:
                self.visit(arm.test, frame)
            self.write(":")
            self.indent()
            self.writeline(f"tracing.take({position})")
            self.blockvisit(node.else_ if arm is None else arm.body, frame)
            self.outdent()
