"""The requests that the search moves among: their variables, and the values that each may take."""

from collections.abc import Iterable
from math import prod
from random import Random

from ...expression.builtins import BUILTINS
from ...expression.evaluate import Evaluator
from ...expression.graph import Input, Node, walk
from ...expression.types import LIST, NUMBER
from ...planning.checks import MAX_RANK
from ...planning.errors import FormulaError, PlanError
from ...planning.values import UNDEFINED, Value, from_host, is_number, is_whole
from ..inputs import Inputs, bind_inputs
from ..program import Program
from ..request import Request, device_description
from ..targets import DEFAULT_TARGET

TARGET = Input("target")
INFERRED = None
"""The value of an output's shape variable when the output is wanted and the manifest works its shape out."""

LARGEST_SETTING = 2**17
"""Attributes and args stay within this. A stride of 2^32 overflows its uniform, but nobody needs telling."""
_LONGEST_LIST = 2 * MAX_RANK
_FIRST_SIZES = (2, 3, 4, 5, 7, 8)
_ARG_STARTS = {"u32": 1, "i32": 0, "f32": 0.5, "bool": False, "string": ""}


class State(Evaluator):
    """One request on one target, and what has been evaluated for it. It never changes."""

    def __init__(self, space: Space, variables: dict[Input, Value], known: dict[Node, Value] | None = None) -> None:
        super().__init__(variables, known)
        self.space = space
        self.variables = variables

    def changed(self, changes: dict[Input, Value]) -> State:
        stale = self.space.dependents(changes)
        known = {node: value for node, value in self._values.items() if not node.inputs & stale}
        return State(self.space, self.variables | changes, known)

    def attempt(self, node: Node) -> Value:
        """The node's value, or else its FormulaError."""
        try:
            return self.value_of(node)
        except FormulaError as error:
            return error

    def _input(self, source: Input) -> Value:
        kind, name = source
        if kind == "givenShape":
            given = self.variables[Input("shape", name)]
            return UNDEFINED if given is INFERRED else given
        if kind in ("byteLimit", "byteLimitName"):
            target = self.space.targets[self.variables[TARGET]]
            return target.byte_limit if kind == "byteLimit" else target.byte_limit_name
        value = self.variables.get(source, 0)  # Only a repeat group's counter may be missing.
        return self(self.space.inferences[name]) if kind == "shape" and value is INFERRED else value


