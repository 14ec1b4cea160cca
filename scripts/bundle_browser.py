"""Minifies the browser loader's sources into kernelc.js. Run it after editing them; it needs Node.js.

The result is committed so that building a catalog needs only Python. Its first line holds a digest
of the sources, by which a test notices when it is out of date.
"""

import hashlib
import subprocess
from pathlib import Path

BROWSER = Path(__file__).resolve().parent.parent / "kernelc" / "catalog" / "browser"
ESBUILD, TERSER = "esbuild@0.28.2", "terser@5.51.4"


def header() -> str:
    sources = "".join(path.read_text(encoding="utf-8") for path in sorted(BROWSER.glob("src/*.js")))
    return f"// kernelc loader {hashlib.sha256(sources.encode()).hexdigest()[:12]}\n"


def main() -> None:
    def npx(*arguments: str, code: str | None = None) -> str:
        return subprocess.run(
            ["npx", "--yes", *arguments], input=code, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    bundled = npx(ESBUILD, str(BROWSER / "src" / "index.js"), "--bundle", "--format=esm", "--log-level=warning")
    minified = npx(TERSER, "--module", "--ecma", "2020", "--compress", "passes=2", "--mangle", code=bundled)
    (BROWSER / "kernelc.js").write_text(header() + minified, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
