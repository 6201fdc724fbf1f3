"""Nested objects, joins and the special field types give the same answers in Tamis as in OpenSearch 2.19.1."""

import json
import math
import random

import pytest

from tests.differential.peers import SEEDS, difference, fill

WORDS = ["ash", "aspen", "birch", "cedar", "elm", "fir", "oak"]
DOCUMENTS = 200
MODES = ["none", "avg", "sum", "max", "min"]
LEAVES = {"text": {"type": "text"}, "tag": {"type": "keyword"}, "n": {"type": "long"}}


def compare(oracle, tamis, index, seed, properties, lines, random_search, deleted=()):
    definition = {
        "settings": {"number_of_shards": 3 if seed % 2 else 1, "number_of_replicas": 0},
        "mappings": {"properties": properties},
    }
    for peer in (oracle, tamis):
        fill(peer, index, definition, [lines[:120], lines[120:], *filter(None, [deleted])], merge=False)
    differences = []
    for _ in range(150):
        search = {"size": DOCUMENTS, "from": 0, "track_total_hits": True, "_source": False} | random_search()
        answer, expected = (peer.call("POST", f"{index}/_search", search) for peer in (tamis, oracle))
        if "before the epoch" in str(expected.get("error")) and "error" not in answer:
            continue  # the oracle cannot show the sort value of a document that lacks its `date_nanos`
        problem = difference(search, answer, expected, compare_scores=not deleted)
        if problem := problem or inner_difference(answer["hits"]["hits"], expected["hits"]["hits"], not deleted):
            differences.append(f"{json.dumps(search)}\n    {problem}")
    assert not differences, f"{len(differences)} differences, such as:\n" + "\n".join(sorted(differences, key=len)[:5])


def inner_difference(hits, expected_hits, compare_scores):
    def by_identity(found):
        return {(hit["_id"], json.dumps(hit.get("_nested"), sort_keys=True)): hit for hit in found}

    hits, expected_hits = by_identity(hits), by_identity(expected_hits)
    if hits.keys() != expected_hits.keys():
        return f"the inner hits are {sorted(hits)}, not {sorted(expected_hits)}"
    for identity, hit in hits.items():
        expected = expected_hits[identity]
        if any(hit.get(key) != expected.get(key) for key in ("_source", "fields")):
            return f"{hit} should be {expected}"
        if compare_scores and not math.isclose(hit["_score"] or 0, expected["_score"] or 0, rel_tol=1e-5):
            return f"{hit} should score as {expected}"
        for name, section in expected.get("inner_hits", {}).items():
            own = hit["inner_hits"][name]["hits"]
            if own["total"] != section["hits"]["total"]:
                return f"{own} should be {section}"
            if problem := inner_difference(own["hits"], section["hits"]["hits"], compare_scores):
                return problem
    return None


def some(rng, value):
    return [value() for _ in range(rng.choice([0, 1, 1, 1, 3]))]


def words(rng, most=5):
    return " ".join(rng.choices(WORDS, k=rng.randint(1, most)))


def random_leaves(rng):
    return {"text": words(rng), "tag": some(rng, lambda: rng.choice(WORDS)), "n": some(rng, lambda: rng.randrange(99))}


def leaf_query(rng, prefix=""):
    return rng.choice(
        [
            {"match": {f"{prefix}text": words(rng, 2)}},
            {"match_phrase": {f"{prefix}text": words(rng, 2)}},
            {"term": {f"{prefix}tag": rng.choice(WORDS)}},
            {"range": {f"{prefix}n": {"gte": rng.randrange(99)}}},
            {"exists": {"field": f"{prefix}n"}},
            {"match_all": {}},
        ]
    )


def combined(rng, clause):
    roles = rng.sample(["must", "should", "filter", "must_not"], rng.randint(1, 3))
    return {"bool": {role: clause(role) for role in roles}}


def bulk_of(documents):
    return [line for number, source in enumerate(documents) for line in ({"index": {"_id": str(number)}}, source)]


