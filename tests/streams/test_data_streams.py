import re

import pytest

from tests.api.harness import Client

LOGS = "logs-web-default"
NOON = "2024-05-01T12:00:00Z"


def backing(api, name=LOGS):
    (stream,) = api.ok("GET", f"/_data_stream/{name}")["data_streams"]
    return [index["index_name"] for index in stream["indices"]]


def append(api, name=LOGS, **fields):
    return api.ok("POST", f"/{name}/_doc?refresh", {"@timestamp": NOON, **fields})["_index"]


def count(api, name):
    return api.ok("GET", f"/{name}/_count")["count"]


def rolled(api, name=LOGS):
    """A stream of two indices, with a document in each."""
    append(api, name, n=1)
    api.ok("POST", f"/{name}/_rollover")
    append(api, name, n=2)
    return backing(api, name)


def test_a_stream_is_made_by_its_first_write_and_rolls_over(api):
    old, new = rolled(api)
    assert re.fullmatch(rf"\.ds-{LOGS}-\d{{4}}\.\d\d\.\d\d-000001", old)
    assert new.endswith("-000002")
    api.restart()
    (stream,) = api.ok("GET", "/_data_stream")["data_streams"]
    assert (stream["name"], stream["generation"], stream["template"], stream["ilm_policy"]) == (LOGS, 2, "logs", "logs")
    assert append(api) == new
    assert [count(api, name) for name in (LOGS, "logs-*", "*", "_all", ".ds-*", old, f"*,-{LOGS}")] == [3] * 5 + [1, 0]
    assert api.ok("GET", f"/{old}")[old]["data_stream"] == LOGS
    assert api.ok("GET", "/_resolve/index/*") == {
        "indices": [],
        "aliases": [],
        "data_streams": [{"name": LOGS, "backing_indices": [old, new], "timestamp_field": "@timestamp"}],
    }
    (stats,) = api.ok("GET", "/_data_stream/*/_stats")["data_streams"]
    assert (stats["backing_indices"], stats["maximum_timestamp"]) == (2, 1714564800000)
    assert stats["store_size_bytes"] > 0

    assert "is the write index" in api.refusal("DELETE", f"/{new}")[2]
    assert api.send("DELETE", f"/{LOGS}").status == 404
    api.ok("DELETE", f"/{old}")
    assert backing(api) == [new]
    api.ok("DELETE", f"/_data_stream/{LOGS}")
    assert api.ok("GET", "/_all?expand_wildcards=all") == {}
    for method, path in (("GET", LOGS), ("DELETE", LOGS), ("GET", f"{LOGS}/_stats")):
        assert api.refusal(method, f"/_data_stream/{path}")[:2] == (404, "index_not_found_exception")


def test_which_writes_are_taken(api):
    old, new = rolled(api)
    document = {"@timestamp": NOON}
    actions = [
        ({"create": {"_index": LOGS, "_id": "a"}}, 201),
        ({"create": {"_index": LOGS, "_id": "a"}}, 409),
        ({"index": {"_index": LOGS}}, 400),
        ({"create": {"_index": LOGS, "routing": "r"}}, 400),
        ({"create": {"_index": old, "_id": "b"}}, 400),
        ({"index": {"_index": new, "_id": "a"}}, 400),
        ({"index": {"_index": new, "_id": "a", "if_seq_no": 1, "if_primary_term": 1}}, 200),
        ({"create": {"_index": old.replace("000001", "000009"), "_id": "b"}}, 404),
    ]
    items = api.ok("POST", "/_bulk", [line for action, _ in actions for line in (action, document)])["items"]
    assert [reply["status"] for item in items for reply in item.values()] == [status for _, status in actions]
    assert api.send("DELETE", f"/{LOGS}/_doc/a").status == 400
    assert api.send("POST", f"/{new}/_update/a", {"script": "ctx._source.remove('@timestamp')"}).status == 400
    assert api.ok("DELETE", f"/{new}/_doc/a")["result"] == "deleted"


def test_a_template_of_ones_own(api):
    template = {"index_patterns": "ev*", "data_stream": {"hidden": True}, "template": {"aliases": {"seen": {}}}}
    api.ok("PUT", "/_index_template/events", template)
    api.ok("PUT", "/_data_stream/events")
    for document, problem in (
        ({}, "is missing"),
        ({"@timestamp": [NOON, NOON]}, "multiple"),
        ({"@timestamp": "x"}, "date"),
    ):
        assert problem in api.refusal("POST", "/events/_doc", document)[2]
    append(api, "events")
    assert [count(api, name) for name in ("events", "ev*", "seen")] == [1, 0, 1]
    assert len(api.ok("GET", "/_data_stream?expand_wildcards=all")["data_streams"]) == 1
    untimed = template | {"template": {"mappings": {"properties": {"@timestamp": {"type": "keyword"}}}}}
    api.ok("PUT", "/plain")
    for method, target, body, problem in (
        ("PUT", "/_data_stream/events", None, "already exists"),
        ("PUT", "/_data_stream/other", None, "no matching index template"),
        ("PUT", "/events", None, "already exists as data stream"),
        ("PUT", "/evening", None, "creates data streams only"),
        ("PUT", "/plain/_alias/events", None, "same name"),
        ("PUT", "/plain/_alias/seen", None, "both data streams and other indices"),
        ("POST", "/events/_rollover/next", None, "may not be specified"),
        ("DELETE", "/_index_template/events", None, "in use by data streams"),
        ("PUT", "/_index_template/events", {"index_patterns": "ev*"}, "in use by data streams"),
        ("PUT", "/_index_template/events", untimed, "must be of type"),
        ("DELETE", "/_index_template/logs", None, "built in"),
    ):
        status, _, reason = api.refusal(method, target, body)
        assert status == 400
        assert problem in reason


