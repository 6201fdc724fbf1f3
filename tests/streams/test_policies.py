from concurrent.futures import ThreadPoolExecutor

from tests.cluster.nodes import eventually
from tests.streams.test_data_streams import LOGS, append, backing, count

HURRY = {"persistent": {"indices.lifecycle.poll_interval": "100ms"}}
ROLLING = {"actions": {"rollover": {"max_docs": 2}}}
WARM = {"set_priority": {"priority": 5}, "readonly": {}, "allocate": {"number_of_replicas": 0}}
COMPACTING = {
    "shrink": {"number_of_shards": 1},
    "forcemerge": {"max_num_segments": 1, "index_codec": "best_compression"},
}


def put_policy(api, name="logs", **phases):
    api.ok("PUT", f"/_ilm/policy/{name}", {"policy": {"phases": phases}})


def explain(api, name):
    return api.ok("GET", f"/{name}/_ilm/explain?ignore_unavailable")["indices"]


def reaches(api, name, *position):
    """Waits for the oldest index of that name to be at a phase, an action and a step, and describes it."""

    def explained():
        found = sorted(explain(api, name).values(), key=lambda each: each["index"][-6:])
        return found and tuple(map(found[0].get, ("phase", "action", "step")))[: len(position)] == position and found[0]

    return eventually(explained)


def test_a_stream_rolls_over_and_its_old_index_is_compacted_and_deleted(api):
    api.ok("PUT", "/_cluster/settings", HURRY)
    api.ok("PUT", "/_component_template/logs@custom", {"template": {"settings": {"number_of_shards": 2}}})
    put_policy(
        api, hot=ROLLING, warm={"actions": WARM | COMPACTING}, delete={"min_age": "1d", "actions": {"delete": {}}}
    )
    first = append(api)
    api.ok("PUT", f"/{LOGS}/_alias/recent")
    assert reaches(api, LOGS, "hot", "rollover", "check-rollover-ready")["policy"] == "logs"
    append(api)
    shrunk = reaches(api, LOGS, "warm", "complete")["index"]
    assert (shrunk[:7], shrunk[12:]) == ("shrink-", first)
    assert (backing(api)[0], len(backing(api)), count(api, LOGS), count(api, "recent")) == (shrunk, 2, 2, 2)
    settings = api.ok("GET", f"/{shrunk}/_settings")[shrunk]["settings"]["index"]
    assert [settings[key] for key in ("number_of_shards", "number_of_replicas", "priority")] == ["1", "0", "5"]
    assert (settings["blocks"], settings["codec"]) == ({"write": "true"}, "best_compression")
    assert len(api.ok("GET", f"/{shrunk}/_segments")["indices"][shrunk]["shards"]["0"][0]["segments"]) == 1
    assert api.ok("GET", "/_ilm/policy/logs")["logs"]["in_use_by"]["data_streams"] == [LOGS]

    api.ok("PUT", f"/{shrunk}/_settings", {"index.lifecycle.origination_date": 0})
    eventually(lambda: len(backing(api)) == 1)
    assert count(api, LOGS) == 0


def test_a_write_alias_rolls_over_once_its_fault_is_mended(api):
    put_policy(api, "p", hot={"actions": {"rollover": {"max_age": "0s"}}})
    api.ok("PUT", "/_index_template/t", {"index_patterns": "web-*", "template": {"settings": {"lifecycle.name": "p"}}})
    api.ok("PUT", "/web-1", {"aliases": {"web": {"is_write_index": True}}})
    failed = reaches(api, "web-1", "hot", "rollover", "ERROR")
    assert "index.lifecycle.rollover_alias" in failed["step_info"]["reason"]
    assert list(api.ok("GET", "/*/_ilm/explain?only_errors")["indices"]) == ["web-1"]
    assert "in use" in api.refusal("DELETE", "/_ilm/policy/p")[2]

    api.ok("POST", "/_ilm/stop")
    assert api.ok("GET", "/_ilm/status") == {"operation_mode": "STOPPED"}
    api.ok("PUT", "/web-1/_settings", {"lifecycle.rollover_alias": "web"})
    append(api, "web")
    api.ok("POST", "/web-1/_ilm/retry")
    assert "has not encountered an error" in api.refusal("POST", "/web-1/_ilm/retry")[2]
    api.restart()
    assert list(explain(api, "web")) == ["web-1"]
    api.ok("POST", "/_ilm/start")
    reaches(api, "web-1", "hot", "complete", "complete")
    assert append(api, "web") == "web-000002"

    assert api.ok("POST", "/web/_ilm/remove") == {"has_failures": False, "failed_indexes": []}
    assert explain(api, "web-1") == {"web-1": {"index": "web-1", "managed": False}}
    api.ok("DELETE", "/_ilm/policy/p")
    assert api.refusal("GET", "/_ilm/policy/p")[:2] == (404, "resource_not_found_exception")


