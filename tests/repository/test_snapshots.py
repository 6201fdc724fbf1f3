"""Taking, listing, cloning and deleting snapshots on one node."""

import json
import logging

import pytest

from tests.cluster.nodes import eventually
from tests.repository.library import (
    SLOW,
    answers,
    create,
    fill,
    register,
    restore,
    start_slowly,
    states,
    status,
    take,
    write_load,
)
from tests.repository.s3 import ACCESS_KEY, SECRET_KEY


def stored(tmp_path):
    return {path.name for path in (tmp_path / "repo/backups/data").iterdir()}


@pytest.mark.parametrize("kind", ["fs", "s3"])
def test_a_snapshot_under_load_holds_every_earlier_write(api, request, kind):
    register(api, kind=kind, chunk_size="4kb", **request.getfixturevalue("s3").new_bucket() if kind == "s3" else {})
    create(api, "books", 200, number_of_shards=2)
    with write_load(api, "books", first=200) as acknowledged:
        before = {str(number) for number in [*range(200), *acknowledged]}
        assert take(api, "busy")["state"] == "SUCCESS"
    api.ok("POST", "/books/_forcemerge?max_num_segments=1")
    api.ok("DELETE", "/books/_doc/7")
    take(api, "still")
    expected = answers(api, "books")

    assert restore(api, "busy", "-busy")["shards"] == {"total": 2, "failed": 0, "successful": 2}
    assert answers(api, "books-busy").keys() >= before
    api.ok("DELETE", "/_snapshot/backups/busy")
    restore(api, "still", "-still")
    assert answers(api, "books-still") == expected
    api.restart()
    assert answers(api, "books-still") == expected


def test_a_snapshot_copies_only_what_is_new_and_a_delete_keeps_what_is_shared(api, tmp_path):
    create(api, "books")
    take(api, "first")
    after_first = stored(tmp_path)
    second = take(api, "second")
    assert stored(tmp_path) - after_first == {f"{second['uuid']}.contents"}
    assert status(api, "second")["stats"]["incremental"] == {"file_count": 0, "size_in_bytes": 0}

    api.ok("DELETE", "/books/_doc/1")
    take(api, "third")
    stats = status(api, "third")["indices"]["books"]["shards"]["0"]["stats"]
    assert (stats["incremental"]["file_count"], stats["total"]["file_count"]) == (1, 2)

    api.ok("PUT", "/_snapshot/backups/third/_clone/copy", {"indices": "b*"})
    api.ok("DELETE", "/_snapshot/backups/*,-copy")
    assert states(api) == {"copy": "SUCCESS"}
    restore(api, "copy", "-again")
    assert answers(api, "books-again") == answers(api, "books")
    api.ok("DELETE", "/_snapshot/backups/copy?wait_for_completion=false")
    eventually(lambda: not stored(tmp_path))


def test_what_the_repository_has_lost_is_copied_again(api, tmp_path):
    create(api, "books")
    take(api, "first")
    (chunk,) = (name for name in stored(tmp_path) if not name.endswith("contents"))
    (tmp_path / "repo/backups/data" / chunk).unlink()
    take(api, "second")
    restore(api, "second", "-again")
    assert answers(api, "books-again") == answers(api, "books")


def test_a_damaged_segment_is_not_backed_up(api):
    create(api, "books")
    api.stop()
    (segment,) = api.path.rglob("*.seg")
    with segment.open("r+b") as file:
        file.write(bytes(byte ^ 1 for byte in segment.read_bytes()[:200]))
    api.start()
    snapshot = take(api, "first", partial=True)
    assert (snapshot["state"], snapshot["shards"]["failed"]) == ("PARTIAL", 1)


