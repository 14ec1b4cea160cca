"""A set of ops that can plan requests. Each op's planner is loaded when it is first asked for."""

from .errors import IneligibleError, MissingModuleError, PlanError
from .signature import Signature, suggestion
from .targets import Target, default_target, target_for_device
from .values import Value, show

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable, Mapping

    from .plan import Plan

    Planner = Callable[[Value, Value, Value, Value, Target, str | None], Plan]


def find_op(name: str, ids: Collection[str]) -> str:
    """The id that `name` means: a full id or an unambiguous name, in any letter case."""
    if name in ids:
        return name
    wanted = name.lower()
    matches = [op for op in ids if op.lower() == wanted] or [op for op in ids if op.lower().endswith("." + wanted)]
    if len(matches) > 1:
        raise PlanError(f"`{name}` is ambiguous: it could be {' or '.join(matches)}")
    if not matches:
        raise PlanError(f"there is no op `{name}`{suggestion(name, [op.rpartition('.')[2] for op in ids])}")
    return matches[0]


class Catalog:
    """`load` gives an op's signature and planner by id."""

    def __init__(
        self, ops: Collection[str], targets: Iterable[Target], load: Callable[[str], tuple[Signature, Planner]]
    ) -> None:
        self.ops = ops
        self.targets = {target.name: target for target in targets}
        self.default_target = default_target(self.targets.values())
        self.load = load
        self._loaded: dict[str, tuple[Signature, Planner]] = {}

    def _find(self, op: str) -> tuple[Signature, Planner]:
        if op not in self._loaded:
            op_id = find_op(op, self.ops)
            # Threads may race to load an op, but `setdefault` gives them all the same result.
            self._loaded[op] = self._loaded.get(op_id) or self._loaded.setdefault(op_id, self.load(op_id))
        return self._loaded[op]

    def signature(self, op: str) -> Signature:
        return self._find(op)[0]

    def with_tunables(self, tunables: Mapping[str, Value]) -> Catalog:
        raise PlanError("a built catalog's tunables are fixed; use `kernelc.compile`, or build with `--tuning`")

    def target(self, target: str | Mapping[str, Value]) -> Target:
        """A built target by name, or the best one for a device description. Look it up once and pass it to `plan`."""
        if not isinstance(target, str):
            return target_for_device(self.targets.values(), target)
        if target not in self.targets:
            raise PlanError(f"the catalog has no target `{target}`{suggestion(target, self.targets)}")
        return self.targets[target]

    def plan(
        self,
        op: str,
        inputs: Mapping[str, Value],
        attrs: Mapping[str, Value] | None = None,
        args: Mapping[str, Value] | None = None,
        outputs: Mapping[str, Value] | None = None,
        target: Target | str | Mapping[str, Value] | None = None,
        variant: str | None = None,
    ) -> Plan:
        """Plan one request. Tensors are `(dtype, shape)` by port name; `variant` pins a variant."""
        signature, planner = self._loaded.get(op) or self._find(op)
        if target is None:
            target = self.default_target
        elif not isinstance(target, Target):
            target = self.target(target)
        try:
            return planner(inputs, attrs, args, outputs, target, variant)
        except TypeError as error:
            raise signature.error(error) from None


def no_plan(signature: Signature, pinned: str | None, missed: str | None, *request: Value) -> PlanError:
    """Why no variant gave a plan. `request` is the caller's inputs, attrs, args and outputs."""
    signature.check_variant(pinned)
    options = request_options(*request)
    if missed:
        return MissingModuleError(
            f"{signature.id}: variant `{missed}` was not built for this request; "
            f"add it with `kernelc build --op {signature.id} {options}` or `--requests FILE`"
        )
    return IneligibleError(f"{signature.ineligible(pinned)}; `kernelc explain {signature.id} {options}` says why")


def request_options(inputs: Value, attrs: Value, args: Value, outputs: Value) -> str:
    """A request as command-line options, quoted for a shell."""
    from shlex import join

    words = []
    tensors = {name: tensor or (None, None) for name, tensor in {**inputs, **(outputs or {})}.items()}
    for name, (_, shape) in tensors.items():
        if shape is not None:
            words += ["--shape", f"{name}={','.join(map(str, shape)) or '[]'}"]
        else:
            words += ["--output", name]
    dtypes = {name: str(dtype) for name, (dtype, _) in tensors.items() if dtype is not None}
    for dtype in set(dtypes.values()) if len(set(dtypes.values())) == 1 else map("=".join, dtypes.items()):
        words += ["--dtype", dtype]
    for option, values in (("--attr", attrs), ("--arg", args)):
        for name, value in (values or {}).items():
            words += [option, f"{name}={show(value)}"]
    return join(words)
