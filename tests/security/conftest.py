import pytest

from tests.security.site import secured

SECRET = "zanzibar"
SHAPE = {"type": "point", "coordinates": [1, 1]}


@pytest.fixture(scope="session")
def admin(tmp_path_factory):
    """Of a node with the indices `open` and `vault`, of which only the second holds the word SECRET."""
    with secured(tmp_path_factory.mktemp("secured") / "data") as caller:
        for index, word in (("open", "hello"), ("vault", SECRET)):
            caller.ok("PUT", f"/{index}", {"mappings": {"properties": {"shape": {"type": "geo_shape"}}}})
            caller.ok("PUT", f"/{index}/_doc/1?refresh", {"word": word, "shape": SHAPE, f"field_{word}": 1})
            caller.ok("PUT", f"/{index}/_doc/2?refresh", {"word": word})
        yield caller
