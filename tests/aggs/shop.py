"""A few sales, on one shard and on three."""

import pytest

from tests.api.harness import Client

MAPPING = {
    "kind": {"type": "keyword"},
    "tags": {"type": "keyword"},
    "price": {"type": "long"},
    "weight": {"type": "float"},
    "sold": {"type": "date"},
    "note": {"type": "text"},
    "host": {"type": "ip"},
    "place": {"type": "geo_point"},
    "parts": {"type": "nested", "properties": {"size": {"type": "long"}}},
}
COLUMNS = "kind", "tags", "price", "weight", "sold", "note", "host", "place", "parts"
SALES = [
    ("hat", ["a", "b"], 10, 1.1, "2024-01-01", "warm wool", "10.0.0.1", [179, 1], [{"size": 1}, {"size": 2}]),
    ("hat", ["a"], 30, 2.2, "2024-01-20", "warm felt", "10.0.0.200", [-179, 2], [{"size": 2}, {"size": 2}]),
    ("hat", ["b"], 20, 0.5, "2024-02-10", "warm red", "::1", [178, 3], []),
    ("bag", ["c"], 60, None, "2024-04-01", "red leather", None, None, [{"size": 9}]),
    ("bag", ["a"], None, 4, "2024-04-02", "leather", "10.1.0.1", [177, 6], []),
    ("tie", [], 5, 1, "2024-05-31", "red silk", None, None, []),
]


class Shop:
    def __init__(self, client, shards):
        self.client, self.shards = client, shards
        self.fill("shop", MAPPING, [dict(zip(COLUMNS, sale, strict=True)) for sale in SALES])

    def fill(self, index, properties, documents, routing=None):
        definition = {"settings": {"number_of_shards": self.shards}, "mappings": {"properties": properties}}
        self.client.ok("PUT", f"/{index}", definition)
        actions = [{"index": {"_id": str(number), "routing": routing}} for number in range(len(documents))]
        lines = [line for pair in zip(actions, documents, strict=True) for line in pair]
        assert not self.client.ok("POST", f"/{index}/_bulk?refresh=true", lines)["errors"]

    def search(self, aggregations, index="shop", parameters="", **body):
        body |= {"size": 0, "aggs": aggregations}
        return self.client.ok("POST", f"/{index}/_search?{parameters}", body)["aggregations"]

    def one(self, kind, options, subs=None, **body):
        return self.search({"it": {kind: options, "aggs": subs or {}}}, **body)["it"]

    def counts(self, kind, options, **body):
        return [(bucket["key"], bucket["doc_count"]) for bucket in self.one(kind, options, **body)["buckets"]]

    def refusal(self, aggregations):
        status, content = self.client.call(
            "POST", "/shop/_search?allow_partial_search_results=false", {"aggs": aggregations}
        )
        assert status == 400, content
        return str(content["error"])


@pytest.fixture(scope="module", params=[1, 3])
def shop(request, tmp_path_factory):
    client = Client(tmp_path_factory.mktemp("shop"))
    yield Shop(client, request.param)
    client.close()
