"""Random nestings, on one shard and on several, against a naive model."""

import random

import pytest

from tamis.aggs import feed
from tamis.query import match_set
from tests.aggs.model import aggregate, values_of
from tests.api.harness import Client
from tests.cores.splitting import always_split

TYPES = {"few": "keyword", "many": "keyword", "tags": "keyword", "small": "integer", "wide": "long", "price": "double"}
EXAMPLES = {"few": "k1", "many": "m150x", "tags": "t3", "small": 7, "wide": 2**62 + 3, "price": 2.25}
NUMBERS = "small", "price"


def draw_document(chance, serial):
    document = {
        "few": f"k{chance.randrange(4)}",
        "many": f"m{int(chance.paretovariate(0.5)) % 300}",
        "tags": [f"t{chance.randrange(9)}" for _ in range(chance.randrange(4))],
        "small": [chance.randrange(-20, 20) for _ in range(chance.choice((1, 1, 2, 3)))],
        "wide": chance.choice((-1, 1)) * 2**62 + chance.randrange(120),
        "price": chance.randrange(-40, 40) / 4,
    }
    return {name: value for name, value in document.items() if name == "few" or chance.random() < 0.9} | {
        "serial": serial
    }


def draw_aggregations(chance, depth):
    return {f"a{number}": draw_aggregation(chance, depth) for number in range(chance.choice((1, 1, 2)))}


def draw_aggregation(chance, depth):
    metrics = "min", "max", "sum", "avg", "stats", "value_count", "cardinality"
    kind = chance.choice(("terms", "terms", "terms", "histogram", "filter") if depth else metrics)
    field = chance.choice(list(TYPES) if kind in ("terms", "value_count", "cardinality") else NUMBERS)
    options = {"field": field} | ({"missing": EXAMPLES[field]} if chance.random() < 0.3 else {})
    if not depth:
        return {kind: options}
    subs = draw_aggregations(chance, chance.randrange(depth))
    if kind == "filter":
        options = {"term": {"tags": f"t{chance.randrange(10)}"}}
    elif kind == "histogram":
        options |= {"interval": chance.choice((7.0, 12.5)), "min_doc_count": chance.choice((0, 1, 20))}
    else:
        subs["by"] = {chance.choice(("max", "sum")): {"field": chance.choice(NUMBERS)}}
        order = {chance.choice(("_count", "_key", "by")): chance.choice(("asc", "desc"))}
        options |= {"size": chance.choice((1, 3, 6)), "min_doc_count": chance.choice((1, 1, 1, 0, 3))}
        options |= chance.choice(({}, {"order": order})) | chance.choice(({}, {}, {"exclude": [EXAMPLES[field]]}))
    return {kind: options, "aggs": subs}


def draw_composite(chance):
    fields = chance.sample(list(TYPES), chance.randint(1, 3))
    sources = [
        {"field": field, "order": chance.choice(("asc", "desc")), "missing_bucket": chance.random() < 0.5}
        for field in fields
    ]
    options = {"size": chance.choice((1, 5, 40)), "sources": [{each["field"]: {"terms": each}} for each in sources]}
    if chance.random() < 0.7:
        is_missing = [each["missing_bucket"] and chance.random() < 0.3 for each in sources]
        options["after"] = {
            field: None if none else EXAMPLES[field] for field, none in zip(fields, is_missing, strict=True)
        }
    return {"page": {"composite": options, "aggs": draw_aggregations(chance, chance.randrange(2))}}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    chance, client = random.Random(1), Client(tmp_path_factory.mktemp("shop"))
    documents = [draw_document(chance, serial) for serial in range(600)]
    properties = {name: {"type": kind} for name, kind in TYPES.items()}
    for shards in (1, 3):
        client.ok(
            "PUT", f"/s{shards}", {"settings": {"number_of_shards": shards}, "mappings": {"properties": properties}}
        )
        for start in range(0, 600, 200):
            lines = [
                line for each in documents[start : start + 200] for line in ({"index": {"_id": each["serial"]}}, each)
            ]
            client.ok("POST", f"/s{shards}/_bulk?refresh=true", lines)
        client.ok(
            "POST", f"/s{shards}/_bulk?refresh=true", [{"delete": {"_id": serial}} for serial in range(0, 600, 50)]
        )
    yield client, [each for each in documents if each["serial"] % 50]
    client.close()


@pytest.mark.parametrize("keeps_feeds", [True, False])
@pytest.mark.parametrize(
    "draw", [lambda chance: draw_aggregations(chance, 3), draw_composite], ids=["tree", "composite"]
)
def test_any_number_of_shards_answers_as_the_model(shop, draw, keeps_feeds, monkeypatch):
    client, documents = shop
    everything = {
        field: {value for each in documents for value in values_of(each, {"field": field})} for field in TYPES
    }
    if not keeps_feeds:
        monkeypatch.setattr(feed, "NOT_FOR_KEEPING", 1 << 60)
        monkeypatch.setattr(match_set, "BATCH_DOCS", 64)
        always_split(monkeypatch)
    for seed in range(25):
        chance = random.Random(2 * seed + keeps_feeds)
        aggregations, least = draw(chance), chance.choice((0, 300, 590, 600))
        expected = aggregate(aggregations, [each for each in documents if each["serial"] >= least], everything)
        body = {"size": 0, "query": {"range": {"serial": {"gte": least}}}, "aggs": aggregations}
        for index in ("s1", "s3", "s3"):  # the last from the request cache
            assert client.ok("POST", f"/{index}/_search", body)["aggregations"] == expected, (index, body)
