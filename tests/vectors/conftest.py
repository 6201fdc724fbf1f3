import pytest

from tests.api.harness import Client


@pytest.fixture(scope="package")
def node(tmp_path_factory):
    """Tests share it, and keep to indices of their own."""
    client = Client(tmp_path_factory.mktemp("vectors") / "data")
    yield client
    client.close()
