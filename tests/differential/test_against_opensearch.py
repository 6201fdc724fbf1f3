"""Random mappings, documents, queries and sorts get the same answers from Tamis as from OpenSearch 2.19.1."""

import json
import random
import re

import pytest

from tests.differential.all_requests import NESTED, PLACE, AllRequests
from tests.differential.corpus import ANALYSIS, Field, random_document, random_fields, random_point
from tests.differential.peers import SEEDS, difference, fill

REQUESTS_PER_INDEX = 200
# docs/testing.md says why these are compared only in part.
KEEPS_BEST_TERMS = re.compile(r"fuzz|top_terms|\w~")
BLENDS_STATISTICS = re.compile(r"fuzz|blended|\w~")
KNOWN_REFUSALS = re.compile("too_complex_to_determinize|got -Infinity")
SIMPLE_KINDS = {"fuzzy", "match", "multi_match", "match_bool_prefix", "prefix", "wildcard", "regexp"}


def whole_document(rng: random.Random, fields: list[Field]) -> dict:
    parts = [random_document(rng, fields) for _ in range(rng.choice([0, 0, 0, 1, 3]))]
    places = [random_point(rng) for _ in range(rng.choice([0, 1, 1, 2]))]
    return random_document(rng, fields) | {NESTED: parts, PLACE: places}


def random_bulks(rng: random.Random, fields: list[Field], count: int, with_deletes: bool) -> list[list[dict]]:
    """Each becomes a segment."""
    ends = sorted({*rng.sample(range(1, count), 3), count})
    bulks = []
    for start, end in zip([0, *ends], ends, strict=False):
        lines = []
        for number in range(start, end):
            lines += [{"index": {"_id": str(number)}}, whole_document(rng, fields)]
            if with_deletes and rng.random() < 0.2:
                earlier = {"_id": str(rng.randrange(number + 1))}
                lines += rng.choice([[{"delete": earlier}], [{"index": earlier}, whole_document(rng, fields)]])
        bulks.append(lines)
    return bulks


@pytest.mark.parametrize("seed", range(SEEDS))
def test_same_answers(oracle, tamis, index, seed):
    rng = random.Random(seed)
    shards = 3 if seed % 2 else 1
    with_deletes = seed % 3 == 2  # deleted documents count in scores until merged away, so only hits are compared
    count = rng.choices([30, 200, 1000, 9000], [20, 20, 6, 1])[0]
    fields = random_fields(rng)
    properties = {field.name: field.definition for field in fields}
    others = {NESTED: {"type": "nested", "properties": properties}, PLACE: {"type": "geo_point"}}
    definition = {
        "settings": {"number_of_shards": shards, "number_of_replicas": 0, "analysis": ANALYSIS},
        "mappings": {"properties": properties | others},
    }
    bulks, merge = random_bulks(rng, fields, count, with_deletes), rng.random() < 0.3
    for peer in (oracle, tamis):
        fill(peer, index, definition, bulks, merge)

    requests = AllRequests(rng, fields, count)
    differences = []
    compared = 0
    while compared < REQUESTS_PER_INDEX:
        search = {"query": requests.query(), "_source": False} | (
            {"sort": requests.sort()} if rng.random() < 0.3 else {}
        )
        if with_deletes and KEEPS_BEST_TERMS.search(str(search)):
            continue
        page = {
            "from": rng.choice([0, 0, 0, 7]),
            "size": rng.choice([0, 1, 10, 10, 10, count]),
            "track_total_hits": rng.choice([True, False, 20]),
        }
        blends = BLENDS_STATISTICS.search(str(search))
        compare_scores = not with_deletes and (not blends or search["query"].keys() <= SIMPLE_KINDS)
        search_type = "query_then_fetch" if blends else rng.choice(["query_then_fetch", "dfs_query_then_fetch"])
        path = f"{index}/_search?search_type={search_type}"
        everything = oracle.call("POST", path, search | {"size": count, "track_total_hits": True})
        answer = tamis.call("POST", path, search | page)
        if KNOWN_REFUSALS.search(f"{answer.get('error')} {everything.get('error')}"):
            continue
        compared += 1
        if problem := difference(search | page, answer, everything, compare_scores):
            differences.append(f"{path} {json.dumps(search | page, ensure_ascii=False)}\n    {problem}")
    shortest = "\n".join(sorted(differences, key=len)[:5])
    assert not differences, f"{len(differences)} differences on {json.dumps(definition)}, such as:\n{shortest}"
