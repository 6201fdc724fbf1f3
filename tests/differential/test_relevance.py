"""Random score functions and rescorers give the same scores in Tamis as in OpenSearch 2.19.1."""

import json
import random

import pytest

from tests.differential.peers import SEEDS, difference, fill

TYPES = {"text": "text", "long": "long", "float": "float", "half": "half_float", "date": "date", "place": "geo_point"}
WORDS = ["ash", "birch", "cedar", "elm", "fir", "oak"]
DOCUMENTS = 300


def random_document(rng):
    def some(value):
        return [value() for _ in range(rng.choice([0, 1, 1, 1, 3]))]

    return {
        "text": " ".join(rng.choices(WORDS, k=rng.randint(1, 9))),
        "long": some(lambda: rng.randrange(1, 1000)),
        "float": some(lambda: rng.uniform(-50, 50)),
        "half": some(lambda: rng.randrange(1, 400) / 4),
        "date": some(lambda: f"2024-03-{rng.randint(1, 28):02}T{rng.randrange(24):02}:00:00Z"),
        "place": some(lambda: f"{rng.uniform(40, 60)},{rng.uniform(-10, 10)}"),
    }


def random_function(rng):
    field, origin, scale, offset = rng.choice(
        [
            ("long", 500, 300, 20),
            ("float", -3.5, 20, 1),
            ("date", "2024-03-15", "9d", "12h"),
            ("place", "50,0", "900km", "9mi"),
        ]
    )
    decay = {"origin": origin, "scale": scale} | rng.choice([{}, {"offset": offset, "decay": 0.3}])
    modifier = rng.choice(["none", "log1p", "log2p", "ln1p", "ln2p", "square", "sqrt", "reciprocal"])
    mode = rng.choice(["min", "max", "avg", "sum"])
    function = rng.choice(
        [
            {"weight": 2},
            {rng.choice(["gauss", "exp", "linear"]): {field: decay, "multi_value_mode": mode}},
            {
                "field_value_factor": {
                    "field": rng.choice(["long", "half"]),
                    "factor": 1.3,
                    "modifier": modifier,
                    "missing": 7,
                }
            },
        ]
    )
    return function | rng.choice([{}, {"weight": 0.7}]) | rng.choice([{}, {"filter": words(rng)}])


def words(rng):
    return {"match": {"text": " ".join(rng.sample(WORDS, rng.randint(1, 2)))}}


def random_query(rng, depth=0):
    kind = rng.choice(["function_score"] * 3 + ["bool", "distance"]) if depth < rng.randint(1, 3) else "words"
    if kind == "bool":
        return {"bool": {role: random_query(rng, depth + 1) for role in rng.sample(["must", "should", "filter"], 2)}}
    if kind == "distance":
        field, origin, pivot = rng.choice([("date", "2024-03-10", "3d"), ("place", [1, 51], "200km")])
        return {"distance_feature": {"field": field, "origin": origin, "pivot": pivot, "boost": rng.choice([1, 2])}}
    if kind == "words":
        return words(rng)
    return {
        "function_score": {
            "query": random_query(rng, depth + 1),
            "functions": [random_function(rng) for _ in range(rng.randrange(4))],
            "score_mode": rng.choice(["multiply", "sum", "avg", "first", "max", "min"]),
            "boost_mode": rng.choice(["multiply", "replace", "sum", "avg", "max", "min"]),
            **rng.choice([{}, {}, {"max_boost": 1.5}, {"min_score": 0.77}, {"boost": 2}]),
        }
    }


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_same_scores(oracle, tamis, index, seed):
    rng = random.Random(seed)
    definition = {
        "settings": {"number_of_shards": 3 if seed % 2 else 1, "number_of_replicas": 0},
        "mappings": {"properties": {name: {"type": kind} for name, kind in TYPES.items()}},
    }
    lines = [line for number in range(DOCUMENTS) for line in ({"index": {"_id": str(number)}}, random_document(rng))]
    for peer in (oracle, tamis):
        fill(peer, index, definition, [lines[:200], lines[200:]], merge=False)
    differences = []
    for _ in range(200):
        search = {"query": random_query(rng), "size": DOCUMENTS, "from": 0, "track_total_hits": True, "_source": False}
        mode = rng.choice(["total", "multiply", "avg", "max", "min"])
        second = {"rescore_query": random_query(rng), "query_weight": 0.5, "score_mode": mode}
        search |= rng.choice([{}, {}, {"min_score": 0.66}, {"rescore": {"window_size": DOCUMENTS, "query": second}}])
        answer, expected = (peer.call("POST", f"{index}/_search", search) for peer in (tamis, oracle))
        if problem := difference(search, answer, expected, compare_scores=True):
            differences.append(f"{json.dumps(search)}\n    {problem}")
    assert not differences, f"{len(differences)} differences, such as:\n" + "\n".join(sorted(differences, key=len)[:5])
