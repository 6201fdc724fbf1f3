"""Closed indices, and the blocks of indices and of the cluster."""

from concurrent.futures import ThreadPoolExecutor
from threading import Semaphore

import pytest

REQUESTS = {
    "read": ("GET", "/books/_search", None),
    "get": ("GET", "/books/_doc/1", None),
    "write": ("PUT", "/books/_doc/1", {}),
    "show": ("GET", "/books/_mapping", None),
    "change": ("PUT", "/books/_alias/other", None),
    "delete": ("DELETE", "/books", None),
}


def refused(api):
    return {name for name, request in REQUESTS.items() if api.call(*request)[0] in (400, 403, 429)}


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        (("POST", "/books/_close"), {"read", "get", "write"}),
        (("PUT", "/books/_block/read"), {"read", "get"}),
        (("PUT", "/books/_block/write"), {"write"}),
        (("PUT", "/books/_block/read_only"), {"write", "change", "delete"}),
        (("PUT", "/books/_block/metadata"), {"show", "change", "delete"}),
        (
            ("PUT", "/_cluster/settings", {"transient": {"cluster.blocks.read_only": True}}),
            {"write", "change", "delete"},
        ),
        (
            ("PUT", "/_cluster/settings", {"transient": {"cluster.blocks.read_only_allow_delete": True}}),
            {"write", "change"},
        ),
    ],
)
def test_each_block_refuses_its_own_requests(api, block, expected):
    api.ok("PUT", "/books/_doc/1", {})
    api.ok(*block)
    assert api.ok("GET", "/_cluster/state/blocks")["blocks"]
    assert refused(api) == expected


def test_new_fields_and_force_merges_count_as_changes_to_the_index(api):
    api.ok("PUT", "/books/_doc/1", {"known": 1})
    for block, merge_status in (("write", 200), ("read_only", 403), ("metadata", 403)):
        api.ok("PUT", "/books/_settings", {"blocks.write": None, "blocks.read_only": None, f"blocks.{block}": True})
        statuses = [api.call("POST", f"/books/{chore}")[0] for chore in ("_refresh", "_flush", "_forcemerge")]
        assert statuses == [200, 200, merge_status]
    api.ok("PUT", "/books/_doc/2", {"known": 2})
    assert api.refusal("PUT", "/books/_doc/3", {"new": 1})[:2] == (403, "cluster_block_exception")


def test_a_merge_compresses_anew_after_the_codec_has_changed(api):
    def fill(name, codec):
        api.ok("PUT", f"/{name}", {"settings": {"codec": codec}, "mappings": {"enabled": False}})
        for part in (range(300), range(300, 600)):
            lines = [line for n in part for line in ({"index": {"_id": str(n)}}, {"n": [n * k for k in range(200)]})]
            api.ok("POST", f"/{name}/_bulk?refresh", lines)

    def size(name):
        api.ok("POST", f"/{name}/_forcemerge?max_num_segments=1")
        assert api.ok("GET", f"/{name}/_source/599")["n"][2] == 1198
        [segment] = api.ok("GET", f"/_cat/segments/{name}?format=json&bytes=b")
        return int(segment["size"])

    for name, codec in (("fast", "default"), ("small", "best_compression"), ("changed", "default")):
        fill(name, codec)
    assert "non dynamic" in api.refusal("PUT", "/changed/_settings", {"codec": "best_compression"})[2]
    api.ok("PUT", "/changed/_settings?reopen=true", {"codec": "best_compression"})
    assert size("changed") == pytest.approx(size("small"), rel=0.001)
    assert size("small") < 0.99 * size("fast")


def test_blocks_can_be_lifted(api):
    api.ok("PUT", "/books/_doc/1", {})
    api.ok("PUT", "/books/_block/metadata")
    api.ok("PUT", "/_cluster/settings", {"persistent": {"cluster.blocks.read_only": True}})
    assert api.refusal("PUT", "/other")[0] == 403
    api.ok("PUT", "/_cluster/settings", {"persistent": {"cluster.blocks.read_only": None}})
    api.ok("DELETE", "/books/_block/metadata")
    assert refused(api) == set()


def test_analyzers_change_while_closed_and_the_documents_stay(api):
    def analysis(tokenizer):
        return {"analysis": {"analyzer": {"own": {"tokenizer": tokenizer}}}}

    mappings = {"properties": {"title": {"type": "text", "analyzer": "own"}}}
    api.ok("PUT", "/books", {"settings": analysis("keyword"), "mappings": mappings})
    api.ok("PUT", "/books/_doc/1", {"title": "Moby Dick"})
    assert "non dynamic" in api.refusal("PUT", "/books/_settings", analysis("whitespace"))[2]
    api.ok("POST", "/books/_close")
    api.restart()
    assert api.ok("GET", "/_cat/indices?h=status") == "close\n"
    assert api.ok("GET", "/_search")["_shards"]["total"] == 0
    for bad in (analysis("nonsense"), {"analysis.*": None}, {"number_of_shards": 2}, {"sort.field": "title"}):
        assert api.refusal("PUT", "/books/_settings", bad)[0] == 400
    api.ok("PUT", "/books/_settings", analysis("whitespace"))
    api.ok("POST", "/books/_open")
    api.ok("PUT", "/books/_doc/2?refresh", {"title": "Moby Dick"})
    assert [api.ok("GET", f"/books/_count?q={query}")["count"] for query in ("*", "title:Dick")] == [2, 1]
    api.ok("PUT", "/books/_settings?reopen", analysis("keyword"))
    assert (
        api.ok("POST", "/books/_search", {"query": {"match": {"title": "Moby Dick"}}})["hits"]["hits"][0]["_id"] == "1"
    )


def test_nothing_is_written_after_a_write_block_is_acknowledged(api):
    api.ok("PUT", "/books", {"settings": {"number_of_shards": 2}})
    progress = Semaphore(0)

    def write_until_blocked():
        written = 0
        while api.call("POST", "/books/_doc", {})[0] == 201:
            written += 1
            progress.release()
        return written

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write_until_blocked) for _ in range(4)]
        assert all(progress.acquire(timeout=60) for _ in range(10))
        api.ok("PUT", "/books/_block/write")
        assert api.ok("GET", "/books/_count")["count"] == sum(writer.result() for writer in writers)
