"""The start of a generated planner, which checks the request and gives each input a variable.

The usual request is checked in line. Anything else, wrong or merely unusual, goes to `Signature.bind_tensors`.
"""

from ...expression.graph import Node
from ...planning.checks import plain_size
from ...specialize.inputs import Inputs
from ...specialize.program import Program
from .function import FunctionWriter


class RequestWriter:
    def __init__(self, program: Program, out: FunctionWriter) -> None:
        self._out = out
        self._signature = signature = program.signature
        self._inputs = Inputs(program.graph, signature, program.targets)
        self._varying = {key: out.names.name(key) for key, dtypes in signature.types.items() if len(dtypes) > 1}
        self.shapes = {name: out.names.name(name) for name in signature.ports}
        required = [name for name, port in signature.inputs.items() if not port.optional]
        self._counts = {name: out.names.name(f"{name}_count") for name in required}

    def write(self, used: set[Node]) -> None:
        out, signature, inputs = self._out, self._signature, self._inputs
        checked_attrs = any(entry.get("required") for entry in signature.attributes.values())
        out.line(
            "bound_attrs = SIGNATURE.bind_attributes(attrs)" + " if attrs else SIGNATURE.defaults" * (not checked_attrs)
        )
        out.line("bound_args = SIGNATURE.bind_args(args)" + " if args else None" * (not signature.args))
        fixed = {signature.inputs[name].type for name in self._counts}
        outputs = [port for name, port in signature.outputs.items() if name not in signature.inputs]
        # The in-line check covers only outputs whose dtype is plain from the inputs, and that nobody has to supply.
        if all((p.type in fixed or p.type not in self._varying) and (p.inferred or p.optional) for p in outputs):
            self._usual_tensors()
            with out.block("if not plain:"):
                self._any_tensors()
        else:
            self._any_tensors()
        out.variables |= {inputs.get("dtype", key): name for key, name in self._varying.items()}
        out.variables |= {inputs.get("shape", port): name for port, name in self.shapes.items()}
        out.variables |= {inputs.graph.apply("numel", inputs.get("shape", p)): name for p, name in self._counts.items()}
        for port, name in self.shapes.items():
            if (given := inputs.get("givenShape", port)) in used:
                out.variables[given] = out.names.name(f"given_{port}")
                out.line(f"{out.variables[given]} = UNDEFINED if {name} is None else {name}")

    def storage_dtype(self, port: str) -> str:
        declared = self._signature.ports[port]
        return self._varying.get(declared.type) or ascii(declared.storage_dtypes[0])

    def _usual_tensors(self) -> None:
        out, signature = self._out, self._signature
        plain, seen = out.source.imported(plain_size), set()
        tests, count = ["not outputs", *self._counts.values()], [str(len(self._counts))]
        with out.block("try:"):
            for name, port in sorted(signature.inputs.items(), key=lambda item: item[1].optional):
                shape, expected = self.shapes[name], self.storage_dtype(name)
                if port.type in self._varying and port.type not in seen:
                    dtype, absent = expected, ascii(port.dtypes[0])
                    tests.append(f"{dtype} in {{{', '.join(map(ascii, port.dtypes))}}}")
                else:
                    dtype, absent = out.names.name(f"{name}_dtype"), expected
                    tests.append(f"{dtype} == {expected}")
                seen.add(port.type)
                if port.optional:
                    out.line(f"{dtype}, {shape} = inputs.get({name!a}, ({absent}, UNDEFINED))")
                    tests.append(f"({shape} is UNDEFINED or {plain}({shape}))")
                    count.append(f"({shape} is not UNDEFINED)")
                else:
                    out.line(f"{dtype}, {shape} = inputs[{name!a}]")
                    out.line(f"{self._counts[name]} = {plain}({shape})")
            for name, port in signature.outputs.items():
                if name not in signature.inputs:
                    out.line(f"{self.shapes[name]} = {'UNDEFINED' if port.optional else None}")
            given = " + ".join(count) if len(count) < 4 else f"sum(({', '.join(count)}))"
            out.line(f"plain = {' and '.join(tests)} and len(inputs) == {given}")
        with out.block("except (KeyError, TypeError, ValueError):"):
            out.line("plain = False")

    def _any_tensors(self) -> None:
        out = self._out
        out.line("types, shapes = SIGNATURE.bind_tensors(inputs, outputs, bound_attrs)")
        for key, name in self._varying.items():
            out.line(f"{name} = types[{key!a}]")
        for port, name in self.shapes.items():
            out.line(f"{name} = shapes[{port!a}]")
        for port, name in self._counts.items():
            out.line(f"{name} = {out.source.standard('math')}.prod({self.shapes[port]})")
