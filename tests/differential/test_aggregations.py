"""Random trees of aggregations get the same answers from Tamis as from OpenSearch 2.19.1."""

import json
import random

import pytest

from tests.differential.aggregation_answers import differences, for_oracle
from tests.differential.aggregation_corpus import Corpus
from tests.differential.aggregation_requests import AggregationRequests
from tests.differential.peers import SEEDS, fill

REQUESTS_PER_INDEX = 100


@pytest.mark.parametrize("seed", range(SEEDS))
def test_same_aggregations(oracle, tamis, index, seed):
    rng = random.Random(seed)
    corpus, with_deletes = Corpus(rng), seed % 3 == 2
    settings = {"number_of_shards": 3 if seed % 2 else 1, "number_of_replicas": 0}
    bulks, merge = corpus.bulks(rng.choices([12, 60, 400], [2, 5, 1])[0], with_deletes), rng.random() < 0.3
    for peer in (oracle, tamis):
        fill(peer, index, {"settings": settings, "mappings": corpus.mapping()}, bulks, merge)

    requests = AggregationRequests(rng, corpus, settings["number_of_shards"])
    path = f"{index}/_search?allow_partial_search_results=false&request_cache=false"
    problems = []
    compared = 0
    while compared < REQUESTS_PER_INDEX:
        search = requests.search()
        expected = oracle.call("POST", path, search | {"aggs": for_oracle(search["aggs"])})
        answer = tamis.call("POST", path, search)
        if "error" in expected and answer.get("status") != 500:  # too many buckets, or a fault of the oracle's
            continue
        compared += 1
        found = differences(search["aggs"], answer.get("aggregations", {}), expected.get("aggregations", {}))
        if problem := answer.get("error") or next(found, None):
            problems.append(f"{json.dumps(search, ensure_ascii=False)}\n    {str(problem)[:1000]}")
    shortest = "\n".join(sorted(problems, key=len)[:5])
    assert not problems, f"{len(problems)} differences, such as:\n{shortest}"
