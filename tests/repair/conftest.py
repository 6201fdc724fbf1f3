import shutil

import pytest

from tests.repair.corruptions import Trial


@pytest.fixture(scope="session")
def trial(tmp_path_factory):
    return Trial(tmp_path_factory.mktemp("corruptions"))


@pytest.fixture
def data(trial, tmp_path):
    """A sound folder of the test's own."""
    return shutil.copytree(trial.original, tmp_path / "data")