def test_a_running_snapshot_keeps_what_it_needs_until_it_is_aborted(api, tmp_path):
    register(api, "slow", **SLOW)
    create(api, "books")
    take(api, "base")
    shared = stored(tmp_path)
    fill(api, "books", [100])
    start_slowly(api, "running", "slow")

    (current,) = api.ok("GET", "/_snapshot/_all/_current")["snapshots"]
    assert (current["snapshot"], current["state"]) == ("running", "IN_PROGRESS")
    (running,) = api.ok("GET", "/_snapshot/_status")["snapshots"]
    assert (running["state"], running["shards_stats"]["started"]) == ("STARTED", 1)
    assert api.refusal("DELETE", "/books")[:2] == (400, "snapshot_in_progress_exception")
    assert api.refusal("DELETE", "/_snapshot/slow")[:2] == (409, "repository_conflict_exception")
    assert "unsupported snapshot state" in api.refusal("POST", "/_snapshot/slow/running/_restore")[2]
    api.ok("DELETE", "/_snapshot/backups/base")
    assert api.ok("POST", "/_snapshot/backups/_cleanup")["results"] == {"deleted_bytes": 0, "deleted_blobs": 0}
    assert stored(tmp_path) == shared

    api.ok("DELETE", "/_snapshot/slow/running")
    assert (states(api), stored(tmp_path)) == ({}, set())
    api.ok("DELETE", "/books")
    api.ok("DELETE", "/_snapshot/slow")


def test_shards_without_a_primary_need_partial(api, monkeypatch):
    monkeypatch.setattr("tamis.node.dispatch.NEW_INDEX_SECONDS", 0)
    create(api, "books")
    api.ok("PUT", "/lost?wait_for_active_shards=0", {"settings": {"routing.allocation.require._name": "nobody"}})
    assert "don't have primary shards [lost]" in api.refusal("PUT", "/_snapshot/backups/whole")[2]
    snapshot = take(api, "some", partial=True)
    assert (snapshot["state"], [failure["index"] for failure in snapshot["failures"]]) == ("PARTIAL", ["lost"])
    assert status(api, "some")["indices"]["lost"]["shards"]["0"]["stage"] == "FAILURE"
    assert "wasn't fully snapshotted" in api.refusal("POST", "/_snapshot/backups/some/_restore")[2]
    assert "not successful" in api.refusal("PUT", "/_snapshot/backups/some/_clone/other", {"indices": "*"})[2]
    restored = restore(api, "some", "-again", partial=True, ignore_index_settings="index.routing.*")
    assert restored["shards"] == {"total": 2, "failed": 1, "successful": 1}
    assert (len(answers(api, "books-again")), answers(api, "lost-again")) == (50, {})


def test_listing(api):
    create(api, "books", 1)
    create(api, "films", 0)
    take(api, "b", metadata={"policy": "nightly", "by": ["me"]})
    take(api, "c", indices="books", include_global_state=False)
    take(api, "%3Ca-%7Bnow%7B'x'%7D%7D%3E", indices=["*", "-books"])

    def names(query, pattern="_all"):
        return [each["snapshot"] for each in api.ok("GET", f"/_snapshot/backups/{pattern}?{query}")["snapshots"]]

    assert names("") == ["b", "c", "a-x"]
    assert names("sort=index_count&order=desc") == ["b", "c", "a-x"]
    assert names("sort=name&from_sort_value=b") == names("sort=name&offset=1") == ["b", "c"]
    assert (names("slm_policy_filter=n*"), names("slm_policy_filter=_none")) == (["b"], ["c", "a-x"])
    assert (names("ignore_unavailable", "c,nope"), names("state=failed"), names("", "_current")) == (["c"], [], [])
    page = api.ok("GET", "/_snapshot/backups/*?sort=name&size=2")
    assert (page["total"], page["remaining"], names(f"sort=name&after={page['next']}")) == (3, 1, ["c"])
    (found,) = api.ok("GET", "/_snapshot/backups/b?index_details&index_names=false")["snapshots"]
    assert (found["metadata"]["by"], "indices" in found) == (["me"], False)
    assert found["index_details"]["films"] == {"shard_count": 1, "size_in_bytes": 0, "max_segments_per_shard": 0}
    assert api.ok("GET", "/_cat/snapshots?h=id,status,indices&s=id").split() == [
        *("a-x", "SUCCESS", "1", "b", "SUCCESS", "2", "c", "SUCCESS", "1")
    ]


