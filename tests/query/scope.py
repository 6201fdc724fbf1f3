"""A mapping with a field of each kind, for tests that parse queries."""

from tamis.mapping.mapping import Mapping
from tamis.query.dsl import QueryScope, parse_query
from tamis.query.tree import Term
from tamis.settings import IndexSettings

DAY = 86_400_000
NOW = 10 * DAY + 5

ANALYSIS = {
    "filter": {"both": {"type": "asciifolding", "preserve_original": True}},
    "analyzer": {"accents": {"tokenizer": "standard", "filter": ["both"]}},
}
PROPERTIES = {
    "title": {"type": "text"},
    "body": {"type": "text", "analyzer": "english"},
    "accents": {"type": "text", "analyzer": "accents"},
    "hidden": {"type": "text", "index": False},
    "tag": {"type": "keyword"},
    "folded": {"type": "keyword", "normalizer": "lowercase"},
    "unindexed": {"type": "keyword", "index": False},
    "count": {"type": "long"},
    "boost": {"type": "integer"},
    "sold": {"type": "boolean"},
    "at": {"type": "date"},
    "host": {"type": "ip"},
    "place": {"type": "geo_point"},
    "box": {"properties": {"width": {"type": "float"}, "label": {"type": "keyword"}}},
}
MAPPING = Mapping({"properties": PROPERTIES}, IndexSettings({"analysis": ANALYSIS}))


def parse(body):
    return parse_query(body, QueryScope(MAPPING, "shop", NOW))


def title(word, boost=1.0):
    return Term("title", word.encode(), boost=boost)
