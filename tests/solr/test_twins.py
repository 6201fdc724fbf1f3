"""Generated Solr requests and their Elasticsearch twins have the same hits, scores and counts."""

import os
import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.cluster.nodes import eventually
from tests.solr.harness import Collection

SEEDS = int(os.environ.get("TWIN_SEEDS", 80))
WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heath", "inlet", "jetty", "knoll", "larch"]
KINDS = ["red", "green", "blue", "dark red"]
START = datetime(2024, 1, 1, tzinfo=UTC)


def day(number):
    return f"{START + timedelta(days=number):%Y-%m-%dT%H:%M:%SZ}"


def documents(rng):
    for number in range(300):
        optional = {"kind_s": rng.choice(KINDS), "n_i": rng.randrange(-20, 80), "at_dt": day(rng.randrange(90))}
        yield {
            "id": f"{rng.choice(['', 'acme!'])}{number}",
            "title_t": " ".join(rng.choices(WORDS, k=rng.randint(1, 4))),
            "body_t": " ".join(rng.choices(WORDS, range(12, 0, -1), k=rng.randint(3, 15))),
            "tags_ss": rng.sample(WORDS, rng.randint(1, 3)),
            **{name: value for name, value in optional.items() if rng.random() < 0.9},
        }


def leaf(rng):
    """In Solr's syntax and in the DSL, as every pair here is."""
    (word, other), kind, low, slop = rng.sample(WORDS, 2), rng.choice(KINDS), rng.randrange(60), rng.randrange(3)
    return rng.choice(
        [
            (word, {"match": {"body_t": word}}),
            (f"title_t:{word.upper()}^2", {"match": {"title_t": {"query": word, "boost": 2}}}),
            (f'"{word} {other}"~{slop}', {"match_phrase": {"body_t": {"query": f"{word} {other}", "slop": slop}}}),
            (f'kind_s:"{kind}"', {"term": {"kind_s": kind}}),
            (f"tags_ss:{word[:2]}*", {"prefix": {"tags_ss": word[:2]}}),
            (f"title_t:?{word[1:]}", {"wildcard": {"title_t": f"?{word[1:]}"}}),
            (f"title_t:{word[:-1]}x~1", {"fuzzy": {"title_t": {"value": f"{word[:-1]}x", "fuzziness": 1}}}),
            (f"n_i:[{low} TO {low + 25}}}", {"range": {"n_i": {"gte": low, "lt": low + 25}}}),
            (f"at_dt:[{day(low)}/MONTH+{slop}DAYS TO *]", {"range": {"at_dt": {"gte": f"{day(low)}||/M+{slop}d"}}}),
            ("kind_s:*", {"exists": {"field": "kind_s"}}),
            (f"tags_ss:{word}^=3", {"constant_score": {"filter": {"term": {"tags_ss": word}}, "boost": 3}}),
        ]
    )


def tree(rng, depth=2):
    if not depth or rng.random() < 0.3:
        return leaf(rng)
    texts, queries = zip(*(tree(rng, depth - 1) for _ in range(rng.randint(2, 3))), strict=True)
    text, clauses = rng.choice(
        [
            (" AND ".join(texts), {"must": queries}),
            (" OR ".join(texts), {"should": queries}),
            ("+" + " ".join(texts), {"must": queries[0], "should": queries[1:]}),
            (" -".join(texts), {"should": queries[0], "must_not": queries[1:]}),
        ]
    )
    return f"({text})", {"bool": clauses}


