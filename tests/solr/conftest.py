from contextlib import closing

import pytest

from tests.api.harness import Client
from tests.solr.harness import Collection

BOOKS = [
    ("a", "The white whale", "sea", ["classic", "long"], 635, 9.5, "1851-10-18", "40.7,-74.0"),
    ("b", "Whale songs of the white sea", "nature", ["short"], 90, 20.0, "2001-03-01", "64.5,40.5"),
    ("c", "A captain and a ship", "sea", ["classic"], 300, 10.0, "1883-11-14", "51.5,-0.1"),
    ("d", "Five sisters", "romance", ["classic", "long"], 432, 0.1, "1813-01-28", "51.4,-0.2"),
]


@pytest.fixture(scope="session")
def client(tmp_path_factory):
    with closing(Client(tmp_path_factory.mktemp("solr") / "data")) as running:
        yield running


@pytest.fixture
def empty(client):
    return Collection(client)


@pytest.fixture(scope="session")
def books(client):
    """Tests only read it."""
    collection = Collection(client, numShards=2)
    names = ("id", "title_t", "genre_s", "tags_ss", "pages_i", "price_f", "published_dt", "place_p")
    collection.update([*(dict(zip(names, book, strict=True)) for book in BOOKS), {"id": "e", "title_t": "Blank"}])
    return collection
