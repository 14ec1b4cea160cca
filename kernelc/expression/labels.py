"""The reference engine labels each number integer or float, and refuses a float as an index, even 2.0.

Plan programs carry no labels. Where one matters, it is computed here as a formula of its own, which
nearly always folds to a constant.
"""

from .graph import Graph, Node
from .syntax import Call, Filter, Literal, Operation
from .typed import Typed
from .types import BOOL, LIST, NULLISH, STRING


def is_labelled_by_value(typed: Typed) -> bool:
    """Whether nothing in it can put the float label on a whole number. A function's result is labelled anew."""
    match typed.syntax:
        case Call():
            return True
        case Literal(value=float()) | Operation(operator="/" | "**") | Filter(name=(_, _, "float")):
            return False
    return all(map(is_labelled_by_value, typed.operands))


def prints_float_label(operator: str, left: Typed, right: Typed) -> bool:
    """Whether the operator makes text of a list that is written in place with a float in it."""
    return any(
        isinstance(piece.syntax, Operation) and piece.syntax.operator == "list" and not is_labelled_by_value(piece)
        for side, other in ((left, right), (right, left))
        if side.node.type.kinds & LIST and (operator == "~" or other.node.type.only(STRING | NULLISH))
        for piece in side.pieces()
    )


def has_integer_label(typed: Typed, graph: Graph) -> Node | None:
    """None if the label cannot be followed, as when a float comes out of a list that is written in place."""
    match typed.syntax:
        case Literal(value=float()) | Operation(operator="/") | Filter(name=(_, _, "float"), parenthesised=False):
            return graph.const(False)
        case Filter(name=(_, _, "int"), parenthesised=False):
            return graph.const(True)
        case Filter(name=(_, _, "abs")):
            return has_integer_label(typed.operands[0], graph)
        case Operation(operator="+" | "-" | "*" | "//" | "%" | "**" | "negate" | "positive" | "if" as operator):
            operands = typed.operands[1:] if operator == "if" else typed.operands
            labels = [
                graph.const(True)
                if operand.node.type.only(BOOL) and operator != "if"
                else has_integer_label(operand, graph)
                for operand in operands
            ]
            known = [label for label in labels if label]
            if len(known) < len(labels):
                return None
            if operator == "if":
                return graph.apply("if", typed.operands[0].node, *known)
            if operator == "**":
                known.append(graph.apply(">=", graph.apply("positive", operands[1].node), graph.const(0)))
            return graph.apply("and", *known)
    return graph.apply("is integer", typed.node) if is_labelled_by_value(typed) else None
