import pytest

from tests.browser.chromium import chromium

_START = """
globalThis.kernelc = await import(`${location.origin}/out/kernelc.js`);
globalThis.device = await kernelc.requestDevice();
globalThis.kernels = new kernelc.Kernels(await kernelc.loadCatalog(), device);
"""


@pytest.fixture(scope="session")
def site(tmp_path_factory, library_catalog):
    """The folder that is served. The library's catalog is at `out`."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "out").symlink_to(library_catalog)
    return folder


@pytest.fixture(scope="session")
def browser(site):
    """Its scripts have the module as `kernelc`, a `device`, and the library's `kernels`."""
    with chromium(site) as opened:
        opened.run(_START)
        yield opened
