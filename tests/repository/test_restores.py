"""Restores on one node."""

from tests.api.harness import Client
from tests.cluster.nodes import eventually
from tests.repository.library import answers, create, fill, register, restore, take


def test_a_restore_changes_names_settings_and_aliases_as_asked(api):
    create(api, "books-2024", refresh_interval="5s", priority=3)
    create(api, "other", 0)
    api.ok("PUT", "/books-2024/_alias/library")
    take(api, "first")
    body = {
        "indices": "books*",
        "rename_pattern": r"(\w+)-(?P<year>\d+)",
        "rename_replacement": "${year}-$1",
        "index_settings": {"refresh_interval": "9s"},
        "ignore_index_settings": ["index.prio*"],
    }
    assert restore(api, "first", **body)["indices"] == ["2024-books"]
    settings = api.ok("GET", "/2024-books/_settings")["2024-books"]["settings"]["index"]
    assert (settings["refresh_interval"], "priority" in settings) == ("9s", False)
    restore(api, "first", "-bare", indices="books-2024", include_aliases=False)
    assert api.ok("GET", "/_alias/library").keys() == {"books-2024", "2024-books"}

    (shard,) = api.ok("GET", "/2024-books/_recovery")["2024-books"]["shards"]
    assert (shard["type"], shard["stage"], shard["index"]["size"]["percent"]) == ("SNAPSHOT", "DONE", "100.0%")
    assert shard["source"].items() >= {"repository": "backups", "snapshot": "first", "index": "books-2024"}.items()
    assert api.ok("GET", "/_cat/recovery/2024-books?h=type,rep,snap").split() == ["snapshot", "backups", "first"]
    written = api.ok("PUT", "/2024-books/_doc/3", {"text": "new"})
    assert (written["_version"], written["_seq_no"]) == (2, 50)

    for body, expected in [
        ({}, "an open index with same name already exists"),
        ({"indices": "nope"}, "no such index [nope]"),
        ({"rename_pattern": ".+", "rename_replacement": "x"}, "renamed into the same index"),
        ({"rename_pattern": ".+", "rename_replacement": "X"}, "must be lowercase"),
        ({"rename_pattern": "(", "rename_replacement": "x"}, "cannot rename"),
        ({"rename_pattern": "o", "rename_replacement": "$1"}, "cannot rename"),
        ({"rename_pattern": "o", "rename_replacement": "${a}"}, "cannot rename"),
        ({"index_settings": {"number_of_shards": 2}}, "cannot modify setting [index.number_of_shards]"),
        ({"ignore_index_settings": "index.uuid"}, "cannot remove setting [index.uuid]"),
    ]:
        assert expected in api.refusal("POST", "/_snapshot/backups/first/_restore", body)[2]


def test_a_restore_replaces_a_closed_index(api):
    create(api, "books")
    expected = answers(api, "books")
    take(api, "first")
    fill(api, "books", range(40, 60), seed=1)
    api.ok("POST", "/books/_close")
    take(api, "closed")
    restore(api, "first")
    assert answers(api, "books") == expected
    restore(api, "closed", "-later")
    assert len(answers(api, "books-later")) == 60


def test_another_cluster_restores_indices_and_global_state(api, tmp_path):
    create(api, "books")
    api.ok("PUT", "/_scripts/kept", {"script": {"lang": "painless", "source": "1"}})
    api.ok("PUT", "/_index_template/kept", {"index_patterns": ["k*"]})
    api.ok("PUT", "/_cluster/settings", {"persistent": {"search.max_keep_alive": "1h"}})
    take(api, "whole")
    take(api, "bare", include_global_state=False)

    other = Client(tmp_path / "other", {"path.repo": tmp_path / "repo"})
    try:
        register(other, readonly=True)
        identity = other.ok("GET", "/")["cluster_uuid"]
        other.ok("PUT", "/_index_template/dropped", {"index_patterns": ["d*"]})
        other.ok("PUT", "/_template/legacy", {"index_patterns": ["l*"]})
        refusal = other.refusal("POST", "/_snapshot/backups/bare/_restore", {"include_global_state": True})
        assert "created without global state" in refusal[2]
        restore(other, "whole", "-only")
        assert other.call("GET", "/_scripts/kept")[0] == 404

        restore(other, "whole", include_global_state=True)
        assert answers(other, "books") == answers(api, "books")
        assert other.ok("GET", "/_scripts/kept")["found"]
        assert [each["name"] for each in other.ok("GET", "/_index_template")["index_templates"]] == ["kept"]
        assert other.ok("GET", "/_template").keys() == {"legacy"}
        assert other.ok("GET", "/_cluster/settings")["persistent"] == {"search": {"max_keep_alive": "1h"}}
        assert other.ok("GET", "/")["cluster_uuid"] == identity
        assert other.ok("GET", "/_snapshot")["backups"]["settings"]["readonly"] == "true"
    finally:
        other.close()


def test_damage_to_any_file_fails_the_restore_and_names_the_file(api, tmp_path):
    create(api, "books")
    api.ok("POST", "/books/_refresh")
    api.ok("DELETE", "/books/_doc/1")
    take(api, "first")
    expected = answers(api, "books")
    api.ok("DELETE", "/books")
    files = [path for path in (tmp_path / "repo").rglob("*") if path.is_file()]
    assert len(files) == 4  # the catalog, the contents, a segment and its deletions
    for path in files:
        sound = path.read_bytes()
        for damaged in (sound[:-1] + bytes([sound[-1] ^ 1]), sound[:-1], None):
            path.unlink() if damaged is None else path.write_bytes(damaged)
            code, _, reason = api.refusal("POST", "/_snapshot/backups/first/_restore?wait_for_completion")
            assert code == 500 and "is damaged" in reason and (path.name in reason or "catalog" in reason)
            assert api.call("GET", "/books/_count")[0] in (404, 503)
            api.ok("DELETE", "/books?ignore_unavailable")
        path.write_bytes(sound)
    restore(api, "first")
    assert answers(api, "books") == expected


def test_a_running_restore_guards_its_snapshot_outlives_a_restart_and_ends_with_its_index(api):
    create(api, "books")
    take(api, "first")
    api.ok("DELETE", "/books")
    register(api, max_restore_bytes_per_sec="1b")
    assert api.ok("POST", "/_snapshot/backups/first/_restore") == {"accepted": True}
    api.restart()
    eventually(lambda: api.ok("GET", "/_cat/recovery?active_only&h=stage").split() == ["index"])
    assert api.refusal("DELETE", "/_snapshot/backups/first")[:2] == (503, "concurrent_snapshot_execution_exception")
    assert api.refusal("DELETE", "/_snapshot/backups")[0] == 409
    api.ok("DELETE", "/books")
    api.ok("DELETE", "/_snapshot/backups/first")


def test_a_restore_that_no_node_may_hold_says_so(api):
    create(api, "books", 1)
    take(api, "first")
    api.ok("DELETE", "/books")
    body = {"index_settings": {"routing.allocation.require._name": "nobody"}}
    assert (
        "no node may hold it" in api.refusal("POST", "/_snapshot/backups/first/_restore?wait_for_completion", body)[2]
    )
