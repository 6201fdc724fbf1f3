"""What the oracle is asked, and how its aggregations are compared with those of Tamis.

Sketches are held to the exact values, which the oracle lists with a script.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from statistics import median

from tests.differential.aggregation_corpus import SERIAL
from tests.differential.aggregation_metrics import SKETCHES, parts_of
from tests.differential.aggregation_requests import EXHAUSTIVE, SIGNIFICANT

EXACT = "_exact"
RANK_ERROR = 0.02
TOLERANCES = {
    "geo_bounds": 1e-6,
    "geo_centroid": 1e-6,
    "matrix_stats": 1e-6,
    "extended_stats": 1e-5,
    "extended_stats_bucket": 1e-5,
}
LIST_VALUES = {
    "init_script": "state.all = []",
    "map_script": "if (doc.containsKey(params.field) && doc[params.field].size() > 0) "
    "{ for (v in doc[params.field]) { state.all.add(v) } } else if (params.missing != null) "
    "{ state.all.add(params.missing) }",
    "combine_script": "state.all",
    "reduce_script": "def all = []; for (s in states) { if (s != null) { all.addAll(s) } } return all",
}


def for_oracle(aggregations: dict) -> dict:
    asked = {}
    for name, aggregation in aggregations.items():
        kind, body = parts_of(aggregation)
        asked[name] = dict(aggregation)
        if kind in ("terms", "multi_terms", "geohash_grid", "geotile_grid"):
            asked[name][kind] = body | {"shard_size": EXHAUSTIVE}
        if kind in SIGNIFICANT:  # or it counts nested objects and deleted documents
            given = body.get("background_filter", {"match_all": {}})
            asked[name][kind] = body | {
                "background_filter": {"bool": {"filter": [given, {"exists": {"field": SERIAL}}]}}
            }
        if kind in SKETCHES:
            source = {key: body[key] for key in ("field", "missing") if key in body}
            asked[name + EXACT] = {"scripted_metric": LIST_VALUES | {"params": source}}
        if "aggs" in aggregation:
            asked[name]["aggs"] = for_oracle(aggregation["aggs"])
    return asked


def differences(aggregations: dict, ours: dict, theirs: dict, where: str = "") -> Iterator[str]:
    """In one bucket, or at the top of the reply."""
    theirs = {key: value for key, value in theirs.items() if (key, value) != ("meta", {})}
    known = {*aggregations, *(name + EXACT for name in aggregations), "buckets"}
    yield from _unlike(*({key: each[key] for key in each.keys() - known} for each in (ours, theirs)), where, 1e-9)
    for name, aggregation in aggregations.items():
        kind, _ = parts_of(aggregation)
        place = f"{where}>{name}({kind})"
        if name not in ours or name not in theirs:
            yield from _unlike(ours.get(name), theirs.get(name), place, 0)
        elif kind in SKETCHES:
            yield from _sketch_differences(kind, ours[name], theirs[name], theirs[name + EXACT]["value"], place)
        elif theirs.get("doc_count") == 0 and theirs[name].get("buckets") in ([], {}):
            continue  # in a bucket that it adds to fill a gap, the oracle leaves the ranges and the background out
        elif "buckets" in theirs[name]:
            yield from differences({}, ours[name], theirs[name], place)
            yield from _bucket_differences(aggregation, ours[name].get("buckets"), theirs[name]["buckets"], place)
        elif "doc_count" in theirs[name] and kind != "matrix_stats":
            yield from differences(aggregation.get("aggs", {}), ours[name], theirs[name], place)
        else:
            yield from _unlike(
                *(_settled(kind, each[name]) for each in (ours, theirs)), place, TOLERANCES.get(kind, 1e-9)
            )


def _bucket_differences(aggregation: dict, ours, theirs, where: str) -> Iterator[str]:
    if type(ours) is not type(theirs):
        yield f"{where}: {ours} should be {theirs}"
        return
    if parts_of(aggregation)[0] in SIGNIFICANT:  # ties come in any order
        ours, theirs = (
            sorted(each, key=lambda bucket: (-round(bucket["score"], 9), bucket["key"])) for each in (ours, theirs)
        )
    our_keys, their_keys = (
        list(each) if isinstance(each, dict) else [b.get("key") for b in each] for each in (ours, theirs)
    )
    if any(_unlike(our_keys, their_keys, where, 1e-12)):
        yield f"{where}: the keys {our_keys} should be {their_keys}"
        return
    pairs = zip(*(each.values() if isinstance(each, dict) else each for each in (ours, theirs)), strict=True)
    for key, (our_bucket, their_bucket) in zip(their_keys, pairs, strict=True):
        yield from differences(aggregation.get("aggs", {}), our_bucket, their_bucket, f"{where}[{key}]")


def _settled(kind: str, result: dict) -> dict:
    if kind == "matrix_stats":  # the oracle lists the fields in the order of a hash table
        return result | {"fields": {field["name"]: field for field in result.get("fields", [])}}
    return result


def _unlike(ours, theirs, where: str, tolerance: float) -> Iterator[str]:
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        for key in ours:
            yield from _unlike(ours[key], theirs[key], f"{where}.{key}", tolerance)
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for place, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from _unlike(*pair, f"{where}.{place}", tolerance)
    elif type(ours) is float and type(theirs) is float:
        if not math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=tolerance):
            yield f"{where}: {ours} should be {theirs}"
    elif type(ours) is not type(theirs) or ours != theirs:
        yield f"{where}: {ours!r} should be {theirs!r}"


def _sketch_differences(kind: str, ours: dict, theirs: dict, values: list[float] | None, where: str) -> Iterator[str]:
    values = sorted(values or [])
    if kind == "median_absolute_deviation":
        deviations = sorted(abs(value - median(values)) for value in values)
        if not _is_near_rank(deviations, ours["value"], 0.5):
            yield f"{where}: {ours} is not the median of {deviations}"
        return
    our_values, their_values = (
        each if isinstance(each, dict) else {str(entry["key"]): entry["value"] for entry in each}
        for each in (ours["values"], theirs["values"])
    )
    if type(ours["values"]) is not type(theirs["values"]) or list(our_values) != list(their_values):
        yield f"{where}: {ours} should be like {theirs}"
    for key, result in our_values.items():
        value, percent = (result, float(key)) if kind == "percentiles" else (float(key), result)
        if not (
            _is_near_rank(values, value, percent / 100)
            if values and result is not None
            else not values and result is None
        ):
            yield f"{where}: {key} gives {result} (the oracle: {their_values.get(key)}) among {values}"


def _is_near_rank(values: list[float], value: float | None, share: float) -> bool:
    """Within one value and the sketch's error, and three significant digits."""
    if not values or value is None:
        return not values and value is None
    slack, blur = 1 + RANK_ERROR * len(values), abs(value) * 1e-3 + 1e-9
    return (
        bisect_left(values, value - blur) - slack <= share * len(values) <= bisect_right(values, value + blur) + slack
    )
