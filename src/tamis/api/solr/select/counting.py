"""The aggregations of a request's facets and statistics. Each comes with the function that words its result."""

from collections.abc import Callable
from typing import Any

from tamis.api.solr.params import Params
from tamis.api.solr.schema.fields import Field
from tamis.api.solr.select.searching import Body, Searching
from tamis.mapping.dates.solr import format_solr_date

Results = dict[str, Any]
Wording = Callable[[Results], Any]  # takes all the request's results


class Counting:
    def __init__(self, searching: Searching) -> None:
        self.searching = searching
        self.aggregations: Body = {}

    def add(self, aggregations: Body, local: Params, word: Callable[[Results], Any]) -> Wording:
        """`word` takes the results of these. `ex` among the local parameters leaves out the filters with its tags."""
        name = str(len(self.aggregations))
        if tags := local.names("ex"):
            kept = {"filter": self.searching.without(tags), "aggs": aggregations}
            self.aggregations[name] = {"global": {}, "aggs": {"kept": kept}}
            return lambda results: word(results[name]["kept"])
        self.aggregations |= {f"{name}-{key}": aggregation for key, aggregation in aggregations.items()}
        return lambda results: word({key: results[f"{name}-{key}"] for key in aggregations})


def worded(plan: Any, results: Results) -> Any:
    """A plan is a tree of dicts with wordings as its leaves."""
    return plan(results) if callable(plan) else {key: worded(each, results) for key, each in plan.items()}


def typed_key(field: Field, key: Any) -> Any:
    """The value of a field that a bucket's key or a metric stands for."""
    if key is None:
        return None
    return format_solr_date(int(key)) if field.type == "date" else bool(key) if field.type == "boolean" else key
