"""The stats component."""

import math
from typing import Any

from tamis.api.solr.params import per_field
from tamis.api.solr.schema.fields import Field
from tamis.api.solr.select.counting import Counting, Results, Wording, typed_key
from tamis.api.solr.select.searching import Body, options_of
from tamis.api.solr.select.value_facets import bucket_value
from tamis.mapping.parameters import show
from tamis.settings.values import MAX_INT

STATS_PARAMS = ("stats", "stats.field", *per_field("stats.facet"))
_FIGURES = ("min", "max", "count", "missing", "sum", "sumOfSquares", "mean", "stddev")
_ORDERS = {"min": "asc", "max": "desc"}


def plan_stats(counting: Counting) -> dict[str, Any]:
    return {
        "stats_fields": dict(_field_stats(counting, text) for text in counting.searching.params.texts("stats.field"))
    }


def _field_stats(counting: Counting, text: str) -> tuple[str, Wording]:
    params, queries = counting.searching.params, counting.searching.queries
    local, name = options_of(text, params, ("key", "ex", "tag", *_FIGURES))
    field, facets = queries.field(name), [*map(queries.field, params.for_field(name).texts("stats.facet"))]
    wanted = [each for each in _FIGURES if local.flag(each, local.keys().isdisjoint(_FIGURES))]
    by_facet = {
        f"by{place}": {"terms": {"field": facet.name, "size": MAX_INT}, "aggs": _aggregations(field)}
        for place, facet in enumerate(facets)
    }

    def chosen(results: Results) -> dict[str, Any]:
        return {key: value for key, value in _figures(field, results).items() if key in wanted}

    def word(results: Results) -> dict[str, Any]:
        parts = {
            facet.name: {show(bucket_value(facet, bucket)): chosen(bucket) for bucket in results[key]["buckets"]}
            for facet, key in zip(facets, by_facet, strict=True)
        }
        return chosen(results) | ({"facets": parts} if parts else {})

    return local.text("key", name), counting.add(_aggregations(field) | by_facet, local, word)


def _aggregations(field: Field) -> Body:
    subject = {"field": field.name}
    if field.is_numeric or field.type == "date":
        return {"missing": {"missing": subject}, "stats": {"extended_stats": subject}}
    ends = {end: {"terms": subject | {"size": 1, "order": {"_key": order}}} for end, order in _ORDERS.items()}
    return {"missing": {"missing": subject}, "count": {"value_count": subject}, **ends}


def _figures(field: Field, results: Results) -> dict[str, Any]:
    missing = results["missing"]["doc_count"]
    if "stats" not in results:
        ends = {end: next((bucket_value(field, each) for each in results[end]["buckets"]), None) for end in _ORDERS}
        return ends | {"count": results["count"]["value"], "missing": missing}
    stats = results["stats"]
    count, variance = stats["count"], max(stats["variance"] or 0.0, 0.0)
    return {
        **{end: typed_key(field, stats[end]) for end in _ORDERS},
        "count": count,
        "missing": missing,
        "sum": stats["sum"],
        "sumOfSquares": stats["sum_of_squares"] or 0.0,
        "mean": typed_key(field, stats["avg"]) if count or field.type == "date" else "NaN",
        "stddev": math.sqrt(variance * count / (count - 1)) if count > 1 else 0.0,
    }
