"""kernelc: an ahead-of-time compiler for WebGPU kernels."""

from .planning.errors import KernelcError, PlanError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from os import PathLike

    from .runtime import Library
    from .runtime.model import Model

__version__ = "0.1.0"
__all__ = ["KernelcError", "PlanError", "compile", "load", "load_model"]


def load(folder: str | PathLike[str]) -> Library:
    """Open the output of `kernelc build`."""
    from .catalog import open_catalog
    from .runtime import Library

    return Library(open_catalog(folder))


def load_model(folder: str | PathLike[str]) -> Model:
    """Open the output of `kernelc build --model`."""
    from .runtime.model import Model

    return Model.open(folder)


def compile(*paths: str | PathLike[str], templates: Sequence[str | PathLike[str]] = ()) -> Library:
    """Open manifests (by default the bundled library), specializing each op as requests arrive."""
    from .catalog.on_demand import OnDemandCatalog
    from .runtime import Library

    return Library(OnDemandCatalog(paths, templates))
