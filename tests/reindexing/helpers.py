"""Small indices, and in-process nodes that answer on a port of loopback."""

from contextlib import contextmanager

from tests.security import site


def fill(api, index, documents, shards=1, **definition):
    """`documents` are by id."""
    api.ok("PUT", f"/{index}", {"settings": {"number_of_shards": shards, "number_of_replicas": 0}, **definition})
    lines = [line for name, document in documents.items() for line in ({"index": {"_id": name}}, document)]
    assert not api.ok("POST", f"/{index}/_bulk?refresh", lines)["errors"]


def numbered(count):
    return {str(number): {"n": number} for number in range(count)}


def contents(api, index):
    api.ok("POST", f"/{index}/_refresh")
    return {hit["_id"]: hit["_source"] for hit in api.ok("GET", f"/{index}/_search?size=1000")["hits"]["hits"]}


@contextmanager
def served(client):
    """Gives the address, as host:port."""
    with site.served(client) as port:
        yield f"127.0.0.1:{port}"
