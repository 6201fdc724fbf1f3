from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest


def start(api, name="logs-1", **alias):
    api.ok("PUT", f"/{quote(name, safe='')}", {"aliases": {"logs": alias}, "settings": {"number_of_shards": 2}})
    api.ok("POST", "/logs/_bulk?refresh&routing=one", [{"index": {}}, {}] * 3)


def test_any_maximum_and_every_minimum_must_be_reached(api):
    start(api)
    due = [{"max_docs": 3}, {"max_docs": 9, "max_age": "0s"}, {"max_primary_shard_docs": 3, "min_size": "1b"}]
    not_due = [{"max_docs": 4}, {"max_age": "1d", "max_primary_shard_size": "1gb"}, {"max_size": "1b", "min_docs": 4}]
    for conditions in not_due:
        assert not api.ok("POST", "/logs/_rollover", {"conditions": conditions})["rolled_over"]
    for conditions in due:
        assert any(api.ok("POST", "/logs/_rollover?dry_run", {"conditions": conditions})["conditions"].values())
    assert api.ok("POST", "/logs/_rollover", {"conditions": due[2]})["new_index"] == "logs-000002"
    assert api.ok("GET", "/_alias") == {"logs-1": {"aliases": {}}, "logs-000002": {"aliases": {"logs": {}}}}


def test_a_write_alias_keeps_the_old_index_and_requests_at_once_roll_it_once(api):
    start(api, "<day-{2020.01.02||/y}-7>", is_write_index=True)
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda _: api.ok("POST", "/logs/_rollover", {"conditions": {"max_docs": 1}}), range(4))
    assert sum(reply["rolled_over"] for reply in replies) == 1
    assert api.ok("POST", "/logs/_doc?refresh", {})["_index"] == "day-2020.01.01-000008"
    assert api.ok("GET", "/logs/_count")["count"] == 4


@pytest.mark.parametrize(
    ("target", "body", "problem"),
    [
        ("logs", None, "does not match pattern"),
        ("plain", None, "concrete index"),
        ("missing", None, "does not exist"),
        ("logs", {"conditions": {"min_docs": 1}}, "at least one max_*"),
        ("logs", {"conditions": {"max_age": 5}}, "[max_age]"),
    ],
)
def test_refusals_name_their_cause(api, target, body, problem):
    api.ok("PUT", "/plain", {"aliases": {"logs": {}}})
    assert problem in api.refusal("POST", f"/{target}/_rollover", body)[2]
