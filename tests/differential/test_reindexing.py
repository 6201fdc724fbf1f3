"""Reindexing from the oracle, and the replies of the same jobs on both servers."""

import os
from contextlib import closing

from tests.api.harness import Client
from tests.differential.peers import fill

LINES = [line for n in range(40) for line in ({"index": {"_id": str(n), "routing": f"r{n % 3}"}}, {"n": n})]
DEFINITION = {"settings": {"number_of_shards": 2, "number_of_replicas": 0}}


def documents(call, index):
    hits = call("POST", f"{index}/_search?size=100&version=true")["hits"]["hits"]
    return {hit["_id"]: (hit["_source"], hit.get("_routing"), hit["_version"]) for hit in hits}


def test_an_index_is_pulled_from_the_oracle(oracle, index, tmp_path):
    fill(oracle, index, DEFINITION, [LINES, LINES[:10]], merge=False)
    url = os.environ["TAMIS_ORACLE_URL"]
    source = {"remote": {"host": url}, "index": index[1:], "size": 7}
    with closing(Client(tmp_path, {"reindex.remote.whitelist": url.partition("//")[2]})) as api:
        api.ok("POST", "/_reindex?refresh", {"source": source, "dest": {"index": "b", "version_type": "external"}})
        assert documents(api.ok, "/b") == documents(oracle.call, index)


def test_jobs_answer_alike(oracle, tamis, index):
    script = "if (ctx._source.n % 3 == 0) {ctx.op = 'noop'} else if (ctx._source.n > 30) {ctx.op = 'delete'}"
    for peer in (oracle, tamis):
        fill(peer, index, DEFINITION, [LINES], merge=False)
    for target, body in [
        ("_update_by_query?refresh&scroll_size=9", {"script": script}),
        ("_update_by_query?refresh&routing=r1", {}),
        ("_delete_by_query?refresh&max_docs=5&sort=n:desc", {"query": {"range": {"n": {"lt": 20}}}}),
    ]:
        expected, given = (peer.call("POST", f"{index}/{target}", body) | {"took": 0} for peer in (oracle, tamis))
        assert given == expected
        assert documents(tamis.call, index) == documents(oracle.call, index)
