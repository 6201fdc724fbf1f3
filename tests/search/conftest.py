import pytest

from tests.api.harness import Client, api
from tests.search.support import fill

__all__ = ["api"]


@pytest.fixture(scope="package")
def library(tmp_path_factory):
    """A node for tests that only read. Each of its indices holds the same 30 books, on one shard and on four."""
    client = Client(tmp_path_factory.mktemp("library") / "data")
    books = {
        str(number): {
            "title": "whale " * (number % 5) + f"tale {number}",
            "year": 1900 + number,
            "even": number % 2 == 0,
        }
        for number in range(30)
    }
    fields = {"title": {"type": "text", "store": True}, "year": "integer", "even": "boolean"}
    fill(client, "one", books, fields)
    fill(client, "four", books, fields, shards=4)
    yield client
    client.close()
