"""What shippers and Grafana ask. rsyslog runs; the others' requests are replayed, as their source code makes them."""

import gzip
import json
import shutil
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import quote

import pytest

from tests.cluster.nodes import eventually
from tests.security.site import served
from tests.servers import missing
from tests.streams.test_data_streams import NOON, backing, count

BRIEF = "filter_path=errors,items.*.error,items.*.status"
NOON_MILLIS = 1714564800000
EVENT = {"@timestamp": NOON, "message": "disk is full", "host": {"name": "web-1"}, "level": "error", "took": 12.5}


def ship(api, target, action, events=(EVENT, EVENT), zipped=False):
    """Over HTTP. Returns the reply's bytes, which some tools search rather than parse."""
    body = "".join(f"{json.dumps(action)}\n{json.dumps(event)}\n" for event in events).encode()
    headers = {"Content-Type": "application/x-ndjson", **({"Content-Encoding": "gzip"} if zipped else {})}
    with served(api) as port, closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", target, gzip.compress(body) if zipped else body, headers)
        reply = connection.getresponse()
        assert reply.status == 200
        return reply.read()


def greet(api, license_path):
    assert api.ok("GET", "/")["version"]["number"].startswith("8.")
    found = api.ok("GET", license_path)["license"]
    assert (found["status"], found["type"]) == ("active", "basic")


def test_logstash_with_a_data_stream(api):
    greet(api, "/_license")
    assert api.ok("GET", "/_xpack")["features"]["ilm"] == {"available": True, "enabled": True}
    assert api.node.id in api.ok("GET", "/_nodes/http")["nodes"]
    event = EVENT | {"@version": "1", "data_stream": {"type": "logs", "dataset": "generic", "namespace": "default"}}
    action = {"create": {"_id": None, "_index": "logs-generic-default", "routing": None}}
    reply = ship(api, f"/_bulk?{BRIEF}", action, [event], zipped=True)
    assert json.loads(reply) == {"errors": False, "items": [{"create": {"status": 201}}]}
    assert len(backing(api, "logs-generic-default")) == 1


def test_logstash_with_a_write_alias(api):
    greet(api, "/_license")
    settings = {"lifecycle": {"name": "logstash-policy", "rollover_alias": "ecs-logstash"}, "refresh_interval": "5s"}
    strings = {"match_mapping_type": "string", "mapping": {"type": "keyword", "ignore_above": 1024}}
    mappings = {"date_detection": False, "dynamic_templates": [{"strings_as_keyword": strings}]}
    parts = {"settings": {"index": settings | {"mapping": {"total_fields": {"limit": 10000}}}}, "mappings": mappings}
    template = {"index_patterns": "ecs-logstash-*", "priority": 200, "template": parts, "_meta": {"ecs_version": "8"}}
    policy = {"phases": {"hot": {"actions": {"rollover": {"max_size": "50gb", "max_age": "30d"}}}}}
    for probe, path, body in (
        ("HEAD", "/_index_template/ecs-logstash", template),
        ("GET", "/_ilm/policy/logstash-policy", {"policy": policy}),
    ):
        assert api.send(probe, path).status == 404
        api.ok("PUT", path, body)
        assert api.send(probe, path).status == 200
    assert api.send("HEAD", "/ecs-logstash").status == 404
    first = quote("<ecs-logstash-{now/d}-000001>", safe="")
    name = api.ok("PUT", f"/{first}", {"aliases": {"ecs-logstash": {"is_write_index": True}}})["index"]
    assert not json.loads(ship(api, f"/_bulk?{BRIEF}", {"index": {"_index": "ecs-logstash"}}, zipped=True))["errors"]
    eventually(lambda: api.ok("GET", "/ecs-logstash/_ilm/explain")["indices"][name].get("action") == "rollover")


