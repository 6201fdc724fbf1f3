"""Random mappings, documents, queries and sorts get the same answers from Tamis as from OpenSearch 2.19.1.

TAMIS_ORACLE_URL names the OpenSearch. For a longer run, set TAMIS_DIFFERENTIAL_SEEDS to the number of indices to try.
"""

import json
import os
import random
import uuid
from contextlib import closing

import pytest

from tests.differential.corpus import ANALYSIS, Field, random_document, random_fields
from tests.differential.peers import Peer, difference
from tests.differential.requests import RandomRequests

SEEDS = int(os.environ.get("TAMIS_DIFFERENTIAL_SEEDS", "6"))
REQUESTS_PER_INDEX = 200


@pytest.fixture(scope="module")
def oracle():
    url = os.environ.get("TAMIS_ORACLE_URL")
    if not url:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("TAMIS_ORACLE_URL does not name an OpenSearch 2.19.1 to compare with")
    with closing(Peer(url)) as peer:
        assert peer.call("GET", "/")["version"]["number"].startswith("2.19.1")
        yield peer


@pytest.fixture
def tamis(oracle, server):
    with closing(Peer(server.url)) as peer:
        yield peer


@pytest.fixture
def index(oracle, tamis):
    path = f"/query-differential-{uuid.uuid4().hex}"
    yield path
    for peer in (oracle, tamis):
        peer.call("DELETE", path)


def random_bulks(rng: random.Random, fields: list[Field], count: int, with_deletes: bool) -> list[list[dict]]:
    """Each becomes a segment."""
    ends = sorted({*rng.sample(range(1, count), 3), count})
    bulks = []
    for start, end in zip([0, *ends], ends, strict=False):
        lines = []
        for number in range(start, end):
            lines += [{"index": {"_id": str(number)}}, random_document(rng, fields)]
            if with_deletes and rng.random() < 0.2:
                earlier = {"_id": str(rng.randrange(number + 1))}
                lines += rng.choice([[{"delete": earlier}], [{"index": earlier}, random_document(rng, fields)]])
        bulks.append(lines)
    return bulks


def fill(peer: Peer, index: str, definition: dict, bulks: list[list[dict]], merge: bool) -> None:
    assert peer.call("PUT", index, definition).get("acknowledged")
    for lines in bulks:
        items = peer.call("POST", f"{index}/_bulk?refresh=true", lines)["items"]
        assert [outcome["error"] for item in items for outcome in item.values() if "error" in outcome] == []
    if merge:
        peer.call("POST", f"{index}/_forcemerge?max_num_segments=1")
        peer.call("POST", f"{index}/_refresh")


@pytest.mark.parametrize("seed", range(SEEDS))
def test_same_answers(oracle, tamis, index, seed):
    rng = random.Random(seed)
    shards = 3 if seed % 2 else 1
    with_deletes = seed % 3 == 2  # deleted documents count in scores until merged away, so only hits are compared
    count = rng.choices([30, 400, 1500, 9000], [3, 3, 3, 1])[0]
    fields = random_fields(rng)
    definition = {
        "settings": {"number_of_shards": shards, "number_of_replicas": 0, "analysis": ANALYSIS},
        "mappings": {"properties": {field.name: field.definition for field in fields}},
    }
    bulks, merge = random_bulks(rng, fields, count, with_deletes), rng.random() < 0.3
    for peer in (oracle, tamis):
        fill(peer, index, definition, bulks, merge)

    requests = RandomRequests(rng, fields, count)
    differences = []
    for _ in range(REQUESTS_PER_INDEX):
        search = {"query": requests.query(), "_source": False} | (
            {"sort": requests.sort()} if rng.random() < 0.3 else {}
        )
        page = {
            "from": rng.choice([0, 0, 0, 7]),
            "size": rng.choice([0, 1, 10, 10, 10, count]),
            "track_total_hits": rng.choice([True, False, 20]),
        }
        path = f"{index}/_search?search_type={rng.choice(['query_then_fetch', 'dfs_query_then_fetch'])}"
        everything = oracle.call("POST", path, search | {"size": count, "track_total_hits": True})
        answer = tamis.call("POST", path, search | page)
        if problem := difference(search | page, answer, everything, compare_scores=not with_deletes):
            differences.append(f"{path} {json.dumps(search | page, ensure_ascii=False)}\n    {problem}")
    shortest = "\n".join(sorted(differences, key=len)[:5])
    assert not differences, f"{len(differences)} differences on {json.dumps(definition)}, such as:\n{shortest}"
