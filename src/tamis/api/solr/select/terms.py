"""A field's terms, with the number of documents that have each."""

from typing import Any

import msgspec

from tamis.api.solr.params import Params
from tamis.api.solr.select.searching import Body, Searching
from tamis.api.solr.select.value_facets import bucket_value, only_matching
from tamis.mapping.parameters import show
from tamis.settings.values import MAX_INT

_NARROWING = ("terms.maxcount", "terms.lower", "terms.upper")  # which the aggregation cannot apply by itself
TERMS_PARAMS = (
    *("terms", "terms.fl", "terms.prefix", "terms.regex", "terms.list", "terms.limit", "terms.mincount", "terms.sort"),
    *(*_NARROWING, "terms.lower.incl", "terms.upper.incl", "collection", "_route_"),
)


async def list_terms(searching: Searching) -> dict[str, Any]:
    params = searching.params
    params.required("terms.fl")
    fields = [searching.queries.field(name) for name in params.texts("terms.fl")]
    aggregations = {str(place): {"terms": _terms(field.name, params)} for place, field in enumerate(fields)}
    results = msgspec.json.decode((await searching.run({"size": 0, "aggs": aggregations})).aggregations)
    section = {}
    for field, key in zip(fields, aggregations, strict=True):
        counts = ((bucket_value(field, bucket), bucket["doc_count"]) for bucket in results[key]["buckets"])
        kept = [(show(term), count) for term, count in counts if _is_wanted(term, count, field.value, params)]
        section[field.name] = params.named_list(kept[: _limit(params)])
    return section


def _limit(params: Params) -> int:
    return params.limit("terms.limit", -1 if "terms.list" in params else 10)


def _terms(field: str, params: Params) -> Body:
    size = max(_limit(params), 1) if params.keys().isdisjoint(_NARROWING) else MAX_INT
    terms = {"field": field, "size": size, "min_doc_count": max(params.count("terms.mincount", 1), 1)}
    if "terms.list" in params:
        return terms | {"include": params.text("terms.list").split(","), "order": {"_key": "asc"}}
    terms |= only_matching(params.text("terms.prefix"), params.texts("terms.regex"))
    return terms | {"order": {"_key": "asc"}} if params.choice("terms.sort", "count", "index") == "index" else terms


def _is_wanted(term: Any, count: int, read: Any, params: Params) -> bool:
    low, high = (read(params.text(name)) if name in params else None for name in ("terms.lower", "terms.upper"))
    return (
        count <= params.limit("terms.maxcount", -1)
        and (low is None or term > low or (term == low and params.flag("terms.lower.incl", True)))
        and (high is None or term < high or (term == high and params.flag("terms.upper.incl")))
    )
