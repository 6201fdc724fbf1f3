"""Snapshots in a cluster, and nodes that stop or die in the middle of one."""

import json

import urllib3

from tests.api.harness import Client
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
from tests.servers import Server


class Remote:
    """As much of the in-process client as these tests use, for a real server."""

    def __init__(self, server):
        self._server = server

    def ok(self, method, target, body=None):
        lines = body if isinstance(body, list) else [body] if body else []
        data = "".join(json.dumps(line) + "\n" for line in lines)
        options = {"headers": {"content-type": "application/json"}, "timeout": 300, "retries": False}
        reply = urllib3.request(method, self._server.url + target, body=data, **options)
        assert reply.status in (200, 201), reply.data
        return reply.json()


def test_a_killed_node_leaves_the_repository_sound(tmp_path):
    settings = {"path.repo": tmp_path / "repo"}
    with Server(tmp_path / "data", settings) as server:
        doomed = Remote(server)
        register(doomed)
        register(doomed, "slow", chunk_size="1kb", max_snapshot_bytes_per_sec="2kb")
        create(doomed, "books")
        take(doomed, "before")
        expected = answers(doomed, "books")
        fill(doomed, "books", range(50, 8000))
        start_slowly(doomed, "cut", "slow")
        eventually(lambda: status(doomed, "cut", "slow")["stats"]["processed"]["size_in_bytes"])
        server.kill()

    api = Client(tmp_path / "data", settings)
    try:
        assert states(api) == {"before": "SUCCESS", "cut": "FAILED"}
        assert api.ok("POST", "/_snapshot/backups/_cleanup")["results"]["deleted_blobs"] > 0
        assert take(api, "after")["state"] == "SUCCESS"
        api.ok("DELETE", "/books")
        api.ok("DELETE", "/_snapshot/slow/cut")
        restore(api, "before")
        restore(api, "after", "-after")
        assert (answers(api, "books"), api.ok("GET", "/books-after/_count")["count"]) == (expected, 8000)
    finally:
        api.close()


def test_a_cluster_snapshots_and_restores_through_failovers(nodes, tmp_path):
    mounted = {"path.repo": tmp_path / "repo"}
    master = nodes.add(mounted | {"node.roles": "master"})
    data = nodes.start(2, mounted)
    api = nodes.add({"node.roles": ""})  # mounts nothing
    register(api)
    register(api, "slow", **SLOW)
    assert len(api.ok("POST", "/_snapshot/backups/_verify")["nodes"]) == 3
    create(api, "books", 100, number_of_shards=2, number_of_replicas=1)
    api.ok("GET", "/_cluster/health?wait_for_status=green")
    with write_load(api, "books", first=100) as acknowledged:
        before = set(map(str, acknowledged))
        take(api, "busy")
    restore(api, "busy", "-again")
    api.ok("GET", "/_cluster/health?wait_for_status=green")
    on_each = [answers(api, "books-again", f"_only_nodes:{member.node.name}") for member in data]
    assert on_each[0] == on_each[1] and on_each[0].keys() >= before

    # A primary stops, and the next one goes on. The master stops, and the next one calls the snapshot failed.
    fill(api, "books", range(6000, 6020))
    start_slowly(api, "cut", "slow", indices="books")

    def copiers():
        return {shard.get("node") for shard in status(api, "cut", "slow")["indices"]["books"]["shards"].values()}

    leaving, staying = sorted(data, key=lambda member: member.node.id not in eventually(copiers))
    leaving.stop()
    eventually(lambda: copiers() == {staying.node.id})
    master.stop()
    eventually(lambda: api.state.master == staying.node.id and not api.state.snapshots)
    assert states(api) == {"busy": "SUCCESS", "cut": "FAILED"}
    eventually(lambda: not staying.node.snapshots.uploads)
    take(api, "after", indices="books")
    restore(api, "after", "-after")
    assert answers(api, "books-after") == answers(api, "books")


def test_nodes_that_do_not_share_the_folder_fail_verification(nodes, tmp_path):
    first = nodes.add({"path.repo": tmp_path / "one"})
    nodes.add({"path.repo": tmp_path / "other"}, name="apart")
    _, reply = first.call("PUT", "/_snapshot/backups", {"type": "fs", "settings": {"location": "backups"}})
    assert reply["error"]["type"] == "repository_verification_exception"
    assert "node [apart]: it does not see" in reply["error"]["reason"]
    assert first.ok("GET", "/_snapshot") == {}
