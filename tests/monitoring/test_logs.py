import json
import logging
import sys

import pytest

from tamis.server.logs import JsonLines, TextLines
from tamis.settings import NodeSettings

FORGERY = "x\n2030-01-01 00:00:00,000 ERROR \x1b[2J\u2028"


@pytest.fixture
def slow(caplog):
    """Takes the events of the slow log so far, as the JSON log has them."""

    def take():
        records = [record for record in caplog.records if record.name.startswith("tamis.slowlog")]
        caplog.clear()
        events = [json.loads(JsonLines(NodeSettings()).format(record)) for record in records]
        return [{name.removeprefix("elasticsearch.slowlog."): value for name, value in e.items()} for e in events]

    return take


def test_slow_searches_are_logged_at_the_highest_level_that_they_reach(api, slow):
    api.ok("PUT", "/a/_doc/1?refresh=true", {"t": "word"})
    body = {"query": {"match": {"t": f"word {FORGERY}"}}, "stats": ["shop"]}
    api.ok("POST", "/a/_search", body)
    assert slow() == []
    thresholds = {"query.warn": "1h", "query.info": "0ms", "query.debug": "0ms", "fetch.debug": "0ms"}
    api.ok("PUT", "/a/_settings", {"search.slowlog.threshold": thresholds})
    api.call("POST", "/a/_search", body, {"x-opaque-id": "me"})
    query, fetch = slow()
    assert [(each["log.logger"], each["log.level"]) for each in (query, fetch)] == [
        ("tamis.slowlog.query", "INFO"),
        ("tamis.slowlog.fetch", "DEBUG"),
    ]
    assert (json.loads(query["source"]), query["stats"], query["id"]) == (body, ["shop"], "me")
    api.ok("PUT", "/a/_settings", {"search.slowlog.threshold.*": None})
    api.ok("POST", "/a/_search", body)
    assert slow() == []


def test_the_node_that_holds_the_shard_logs_the_search(nodes, slow):
    nodes.start(1)
    front = nodes.add({"node.roles": ""})
    front.ok("PUT", "/a", {"settings": {"search.slowlog.threshold.query.warn": "0ms"}})
    front.call("GET", "/a/_search?size=3", headers={"x-opaque-id": "me"})
    assert [(event["source"], event["id"]) for event in slow()] == [('{"size":"3"}', "me")]


def test_slow_writes_show_their_largest_document(api, slow):
    api.ok("PUT", "/a", {"settings": {"indexing.slowlog": {"threshold.index.warn": "0ms", "source": 12}}})
    api.ok("POST", "/a/_bulk", [{"index": {}}, {}, {"index": {"_id": "big"}}, {"t": "a long text"}])
    [event] = slow()
    assert (event["operations"], event["id"], event["source"]) == (2, "big", '{"t": "a lon')
    api.ok("PUT", "/a/_settings", {"indexing.slowlog.source": False})
    api.ok("PUT", "/a/_doc/1", {"t": "private"})
    api.ok("DELETE", "/a/_doc/1")
    assert ["source" in event for event in slow()] == [False, False]


def test_users_text_stays_text():
    try:
        raise ValueError(FORGERY)
    except ValueError:
        record = logging.LogRecord("tamis", logging.ERROR, "", 0, "bad [%s]", (FORGERY,), sys.exc_info())
    record.fields = {"source": FORGERY}
    first, *trace = TextLines().format(record).splitlines()
    assert all(line.isprintable() for line in (first, *trace)) and all(line.startswith("    ") for line in trace)
    [line] = JsonLines(NodeSettings()).format(record).splitlines()
    event = json.loads(line)
    assert (event["message"], event["error.message"], event["source"]) == (f"bad [{FORGERY}]", FORGERY, FORGERY)
