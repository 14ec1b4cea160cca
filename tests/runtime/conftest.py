import pytest
from click.testing import CliRunner

import kernelc
from kernelc.cli import main
from tests.runtime.toy_ops import OPS, write_ops


@pytest.fixture(scope="session")
def toy_folder(tmp_path_factory):
    return write_ops(tmp_path_factory.mktemp("toys"), OPS)


@pytest.fixture(scope="session")
def toys(toy_folder):
    return kernelc.compile(toy_folder)


@pytest.fixture
def cli():
    """Runs `kernelc` in this process. An exception that would be a traceback fails the test."""

    def invoke(*words):
        return CliRunner().invoke(main.cli, list(map(str, words)), catch_exceptions=False)

    return invoke
