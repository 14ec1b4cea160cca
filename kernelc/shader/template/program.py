"""One template text, parsed, analysed and compiled by a sandboxed jinja environment.

A program knows nothing of files: it reports places as positions in its text.
"""

import re
import traceback
from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import cached_property
from io import StringIO
from itertools import accumulate
from typing import Any, cast

from jinja2.sandbox import SandboxedEnvironment

from ...planning.values import UNDEFINED, Value
from . import runtime, tracing
from .codegen import DialectGenerator
from .faults import Fault, LimitFault, spend
from .filters import GLOBALS, apply_filter, f16_ok_on, find_test
from .operators import BINARY, UNARY, member, sliced
from .reads import NAMESPACES, ScopePath, find_usage
from .syntax import parse
from .values import BLANK, Function, Missing, TupleLiteral, WideInteger, describe, labelled, printed

# The reference's whitespace rules are blind replacements, so jinja's own options would not match them.
_INDENT_OF_TAG = r"(?<![^\n\r\u2028\u2029])[ \t]+(?=\{[#%-])"
_AS_SAVED = re.compile(_INDENT_OF_TAG + r"|(?<=[#%-]\})\n|\n\Z")
_AS_IF_LF = re.compile(_INDENT_OF_TAG + r"|(?<=[#%-]\})\r?\n|\r?\n\Z|\r(?=\n)")
TOO_DEEP = "the template's loops, formulas or values are nested too deeply"


class DialectEnvironment(SandboxedEnvironment):
    intercepted_binops = frozenset(BINARY)
    intercepted_unops = frozenset(UNARY)

    def __init__(self) -> None:
        super().__init__(keep_trailing_newline=True, extensions=["jinja2.ext.loopcontrols"])
        self.binop_table = BINARY
        self.unop_table = UNARY

    def call(self, scope: Any, callee: Value, /, *args: Value, **kwargs: Value) -> Value:
        if not isinstance(callee, Function):
            raise Fault(f"{describe(callee)} cannot be called")
        return callee.call(scope, args, kwargs)


_ENVIRONMENT = DialectEnvironment()
# All that generated code can name. `context` is passed along by jinja's operator calls, and unused.
_GENERATED_CODE_GLOBALS: dict[str, Any] = {
    "__builtins__": {"len": len, "float": float},
    **{"environment": _ENVIRONMENT, "context": None, "runtime": runtime, "tracing": tracing, "BLANK": BLANK},
    **{item.__name__: item for item in (apply_filter, find_test, member, sliced, printed, TupleLiteral, WideInteger)},
}


class Trimmed:
    """A text with the format's whitespace rules applied, and the way back to the text as written."""

    def __init__(self, written: str, as_if_lf: bool) -> None:
        self._written = written
        self._dropped = _AS_IF_LF if as_if_lf else _AS_SAVED
        self.text = self._dropped.sub("", written)

    @cached_property
    def _cuts(self) -> tuple[list[int], list[int]]:
        cuts = [cut.span() for cut in self._dropped.finditer(self._written)]
        removed = [0, *accumulate(end - start for start, end in cuts)]
        return [start - before for (start, _), before in zip(cuts, removed, strict=False)], removed

    def written_offset(self, position: int) -> int:
        places, removed = self._cuts
        return position - 1 + removed[bisect_right(places, position - 1)]


class Program:
    def __init__(self, text: str) -> None:
        self.syntax = parse(_ENVIRONMENT, text)
        try:
            self._usage = find_usage(self.syntax.tree)
        except RecursionError:
            raise LimitFault(TOO_DEEP) from None
        self._unbound = {name: GLOBALS.get(name) or Missing(name) for name in self.syntax.names}

    @cached_property
    def reads(self) -> dict[ScopePath, int]:
        return {
            ("device",) if path == ("f16Ok",) else path: position
            for path, position in self._usage.reads.items()
            if path[0] not in GLOBALS
        }

    def run(self, scope: Mapping[str, Value], traced: bool = False) -> str:
        root = self._traced_root if traced else self._root
        spend(len(self.syntax.tags))
        names = self._unbound.copy()
        for name, value in scope.items():
            if name in NAMESPACES and name != "derive":
                value = {key: item for key, item in value.items() if item is not UNDEFINED}
            names[name] = labelled(value, name)
        if "f16Ok" in names and "device" in scope:
            names["f16Ok"] = f16_ok_on(scope["device"])
        return root(names)

    @cached_property
    def _root(self) -> Callable[[runtime.Scope], str]:
        return self._compile(DialectGenerator)

    @cached_property
    def _traced_root(self) -> Callable[[runtime.Scope], str]:
        return self._compile(tracing.TracingGenerator)

    def _compile(self, generator_class: type[DialectGenerator]) -> Callable[[runtime.Scope], str]:
        generator = generator_class(_ENVIRONMENT, self.syntax, self._usage.live_macros)
        try:
            generator.visit(self.syntax.tree)
            code = compile(cast(StringIO, generator.stream).getvalue(), "<template>", "exec")
        except RecursionError, SyntaxError, MemoryError:  # the ways in which Python says "too deep"
            raise LimitFault(TOO_DEEP) from None
        module = _GENERATED_CODE_GLOBALS | {"debug_info": generator.debug_info}
        exec(code, module)
        return cast(Callable[[runtime.Scope], str], module["root"])


def positions_in(error: BaseException) -> list[int]:
    """Where a render was when it failed, from the outermost macro call to the failing tag."""
    positions = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename == "<template>" and frame.f_code.co_name != "<lambda>":
            table = frame.f_globals["debug_info"]
            index = bisect_right(table, line, key=lambda entry: entry[1])
            positions.append(table[index - 1][0] if index else 1)
    return positions
