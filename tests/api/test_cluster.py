"""Health, cluster settings and node information."""

import asyncio


def test_health_counts_the_replicas_that_one_node_cannot_hold(api):
    api.ok("PUT", "/a", {"settings": {"number_of_shards": 2}})
    health = api.ok("GET", "/_cluster/health?wait_for_nodes=>=1&wait_for_status=yellow")
    assert (health["status"], health["active_shards"], health["unassigned_shards"]) == ("yellow", 2, 2)
    status, health = api.call("GET", "/_cluster/health?wait_for_status=green&timeout=10ms")
    assert (status, health["timed_out"]) == (408, True)
    api.ok("PUT", "/a/_settings", {"auto_expand_replicas": "0-all"})
    assert api.ok("GET", "/_cluster/health")["status"] == "green"


def test_health_waits_for_an_index(api):
    async def scenario():
        waiting = asyncio.create_task(api.api.handle("GET", "/_cluster/health/a", {}, b""))
        await asyncio.sleep(0)
        assert not waiting.done()
        await api.api.handle("PUT", "/a", {}, b"")
        return await waiting

    assert b'"status":"yellow"' in api.run(scenario()).body


def test_transient_settings_win_and_end_with_the_cluster(api):
    limit = "cluster.max_shards_per_node"
    api.ok("PUT", "/_cluster/settings", {"persistent": {limit: 2}, "transient": {limit: 1}})
    assert "maximum shards" in api.refusal("PUT", "/a", {"settings": {"number_of_shards": 2}})[2]
    api.restart()
    assert api.ok("GET", "/_cluster/settings?flat_settings") == {"persistent": {limit: "2"}, "transient": {}}
    api.ok("PUT", "/a", {"settings": {"number_of_shards": 2}})
    api.ok("PUT", "/_cluster/settings", {"persistent": {"*": None}})
    api.ok("PUT", "/b")


def test_only_live_settings_can_be_cluster_settings(api):
    assert "not dynamically" in api.refusal("PUT", "/_cluster/settings", {"persistent": {"http.port": 1}})[2]
    assert "unknown setting" in api.refusal("PUT", "/_cluster/settings", {"persistent": {"colour": "red"}})[2]


def test_nodes(api):
    [described] = api.ok("GET", "/_nodes/_local/os")["nodes"].values()
    assert (described["version"], "os" in described, "process" in described) == ("8.19.0", True, False)
    assert api.ok("GET", "/_nodes/another")["nodes"] == {}
    assert api.refusal("GET", "/_nodes/usage")[0] == 400


def test_cluster_stats_add_up_the_indices(api):
    analysis = {"analyzer": {"mine": {"tokenizer": "standard", "filter": ["lowercase"]}}}
    mappings = {"properties": {"t": {"type": "text", "analyzer": "french"}}}
    for name in ("one", "two"):
        api.ok("PUT", f"/{name}", {"settings": {"analysis": analysis, "number_of_shards": 2}, "mappings": mappings})
        api.ok("PUT", f"/{name}/_doc/1?refresh=true", {"t": "été"})
    stats = api.ok("GET", "/_cluster/stats")
    indices, twice = stats["indices"], {"count": 2, "index_count": 2}
    assert (indices["count"], indices["docs"]["count"], indices["shards"]["primaries"]) == (2, 2, 4)
    assert indices["analysis"]["built_in_analyzers"] == [{"name": "french", **twice}]
    assert indices["analysis"]["built_in_filters"] == [{"name": "lowercase", **twice}]
    assert indices["analysis"]["analyzer_types"] == [{"name": "custom", **twice}]
    assert stats["nodes"]["count"]["total"] == 1
