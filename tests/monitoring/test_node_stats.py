import os
import shutil

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from tests.cluster.nodes import eventually


def own(api, metrics):
    return api.ok("GET", f"/_nodes/_local/stats/{metrics}")["nodes"][api.node.id]


def samples(text):
    families = text_string_to_metric_families(text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_the_machine_is_measured_and_no_heap_is_made_up(api):
    stats = own(api, "os,process,fs,jvm")
    assert stats["fs"]["total"]["total_in_bytes"] == shutil.disk_usage(api.path).total
    assert stats["os"]["mem"]["total_in_bytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert stats["process"]["id"] == os.getpid()
    assert not any(stats["jvm"]["mem"].values()) and "indices" not in stats


def test_totals_outlive_an_index(api):
    api.ok("PUT", "/a/_doc/1?refresh=true", {"n": 1})
    assert own(api, "indices/docs?level=indices")["indices"]["indices"] == {"a": {"docs": {"count": 1, "deleted": 0}}}
    api.ok("DELETE", "/a")
    indices = own(api, "indices")["indices"]
    assert (indices["indexing"]["index_total"], indices["docs"]["count"]) == (1, 0)


def test_a_refusal_trips_its_breaker(api):
    api.ok("PUT", "/a/_doc/1", {"t": "x" * 5000})
    api.ok("PUT", "/_cluster/settings", {"transient": {"indices.breaker.request.limit": "1kb"}})
    assert api.refusal("GET", "/a/_doc/1")[1] == "circuit_breaking_exception"
    breaker = own(api, "breaker")["breakers"]["request"]
    assert (breaker["tripped"], breaker["limit_size_in_bytes"]) == (1, 1024)


def test_hot_threads_show_stacks(api):
    text = api.ok("GET", "/_nodes/hot_threads?interval=10ms&snapshots=2&threads=999&ignore_idle_threads=false")
    assert text.startswith(f"::: {{{api.node.name}}}") and "run_forever" in text


def test_prometheus_reads_the_metrics(server):
    with urllib3.PoolManager() as http:
        http.request("PUT", f"{server.url}/a/_doc/1?refresh=true", json={"n": 1})
        http.request("GET", f"{server.url}/a/_search")
        http.request("GET", f"{server.url}/b/_search")
        reply = http.request("GET", f"{server.url}/_metrics")
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    expected = {
        ("tamis_index_docs", "a"): 1,
        ("tamis_queries_total",): 1,
        ("tamis_cluster_status", "yellow"): 1,
        ("tamis_cluster_status", "green"): 0,
        ("tamis_http_requests_total", "404"): 1,
        ("tamis_http_request_seconds_count",): 3,
        ("tamis_http_connections",): 1,
        ("tamis_pool_rejected_total", "search"): 0,
    }
    assert samples(reply.data.decode()).items() >= expected.items()


def test_any_node_reports_on_all(nodes):
    first, _ = nodes.start(2)
    front = nodes.add({"node.roles": "", "node.attr.rack": "r1"}, name="front")
    front.ok("PUT", "/a?wait_for_active_shards=all", {"settings": {"number_of_shards": 2}})
    front.ok("POST", "/a/_bulk?refresh=true", [{"index": {}}, {"n": 1}] * 10)
    front.ok("GET", "/a/_search?stats=g")

    stats = front.ok("GET", "/a/_stats?groups=g&level=shards")
    assert [stats["_all"][kind]["docs"]["count"] for kind in ("primaries", "total")] == [10, 20]
    assert stats["_all"]["total"]["search"]["groups"]["g"]["query_total"] == 2
    assert [copy["routing"]["primary"] for copy in stats["indices"]["a"]["shards"]["0"]] == [True, False]
    assert len(front.ok("GET", "/a/_segments")["indices"]["a"]["shards"]["1"]) == 2

    by_name = {each["name"]: each for each in first.ok("GET", "/_nodes/stats?level=shards")["nodes"].values()}
    assert [each["indices"]["docs"]["count"] for each in by_name.values()] == [0, 10, 10]
    assert by_name["front"]["transport"]["tx_size_in_bytes"] > 0 < by_name["front"]["transport"]["server_open"]

    cluster = front.ok("GET", "/_cluster/stats")
    assert (cluster["indices"]["docs"]["count"], cluster["indices"]["shards"]["replication"]) == (10, 1)
    assert cluster["nodes"]["count"] == {"total": 3, "coordinating_only": 1, "master": 2, "data": 2, "ingest": 2}
    assert cluster["nodes"]["fs"]["total_in_bytes"] == shutil.disk_usage(front.path).total  # one disk, counted once
    assert front.ok("GET", "/_cluster/stats/nodes/nobody")["nodes"]["count"]["total"] == 0

    assert front.ok("GET", "/_cat/nodeattrs?h=node,attr,value").split() == ["front", "rack", "r1"]
    assert front.ok("GET", "/_cat/nodes?h=shards&s=name").split() == ["0", "2", "2"]
    assert front.ok("GET", "/_nodes/hot_threads?interval=1ms&snapshots=1").count(":::") == 3
    assert eventually(lambda: samples(front.ok("GET", "/_metrics"))["tamis_cluster_nodes",] == 3)
