"""A plan: what to allocate and dispatch for one request.

Plans and passes are tuples with named items, because nothing else is as quick to build.
"""

from .values import Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

Shape = tuple[int, ...]
TensorType = tuple[str, Shape]
"""A storage dtype and a shape."""
Scratch = tuple[str, str, Shape, bool]
"""An intermediate's id, dtype and shape, and whether it must start as zeros."""
Grid = tuple[int, int, int]


class Binding:
    """One entry of a pass's bind group; its index in `Pass.bindings` is its binding number."""

    __slots__ = ("buffer", "fields", "name", "port", "scratch")

    def __init__(self, entry: Mapping[str, Value]) -> None:
        self.name: str = entry["name"]
        self.buffer: str = entry["buffer"]
        """WebGPU's buffer type: `read-only-storage`, `storage` or `uniform`."""
        self.port: str | None = entry.get("port")
        self.scratch: str | None = entry.get("scratch")
        self.fields: tuple[tuple[str, str], ...] = tuple((f["name"], f["type"]) for f in entry.get("fields", ()))


class PassLayout:
    """What every plan's instance of a pass has in common."""

    __slots__ = ("bindings", "name", "source", "submit_after", "view_alias")

    def __init__(self, entry: Mapping[str, Value], source: Callable[[str], str]) -> None:
        self.name: str = entry["name"]
        self.bindings = tuple(map(Binding, entry["bindings"]))
        self.view_alias = tuple((pair["input"], pair["output"]) for pair in entry.get("viewAlias", ()))
        self.submit_after: bool = entry.get("submitAfter", False)
        self.source = source


class Pass(tuple[str, PassLayout, str, Grid, dict[str, bytes]]):
    __slots__ = ()

    @property
    def id(self) -> str:
        return self[0]

    @property
    def layout(self) -> PassLayout:
        return self[1]

    @property
    def module(self) -> str:
        """The hash of the shader's text."""
        return self[2]

    @property
    def dispatch(self) -> Grid:
        return self[3]

    @property
    def uniforms(self) -> dict[str, bytes]:
        """Each uniform buffer's contents, by binding name. Empty for a skipped pass."""
        return self[4]

    @property
    def wgsl(self) -> str:
        return self[1].source(self[2])

    @property
    def bindings(self) -> tuple[Binding, ...]:
        return self[1].bindings

    @property
    def skipped(self) -> bool:
        return 0 in self[3]

    def __repr__(self) -> str:
        return f"Pass(id={self.id!r}, module={self.module!r}, dispatch={self.dispatch})"


class Plan(tuple[str, dict[str, TensorType], tuple[Scratch, ...], tuple[Pass, ...], bool]):
    __slots__ = ()

    @property
    def variant(self) -> str:
        return self[0]

    @property
    def outputs(self) -> dict[str, TensorType]:
        """Every output of this request, in-place ports included."""
        return self[1]

    @property
    def scratch(self) -> tuple[Scratch, ...]:
        return self[2]

    @property
    def passes(self) -> tuple[Pass, ...]:
        return self[3]

    @property
    def fallback(self) -> bool:
        """Whether a better variant was passed over because it was not built for this request."""
        return self[4]

    def as_json(self) -> dict[str, Value]:
        return {
            "variant": self.variant,
            "fallback": self.fallback,
            "outputs": {name: {"dtype": dtype, "shape": list(shape)} for name, (dtype, shape) in self.outputs.items()},
            "scratch": [{"id": name, "dtype": dtype, "shape": list(shape)} for name, dtype, shape, _ in self.scratch],
            "passes": [
                {
                    "id": step.id,
                    "dispatch": list(step.dispatch),
                    "uniformBytes": {name: data.hex() for name, data in step.uniforms.items()},
                }
                for step in self.passes
            ],
        }

    def __repr__(self) -> str:
        return f"Plan(variant={self.variant!r}, outputs={self.outputs}, passes={list(self.passes)})"
