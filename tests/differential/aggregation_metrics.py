"""Random metric and pipeline aggregations.

Scripts take their fields as parameters, as the oracle compiles only so many sources a minute.
"""

import random
from collections.abc import Iterator

from tests.differential.aggregation_corpus import HUGE, INEXACT, POSITIVE, SERIAL, Corpus

NUMBERS = ["whole", POSITIVE, "eighths"]
UNMAPPED = "nowhere"
SINGLE_VALUES = ["min", "max", "sum", "avg", "value_count"]
SINGLE_BUCKETS = {"filter", "missing", "nested", "reverse_nested", "children", "parent", "global", "sampler"}
SKETCHES = {"percentiles", "percentile_ranks", "median_absolute_deviation"}
STATISTICS = ["count", "min", "max", "avg", "sum"]
MOVING_FUNCTIONS = [
    *(f"MovingFunctions.{name}(values)" for name in ("min", "max", "sum", "unweightedAvg", "linearWeightedAvg")),
    "MovingFunctions.stdDev(values, MovingFunctions.unweightedAvg(values))",
    "MovingFunctions.ewma(values, 0.3)",
    "MovingFunctions.holt(values, 0.3, 0.1)",
    "values.length >= 4 ? MovingFunctions.holtWinters(values, 0.3, 0.1, 0.2, 2, false) : values.length",
    "values.length >= 4 ? MovingFunctions.holtWinters(values, 0.3, 0.1, 0.2, 2, true) : -1",
]


def parts_of(aggregation: dict) -> tuple[str, dict]:
    """Its type and parameters."""
    return next((kind, body) for kind, body in aggregation.items() if kind not in ("aggs", "meta"))


def exact_paths(aggregations: dict) -> Iterator[str]:
    """The ways to the numbers in a bucket that both servers must get alike to the last bit."""
    for name, aggregation in aggregations.items():
        kind, body = parts_of(aggregation)
        if any(field in str(body) for field in (INEXACT, HUGE)):
            continue
        if kind in SINGLE_VALUES:
            yield name
        elif kind in ("stats", "extended_stats"):
            yield from (f"{name}.{statistic}" for statistic in STATISTICS)
        elif kind in SINGLE_BUCKETS:
            yield f"{name}>_count"
            yield from (f"{name}>{path}" for path in exact_paths(aggregation.get("aggs", {})))