def inner_hits(rng, is_wanted, **options):
    return (
        {"inner_hits": {"name": str(rng.random()), "size": 100, **options}} if is_wanted and rng.random() < 0.6 else {}
    )


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_nested(oracle, tamis, index, seed):
    rng = random.Random(seed)
    is_included = seed % 3 == 1
    inner = {"type": "nested", "include_in_parent": is_included, "properties": LEAVES}
    outer = {"type": "nested", "include_in_root": is_included, "properties": LEAVES | {"b": inner}}
    properties = LEAVES | {"a": outer, "c": {"type": "nested", "properties": LEAVES}}

    def document():
        def outer_object():
            return random_leaves(rng) | {"b": some(rng, lambda: random_leaves(rng))}

        return random_leaves(rng) | {"c": some(rng, lambda: random_leaves(rng)), "a": some(rng, outer_object)}

    def query(path, has_inner_hits, depth=0):
        deeper = {"": ["a", "a.b", "c"], "a": ["a.b"]}.get(path)
        if depth < 3 and rng.random() < 0.4:
            return combined(rng, lambda role: query(path, has_inner_hits and role != "must_not", depth + 1))
        if not deeper or (depth and rng.random() < 0.4):
            return leaf_query(rng, rng.choice([f"{path}." if path else ""] * 5 + ["a.", "a.b."]))
        target = rng.choice(deeper)
        wanted = inner_hits(rng, has_inner_hits, **rng.choice([{}, {"_source": [f"{target}.text"]}]))
        options = {"path": target, "score_mode": rng.choice(MODES), "boost": rng.choice([1, 1, 2]), **wanted}
        return {"nested": options | {"query": query(target, bool(wanted), depth + 1)}}

    def sort():
        path, (leaf, modes) = rng.choice(["a", "a.b"]), rng.choice([("n", MODES[1:]), ("tag", MODES[3:])])
        nested = {"path": path} | rng.choice([{}, {"filter": {"match": {f"{path}.text": words(rng, 2)}}}])
        if path != "a" and rng.random() < 0.5:
            nested = {"path": "a", "filter": {"match": {"a.text": words(rng, 2)}}, "nested": nested}
        options = {"nested": nested, "order": rng.choice(["asc", "desc"]), "mode": rng.choice(modes)}
        return [{f"{path}.{leaf}": options | rng.choice([{}, {"missing": "_first"}, {"missing": "50"}])}]

    deleted = [{"delete": {"_id": str(number)}} for number in range(0, DOCUMENTS, 7)] if seed % 3 == 2 else []
    lines = bulk_of(document() for _ in range(DOCUMENTS))

    def search():
        # OpenSearch lets a sort's filter match rows of other levels, such as those that include an object's fields.
        return {"query": query("", True)} | ({"sort": sort()} if rng.random() < 0.3 and not is_included else {})

    compare(oracle, tamis, index, seed, properties, lines, search, deleted)


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_parents_and_children(oracle, tamis, index, seed):
    rng = random.Random(seed)
    parents = {"answer": "question", "comment": "question", "vote": "answer"}
    join = {"type": "join", "relations": {"question": ["answer", "comment"], "answer": "vote"}}
    names, lines = ["question", *parents], []

    def parent_id(child):
        return str(4 * rng.randrange(20) + names.index(parents[child]))

    for number in range(DOCUMENTS):  # a parent with another routing may be on another shard
        name = names[number % 4]
        family = {"name": name} | ({"parent": parent_id(name)} if name in parents else {})
        lines += [{"index": {"_id": str(number), "routing": rng.choice("ab")}}, random_leaves(rng) | {"family": family}]

    def query(has_inner_hits, depth=0):
        kind = rng.choice(["has_child", "has_parent", "bool", "parent_id"]) if depth < rng.randint(1, 3) else "leaf"
        child = rng.choice(list(parents))
        if kind == "bool":  # among the inner hits of an optional has_parent, OpenSearch makes a parent its own
            return combined(rng, lambda role: query(has_inner_hits and role in ("must", "filter"), depth + 1))
        if kind == "parent_id":
            return {kind: {"type": child, "id": parent_id(child)}}
        if kind == "leaf":
            return leaf_query(rng)
        options = {"parent_type": parents[child], "score": rng.random() < 0.5}
        if kind == "has_child":
            limits = rng.choice([{}, {}, {"min_children": 2}, {"max_children": 2}])
            options = {"type": child, "score_mode": rng.choice(MODES), **limits}
        wanted = inner_hits(rng, has_inner_hits)
        return {kind: options | wanted | {"query": query(bool(wanted), depth + 1), "boost": rng.choice([1, 2])}}

    compare(oracle, tamis, index, seed, LEAVES | {"family": join}, lines, lambda: {"query": query(True)})


RANGE_ENDS = {
    "integer_range": lambda number: number - 20,
    "long_range": lambda number: number << 40,
    "float_range": lambda number: number / 10 - 2,
    "double_range": lambda number: number / 7,
    "date_range": lambda number: f"2024-01-01T00:00:{number:02}.000Z",
    "ip_range": lambda number: f"10.0.{number}.0",
}


