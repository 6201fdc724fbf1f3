"""Random trees of aggregations."""

import itertools
import math
import random

from tests.differential.aggregation_corpus import HUGE, LEVELS, POSITIVE, SERIAL, Corpus
from tests.differential.aggregation_metrics import (
    NUMBERS,
    SINGLE_BUCKETS,
    SINGLE_VALUES,
    SKETCHES,
    UNMAPPED,
    Metrics,
    exact_paths,
    parts_of,
)

EXHAUSTIVE = 5000
KEYS = ["few", "few", "many", "many", "whole", "eighths", "flag", "host", "when", HUGE]
ZONES = ["Europe/Paris", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "-03:30", "+01:00"]
INTERVALS = {  # by the days that the dates span
    0.002: ["1m", "minute", "30s", "90s"],
    1: ["hour", "1h", "1d", "90m", "3h"],
    20: ["day", "1w", "month", "12h", "36h", "2d"],
    900: ["month", "quarter", "1y", "1M", "30d", "100d"],
}
HEURISTICS = [
    {},
    {"jlh": {}},
    {"percentage": {}},
    {"gnd": {}},
    {"gnd": {"background_is_superset": False}},
    {"chi_square": {"include_negatives": True}},
    {"chi_square": {"background_is_superset": False}},
    {"mutual_information": {"include_negatives": False}},
    {"mutual_information": {"include_negatives": True, "background_is_superset": False}},
    {"script_heuristic": {"script": "params._subset_freq / (params._superset_freq - params._subset_freq + 1.0)"}},
]
SAMPLERS = {"sampler", "diversified_sampler"}
SIGNIFICANT = {"significant_terms", "significant_text"}
NOT_FOR_SIBLINGS = {*SINGLE_BUCKETS, *SAMPLERS, *SIGNIFICANT, "composite", "ip_range"}
MERGED_SOUNDLY = {  # when the oracle widens the buckets above them
    *SINGLE_VALUES, *SKETCHES, "stats", "extended_stats", "cardinality", "weighted_avg", "geo_bounds", "geo_centroid",
    *("filter", "missing", "filters", "range", "date_range", "nested"),
    *("derivative", "cumulative_sum", "serial_diff", "moving_fn", "bucket_script", "bucket_selector", "bucket_sort"),
}  # fmt: skip


def meets_a_fault(aggregations: dict, above: tuple[str, ...] = ()) -> bool:
    """Of the oracle. docs/testing.md lists them, with those that the requests are made to avoid."""
    for aggregation in aggregations.values():
        kind, body = parts_of(aggregation)
        if (
            (kind in ("min", "max") and above and body.get("field") == UNMAPPED)
            or ("auto_date_histogram" in above and kind not in MERGED_SOUNDLY)
            or {"adjacency_matrix", "rare_terms"} & {*above[1:]}
            or (kind == "missing" and above and body["field"].endswith(UNMAPPED) and "aggs" in aggregation)
            or (kind == "date_histogram" and above and {"offset", "extended_bounds"} <= body.keys())
            or ("max_doc_count" in body and "filter" in str(aggregation))
            or ("missing" in body and HUGE in body.get("field", ""))
            or meets_a_fault(aggregation.get("aggs", {}), (*above, kind))
        ):
            return True
    return False


