"""The JSON Facet API: terms, range and query facets, which nest, and statistics."""

import re
from typing import Any, NamedTuple

from tamis.api.solr.bodies import as_object, decode_json, listed
from tamis.api.solr.params import NO_PARAMS, Params, UnservedError
from tamis.api.solr.select.counting import Counting, Results, Wording, typed_key
from tamis.api.solr.select.range_facets import Ranges
from tamis.api.solr.select.searching import Body, Searching
from tamis.api.solr.select.value_facets import Values
from tamis.errors import IllegalArgumentError
from tamis.mapping.parameters import show
from tamis.search.request import MATCH_ALL

_STATISTIC = re.compile(r"\s*(\w+)\((.+)\)\s*", re.DOTALL)
_METRICS = {name: name for name in ("sum", "avg", "min", "max")}
_METRICS |= {"unique": "cardinality", "hll": "cardinality", "countvals": "value_count"}
_OPTIONS = {
    "terms": ("field", "limit", "offset", "mincount", "missing", "prefix", "sort", "refine", "overrequest", "method"),
    "range": ("field", "start", "end", "gap", "hardend", "include", "other", "mincount"),
    "query": ("q",),
}


class Facet(NamedTuple):
    aggregation: Body
    word: Wording  # takes that aggregation's result
    excluded_tags: Params = NO_PARAMS


def plan_json_facets(counting: Counting) -> dict[str, Any]:
    plan: dict[str, Any] = {"count": lambda results: results["doc_count"]}
    for given in (value for text in counting.searching.params.texts("json.facet") for value in decode_json(text)):
        for name, definition in as_object(given, "[json.facet]").items():
            plan[name] = _add(counting, _facet(counting.searching, definition))
    return plan


def _add(counting: Counting, facet: Facet) -> Wording:
    return counting.add({"facet": facet.aggregation}, facet.excluded_tags, lambda found: facet.word(found["facet"]))


class _Inner:
    """What each bucket of a facet holds."""

    def __init__(self, searching: Searching, definitions: dict[str, Any]) -> None:
        self.keys = {name: f"inner{place}" for place, name in enumerate(definitions)}
        self._facets = {name: _facet(searching, definition) for name, definition in definitions.items()}
        if any(facet.excluded_tags for facet in self._facets.values()):
            raise UnservedError("option of an inner facet", "excludeTags")
        self.aggregations = {self.keys[name]: facet.aggregation for name, facet in self._facets.items()}

    def word(self, bucket: Results) -> dict[str, Any]:
        facets = self._facets.items() if bucket["doc_count"] else ()
        found = {name: facet.word(bucket[self.keys[name]]) for name, facet in facets}
        return {"count": bucket["doc_count"]} | {name: value for name, value in found.items() if value is not None}

    def word_all(self, buckets: list[tuple[Any, Results]]) -> dict[str, Any]:
        missing = {"missing": self.word(buckets[-1][1])} if buckets and buckets[-1][0] is None else {}
        return {
            "buckets": [{"val": value, **self.word(each)} for value, each in buckets if value is not None]
        } | missing


def _facet(searching: Searching, definition: Any) -> Facet:
    if isinstance(definition, str):
        return _statistic(searching, definition)
    kind, options = _kind_and_options(as_object(definition, "a facet"))
    inner = _Inner(searching, as_object(options.pop("facet"), "[facet]") if "facet" in options else {})
    domain = _as_params(as_object(options.pop("domain"), "[domain]")) if "domain" in options else NO_PARAMS
    domain.check(("excludeTags", "filter"), "option of a domain")
    if isinstance(options.get("sort"), dict):
        options["sort"] = " ".join(f"{subject} {order}" for subject, order in options["sort"].items())
    params = _as_params(options)
    params.check(_OPTIONS[kind], "option of a facet")
    filters = [*map(searching.queries.read, [*domain.texts("filter"), *params.texts("q")])]
    word: Wording
    if kind == "query":
        aggregations, word = inner.aggregations, inner.word
    else:
        aggregations, word = (_terms if kind == "terms" else _ranges)(searching, params, inner)
    aggregation = {"filter": {"bool": {"filter": filters}} if filters else MATCH_ALL, "aggs": aggregations}
    return Facet(aggregation, word, Params(ex=domain["excludeTags"]) if "excludeTags" in domain else NO_PARAMS)


def _kind_and_options(definition: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Either `{"type": "terms", ...}` or `{"terms": ...}`."""
    options = dict(definition)
    if "type" in options or len(options) != 1:
        kind = show(options.pop("type", "terms"))
    else:
        [(kind, given)] = options.items()
        options = dict(given) if isinstance(given, dict) else {"q" if kind == "query" else "field": given}
    if kind not in _OPTIONS:
        raise UnservedError("type of facet", kind)
    return kind, options


def _terms(searching: Searching, options: Params, inner: _Inner) -> tuple[Body, Wording]:
    params = Params({"facet.limit": ["10"]} | {f"facet.{name}": options[name] for name in options if name != "sort"})
    values = Values(searching.queries.field(options.required("field")), params, options.count("mincount", 1))
    subject, _, order = options.text("sort", "count").partition(" ")
    keys = inner.keys | {"count": "_count", "index": "_key"}
    if subject not in keys:
        raise IllegalArgumentError(f"Invalid sort option '{subject}' for field '{values.field.name}'")
    aggregations = values.aggregations(inner.aggregations)
    aggregations["terms"]["terms"]["order"] = {keys[subject]: order or ("asc" if subject == "index" else "desc")}
    return aggregations, lambda results: inner.word_all(values.buckets(results))


def _ranges(searching: Searching, options: Params, inner: _Inner) -> tuple[Body, Wording]:
    renamed = {f"facet.{'' if name == 'mincount' else 'range.'}{name}": texts for name, texts in options.items()}
    zone = {"TZ": searching.params["TZ"]} if "TZ" in searching.params else {}
    ranges = Ranges(searching, options.required("field"), Params(renamed | zone))

    def word(results: Results) -> dict[str, Any]:
        others = {name: inner.word(bucket) for name, bucket in ranges.other_buckets(results).items()}
        return inner.word_all(ranges.buckets(results)) | others

    return ranges.aggregations(inner.aggregations), word


def _statistic(searching: Searching, text: str) -> Facet:
    found = _STATISTIC.fullmatch(text)
    if found is None or found[1] not in _METRICS:
        raise UnservedError("statistic", text)
    metric, subject = _METRICS[found[1]], found[2].strip()
    if "(" in subject:
        return Facet({metric: {"script": searching.queries.function(subject).script()}}, lambda each: each["value"])
    field = searching.queries.field(subject)
    is_of_field = metric in ("min", "max")
    return Facet(
        {metric: {"field": subject}}, lambda each: typed_key(field, each["value"]) if is_of_field else each["value"]
    )


def _as_params(options: dict[str, Any]) -> Params:
    return Params.of((name, show(each)) for name, value in options.items() for each in listed(value))