def test_the_built_in_template_is_extended_and_replaced(api):
    assert api.ok("GET", "/_index_template/logs")["index_templates"][0]["index_template"]["priority"] == 100
    api.ok("PUT", "/_component_template/logs@custom", {"template": {"settings": {"number_of_shards": 2}}})
    index = append(api, message="Hello there", source={"ip": "10.0.0.1"}, level="Info")
    made = api.ok("GET", f"/{LOGS}")[index]
    fields = made["mappings"]["properties"]
    assert made["settings"]["index"]["number_of_shards"] == "2"
    types = fields["message"]["type"], fields["source"]["properties"]["ip"]["type"], fields["level"]["type"]
    assert types == ("match_only_text", "ip", "keyword")
    api.ok("PUT", "/_index_template/metrics", {"index_patterns": "none"})
    assert append(api, "metrics-a-b") == "metrics-a-b"


def test_aliases_follow_a_rollover(api):
    rolled(api)
    rolled(api, "logs-db-default")
    actions = [
        {"add": {"index": "logs-*", "alias": "second", "filter": {"term": {"n": 2}}}},
        {"add": {"index": LOGS, "alias": "sink", "is_write_index": True}},
    ]
    api.ok("POST", "/_aliases", {"actions": actions})
    new = api.ok("POST", "/sink/_rollover")["new_index"]
    assert append(api, "sink", n=2) == new == backing(api, "sink")[-1]
    assert count(api, "second") == 3
    assert api.ok("GET", "/_alias/sink") == {LOGS: {"aliases": {"sink": {"is_write_index": True}}}}
    assert [row["index"] for row in api.ok("GET", "/_cat/aliases/sink?format=json")] == [LOGS]
    assert "no write index" in api.refusal("POST", "/second/_doc", {})[2]
    assert "backing index" in api.refusal("PUT", f"/{new}/_alias/other")[2]
    api.ok("DELETE", f"/{LOGS}/_alias/second")
    assert count(api, "second") == 1


def test_reindexing_and_by_query(api):
    rolled(api)
    script = {"script": "ctx._source.n += 10"}
    assert api.ok("POST", f"/{LOGS}/_update_by_query?refresh", script)["updated"] == 2
    copying = {"source": {"index": LOGS}, "dest": {"index": "logs-copy-default", "op_type": "create"}}
    assert api.ok("POST", "/_reindex?refresh", copying)["created"] == 2
    assert api.ok("POST", "/logs-*/_delete_by_query?refresh&q=n:11")["deleted"] == 2
    assert count(api, "logs-*") == 2


def test_indices_are_moved_in_and_out(api):
    for name in ("a-1", "a-2"):
        api.ok("PUT", f"/{name}", {"aliases": {LOGS: {"is_write_index": name == "a-1"}}})
        append(api, name)
    api.ok("POST", f"/_data_stream/_migrate/{LOGS}")
    assert backing(api) == ["a-2", "a-1"]
    new = api.ok("POST", f"/{LOGS}/_rollover")["new_index"]

    def modify(kind, index):
        action = {f"{kind}_backing_index": {"data_stream": LOGS, "index": index}}
        return api.send("POST", "/_data_stream/_modify", {"actions": [action]}).status

    api.ok("PUT", "/untimed/_doc/1", {})
    assert [modify("remove", new), modify("add", "untimed"), modify("add", "a-1")] == [400] * 3
    assert (modify("remove", "a-1"), count(api, LOGS), count(api, "a-*")) == (200, 1, 1)
    assert (modify("add", "a-1"), backing(api)) == (200, ["a-1", "a-2", new])


@pytest.fixture
def backed_up(tmp_path):
    api = Client(tmp_path / "data", {"path.repo": str(tmp_path / "repo")})
    api.ok("PUT", "/_snapshot/repo", {"type": "fs", "settings": {"location": str(tmp_path / "repo")}})
    yield api
    api.close()


def test_snapshots_hold_streams(backed_up):
    api, restore = backed_up, "/_snapshot/repo/one/_restore?wait_for_completion=true"
    old, new = rolled(api)
    taken = api.ok("PUT", "/_snapshot/repo/one?wait_for_completion=true", {"indices": "logs-*"})["snapshot"]
    assert (taken["data_streams"], taken["indices"]) == ([LOGS], [old, new])
    api.ok("POST", restore, {"indices": LOGS, "rename_pattern": "web", "rename_replacement": "old"})
    assert backing(api, "logs-old-default") == [name.replace("web", "old") for name in (old, new)]
    api.ok("POST", restore, {"indices": old, "rename_pattern": ".+", "rename_replacement": "alone"})
    assert "data_stream" not in api.ok("GET", "/alone")["alone"]
    api.ok("POST", f"/{old}/_close")
    api.ok("POST", restore, {"indices": old})
    assert backing(api) == [old, new]
    api.ok("DELETE", f"/_data_stream/{LOGS}")
    api.ok("POST", restore)
    assert (append(api), count(api, LOGS)) == (new, 3)


def test_the_custom_pipeline_runs_while_it_exists(api):
    append(api)
    api.ok("PUT", "/_ingest/pipeline/logs@custom", {"processors": [{"drop": {}}]})
    assert api.ok("POST", f"/{LOGS}/_doc", {})["result"] == "noop"
    api.ok("DELETE", "/_ingest/pipeline/logs@custom")
    append(api)
    assert count(api, LOGS) == 2
