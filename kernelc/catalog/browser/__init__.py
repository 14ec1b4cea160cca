"""The browser loader. Its sources are ES modules of their own, and `build` writes them out as one."""

import re
from pathlib import Path

_FOLDER = Path(__file__).parent
_SOURCES = ("values", "request", "planner", "catalog", "gpu", "kernels", "model")
"""Each after those that it imports."""
_HEADER = "// The browser loader of a kernelc catalog. Generated; kernelc.d.ts describes it.\n"
_EXPORTS = "export { KernelcError, Kernels, loadCatalog, loadModel, requestDevice };\n"
_NOT_SHIPPED = re.compile(r"^(import .*\n| *//.*\n|\n|export | +)", re.MULTILINE)


def browser_files() -> dict[str, bytes]:
    def read(name: str) -> str:
        return (_FOLDER / name).read_text(encoding="utf-8")

    code = "".join(_NOT_SHIPPED.sub("", read(f"{name}.js")) for name in _SOURCES)
    return {
        "kernelc.js": (_HEADER + code + _EXPORTS).encode(),
        "kernelc.d.ts": read("kernelc.d.ts").encode(),
    }
