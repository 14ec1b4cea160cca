import pytest

import kernelc
from tests.runtime.toy_ops import OPS, write_ops


@pytest.fixture(scope="session")
def toy_folder(tmp_path_factory):
    return write_ops(tmp_path_factory.mktemp("toys"), OPS)


@pytest.fixture(scope="session")
def toys(toy_folder):
    return kernelc.compile(toy_folder)