def main_query(rng):
    if rng.random() < 0.6:
        text, query = tree(rng)
        return {"q": text}, query
    words, tie, minimum = rng.sample(WORDS, 3), rng.choice([0, 0.3]), rng.choice(["1", "2", "-1", "100%"])
    (bonus_text, bonus), parser = leaf(rng), rng.choice(["dismax", "edismax"])
    each = [{"multi_match": {"query": word, "fields": ["title_t^3", "body_t"], "tie_breaker": tie}} for word in words]
    phrase = {"match_phrase": {"body_t": {"query": " ".join(words), "slop": 2, "boost": 5}}}
    params = {"defType": parser, "qf": "title_t^3 body_t", "tie": tie, "mm": minimum, "pf": "body_t^5", "ps": 2}
    query = {"bool": {"must": {"bool": {"should": each, "minimum_should_match": minimum}}, "should": [phrase, bonus]}}
    return params | {"q": " ".join(words), "bq": bonus_text}, query


def twins(rng):
    (params, query), (filter_text, fixed), (tagged_text, tagged) = main_query(rng), tree(rng, 1), leaf(rng)
    sort_text, sort = rng.choice(
        [
            ("score desc", "_score"),
            ("n_i asc", {"n_i": {"order": "asc", "missing": 0}}),
            ("kind_s desc", {"kind_s": "desc"}),
        ]
    )
    start, rows = rng.choice([0, 0, 3]), rng.choice([5, 20])
    params |= {"df": "body_t", "fq": [filter_text, "{!tag=t}" + tagged_text], "sort": f"{sort_text},id asc"}
    params |= {"start": start, "rows": rows, "fl": "id,score", "facet": "true", "facet.mincount": 1, "json.nl": "map"}
    params |= {"facet.field": ["{!ex=t}kind_s", "tags_ss"], "facet.limit": 4, "facet.range": "n_i"}
    params |= {"facet.range.start": -20, "facet.range.end": 80, "facet.range.gap": 20}
    narrowed = {
        "tags_ss": {"terms": {"field": "tags_ss", "size": 4}},
        "n_i": {"histogram": {"field": "n_i", "interval": 20, "min_doc_count": 1}},
    }
    return params, {
        **{"query": {"bool": {"must": query, "filter": fixed}}, "post_filter": tagged},
        **{"sort": [sort, "id"], "from": start, "size": rows, "track_scores": True, "track_total_hits": True},
        "aggs": {"kind_s": {"terms": {"field": "kind_s"}}, "narrowed": {"filter": tagged, "aggs": narrowed}},
    }


def counts(aggregation):
    return [(str(each["key"]).removesuffix(".0"), each["doc_count"]) for each in aggregation["buckets"]]


def compare(collections):
    collections[0].update(list(documents(random.Random(0))), commit="true")
    with_hits = 0
    for seed in range(SEEDS):
        rng = random.Random(seed)
        (params, body), collection = twins(rng), rng.choice(collections)
        ours = collection.ok("select", params)
        twin = rng.choice(collections).client.ok("POST", f"/{collection.name}/_search", body)
        hits = [{"id": hit["_id"], "score": pytest.approx(hit["_score"], rel=1e-5)} for hit in twin["hits"]["hits"]]
        assert (ours["response"]["numFound"], ours["response"]["docs"]) == (twin["hits"]["total"]["value"], hits), seed
        facets, aggregations = ours["facet_counts"], twin["aggregations"] | twin["aggregations"]["narrowed"]
        for name, found in (facets["facet_fields"] | {"n_i": facets["facet_ranges"]["n_i"]["counts"]}).items():
            assert list(found.items()) == counts(aggregations[name]), (seed, name)
        with_hits += bool(hits)
    assert with_hits > SEEDS / 2


def test_on_one_node(empty):
    compare([empty])


def test_on_three_nodes(nodes):
    first, *others = nodes.start(3)
    created = Collection(first, numShards=3, replicationFactor=2)

    def has_settled():
        shards = created.admin("CLUSTERSTATUS")["cluster"]["collections"][created.name]["shards"].values()
        copies = [sorted((each["state"], "leader" in each) for each in one["replicas"].values()) for one in shards]
        return copies == [[("active", False), ("active", True)]] * 3

    eventually(has_settled)
    compare([created, *(Collection(other, created.name) for other in others)])
