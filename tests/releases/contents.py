"""What a release stores in its archive, and the questions whose answers between them rest on all of it."""

import random
import zlib

from tamis.connectors.crawling.pages import Visit
from tamis.connectors.mysql import ledger
from tamis.connectors.mysql.binlog import Position as BinlogPosition
from tamis.connectors.mysql.events import Bookmark, Copy
from tamis.connectors.shipping import files
from tamis.connectors.shipping.follower import Position

WORDS = ["whale", "whales", "harpoon", "sailing", "captain", "island", "storm", "white", "été", "voyage", "the"]
BOX = {"top_left": [2, 30], "bottom_right": [30, 2]}


def between(low, high):
    return lambda name: {"range": {name: {"gte": low, "lte": high}}}


def having(value):
    return lambda name: {"term": {name: value}}


def span(value):
    return lambda n: {"gte": value(n), "lte": value(n + 3)}


def day(n):
    return f"2024-{n % 300 // 28 + 1:02}-{n % 300 % 28 + 1:02}"


def address(n):
    return f"10.0.{n // 200}.{n % 200}"


def sentence(n):
    return " ".join(random.Random(n).choices(WORDS, k=2 + n % 7))


def phrase(name):
    return {"match_phrase": {name: "white whale"}}


# A field is named after its type, and has: its parameters, the value of document n, and a query that finds some.
FIELDS = {
    "text": ({"analyzer": "folded", "store": True, "index_prefixes": {}, "index_phrases": True}, sentence, phrase),
    "match_only_text": ({}, sentence, phrase),
    "search_as_you_type": ({}, sentence, lambda name: {"match": {f"{name}._2gram": "white whale"}}),
    "token_count": ({"analyzer": "standard"}, sentence, between(7, 8)),
    "completion": (
        {},
        lambda n: {"input": f"{WORDS[n % 9]} {n}", "weight": n},
        lambda name: {"match": {name: "whale 9"}},
    ),
    "keyword": (
        {},
        lambda n: [f"k{n}", WORDS[n % 3]],
        lambda name: {"fuzzy": {name: {"value": "k77", "max_expansions": 500}}},
    ),
    "wildcard": ({}, lambda n: f"/var/{n}.log", lambda name: {"wildcard": {name: "*/7*.log"}}),
    "constant_keyword": ({}, lambda n: "same", having("same")),
    "flattened": ({}, lambda n: {"a": {"b": WORDS[n % 5]}}, lambda name: {"term": {f"{name}.a.b": "harpoon"}}),
    "byte": ({}, lambda n: n % 200 - 100, between(-3, 3)),
    "short": ({}, lambda n: [n, -n], between(-9, -5)),
    "integer": ({}, lambda n: n, between(290, 330)),
    "long": ({}, lambda n: n * 7919 % 401 << 50, between(5 << 50, 20 << 50)),
    "unsigned_long": ({}, lambda n: 2**64 - 1 - n, between(2**64 - 20, 2**64 - 1)),
    "half_float": ({}, lambda n: n / 4, between(1, 4)),
    "float": ({}, lambda n: n / 8 - 9, between(-1, 1)),
    "double": ({}, lambda n: n / 3, between(1, 4)),
    "scaled_float": ({"scaling_factor": 100}, lambda n: n / 100, between(0.5, 0.6)),
    "boolean": ({}, lambda n: n % 30 == 0, having(True)),
    "date": ({}, day, between("2024-02-01", "2024-02-09")),
    "date_nanos": ({}, lambda n: f"{day(n)}T00:00:00.{n:09}Z", between("2024-02-01", "2024-02-09")),
    "ip": ({}, address, having("10.0.1.0/28")),
    "binary": (
        {"doc_values": True},
        lambda n: "VGFtaXM=" if n % 20 == 0 else None,
        lambda name: {"exists": {"field": name}},
    ),
    "geo_point": ({}, lambda n: [n % 170, n % 80], lambda name: {"geo_bounding_box": {name: BOX}}),
    "geo_shape": (
        {},
        lambda n: f"LINESTRING ({n % 170} {n % 80}, {n % 170 + 1} {n % 80})",
        lambda name: {"geo_bounding_box": {name: BOX}},
    ),
    "integer_range": ({}, span(int), having(40)),
    "long_range": ({}, span(lambda n: n << 40), having(40 << 40)),
    "float_range": ({}, span(lambda n: n / 2), having(20.25)),
    "double_range": ({}, span(lambda n: n / 3), having(20.1)),
    "date_range": ({}, lambda n: {"gte": day(n)}, having("2024-01-09")),
    "ip_range": ({}, span(address), having("10.0.0.40")),
    "rank_feature": ({}, lambda n: n + 1, lambda name: {"rank_feature": {"field": name}}),
    "rank_features": ({}, lambda n: {WORDS[n % 4]: n + 1}, lambda name: {"rank_feature": {"field": f"{name}.whale"}}),
    "dense_vector": (
        {"dims": 3, "similarity": "l2_norm"},
        lambda n: [n % 7, n % 11 / 2, n / 64],
        lambda name: {"knn": {"field": name, "query_vector": [3.1, 2.2, 1.3], "k": 3, "num_candidates": 10}},
    ),
    "join": (
        {"relations": {"question": "answer"}},
        lambda n: {"name": "answer", "parent": str(n - 1)} if n % 10 == 1 else "question",
        lambda _: {"has_child": {"type": "answer", "query": {"match_all": {}}}},
    ),
    "alias": ({"path": "integer"}, lambda n: None, between(20, 25)),
    "object": ({"properties": {"in": {"type": "long"}}}, lambda n: {"in": n}, lambda name: between(3, 6)(f"{name}.in")),
    "nested": (
        {"properties": {"weight": {"type": "integer"}}},
        lambda n: [{"weight": (n + part) % 40} for part in range(n % 3)],
        lambda name: {"nested": {"path": name, "query": having(7)(f"{name}.weight"), "inner_hits": {}}},
    ),
}
COLUMNS = [
    *("keyword", "wildcard", "token_count", "boolean", "date", "date_nanos", "ip", "geo_point", "binary", "byte"),
    *("short", "integer", "long", "unsigned_long", "half_float", "float", "double", "scaled_float", "long_range"),
]
ANALYSIS = {
    "filter": {"alike": {"type": "synonym_graph", "synonyms_set": "sea", "updateable": True}},
    "analyzer": {
        "folded": {"tokenizer": "standard", "filter": ["lowercase", "asciifolding", "porter_stem"]},
        "widened": {"tokenizer": "standard", "filter": ["alike"]},
    },
}
ALONE = {"number_of_replicas": 0, "refresh_interval": -1}
THINGS = {
    "settings": ALONE | {"knn.graph_threshold": 200, "analysis": ANALYSIS},
    "mappings": {
        "properties": {name: {"type": name, **parameters} for name, (parameters, _, _) in FIELDS.items()},
        "runtime": {"twice": {"type": "long", "script": "emit(2 * doc['integer'].value)"}},
    },
    "aliases": {"early": {"filter": between(0, 9)("integer")}},
}
# Enough source for a dictionary of compression, on two shards and in sorted order.
LETTERS = {
    "settings": ALONE | {"number_of_shards": 2, "sort.field": "n", "sort.order": "desc", "codec": "best_compression"},
    "mappings": {"properties": {"n": {"type": "long"}, "body": {"type": "text", "index": False}}},
}
EVENTS = {
    "index_patterns": ["events"],
    "data_stream": {},
    "composed_of": ["levels"],
    "template": {"settings": ALONE | {"default_pipeline": "shout", "lifecycle.name": "keep"}},
}
DEFINITIONS = [
    ("/_cluster/settings", {"persistent": {"cluster.max_shards_per_node": 99}}),
    ("/_synonyms/sea", {"synonyms_set": [{"id": "1", "synonyms": "whale, leviathan"}]}),
    ("/_scripts/double", {"script": {"lang": "painless", "source": "2 * doc['integer'].value"}}),
    ("/_ingest/pipeline/shout", {"processors": [{"uppercase": {"field": "level"}}]}),
    ("/_ilm/policy/keep", {"policy": {"phases": {"hot": {"actions": {"rollover": {"max_docs": 1000}}}}}}),
    ("/_component_template/levels", {"template": {"mappings": {"properties": {"level": {"type": "keyword"}}}}}),
    ("/_index_template/events", EVENTS),
    ("/_template/old", {"index_patterns": ["old-*"], "settings": {"number_of_shards": 3}}),
    ("/things", THINGS),
    ("/letters", LETTERS),
]


