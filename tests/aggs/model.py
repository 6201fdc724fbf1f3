"""Aggregations worked out naively, from lists of documents."""

import math
from bisect import bisect
from collections import defaultdict
from itertools import product


def aggregate(aggregations, documents, everything):
    """`everything` has all the values of each field in the index."""
    return {name: _one(definition, documents, everything) for name, definition in aggregations.items()}


def values_of(document, options):
    found = document.get(options["field"], [])
    found = found if isinstance(found, list) else [found]
    found = sorted(set(found)) if found and isinstance(found[0], str) else found
    return found or ([options["missing"]] if "missing" in options else [])


def _one(definition, documents, everything):
    [(kind, options)] = [item for item in definition.items() if item[0] != "aggs"]

    def bucket(members, only=None, **head):
        subs = {name: sub for name, sub in definition.get("aggs", {}).items() if only in (None, name)}
        return {**head, "doc_count": len(members), **aggregate(subs, members, everything)}

    if kind == "filter":
        [(field, wanted)] = options["term"].items()
        return bucket([each for each in documents if wanted in values_of(each, {"field": field})])
    if kind == "composite":
        return _composite(options, documents, bucket)
    if kind in ("terms", "histogram"):
        return {"terms": _terms, "histogram": _histogram}[kind](options, documents, everything, bucket)
    values = [value for document in documents for value in values_of(document, options)]
    if kind in ("cardinality", "value_count"):
        return {"value": len(set(values) if kind == "cardinality" else values)}
    total = math.fsum(values)
    stats = {
        "count": len(values),
        "min": min(map(float, values), default=None),
        "max": max(map(float, values), default=None),
        "avg": total / len(values) if values else None,
        "sum": total,
    }
    return stats if kind == "stats" else {"value": stats[kind]}


def _groups(documents, keys_of):
    groups = defaultdict(list)
    for document in documents:
        for key in set(keys_of(document)):
            groups[key].append(document)
    return groups


def _terms(options, documents, everything, bucket):
    groups, least = _groups(documents, lambda each: values_of(each, options)), options.get("min_doc_count", 1)
    for key in {*everything[options["field"]], *values_of({}, options)} if least == 0 else ():
        groups.setdefault(key, [])
    keys = sorted(
        key for key, members in groups.items() if len(members) >= least and key not in options.get("exclude", ())
    )
    [(by, direction)] = options.get("order", {"_count": "desc"}).items()
    sign = -1 if direction == "desc" else 1

    def rank(key):
        if by in ("_key", "_count"):
            return sign * (bisect(keys, key) if by == "_key" else len(groups[key]))
        value = bucket(groups[key], only=by)[by]["value"]
        return sign * (-math.inf if value is None else value)  # the greatest of no values

    ranked, size = sorted(keys, key=rank), options.get("size", 10)
    return {
        "doc_count_error_upper_bound": 0,
        "sum_other_doc_count": sum(len(groups[key]) for key in ranked[size:]),
        "buckets": [bucket(groups[key], key=key) for key in ranked[:size]],
    }


def _histogram(options, documents, _, bucket):
    interval, least = options["interval"], options.get("min_doc_count", 0)
    groups = _groups(documents, lambda each: [math.floor(value / interval) for value in values_of(each, options)])
    steps = range(min(groups), max(groups) + 1) if groups else ()
    return {"buckets": [bucket(groups[step], key=step * interval) for step in steps if len(groups[step]) >= least]}


def _composite(options, documents, bucket):
    sources = {name: source["terms"] for each in options["sources"] for name, source in each.items()}

    def keys_of(document):
        return product(*(values_of(document, each) or [None] * each["missing_bucket"] for each in sources.values()))

    groups = _groups(documents, keys_of)
    after = tuple(options["after"].values()) if "after" in options else None
    keys = list({*groups, after} - {None})
    for place, source in reversed(list(enumerate(sources.values()))):
        keys.sort(key=lambda key: (key[place] is not None, key[place]), reverse=source["order"] == "desc")
    page = keys[keys.index(after) + 1 if after else 0 :][: options["size"]]
    buckets = [bucket(groups[key], key=dict(zip(sources, key, strict=True))) for key in page]
    return {"after_key": buckets[-1]["key"], "buckets": buckets} if buckets else {"buckets": []}