def test_a_shrunk_index_answers_to_its_old_name(api):
    api.ok("PUT", "/_cluster/settings", HURRY)
    api.ok("PUT", "/big", {"settings": {"number_of_shards": 4, "lifecycle.name": "p"}, "aliases": {"all": {}}})
    append(api, "big")
    assert explain(api, "big")["big"]["step_info"]["reason"] == "policy [p] does not exist"
    put_policy(
        api, "p", warm={"actions": {"shrink": {"max_primary_shard_size": "1gb", "allow_write_after_shrink": True}}}
    )
    assert reaches(api, "big", "warm", "complete")["index"] == append(api, "big") != "big"
    assert count(api, "all") == 2


def test_policies_that_cannot_run_are_refused(api):
    for phases, problem in (
        ({"frozen": {}}, "phase [frozen] is not supported"),
        ({"cold": {"actions": {"searchable_snapshot": {"snapshot_repository": "r"}}}}, "invalid action"),
        ({"delete": {"actions": {"wait_for_snapshot": {"policy": "p"}}}}, "invalid action"),
        ({"warm": ROLLING}, "invalid action [rollover]"),
        ({"hot": {"actions": {"rollover": {}}}}, "At least one"),
        ({"hot": {"actions": {"rollover": {"max_size": "big"}}}}, "max_size"),
        ({"hot": {"actions": COMPACTING}}, "without an accompanying [rollover]"),
        ({"warm": {"actions": {"forcemerge": {"max_num_segments": 1, "index_codec": "x"}}}}, "index_codec"),
        ({"warm": {"actions": {"shrink": {}}}}, "either"),
        ({"warm": {"actions": {"allocate": {}}}}, "must set"),
        ({"warm": {"min_age": "soon"}}, "min_age"),
        ({"warm": {"min_age": "2d"}, "delete": {"min_age": "1d"}}, "before an earlier one"),
    ):
        status, _, reason = api.refusal("PUT", "/_ilm/policy/p", {"policy": {"phases": phases}})
        assert status == 400
        assert problem in reason
    assert list(api.ok("GET", "/_ilm/policy")) == ["logs", "metrics"]


def test_nodes_create_and_roll_a_stream_once_when_all_try_together(nodes):
    members = nodes.start(2) * 2
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(append, members))) == 1
        replies = pool.map(lambda api: api.ok("POST", f"/{LOGS}/_rollover", {"conditions": {"max_docs": 4}}), members)
        assert sum(reply["rolled_over"] for reply in replies) == 1
    assert [(len(backing(api)), count(api, LOGS)) for api in members] == [(2, 4)] * 4


def test_a_policy_carries_on_under_another_master(nodes):
    three = nodes.start(3)
    first = nodes.master
    api = next(member for member in three if member is not first)
    api.ok("PUT", "/_cluster/settings", HURRY)
    settings = {"number_of_shards": 4, "unassigned.node_left.delayed_timeout": "0s"}
    api.ok("PUT", "/_component_template/logs@custom", {"template": {"settings": settings}})
    put_policy(api, hot=ROLLING, warm={"min_age": "1d", "actions": WARM | COMPACTING})
    append(api)
    api.ok("GET", "/_cluster/health?wait_for_status=green&expand_wildcards=all")
    append(api)
    reaches(api, LOGS, "hot", "complete")
    api.ok("GET", "/_cluster/health?wait_for_status=green&expand_wildcards=all")

    first.stop()
    put_policy(api, hot=ROLLING, warm={"actions": WARM | COMPACTING})
    assert reaches(api, LOGS, "warm", "complete")["index"].startswith("shrink-")
    assert count(api, LOGS) == 2
    reply = api.ok("POST", f"/{LOGS}/_search", {"query": {"range": {"@timestamp": {"gte": "2024"}}}})
    assert (reply["_shards"]["total"], reply["_shards"]["skipped"], len(reply["hits"]["hits"])) == (5, 4, 2)


def test_a_deletion_that_has_waited_for_a_rollover_counts_the_age_anew(api):
    api.ok("PUT", "/_cluster/settings", HURRY)
    put_policy(api, delete={"min_age": "1d", "actions": {"delete": {}}})
    first = append(api)
    api.ok("POST", f"/{LOGS}/_rollover")
    second, aged = append(api), "index.lifecycle.origination_date"
    api.ok("PUT", f"/{second}/_settings", {aged: 0})
    reaches(api, second, "delete", "delete")
    api.ok("PUT", f"/{second}/_settings", {aged: None})
    api.ok("POST", f"/{LOGS}/_rollover")
    third = append(api)
    api.ok("POST", f"/{LOGS}/_rollover")
    for old in (first, third):  # two more rounds, which the second must survive
        api.ok("PUT", f"/{old}/_settings", {aged: 0})
        eventually(lambda old=old: old not in backing(api))
    assert backing(api)[0] == second
