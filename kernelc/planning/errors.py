"""The errors that callers see."""


class KernelcError(Exception):
    """Bad input or a refused request. The message is meant for the user."""


class PlanError(KernelcError, ValueError):
    """A request that an op does not accept."""


class IneligibleError(PlanError):
    """A well-formed request that no variant's guards accept, or that the pinned variant's do not."""


class MissingModuleError(PlanError):
    """A valid request that the catalog was not built for."""


class LimitError(PlanError):
    """A formula went past kernelc's limits. Unlike a `FormulaError`, a guard does not swallow it."""


class FormulaError(TypeError):
    """A formula failed. It is a `TypeError` so that generated code can let `None % 4` fail by itself."""
