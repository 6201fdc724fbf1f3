import pytest

from tests.api.harness import Client
from tests.repository.library import register
from tests.repository.s3 import S3Server


@pytest.fixture(scope="session")
def s3():
    with S3Server() as server:
        yield server


@pytest.fixture
def api(tmp_path):
    """A node with the repository `backups`, in `tmp_path/repo/backups`."""
    client = Client(tmp_path / "data", {"path.repo": tmp_path / "repo"})
    register(client)
    yield client
    client.close()
