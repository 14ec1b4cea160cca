"""The browser loader. `kernelc.js` is `src/` as `scripts/bundle_browser.py` minifies it."""

from pathlib import Path

FOLDER = Path(__file__).parent
# Without it, Node and bundlers take kernelc.js for whatever kind of module the project around it uses.
_PACKAGE = '{"type": "module", "main": "kernelc.js", "types": "kernelc.d.ts", "engines": {"node": ">=26"}}\n'


def browser_files() -> dict[str, bytes]:
    files = {name: (FOLDER / name).read_text(encoding="utf-8") for name in ("kernelc.js", "kernelc.d.ts")}
    return {name: text.encode() for name, text in {**files, "package.json": _PACKAGE}.items()}