def test_filebeat(api):
    name = "filebeat-8.19.0"
    greet(api, "/_license?human=false")
    policy = {"phases": {"hot": {"actions": {"rollover": {"max_age": "30d", "max_primary_shard_size": "50gb"}}}}}
    settings = {
        "lifecycle": {"name": "filebeat"},
        "mapping": {"total_fields": {"limit": 12500}},
        "max_docvalue_fields_search": 200,
        "query": {"default_field": ["message", "host.name", "fields.*"]},
        "refresh_interval": "5s",
    }
    fields = {
        "@timestamp": {"type": "date"},
        "message": {"type": "match_only_text"},
        "host": {"properties": {"name": {"type": "keyword", "ignore_above": 1024}}},
        "beat": {"properties": {"name": {"type": "alias", "path": "host.name"}}},
        "data_stream": {"properties": {"type": {"type": "constant_keyword"}}},
        "labels": {"type": "object"},
        "url": {"properties": {"original": {"type": "wildcard", "fields": {"text": {"type": "match_only_text"}}}}},
        "usage": {"type": "scaled_float", "scaling_factor": 1000},
        "extras": {"type": "flattened"},
    }
    labels = {"path_match": "labels.*", "match_mapping_type": "string", "mapping": {"type": "keyword"}}
    mappings = {"_meta": {"beat": "filebeat"}, "dynamic_templates": [{"labels": labels}], "properties": fields}
    parts = {"settings": {"index": settings}, "mappings": mappings}
    template = {"index_patterns": [name], "data_stream": {}, "priority": 150, "template": parts}
    for probe, path, body in (
        ("GET", "/_ilm/policy/filebeat", {"policy": policy}),
        ("HEAD", f"/_index_template/{name}", template),
        ("GET", f"/_data_stream/{name}", None),
    ):
        assert api.send(probe, path).status == 404
        api.ok("PUT", path, body)
        assert api.send(probe, path).status == 200
    reply = json.loads(ship(api, f"/_bulk?{BRIEF}", {"create": {"_index": name}}, zipped=True))
    assert reply == {"errors": False, "items": [{"create": {"status": 201}}] * 2}


@pytest.mark.parametrize("action", [{"index": {"_index": "vector-2024.05.01"}}, {"create": {"_index": "logs-a-b"}}])
def test_vector(api, action):
    assert api.ok("GET", "/")["version"]["number"].startswith("8.")
    assert api.ok("GET", "/_cluster/health")["status"] == "green"
    assert b'"errors":true' not in ship(api, "/_bulk?timeout=60s", action)
    assert b'"errors":true' in ship(api, "/_bulk?timeout=60s", action, ["no object"])


@pytest.mark.parametrize("index", ["fluent-bit", "logs-fluent-default"])
def test_fluent_bit(api, index):
    assert b'"errors":false,"items":[' in ship(api, "/_bulk", {"create": {"_index": index, "_type": "_doc"}})
    items = json.loads(ship(api, "/_bulk", {"create": {"_index": index, "_id": "hash"}}))["items"]
    assert [item["create"]["status"] for item in items] == [201, 409]


