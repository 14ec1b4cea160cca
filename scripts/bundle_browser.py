"""Minifies the browser loader's sources into kernelc.js. Run it after editing them; it needs Node.js.

The result is committed so that building a catalog needs only Python. Its first line holds a digest
of the sources, by which a test notices when it is out of date.
"""

import hashlib
import subprocess
from pathlib import Path

BROWSER = Path(__file__).resolve().parent.parent / "kernelc" / "catalog" / "browser"
ROLLUP, TERSER = "rollup@5.2.1", "terser@5.51.4"
INTERNAL_PROPERTIES = """
    Host Stored allowed bind checked computedIn dependents dtypeNode dtypes evaluate givenNode initial isFloat
    isInput isLeaf isOutput node operands operation pipeline planner ports readIndex readText shapeNode value what
    zeros
""".split()
"""Safe to shorten: the sources never use these names on the catalog, in the types or on a web API."""


def header() -> str:
    sources = "".join(path.read_text(encoding="utf-8") for path in sorted(BROWSER.glob("src/*.js")))
    return f"// kernelc loader {hashlib.sha256(sources.encode()).hexdigest()[:12]}\n"


def main() -> None:
    def npx(*arguments: str, code: str | None = None) -> str:
        return subprocess.run(
            ["npx", "--yes", *arguments], input=code, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    bundled = npx(ROLLUP, str(BROWSER / "src" / "index.js"), "--format=es", "--failAfterWarnings", "--silent")
    shorten = ["--mangle", "--mangle-props", f"builtins,domprops,regex=/^({'|'.join(INTERNAL_PROPERTIES)})$/"]
    minified = npx(
        TERSER,
        "--module",
        "--ecma",
        "2020",
        "--compress",
        "passes=2,pure_getters,lhs_constants=false",
        *shorten,
        code=bundled,
    )
    (BROWSER / "kernelc.js").write_text(header() + minified, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
