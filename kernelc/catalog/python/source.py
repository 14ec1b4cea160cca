"""The imports, constants and names of a generated module.

A manifest's text gets into the code only as a quoted literal, or reduced to an identifier by `Names`.
"""

import builtins
import keyword
import math
import re
from collections.abc import Callable, Hashable

from ...expression.builtins import BUILTINS
from ...expression.types import identity
from ...planning.values import UNDEFINED, Record, Value

LINE_WIDTH = 120
_RESERVED = frozenset(
    "inputs attrs args outputs target variant bound_attrs bound_args types shapes plain results missed found passes "
    "plan math struct read_module plain_size no_plan truthy SIGNATURE UNDEFINED Record Signature Plan Pass "
    "PassLayout Unrolled".split()
).union(keyword.kwlist, dir(builtins), (builtin.function.__name__ for builtin in BUILTINS.values()))


class Names:
    """Hands out identifiers that are safe and not yet taken."""

    def __init__(self, taken: frozenset[str] | set[str] = _RESERVED) -> None:
        self.taken = set(taken)
        self._suffixes: dict[str, int] = {}

    def name(self, hint: str) -> str:
        name = base = re.sub(r"\W+", "_", hint[:60], flags=re.ASCII).lstrip("_0123456789") or "value"
        while name in self.taken:
            self._suffixes[base] = self._suffixes.get(base, 1) + 1
            name = f"{base}_{self._suffixes[base]}"
        self.taken.add(name)
        return name


class ModuleSource:
    """Globals start with `_`, which no local does."""

    def __init__(self, planning_package: str) -> None:
        self._planning_package = planning_package
        self._imports: dict[str, set[str]] = {"values": {"UNDEFINED"}}
        self._standard: set[str] = set()
        self._names = Names(set())
        self._constants: dict[Hashable, str] = {}
        self.definitions: list[str] = []

    def imported(self, item: Callable[..., Value]) -> str:
        """The name of a function or class of `kernelc.planning`."""
        self._imports.setdefault(item.__module__.rpartition(".")[2], set()).add(item.__name__)
        return item.__name__

    def standard(self, module: str) -> str:
        self._standard.add(module)
        return module

    def global_name(self, hint: str) -> str:
        return "_" + self._names.name(hint)

    def define(self, hint: str, expression: str) -> str:
        """A global, shared by all who ask for the same expression."""
        if expression not in self._constants:
            self._constants[expression] = name = self.global_name(hint.upper())
            self.definitions.append(f"{name} = {expression}")
        return self._constants[expression]

    def constant(self, value: Value, hint: str) -> str:
        """An expression for a value that costs nothing to evaluate."""
        if isinstance(value, dict) or (isinstance(value, tuple) and len(str(identity(value))) > 60):
            return self.define(hint, self.literal(value))
        return self.literal(value, wrap=False)

    def literal(self, value: Value, indent: str = "", wrap: bool = True) -> str:
        if isinstance(value, float) and not math.isfinite(value):
            return f"{'-' * (value < 0)}{self.standard('math')}.{'nan' if value != value else 'inf'}"
        if not isinstance(value, (tuple, list, dict)):
            return "UNDEFINED" if value is UNDEFINED else ascii(value)
        inner = indent + "    "
        if isinstance(value, dict):
            items = [
                f"{self.literal(key, inner, False)}: {self.literal(item, inner, wrap)}" for key, item in value.items()
            ]
            opening, closing = (f"{self.imported(Record)}({{", "})") if isinstance(value, Record) else ("{", "}")
        else:
            items = [self.literal(item, inner, wrap) for item in value]
            opening, closing = ("[", "]") if isinstance(value, list) else ("(", ")")
        flat = ", ".join(items) + "," * (opening == "(" and len(items) == 1)
        if not wrap or (len(indent) + len(flat) < LINE_WIDTH - 24 and "\n" not in flat):
            return opening + flat + closing
        return "".join([opening, "\n", *(f"{inner}{item},\n" for item in items), indent, closing])

    def import_lines(self) -> list[str]:
        return [
            *(f"import {module}" for module in sorted(self._standard)),
            *[""] * bool(self._standard),
            *(
                f"from {self._planning_package}.{module} import {', '.join(sorted(names))}"
                for module, names in sorted(self._imports.items())
            ),
        ]
