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