def test_grafana(api):
    ship(api, "/logs-a-b/_bulk?refresh", {"create": {}})
    api.ok("POST", "/logs-a-b/_rollover")
    assert not api.ok("GET", "/_cluster/health?wait_for_status=yellow")["timed_out"]
    assert [each["name"] for each in api.ok("GET", "/_resolve/index/*")["data_streams"]] == ["logs-a-b"]
    assert "date" in api.ok("GET", "/logs-*/_field_caps?fields=@timestamp")["fields"]["@timestamp"]
    assert list(api.ok("GET", "/logs-*/_mapping")) == backing(api, "logs-a-b")

    start, end = NOON_MILLIS - 60_000, NOON_MILLIS + 60_000
    period = {"range": {"@timestamp": {"gte": start, "lte": end, "format": "epoch_millis"}}}
    query = {"bool": {"filter": [period, {"query_string": {"analyze_wildcard": True, "query": "disk"}}]}}
    minutes = {"field": "@timestamp", "fixed_interval": "1m", "min_doc_count": 0, "format": "epoch_millis"}
    by_minute = {"date_histogram": minutes | {"extended_bounds": {"min": start, "max": end}}}
    tags = {"pre_tags": ["@HIGHLIGHT@"], "post_tags": ["@/HIGHLIGHT@"]}
    logs = {
        "size": 500,
        "sort": [{"@timestamp": {"order": "desc", "unmapped_type": "boolean"}}, {"_doc": {"order": "desc"}}],
        "fields": [{"field": "@timestamp", "format": "strict_date_optional_time_nanos"}],
        "script_fields": {},
        "highlight": {"fields": {"*": {}}, "fragment_size": 2147483647, **tags},
        "aggs": {"1": by_minute},
    }
    metrics = {
        "sum": {"sum": {"field": "took"}},
        "rate": {"rate": {"field": "took", "unit": "minute"}},
        "top": {"top_metrics": {"metrics": [{"field": "took"}], "size": 1, "sort": [{"@timestamp": "desc"}]}},
        "running": {"cumulative_sum": {"buckets_path": "sum"}},
    }
    levels = {"terms": {"field": "level", "size": 10, "order": {"_key": "desc"}, "min_doc_count": 1}}
    panel = {
        "size": 0,
        "aggs": {
            "levels": levels | {"aggs": {"1": by_minute | {"aggs": metrics}}},
            "filters": {"filters": {"filters": {"web": {"query_string": {"query": "host.name:web*"}}}}},
            "took": {"histogram": {"field": "took", "interval": 10, "min_doc_count": 1}},
            "map": {"geohash_grid": {"field": "source.geo.location", "precision": "3"}},
        },
    }
    header = {"search_type": "query_then_fetch", "ignore_unavailable": True, "index": "logs-*"}
    lines = [header, logs | {"query": query}, header, panel | {"query": query}]
    lines, charts = api.ok("POST", "/_msearch?max_concurrent_shard_requests=5", lines)["responses"]
    hit = lines["hits"]["hits"][0]
    assert hit["fields"] == {"@timestamp": ["2024-05-01T12:00:00.000Z"]}
    assert hit["highlight"] == {"message": ["@HIGHLIGHT@disk@/HIGHLIGHT@ is full"]}
    assert [bucket["doc_count"] for bucket in lines["aggregations"]["1"]["buckets"]] == [0, 2, 0]
    minute = charts["aggregations"]["levels"]["buckets"][0]["1"]["buckets"][1]
    assert [minute[name]["value"] for name in ("sum", "rate", "running")] == [25, 25, 25]
    assert minute["top"]["top"][0]["metrics"] == {"took": 12.5}
    assert charts["aggregations"]["filters"]["buckets"]["web"]["doc_count"] == 2
    assert charts["_shards"]["skipped"] == 1


@pytest.mark.parametrize(
    ("options", "index"),
    [
        ("", "system"),
        ('bulkmode="on"', "system"),
        (
            'bulkmode="on" searchIndex="logs-syslog-default" writeoperation="create" bulkid="id" dynbulkid="on"',
            "logs-*",
        ),
    ],
)
def test_rsyslog_delivers(api, tmp_path, options, index):
    program = shutil.which("rsyslogd") or shutil.which("rsyslogd", path="/usr/sbin")
    if program is None:
        missing("rsyslog is not installed: apt install rsyslog rsyslog-elasticsearch")
    (tmp_path / "app.log").write_text("".join(f'line {number} says "héllo"\n' for number in range(20)))
    with served(api) as port:
        (tmp_path / "rsyslog.conf").write_text(f"""
            global(workDirectory="{tmp_path}")
            module(load="imfile")
            module(load="omelasticsearch")
            template(name="id" type="string" string="%uuid%")
            input(type="imfile" file="{tmp_path}/app.log" tag="app" ruleset="shipping")
            ruleset(name="shipping") {{
                action(type="omelasticsearch" server="127.0.0.1" serverport="{port}" {options})
            }}
        """)
        with subprocess.Popen([program, "-n", "-f", tmp_path / "rsyslog.conf", "-i", tmp_path / "pid"]) as daemon:
            try:
                eventually(lambda: api.ok("POST", "/_refresh") and count(api, "_all") == 20)
            finally:
                daemon.terminate()
    assert api.ok("GET", f"/{index}/_count?q=message:h%C3%A9llo")["count"] == 20
