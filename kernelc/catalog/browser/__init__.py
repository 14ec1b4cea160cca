"""The browser loader. `kernelc.js` is `src/` as `scripts/bundle_browser.py` minifies it."""

from pathlib import Path

FOLDER = Path(__file__).parent


def browser_files() -> dict[str, bytes]:
    return {name: (FOLDER / name).read_text(encoding="utf-8").encode() for name in ("kernelc.js", "kernelc.d.ts")}
