"""Creates Haystack's collection through the Collections and Schema APIs, in place of uploading a `schema.xml`."""

import requests
from haystack import connections


def text_type(name, tokenizer, grams):
    querying = {"tokenizer": {"name": tokenizer}, "filters": [{"name": "lowercase"}]}
    indexing = querying | {"filters": [*querying["filters"], grams | {"maxGramSize": 15}]}
    return {"name": name, "class": "solr.TextField", "indexAnalyzer": indexing, "queryAnalyzer": querying}


TYPES = [
    {"name": "long", "class": "solr.LongPointField"},
    {"name": "float", "class": "solr.FloatPointField"},
    {"name": "date", "class": "solr.DatePointField"},
    text_type("ngram", "keyword", {"class": "solr.NGramFilterFactory", "minGramSize": 3}),
    text_type("edge_ngram", "whitespace", {"class": "solr.EdgeNGramFilterFactory", "minGramSize": 2}),
]


def create_collection():
    connection = connections["default"]
    url = connection.options["URL"]
    root, _, name = url.rpartition("/")
    _, described = connection.get_backend().build_schema(connection.get_unified_index().all_searchfields())
    fields = [{"name": each.pop("field_name"), "multiValued": each.pop("multi_valued"), **each} for each in described]
    fields += [{"name": name, "type": "string"} for name in ("django_ct", "django_id")]
    requests.get(f"{root}/admin/collections", {"action": "CREATE", "name": name}).raise_for_status()
    requests.post(f"{url}/schema", json={"add-field-type": TYPES, "add-field": fields}).raise_for_status()