class Space:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.signature = signature = program.signature
        self.inputs = Inputs(program.graph, signature, program.targets)
        self.targets = {target.name: target for target in program.targets}
        self.inferences = {
            found.port: found.shape for found in program.inferences if found.port not in signature.inputs
        }
        self._largest_tensor = max(target.byte_limit for target in program.targets)
        self._lists = _used_as_lists(formula.node for formula in program.origin.formulas) if program.origin else set()
        self._masks: dict[Input, int] = {}
        self.defaults: dict[Input, Value] = {
            TARGET: DEFAULT_TARGET if DEFAULT_TARGET in self.targets else program.targets[0].name,
            **{Input("dtype", key): dtypes[0] for key, dtypes in signature.types.items()},
            **{Input("shape", name): self._default_shape(name) for name in signature.ports},
            **{Input("attr", name): self._default_attribute(name) for name in signature.attributes},
            **{Input("arg", name): self._default_arg(name) for name in signature.args},
        }

    def node(self, variable: Input) -> Node:
        return self.inputs.get(*variable)

    def dependents(self, variables: Iterable[Input]) -> int:
        """The `Node.inputs` bits of all that may change with these variables."""
        mask = 0
        for variable in variables:
            if variable not in self._masks:
                self._masks[variable] = self._mask(variable)
            mask |= self._masks[variable]
        return mask

    def _mask(self, variable: Input) -> int:
        if variable.kind == "counter":
            return -1
        companions = {"shape": [Input("givenShape", variable.name)], "target": [Input("byteLimit")]}
        mask = sum(self.node(source).inputs for source in (variable, *companions.get(variable.kind, ())))
        for port, shape in self.inferences.items():
            mask |= self.node(Input("shape", port)).inputs if shape.inputs & mask else 0
        return mask

    def _default_shape(self, name: str) -> Value:
        return UNDEFINED if self.signature.ports[name].optional else INFERRED if name in self.inferences else (1,)

    def _default_attribute(self, name: str) -> Value:
        entry = self.signature.attributes[name]
        if not entry.get("required"):
            return self.signature.defaults.get(name, UNDEFINED)
        return self.sample(Input("attr", name))

    def _default_arg(self, name: str) -> Value:
        return self.sample(Input("arg", name)) if self.signature.args[name]["required"] else UNDEFINED

    def choices(self, variable: Input) -> tuple[Value, ...] | None:
        """All its values, if the signature lists them."""
        kind, name = variable
        if kind == "attr":
            return from_host(self.signature.attributes[name].get("values"))  # type: ignore[no-any-return]
        if kind == "arg":
            entry = self.signature.args[name]
            return (False, True) if entry["kind"] == "bool" else from_host(entry.get("oneOf"))
        return (
            tuple(self.targets) if kind == "target" else tuple(self.signature.types[name]) if kind == "dtype" else None
        )

    def sample(self, variable: Input) -> Value:
        """Some value for a variable that is to be present."""
        kind, name = variable
        if choices := self.choices(variable):
            return choices[0]
        if kind == "shape":
            return INFERRED if name in self.inferences else (1,)
        if kind == "arg":
            return _ARG_STARTS[self.signature.args[name]["kind"]]
        default = self.signature.defaults.get(name)
        return default if default is not None else (1,) if variable in self._lists else 1

    def admits(self, variable: Input, value: Value) -> bool:
        """Whether a sensible caller might give this."""
        kind, name = variable
        if value is UNDEFINED:
            return self.defaults.get(variable) is UNDEFINED
        if kind == "counter":
            return value.__class__ is int and value >= 0
        if kind == "shape":
            return _are_ints(value, MAX_RANK, 0) and prod(filter(None, value)) <= self._largest_tensor
        if choices := self.choices(variable):
            return any(value == choice and value.__class__ is choice.__class__ for choice in choices)
        like = self.sample(variable)
        if isinstance(like, tuple):
            return _are_ints(value, _LONGEST_LIST, -LARGEST_SETTING) and max(value, default=0) <= LARGEST_SETTING
        if not is_number(value):
            return value.__class__ is like.__class__ or (
                kind == "attr" and name not in self.signature.defaults and isinstance(value, str)
            )
        least = 0 if kind == "arg" and self.signature.args[name]["kind"] == "u32" else -LARGEST_SETTING
        return is_number(like) and (is_whole(value) or not is_whole(like)) and least <= value <= LARGEST_SETTING

    def random_state(self, random: Random) -> State:
        """Tensors of one shape suit most ops, or are a few repairs from it."""
        shape = tuple(random.choices(_FIRST_SIZES, k=random.choice((1, 2, 2, 3, 3, 4, 4, 4, 5))))
        given = {v: shape for v, value in self.defaults.items() if v.kind == "shape" and isinstance(value, tuple)}
        return State(self, self.defaults | given)

    def state_of(self, request: Request) -> State | None:
        """None if the op does not take this request."""
        target = self.targets[self.defaults[TARGET]]
        try:
            bound = bind_inputs(self.signature, target, request.inputs, request.attrs, request.args, request.outputs)
        except PlanError:
            return None
        inferred = {Input("shape", name): INFERRED for name in self.inferences}
        variables = {variable: bound[variable] for variable in self.defaults}
        return State(self, variables | {v: INFERRED for v in inferred if variables[v] is not UNDEFINED})

    def request(self, state: State) -> Request:
        """Spelt as briefly as it can be."""
        signature, variables = self.signature, state.variables

        def tensors(ports: Iterable[str]) -> dict[str, tuple[Value, Value]]:
            return {
                name: (signature.ports[name].storage or variables[Input("dtype", signature.ports[name].type)], shape)
                for name in ports
                if (shape := variables[Input("shape", name)]) is not UNDEFINED
            }

        def settings(kind: str, implied: dict[str, Value]) -> dict[str, Value]:
            found = {variable.name: value for variable, value in variables.items() if variable.kind == kind}
            return {name: value for name, value in found.items() if value != implied.get(name, UNDEFINED)}

        inputs, attrs = tensors(signature.inputs), settings("attr", signature.defaults)
        outputs = tensors(name for name in signature.outputs if name not in signature.inputs)
        needed = {name: t for name, t in outputs.items() if t[1] is not INFERRED or signature.ports[name].optional}
        try:
            types, _ = signature.bind_tensors(inputs, needed, signature.defaults | attrs)
            if all(
                types[signature.ports[name].type] == variables[Input("dtype", signature.ports[name].type)]
                for name in outputs
            ):
                outputs = needed
        except PlanError:
            pass  # An output's dtype cannot be inferred, so they are all given.
        target = variables[TARGET]
        device = None if target == DEFAULT_TARGET else device_description(self.targets[target])
        return Request(inputs, attrs, settings("arg", {}), outputs, device=device)


def _are_ints(value: Value, longest: int, least: int) -> bool:
    return (
        value.__class__ is tuple
        and len(value) <= longest
        and all(item.__class__ is int and item >= least for item in value)
    )


def _used_as_lists(roots: Iterable[Node]) -> set[Input]:
    """Attributes have no declared type, so what the formulas do with one shows whether it is a list."""
    lists: set[Input] = set()
    stands_for: dict[Node, set[Input]] = {}
    for node in walk(roots):
        if node.op == "input" and node.value.kind == "attr":
            stands_for[node] = {node.value}
        for position, operand in enumerate(node.operands):
            if operand not in stands_for or (node.op, position) == ("if", 0):
                continue
            if node.op in ("computed", "|default", "if", "or"):
                stands_for.setdefault(node, set()).update(stands_for[operand])
            elif _needs_list(node, position):
                lists |= stands_for[operand]
    return lists


def _needs_list(node: Node, position: int) -> bool:
    if node.op == "+":
        return node.operands[1 - position].type.only(LIST)
    accepted = BUILTINS[node.op].accepts(position)
    return (node.op in ("[]", "isUniqueIntList") and position == 0) or bool(accepted & LIST and not accepted & NUMBER)
