"""The cluster's screen."""

import re

from playwright.sync_api import expect

from tests.ui.app import eventually, fill


def test_three_nodes_lose_one(visit, nodes):
    first, _, last = nodes.serve(3)
    app = visit(first.url)
    app.api.call("GET", "/_cluster/health?wait_for_nodes=3&timeout=4m")
    fill(
        app.api, "spread", [{"n": n} for n in range(9)], {"settings": {"number_of_shards": 2, "number_of_replicas": 2}}
    )
    app.api.call("GET", "/_cluster/health?wait_for_status=green&timeout=4m")
    health, shards = app.field("Health"), app.part("Shards")
    app.refusals += [500, 503]  # of a poll that meets the node's end
    app.page.clock.install()
    app.open("cluster")
    expect(health).to_contain_text("greenNodes3Active shards6")
    expect(app.part("Nodes").get_by_text("elected master")).to_have_count(1)
    expect(shards.locator("th")).to_have_text(["Index", "node-0", "node-1", "node-2"])
    expect(app.part("Thread pools")).to_contain_text("node-2")

    last.kill()
    app.api.call("GET", "/_cluster/health?wait_for_nodes=2&timeout=4m")
    app.page.clock.fast_forward(2000)
    expect(health).to_contain_text("yellowNodes2Active shards4Recovering0Unassigned2")
    expect(shards.locator("th")).to_have_text(["Index", "node-0", "node-1", "Unassigned"])
    app.click("Replica 0 of spread: unassigned")
    expect(app.dialog).to_contain_text(re.compile("its node left.*already allocated to this node"))
    app.open("discover", index="spread")
    app.expect_hits(9)


def test_rates_are_measured_and_a_task_is_stopped(app):
    copying = {"source": {"index": "logs", "size": 1}, "dest": {"index": "copied"}}
    task = app.api.call("POST", "/_reindex?wait_for_completion=false&requests_per_second=0.001", copying)["task"]
    app.page.clock.install()
    app.open("cluster")
    app.click("Cancel", app.part("Tasks"))
    app.click("Stop it")
    assert "canceled" in app.api.call("GET", f"/_tasks/{task}?wait_for_completion=true&timeout=4m")["response"]
    app.page.clock.fast_forward(2000)
    expect(app.part("Searching")).to_contain_text("shard queries a second")
    expect(app.part("Tasks")).to_contain_text("Nothing is running")


def test_a_recovery_shows_while_it_runs(app):
    settings = {"location": "slow", "max_restore_bytes_per_sec": "1b"}
    app.api.call("PUT", "/_snapshot/slow", {"type": "fs", "settings": settings})
    app.api.call("PUT", "/_snapshot/slow/first?wait_for_completion=true", {"indices": "logs"})
    app.api.call("POST", "/_snapshot/slow/first/_restore", {"rename_pattern": "logs", "rename_replacement": "restored"})
    app.open("cluster")
    expect(app.button("Primary 0 of restored: initializing")).to_be_visible()
    expect(app.page.get_by_role("row", name="restored [0] disk or snapshot")).to_contain_text("%")
    app.api.call("DELETE", "/restored")
    eventually(lambda: not app.api.call("GET", "/_cat/recovery?active_only=true&format=json"))
    app.api.call("DELETE", "/_snapshot/slow")
