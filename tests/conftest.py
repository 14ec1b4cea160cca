import os

import pytest
from filelock import FileLock

from tests.support import LIBRARY


@pytest.fixture(scope="session", autouse=True)
def shared_folder(tmp_path_factory):
    """One folder for all of a run's processes. The build cache is in it, so no run sees an earlier one's."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERNELC_CACHE_DIR", str(folder / "cache"))
        yield folder


@pytest.fixture(scope="session")
def library_catalog(shared_folder):
    """The folder of a default build of the whole library, made once a run."""
    from tests.support import kernelc

    out = shared_folder / "library"
    with FileLock(shared_folder / "library.lock"):
        if not out.exists():
            result = kernelc("build", LIBRARY, "-o", out)
            assert (result.returncode, result.stderr) == (0, "")
    return out