class AggregationRequests(Metrics):
    def __init__(self, rng: random.Random, corpus: Corpus, shards: int) -> None:
        super().__init__(rng, corpus)
        self.shards = shards
        self.names = (f"a{number}" for number in itertools.count())

    def search(self) -> dict:
        aggregations = self.aggregations("", self.rng.choice([0, 1, 1, 2, 2, 3]), ())
        if meets_a_fault(aggregations):
            return self.search()
        query = self.query("") if self.rng.random() < 0.5 else {"match_all": {}}
        if "sampler" in str(aggregations):
            by_serial = {"field_value_factor": {"field": SERIAL}, "boost_mode": "replace"}
            query = {"function_score": {"query": query} | by_serial}
        return {"size": 0, "query": query, "aggs": aggregations} | self.some(0.1, post_filter=self.query(""))

    def query(self, level: str) -> dict:
        name = self.rng.choice(["few", "many", "flag", "whole", "when", "words"])
        value = self.corpus.value(name)
        if name in ("whole", "when"):
            query = {"range": {level + name: {self.rng.choice(["gte", "lt"]): value}}}
        else:
            query = {"match": {level + name: value}}
        return {"bool": {"must_not": query}} if self.rng.random() < 0.3 else query

    def aggregations(self, level: str, depth: int, above: tuple[str, ...]) -> dict:
        found = {}
        for _ in range(self.rng.choice([1, 1, 2] if depth else [0, 1, 1, 2] if above else [2])):
            name = next(self.names)
            is_bucket = depth and self.rng.random() < 0.8
            found[name] = self.bucket(level, depth, above) if is_bucket else self.metric(level)
            kind, _ = parts_of(found[name])
            if is_bucket and kind not in NOT_FOR_SIBLINGS and self.rng.random() < 0.15:
                found[next(self.names)] = self.sibling_pipeline(name, found[name])
            found[name] |= self.some(0.03, meta={"about": name})
        return found

    def bucket(self, level: str, depth: int, above: tuple[str, ...]) -> dict:
        makers = [self.terms] * 4 + [self.histogram, self.date_histogram] * 2 + [self.move] * 2
        makers += [self.multi_terms, self.rare_terms, self.range, self.date_range]
        makers += [self.ip_range, self.filter, self.filters, self.adjacency_matrix, self.geo_distance, self.grid]
        if self.corpus.single_valued(["when"]):
            makers.append(self.auto_date_histogram)
        if not above:
            makers += [self.composite, self.composite, self.sampler, lambda _: {"global": {}}]
        if self.shards == 1 and not level:  # the oracle counts a background only where the term is a candidate
            makers.append(self.significant)
        aggregation = self.rng.choice(makers)(level)
        kind, body = parts_of(aggregation)
        if kind in ("nested", "reverse_nested"):
            level = f"{body['path']}." if body else ""
        inner = {} if kind == "significant_text" else self.aggregations(level, depth - 1, (*above, kind))
        if kind in ("terms", "multi_terms", "histogram", "date_histogram") and self.rng.random() < 0.4:
            body["order"] = self.order(inner)
        if kind not in SINGLE_BUCKETS | SAMPLERS | SIGNIFICANT:
            inner |= self.pipelines(kind, body, inner)
        return aggregation | ({"aggs": inner} if inner else {})

    def order(self, inner: dict) -> list[dict]:
        paths = [path.removesuffix(">_count") for path in exact_paths(inner)]
        keys = [self.rng.choice(["_count", "_key", *paths, *paths]) for _ in range(self.rng.choice([1, 1, 2]))]
        return [{key: self.rng.choice(["asc", "desc"])} for key in keys]

    def pipelines(self, kind: str, body: dict, inner: dict) -> dict:
        found = {}
        is_series = "histogram" in kind and not body.get("min_doc_count") and "order" not in body
        if is_series and self.rng.random() < 0.5:
            found[next(self.names)] = self.series_pipeline(inner, "date" in kind)
        if self.rng.random() < 0.15:
            found[next(self.names)] = self.bucket_pipeline(inner)
        return found

    def selection(self, field: str) -> dict:
        """Of terms."""
        name = field.rpartition(".")[2]
        if name in ("few", "many") and self.rng.random() < 0.5:
            return self.some(0.2, include=self.rng.choice(["tag1.*", "[a-z]+"]), exclude=".*[2e]")
        if name in ("many", "whole") and self.rng.random() < 0.1:
            return {"include": {"partition": 1, "num_partitions": 2}}
        if name not in ("few", "many", "whole", "eighths", "host"):
            return {}
        values = [[self.corpus.value(name) for _ in range(count)] for count in (8, 2)]
        return self.some(0.1, include=values[0], exclude=values[1])

    def terms(self, level: str) -> dict:
        source = self.source(level, KEYS)
        options = self.some(0.5, size=self.rng.randint(1, 6)) | self.selection(source.get("field", ""))
        if "script" in source:
            options = {"value_type": "double"}
        return {"terms": source | options | self.some(0.15, min_doc_count=self.rng.choice([2, 3]))}

    def multi_terms(self, level: str) -> dict:
        names = self.rng.sample(["few", "many", "whole", "eighths", "flag", "host"], self.rng.choice([2, 2, 3]))
        terms = [{"field": level + name} | self.some(missing=self.corpus.value(name)) for name in names]
        return {"multi_terms": {"terms": terms} | self.some(size=self.rng.randint(1, 20), min_doc_count=2)}

    def rare_terms(self, level: str) -> dict:
        source = self.source(level, ["few", "many", "host", *self.corpus.single_valued(["whole"])], scripts=False)
        return {"rare_terms": source | self.selection(source["field"]) | self.some(0.5, max_doc_count=3)}

    def significant(self, level: str) -> dict:
        kind, name = self.rng.choice([("terms", "few"), ("terms", "many"), ("terms", "whole"), ("text", "words")])
        heuristic = self.rng.choice(HEURISTICS)
        options = self.some(0.5, min_doc_count=self.rng.choice([1, 2])) | self.selection(name)
        if "background_is_superset" in str(heuristic):
            options |= self.some(0.5, background_filter=self.query(level))
        # All of them: the oracle keeps any of those that tie.
        return {f"significant_{kind}": {"field": name, "size": EXHAUSTIVE} | heuristic | options}

    def histogram(self, level: str) -> dict:
        rng, source = self.rng, self.source(level, ["whole", "eighths", "decimal"])
        options = self.some(min_doc_count=rng.randint(1, 3), offset=rng.choice([1, 0.5]), keyed=True)
        bounds = {
            rng.choice(["extended_bounds", "hard_bounds"]): {"min": rng.randint(-60, 0), "max": rng.randint(0, 70)}
        }
        return {"histogram": source | {"interval": rng.choice([7.5, 10, 25, 100])} | options | self.some(**bounds)}

    def interval(self) -> dict:
        interval = self.rng.choice(INTERVALS[self.corpus.days])
        is_calendar = interval.isalpha() or interval[:-1] == "1"
        zone = self.some(0.5, time_zone=self.rng.choice(ZONES))
        return {"calendar_interval" if is_calendar else "fixed_interval": interval} | zone

    def date_histogram(self, level: str) -> dict:
        rng, (first, last) = self.rng, sorted(self.corpus.value("when") for _ in range(2))
        options = self.some(0.2, min_doc_count=rng.randint(1, 3), offset=rng.choice(["+6h", "-20m"]), keyed=True)
        bounds = {rng.choice(["extended_bounds", "hard_bounds"]): {"min": first, "max": last}}
        options |= rng.choice([{}, {}, bounds, {"format": "strict_date_optional_time||epoch_millis"}])
        return {"date_histogram": self.source(level, ["when"]) | self.interval() | options}

    def auto_date_histogram(self, level: str) -> dict:
        rng = self.rng
        options = self.some(time_zone=rng.choice(ZONES[4:]), minimum_interval=rng.choice(["minute", "day", "month"]))
        return {
            "auto_date_histogram": self.source(level, ["when"]) | self.some(0.8, buckets=rng.randint(2, 20)) | options
        }

    def ranges(self, draw) -> dict:
        ranges = []
        for number in range(self.rng.randint(1, 4)):
            low, high = sorted([draw(), draw()])
            ends = self.rng.choice([{"from": low}, {"to": high}, {"from": low, "to": high}, {"from": low, "to": high}])
            if ends not in [{key: each[key] for key in each if key != "key"} for each in ranges]:
                ranges.append(ends | self.some(key=f"range{number}"))
        return {"ranges": ranges} | self.some(keyed=True)

    def range(self, level: str) -> dict:
        return {"range": self.source(level, NUMBERS) | self.ranges(lambda: self.corpus.value("eighths"))}

    def date_range(self, level: str) -> dict:
        rounding = self.rng.choice(["", "", "||/d", "||+1h/h"])
        ranges = self.ranges(lambda: self.corpus.value("when") + rounding)
        return {"date_range": self.source(level, ["when"]) | ranges | self.some(time_zone=self.rng.choice(ZONES))}

    def ip_range(self, level: str) -> dict:
        ranges = self.ranges(lambda: self.corpus.value("host"))
        ranges["ranges"] += [{"mask": mask} for mask in ("10.1.0.0/16", "2001:db8::/126") if self.rng.random() < 0.3]
        return {"ip_range": self.source(level, ["host"]) | ranges}

    def geo_distance(self, level: str) -> dict:
        options = {"origin": self.corpus.value("place"), "unit": "km"} | self.some(distance_type="plane")
        ranges = self.ranges(lambda: self.rng.choice([3, 100, 250.5, 4000, 15_000]))
        ranges["ranges"].sort(
            key=lambda ends: (ends.get("from", 0), ends.get("to", math.inf))
        )  # or the oracle miscounts
        return {"geo_distance": self.source(level, ["place"]) | options | ranges}

    def grid(self, level: str) -> dict:
        kind, precision = self.rng.choice([("geohash", self.rng.randint(1, 6)), ("geotile", self.rng.randint(0, 12))])
        options = {"precision": precision, "size": self.rng.randint(1, 12)}
        return {f"{kind}_grid": self.source(level, ["place"]) | options}

    def filter(self, level: str) -> dict:
        missing = {"field": level + self.rng.choice([*KEYS, "place", UNMAPPED])}
        return self.rng.choice([{"filter": self.query(level)}, {"missing": missing}])

    def filters(self, level: str) -> dict:
        named = {name: self.query(level) for name in self.rng.sample("zebra", self.rng.randint(1, 3))}
        options = self.some(other_bucket=True, other_bucket_key="rest")
        return {"filters": {"filters": self.rng.choice([named, list(named.values())])} | options}

    def adjacency_matrix(self, level: str) -> dict:
        named = {name: self.query(level) for name in self.rng.sample("zebra", self.rng.randint(1, 4))}
        return {"adjacency_matrix": {"filters": named} | self.some(separator="+")}

    def move(self, level: str) -> dict:
        """To other objects or documents."""
        other = self.rng.choice([*LEVELS, LEVELS[1]])
        if other == level:
            return self.filter(level) if level else {self.rng.choice(["children", "parent"]): {"type": "answer"}}
        return {"nested" if len(other) > len(level) else "reverse_nested": {"path": other[:-1]} if other else {}}

    def sampler(self, level: str) -> dict:
        size = self.some(0.8, shard_size=self.rng.randint(1, 30))
        single = self.corpus.single_valued(KEYS[:5], is_complete=True)
        if not single or self.rng.random() < 0.5:
            return {"sampler": size}
        return {"diversified_sampler": size | {"field": self.rng.choice(single)} | self.some(0.5, max_docs_per_value=3)}

    def composite(self, level: str) -> dict:
        rng, sources, after = self.rng, [], {}
        names = ["few", "many", "host", *self.corpus.single_valued([*NUMBERS, "flag", "when"])]
        for name in rng.sample(names, rng.randint(1, 3)):
            kind, options = "terms", {"field": name} | self.some(order="desc", missing_bucket=True)
            after[name] = self.corpus.value(name)
            if name == POSITIVE:
                kind, options, after[name] = "histogram", options | {"interval": 20}, after[name] // 20 * 20
            elif name == "when":
                kind, options, after[name] = "date_histogram", options | self.interval(), 1_698_300_000_000
            sources.append({name: {kind: options}})
        return {"composite": {"sources": sources} | self.some(0.5, size=rng.randint(1, 30), after=after)}