def thing(n):
    return {name: value(n) for name, (_, value, _) in FIELDS.items() if value(n) is not None}


def letter(n):
    return {"n": n, "body": f"Letter {n}. {sentence(n % 5)}. " * 400}


def search(index, **body):
    return "POST", f"/{index}/_search?filter_path=hits,suggest,aggregations", {"size": 2000, **body}


def everything(index, order, **body):
    return search(index, sort=order, version=True, seq_no_primary_term=True, **body)


QUESTIONS = [
    everything("things", "integer"),
    everything("letters", "n", script_fields={"digest": {"script": "params._source.body.hashCode()"}}),
    everything("events", "@timestamp"),
    *(
        search("things", query=query(name), sort=["_score", "integer"], _source=False)
        for name, (_, _, query) in FIELDS.items()
    ),
    search("things", sort="integer", docvalue_fields=COLUMNS, stored_fields="text", fields=["twice"]),
    search("things", size=0, suggest={"names": {"prefix": "har", "completion": {"field": "completion"}}}),
    search("things", size=1, sort="integer", script_fields={"double": {"script": {"id": "double"}}}),
    search("things", size=0, aggs={"words": {"terms": {"field": "keyword", "size": 3}}}),
    search("early", sort="integer", _source=False),
    ("POST", "/things/_mget", {"ids": [str(n) for n in range(0, 400, 9)]}),
    ("POST", "/things/_analyze", {"analyzer": "widened", "text": "leviathan"}),
    ("GET", "/*/_mapping?expand_wildcards=all", None),
    ("GET", "/*/_settings?expand_wildcards=all&filter_path=-**.uuid", None),
    ("GET", "/_alias/early", None),
    ("GET", "/_data_stream/events?filter_path=**.name,**.index_name,**.generation,**.template", None),
    ("GET", "/solr/songs/select?q=title_t:sea&omitHeader=true", None),
    ("GET", "/solr/songs/schema/fields?omitHeader=true", None),
    *(("GET", path, None) for path, _ in DEFINITIONS if path.startswith("/_")),
]

STATES = {
    "crawl": {
        "https://example.org/": Visit(
            "1f", zlib.compress(b"https://example.org/a"), {"If-None-Match": '"1"'}, "2024-01-31"
        )
    },
    "ship": files.State(
        {"/logs/app.log": 1.7e9},
        [Position("token", "/logs/app.log", "/logs/app.log.1", (1, 2), 1.7e9, b"head", 40, b"tail", [50])],
    ),
    "sync": ledger.State(
        Bookmark(BinlogPosition("binlog.000002", 4, "origin"), {"products": Copy(("products",), "1f", 9)}, "shop"),
        {"products": "products-sync-00000000"},
    ),
}
