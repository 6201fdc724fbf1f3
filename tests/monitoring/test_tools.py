"""The requests of operators' tools, as they send them, and what they read from the replies."""

import pytest

from tests.api.harness import Client


@pytest.fixture
def api(tmp_path):
    client = Client(tmp_path / "data", {"path.repo": tmp_path / "backups"})
    client.ok("PUT", "/books", {"settings": {"number_of_shards": 2, "number_of_replicas": 0}, "aliases": {"shelf": {}}})
    for number in range(4):
        client.ok("PUT", f"/books/_doc/{number}?refresh=true", {"n": number})
    client.ok("PUT", "/_snapshot/r", {"type": "fs", "settings": {"location": "r"}})
    yield client
    client.close()


def test_elasticdump(api):
    api.ok("PUT", "/copy", api.ok("GET", "/books/_settings")["books"])
    assert api.refusal("PUT", "/copy")[1] == "resource_already_exists_exception"
    api.ok("PUT", "/copy/_mapping", api.ok("GET", "/books/_mapping")["books"]["mappings"])
    search = {"query": {"match_all": {}}, "stored_fields": ["*"], "_source": True, "size": 3}
    page = api.ok("GET", "/books/_search?scroll=10m&from=0", search)
    while hits := page["hits"]["hits"]:
        lines = [line for hit in hits for line in ({"index": {"_index": "copy", "_id": hit["_id"]}}, hit["_source"])]
        assert not api.ok("PUT", "/copy/_bulk", lines)["errors"]
        api.ok("POST", "/copy/_refresh")
        page = api.ok("POST", "/_search/scroll", {"scroll": "10m", "scroll_id": page["_scroll_id"]})
    assert api.ok("GET", "/copy/_count")["count"] == 4
    assert api.ok("GET", "/books/_alias/*") == {"books": {"aliases": {"shelf": {}}}}


def test_curator(api):
    listing = "/_cat/indices/*,-.kibana*,-.security*,-.tasks*?expand_wildcards=open,closed&format=json&h=index,status"
    assert api.ok("GET", listing) == [{"index": "books", "status": "open"}]
    assert api.send("HEAD", "/_alias/books").status == 404
    totals = api.ok("GET", "/books/_stats/store,docs")["indices"]["books"]["total"]
    assert totals["docs"]["count"] == 4 and totals["store"]["size_in_bytes"] > 0
    api.ok("POST", "/books/_forcemerge?max_num_segments=1")
    shards = api.ok("GET", "/books/_segments")["indices"]["books"]["shards"]
    assert max(copy["num_search_segments"] for copies in shards.values() for copy in copies) == 1

    [(node_id, stats)] = api.ok("GET", "/_nodes/stats")["nodes"].items()
    assert stats["fs"]["total"]["available_in_bytes"] > 0 and len(stats["fs"]["data"]) == 1
    assert "data" in api.ok("GET", f"/_nodes?filter_path=nodes.{node_id}.roles")["nodes"][node_id]["roles"]
    api.ok("PUT", "/books/_settings", {"index.routing.allocation.require._name": stats["name"]})
    api.ok("PUT", "/books/_settings", {"index.blocks.write": True})
    target = {"index.number_of_shards": 1, "index.routing.allocation.require._name": None, "index.blocks.write": None}
    api.ok("PUT", "/books/_shrink/books-shrink?wait_for_active_shards=1", {"settings": target})

    api.ok("POST", "/books/_flush?force=true&ignore_unavailable=true")
    api.ok("POST", "/books/_close?ignore_unavailable=true")
    api.ok("DELETE", "/books-shrink?master_timeout=30s")
    assert api.ok("GET", listing) == [{"index": "books", "status": "close"}]


def test_prometheus_exporter(api):
    for target in (
        *("/", "/_cluster/health", "/_all/_settings", "/_all/_mappings", "/_alias", "/_cat/shards?format=json"),
        *("/_cluster/settings?include_defaults=true", "/_snapshot", "/_snapshot/r/_all", "/_data_stream/%2A/_stats"),
        *("/_slm/status", "/_slm/stats"),
    ):
        assert api.ok("GET", target)
    [stats] = api.ok("GET", "/_nodes/stats")["nodes"].values()
    assert stats["indices"]["docs"]["count"] == 4
    shards = api.ok("GET", "/_all/_stats?ignore_unavailable=true&level=shards")["indices"]["books"]["shards"]
    assert sum(copy["docs"]["count"] for [copy] in shards.values() if copy["routing"]["primary"]) == 4


def test_rally(api):
    api.ok("GET", "/_cluster/health?wait_for_nodes=%3E%3D1")
    [stats] = api.ok("GET", "/_nodes/stats/jvm")["nodes"].values()
    assert stats["jvm"]["gc"]["collectors"] == stats["jvm"]["mem"]["pools"] == stats["jvm"]["buffer_pools"] == {}
    [stats] = api.ok("GET", "/_nodes/stats/ingest")["nodes"].values()
    assert (stats["ingest"]["total"]["count"], stats["ingest"]["pipelines"]) == (0, {})
    for value in (False, None):
        api.ok("PUT", "/_cluster/settings", {"transient": {"action.destructive_requires_name": value}})
    assert api.ok("GET", "/_cluster/settings?flat_settings=true")["transient"] == {}
    master = api.ok("GET", "/_cluster/state/master_node")["master_node"]
    assert api.ok("GET", f"/_nodes/{master}/os")["nodes"][master]["os"]["name"]
    assert api.ok("GET", "/_recovery?active_only=true&detailed=false") == {}
    primaries = api.ok("GET", "/_stats/_all?level=shards")["_all"]["primaries"]
    assert (primaries["indexing"]["index_total"], primaries["merges"]["current"]) == (4, 0)