def random_range(rng, kind):
    low = rng.randrange(40)
    ends = {rng.choice(["gt", "gte"]): low, rng.choice(["lt", "lte"]): low + rng.randrange(2, 15)}
    return {key: RANGE_ENDS[kind](end) for key, end in rng.sample(list(ends.items()), rng.choice([1, 2, 2, 2]))}


def random_shape(rng, kinds=("point", "linestring", "polygon", "envelope", "multipoint")):
    def point():
        return [rng.uniform(-30, 30), rng.uniform(-30, 30)]

    (x, y), size, kind = point(), rng.uniform(1, 40), rng.choice(kinds)
    coordinates = {
        "point": [x, y],
        "linestring": [point(), point()],
        "multipoint": [point(), point()],
        "envelope": [[x, y + size], [x + size, y]],
        "polygon": [[[x, y], [x + size, y], [x + size / 2, y + size], [x, y]]],
    }
    return {"type": kind, "coordinates": coordinates[kind]}


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_special_types(oracle, tamis, index, seed):
    rng = random.Random(seed)
    properties = {
        kind: {"type": kind} for kind in (*RANGE_ENDS, "date_nanos", "rank_features", "geo_shape", "geo_point")
    }
    properties |= {
        "rank": {"type": "rank_feature", "positive_score_impact": bool(seed % 2)},
        "text": {"type": "text", "fielddata": True, "index_prefixes": {}, "index_phrases": True},
        "typed": {"type": "search_as_you_type"},
        "length": {"type": "token_count", "analyzer": "standard"},
        "other_name": {"type": "alias", "path": "length"},
    }

    def instant():
        return f"2024-01-01T00:00:0{rng.randrange(3)}.00{rng.randrange(2)}{rng.randrange(10**6):06}Z"

    def document():
        return {
            kind: some(rng, lambda kind=kind: random_range(rng, kind))[: 1 + 2 * (seed % 2)] for kind in RANGE_ENDS
        } | {
            **{name: words(rng) for name in ("text", "typed", "length")},
            "date_nanos": some(rng, instant),
            "rank": rng.uniform(0.1, 900),
            "rank_features": {word: rng.uniform(0.1, 900) for word in rng.sample(WORDS, 3)},
            "geo_shape": random_shape(rng),
            "geo_point": some(rng, lambda: random_shape(rng, ["point"])["coordinates"]),
        }

    def search():
        kind, typed = rng.choice(list(RANGE_ENDS)), words(rng, 3)[: -rng.randint(1, 2)]
        relation = rng.choice(["intersects", "within", "contains"])
        curve = rng.choice(
            [{}, {"saturation": {"pivot": 8}}, {"sigmoid": {"pivot": 70, "exponent": 0.6}}, {"linear": {}}]
        )
        feature, logarithm = f"rank_features.{rng.choice(WORDS)}", {"log": {"scaling_factor": 4}}
        area = random_shape(rng, ["polygon", "envelope"])
        shapes = [
            {"geo_shape": {"shape": random_shape(rng), "relation": rng.choice(["intersects", "disjoint"])}},
            {"geo_shape": {"shape": area, "relation": relation}},
            {"geo_point": {"shape": area}},
        ]
        queries = [
            *({"constant_score": {"filter": {"geo_shape": shape}}} for shape in shapes),
            {"range": {kind: random_range(rng, kind) | {"relation": relation}}},
            {"range": {kind: random_range(rng, kind) | {"relation": relation}}},
            {"term": {kind: RANGE_ENDS[kind](rng.randrange(50))}},
            {"range": {"date_nanos": {rng.choice(["gt", "gte", "lt", "lte"]): instant()}}},
            {"rank_feature": {"field": rng.choice(["rank", feature]), "boost": rng.choice([1, 3]), **curve}},
            {"rank_feature": {"field": feature, **logarithm}},
            {"range": {"other_name": {"gte": rng.randrange(5)}}},
            {"prefix": {rng.choice(["text", "typed", "typed._2gram"]): typed}},
            {"match_phrase": {rng.choice(["text", "typed._2gram"]): words(rng, 3)}},
            {
                "multi_match": {
                    "query": typed,
                    "type": "bool_prefix",
                    "fields": ["typed", "typed._2gram", "typed._3gram"],
                }
            },
        ]
        name = rng.choice(["text", "date_nanos", "other_name"])
        shown = {"format": "strict_date_optional_time_nanos"} if name == "date_nanos" else {}
        sort = {"sort": [{name: {"order": rng.choice(["asc", "desc"])}}], "docvalue_fields": [{"field": name, **shown}]}
        return {"query": rng.choice(queries)} | (sort if rng.random() < 0.2 else {})

    compare(oracle, tamis, index, seed, properties, bulk_of(document() for _ in range(DOCUMENTS)), search)