class Metrics:
    """`level` is the prefix of the fields of the objects that are being aggregated."""

    def __init__(self, rng: random.Random, corpus: Corpus) -> None:
        self.rng, self.corpus = rng, corpus

    def some(self, chance: float = 0.25, **options) -> dict:
        return {name: value for name, value in options.items() if self.rng.random() < chance}

    def source(self, level: str, names: list[str], scripts: bool = True) -> dict:
        name, chance = self.rng.choice(names), self.rng.random()
        if chance < 0.03:
            return {"field": UNMAPPED}
        if chance < 0.08 and scripts and name in NUMBERS:
            source = "doc[params.f].size() == 0 ? 0 : doc[params.f].value * 2"
            return {"script": {"source": source, "params": {"f": level + name}}}
        if chance < 0.13 and scripts and name in NUMBERS:
            return {"field": level + name, "script": "_value + 1"}
        missing = self.corpus.value(name)
        return {"field": level + name} | self.some(
            0.2, missing="{1},{0}".format(*missing) if name == "place" else missing
        )

    def metric(self, level: str) -> dict:
        rng = self.rng
        kind = rng.choice([*SINGLE_VALUES, *SINGLE_VALUES, "stats", "stats", "extended_stats", *[None] * 9])
        if kind is None:
            others = [self.cardinality, self.percentiles, self.weighted_avg, self.top_hits, self.geo, self.matrix_stats]
            return rng.choice(others)(level)
        if kind == "value_count":
            return {kind: self.source(level, [*NUMBERS, "few", "host", "when"])}
        if kind in ("min", "max") and rng.random() < 0.3:
            return {kind: self.source(level, ["when", HUGE])}
        sigma = self.some(sigma=3) if kind == "extended_stats" else {}
        source = self.source(level, [*NUMBERS, INEXACT])
        return {kind: source | sigma | ({} if INEXACT in str(source) else self.some(0.1, format="#,##0.00"))}

    def cardinality(self, level: str) -> dict:
        return {"cardinality": self.source(level, [*NUMBERS, "few", "many", "host", "flag", "when", HUGE])}

    def percentiles(self, level: str) -> dict:
        rng, source = self.rng, self.source(level, [*NUMBERS, INEXACT], scripts=False)
        kind = rng.choice(sorted(SKETCHES))
        if kind == "median_absolute_deviation":
            return {kind: source}
        if kind == "percentiles":
            wanted = self.some(0.7, percents=sorted(rng.sample([0, 1, 10, 33.3, 50, 90, 99.9, 100], 3)))
        else:
            wanted = {"values": sorted(rng.sample(range(-25, 60), 2))}
        method = self.some(0.5, hdr={"number_of_significant_value_digits": 3}) if POSITIVE in source["field"] else {}
        return {kind: source | wanted | method | self.some(keyed=False)}

    def weighted_avg(self, level: str) -> dict:
        return {
            "weighted_avg": {"value": self.source(level, NUMBERS, scripts=False), "weight": {"field": level + SERIAL}}
        }

    def top_hits(self, level: str) -> dict:
        rng = self.rng
        names = [*rng.sample(["few", "when", "eighths"], rng.randrange(2)), SERIAL]
        shown = self.some(docvalue_fields=[level + "whole"], version=not level, **{"from": 1})
        return {
            "top_hits": shown
            | {"size": rng.randint(1, 3), "_source": rng.choice([False, [level + SERIAL]])}
            | {"sort": [{level + name: rng.choice(["asc", "desc"])} for name in names]}
        }

    def geo(self, level: str) -> dict:
        source = self.source(level, ["place"])
        return self.rng.choice([{"geo_bounds": source | self.some(wrap_longitude=False)}, {"geo_centroid": source}])

    def matrix_stats(self, level: str) -> dict:
        names = self.rng.sample([*NUMBERS, INEXACT], 2)
        options = self.some(mode=self.rng.choice(["min", "max", "sum", "median"]), missing={level + names[0]: 2})
        return {"matrix_stats": {"fields": [level + name for name in names]} | options}

    def path(self, aggregations: dict) -> str:
        return self.rng.choice(["_count", *exact_paths(aggregations)])

    def gap_policy(self) -> dict:
        return self.some(0.4, gap_policy=self.rng.choice(["skip", "insert_zeros"]))

    def series_pipeline(self, aggregations: dict, is_of_dates: bool) -> dict:
        """For a histogram that has all its buckets."""
        rng, path = self.rng, {"buckets_path": self.path(aggregations)}
        moving = {"window": rng.randint(1, 6), "script": rng.choice(MOVING_FUNCTIONS)}
        unit = self.some(unit=rng.choice(["1h", "day"])) if is_of_dates else {}
        return rng.choice([
            {"derivative": path | self.gap_policy() | unit},
            {"cumulative_sum": path | self.some(format="0.00")},
            {"serial_diff": path | self.gap_policy() | self.some(0.7, lag=rng.randint(1, 3))},
            {"moving_fn": path | self.gap_policy() | moving | self.some(shift=rng.randint(-2, 4))},
        ])  # fmt: skip

    def bucket_pipeline(self, aggregations: dict) -> dict:
        rng, paths = self.rng, {"buckets_path": {"a": self.path(aggregations), "b": self.path(aggregations)}}
        script = rng.choice(["params.a + 2 * params.b", "params.a > 3 ? params.b / params.a : null"])
        page = self.some(0.5, size=rng.randint(1, 4), **{"from": rng.randint(0, 2)})
        order = [{self.path(aggregations): {"order": rng.choice(["asc", "desc"])}}]
        return rng.choice([
            {"bucket_script": paths | self.gap_policy() | {"script": script} | self.some(format="#,##0.0")},
            {"bucket_selector": paths | self.gap_policy() | {"script": "params.a >= params.b || params.a > 5"}},
            {"bucket_sort": page | self.gap_policy() | {"sort": order}},
            {"bucket_sort": page | {"size": 3}},
        ])  # fmt: skip

    def sibling_pipeline(self, name: str, aggregation: dict) -> dict:
        kind = self.rng.choice(["min", "max", "sum", "avg", "stats", "extended_stats", "percentiles"])
        options = {"extended_stats": {"sigma": 1.5}, "percentiles": {"percents": [10, 50, 99.5], "keyed": False}}
        path = {"buckets_path": f"{name}>{self.path(aggregation.get('aggs', {}))}"}
        return {f"{kind}_bucket": path | self.gap_policy() | self.some(format="0.0", **options.get(kind, {}))}
