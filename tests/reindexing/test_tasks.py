from tests.cluster.nodes import eventually
from tests.reindexing.helpers import contents, fill, numbered

SLOWLY = "wait_for_completion=false&requests_per_second=0.0001&scroll_size=1"


def status_of(api, task):
    return api.ok("GET", f"/_tasks/{task}")["task"]["status"]


def test_a_job_is_listed_hurried_and_remembered_from_another_node(nodes):
    first, second = nodes.start(2)
    fill(first, "a", numbered(20), shards=2)
    _, started = first.call("POST", f"/a/_delete_by_query?q=*&slices=2&{SLOWLY}", headers={"x-opaque-id": "tidy"})
    task = started["task"]
    eventually(lambda: status_of(second, task)["deleted"] == 2)

    [(name, parent)] = second.ok("GET", "/_tasks?actions=*byquery&group_by=parents&detailed")["tasks"].items()
    assert (name, parent["description"]) == (task, "delete-by-query [a]")
    assert [child["status"]["slice_id"] for child in parent["children"]] == [0, 1]
    assert {child["headers"]["X-Opaque-Id"] for child in parent["children"]} == {"tidy"}
    assert len(second.ok("GET", f"/_tasks?parent_task_id={task}")["nodes"][first.node.id]["tasks"]) == 2
    assert second.ok("GET", "/_tasks?actions=*byquery&nodes=_local") == {"nodes": {}}
    assert second.ok("GET", "/_cat/tasks?actions=*byquery&h=node,x").split() == ["node-0", "tidy"] * 3
    assert second.refusal("GET", f"/_tasks/{task}?wait_for_completion&timeout=1ms")[1] == "timeout_exception"

    second.ok("POST", f"/_delete_by_query/{task}/_rethrottle?requests_per_second=-1")
    result = second.ok("GET", f"/_tasks/{task}?wait_for_completion&timeout=5m")
    assert result["completed"] and result["response"]["deleted"] == 20 and contents(second, "a") == {}
    second.ok("GET", "/_cluster/health/.tasks?wait_for_status=green&timeout=5m")
    first.stop()
    assert second.ok("GET", f"/_tasks/{task}") == result


def test_a_cancelled_job_says_how_far_it_got(api):
    fill(api, "a", numbered(20))
    task = api.ok("POST", f"/a/_delete_by_query?q=*&slices=2&{SLOWLY}")["task"]
    eventually(lambda: status_of(api, task)["deleted"] == 2)
    api.ok("POST", f"/_tasks/{task}/_cancel?wait_for_completion")
    response = api.ok("GET", f"/_tasks/{task}")["response"]
    assert (response["canceled"], response["deleted"], len(contents(api, "a"))) == ("by user request", 2, 18)
    [failure] = api.ok("POST", f"/_tasks/{task}/_cancel")["node_failures"]
    assert failure["caused_by"]["type"] == "resource_not_found_exception"


def test_results_outlast_a_restart_which_ends_the_jobs_under_way(api):
    fill(api, "a", numbered(3))
    failed = api.ok("POST", "/a/_update_by_query?wait_for_completion=false", {"script": "ctx._source.x.y = 1"})["task"]
    merged = api.ok("POST", "/a/_forcemerge?wait_for_completion=false")["task"]
    slow = api.ok("POST", f"/a/_update_by_query?{SLOWLY}")["task"]
    api.ok("GET", f"/_tasks/{failed}?wait_for_completion&timeout=5m")
    assert api.ok("GET", f"/_tasks/{merged}?wait_for_completion&timeout=5m")["response"]["_shards"]["failed"] == 0
    eventually(lambda: status_of(api, slow)["updated"])
    api.restart()
    assert api.ok("GET", f"/_tasks/{failed}")["error"]["type"] == "script_exception"
    assert api.ok("GET", f"/_tasks/{slow}")["response"]["canceled"] == "the node is stopping"
    assert list(api.ok("GET", "/_all")) == ["a"]
    assert api.refusal("GET", f"/_tasks/{api.node.id}:1")[0] == api.refusal("GET", "/_tasks/gone:1")[0] == 404


def test_a_label_comes_back_as_text(api):
    assert api.send("GET", "/nowhere", headers={"x-opaque-id": "a\tb"}).headers["X-Opaque-Id"] == "'a\\tb'"
