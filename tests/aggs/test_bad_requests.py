"""A request with one parameter spoilt gets an answer or a refusal, never a failure of the server."""

import os
import random
from copy import deepcopy

import pytest

from tests.api.harness import Client
from tests.differential.aggregation_corpus import Corpus
from tests.differential.aggregation_requests import AggregationRequests

REQUESTS = int(os.environ.get("TAMIS_SPOILT_REQUESTS", "300"))
ODD_VALUES = [
    *(None, True, 0, -1, 1, 0.5, 2**31, 2**63, -(2**70), 1e308, "", "x", "NaN", "Infinity", "now", "_count", "_key"),
    *("few", "words", "place", "host", "when", "huge", "flag", "parts", "family", "_index", "nowhere"),
    *([], {}, [[]], [None], ["few"], {"field": "few"}),
]
WITHOUT_ORACLE = [
    {"variable_width_histogram": {"field": "eighths", "buckets": 3, "shard_size": 9, "missing": 1}},
    {"top_metrics": {"metrics": [{"field": "whole"}, {"field": "when"}], "sort": {"eighths": "desc"}, "size": 2}},
    {"geotile_grid": {"field": "place", "bounds": {"top_left": [0, 9], "bottom_right": "1,9"}, "shard_size": 2}},
    {"significant_text": {"field": "words", "p_value": {"normalize_above": 5}, "filter_duplicate_text": True}},
    {"significant_terms": {"field": "few", "shard_size": 3, "background_filter": {"term": {"flag": True}}}},
    {
        "date_histogram": {"field": "when", "calendar_interval": "month"},
        "aggs": {"rate": {"rate": {"field": "whole", "unit": "day", "mode": "sum"}}},
    },
]


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


@pytest.fixture
def indices(tmp_path):
    """Beside an index of two shards stands one that maps nothing."""
    client, corpus = Client(tmp_path / "data"), Corpus(random.Random(REQUESTS))
    client.ok("PUT", "/full", {"settings": {"number_of_shards": 2}, "mappings": corpus.mapping()})
    client.ok("POST", "/full/_bulk?refresh=true", [line for bulk in corpus.bulks(20, False) for line in bulk])
    client.ok("PUT", "/bare/_doc/1?refresh=true", {})
    yield client, corpus
    client.close()


def test_no_request_fails_the_server(indices):
    client, corpus = indices
    rng, failures = corpus.rng, {}
    requests = AggregationRequests(rng, corpus, shards=1)
    for _ in range(REQUESTS):
        search = deepcopy({"aggs": {"it": rng.choice(WITHOUT_ORACLE)}} if rng.random() < 0.15 else requests.search())
        holder, key = rng.choice(list(places_in(search["aggs"])))
        holder[key] = rng.choice(ODD_VALUES)
        status, reply = client.call("POST", "/full,bare/_search?allow_partial_search_results=false", search)
        if status >= 500:
            failures[reply["error"]["root_cause"][0]["reason"]] = key, holder
    assert failures == {}