def test_refusals(api):
    register(api, "mirror", readonly=True)
    register(api, "small", max_number_of_snapshots=1)
    take(api, "first")

    def repository(kind="fs", **settings):
        return "PUT", "/_snapshot/new", {"type": kind, "settings": settings}

    for request, expected in [
        (("PUT", "/_snapshot/backups/first"), "400 snapshot_name_already_in_use_exception"),
        (("PUT", "/_snapshot/backups/Upper"), "must be lowercase"),
        (("PUT", "/_snapshot/nope/x"), "404 repository_missing_exception"),
        (("PUT", "/_snapshot/backups/x", {"indices": "nope"}), "404 index_not_found_exception"),
        (("PUT", "/_snapshot/backups/x", {"indexes": "*"}), "unknown field"),
        (("PUT", "/_snapshot/backups/x", {"metadata": {"a": "b" * 2000}}), "smaller than 1024 bytes"),
        (("PUT", "/_snapshot/backups/x", {"feature_states": ["security"]}), "no feature states"),
        (("PUT", "/_snapshot/mirror/x"), "readonly"),
        (("PUT", "/_snapshot/small/x"), "the limit is [1]"),
        (("DELETE", "/_snapshot/mirror/first"), "readonly"),
        (("DELETE", "/_snapshot/backups/first,nope"), "404 snapshot_missing_exception"),
        (("GET", "/_snapshot/backups/*?after=junk"), "invalid ?after"),
        (("PUT", "/_snapshot/backups/nope/_clone/x", {"indices": "*"}), "404 snapshot_missing_exception"),
        (repository(), "missing location"),
        (repository(location="../out"), "path.repo"),
        (repository(location="x", chunk_size="1b"), ">= 1kb"),
        (repository(location="x", read_only=True), "did you mean [readonly]"),
        (repository("tape"), "type [tape] does not exist"),
        (repository("s3", bucket="b"), "[endpoint] must look like"),
        (repository("s3", bucket="b", endpoint="127.0.0.1:99999", access_key="a", secret_key="s"), "port"),
    ]:
        assert expected in " ".join(map(str, api.refusal(*request))), request
    assert states(api, "mirror") == {"first": "SUCCESS"}
    assert not api.node.cluster.state.snapshots


def test_secrets_are_never_shown(api, s3, caplog):
    caplog.set_level(logging.DEBUG, "tamis")
    register(api, kind="s3", **s3.new_bucket())
    take(api, "first")
    targets = ("/_snapshot", "/_cluster/state", "/_cluster/settings?include_defaults", "/_nodes", "/_snapshot/*/*")
    shown = json.dumps([api.ok("GET", target) for target in targets]) + caplog.text
    assert s3.url in shown and ACCESS_KEY not in shown and SECRET_KEY not in shown


def test_a_restored_index_follows_its_synonym_set_or_else_keeps_its_rules(api):
    def put_rule(rule):
        api.ok("PUT", "/_synonyms/words", {"synonyms_set": [{"synonyms": rule}]})

    def known(index):
        return [word for word in ("auto", "motor") if api.ok("GET", f"/{index}/_count?q=text:{word}")["count"]]

    put_rule("car, auto")
    analysis = {
        "filter": {"words": {"type": "synonym_graph", "synonyms_set": "words", "updateable": True}},
        "analyzer": {"default_search": {"tokenizer": "standard", "filter": ["words"]}},
    }
    api.ok("PUT", "/cars", {"settings": {"analysis": analysis}})
    api.ok("PUT", "/cars/_doc/1?refresh", {"text": "car"})
    take(api, "old")
    put_rule("car, motor")
    restore(api, "old", "-copy")
    assert known("cars-copy") == ["motor"]
    api.ok("POST", "/_snapshot/backups/old/_restore", {"indices": "-*", "include_global_state": True})
    assert known("cars") == known("cars-copy") == ["auto"]

    api.ok("DELETE", "/cars,cars-copy")
    api.ok("DELETE", "/_synonyms/words")
    restore(api, "old", "-alone")
    api.ok("POST", "/cars-alone/_reload_search_analyzers")
    assert known("cars-alone") == ["auto"]
