"""The `order` of buckets: by count, by key, or by a sub-aggregation."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tamis.aggs.base import Metric, MultiBucket, Node, Path, Pipeline, Siblings, SingleBucket
from tamis.aggs.job import Level
from tamis.aggs.paths import parse_path
from tamis.aggs.tally import contenders, first_of_each
from tamis.aggs.values.base import double_codes
from tamis.errors import IllegalArgumentError, ParsingError
from tamis.native import I64

COUNT, KEY = ("_count",), ("_key",)
MOST_TO_SORT = 1 << 8  # without first ruling out those that cannot be among the first


class Criterion(NamedTuple):
    path: Path
    descends: bool


BY_COUNT, BY_KEY = Criterion(COUNT, True), Criterion(KEY, False)


class BucketOrder:
    """The last criterion is always the key."""

    def __init__(self, given: Any, subs: Siblings, default: Criterion) -> None:
        self.criteria: list[Criterion] = []
        for criterion in [*(_read_criteria(given, subs) or [default]), BY_KEY]:
            self.criteria.append(criterion)
            if criterion.path == KEY:
                break

    async def places(self, owners: I64, counts: I64, level: Callable[[], Level], size: int = sys.maxsize) -> I64:
        """Each owner's first buckets, in order. They come by owner and key. `level` gives them to sub-aggregations."""
        columns: list[Any] = []
        inside = None
        for path, descends in self.criteria:
            if path in (COUNT, KEY):
                column: Any = counts if path == COUNT else np.arange(len(owners))
            else:
                inside = inside or level()
                column = await inside.sort_values(path)
            columns.append(-column if descends else column)  # NaN comes last either way
        return first_in_order(owners, columns, size)


def first_in_order(owners: I64, columns: Sequence[NDArray[Any]], size: int) -> I64:
    """The places of the first entries of each of the ascending owners, by the columns and then as they come."""
    if len(owners) <= max(size, MOST_TO_SORT):
        order = np.lexsort((*reversed(columns), owners))
        return order if len(owners) <= size else order[first_of_each(owners, size)]
    scores = ~double_codes(np.fmin(columns[0], np.inf) + 0.0)  # which leaves no NaN and no -0.0
    places = contenders(int(owners[-1]) + 1, owners, scores, size)
    order = np.lexsort([column.take(places) for column in (*reversed(columns), owners)])
    return places.take(order)[first_of_each(owners.take(places), size)]


def _read_criteria(given: Any, subs: Siblings) -> list[Criterion]:
    criteria = []
    for entry in [] if given is None else given if isinstance(given, list) else [given]:
        if not isinstance(entry, dict) or not entry:
            raise ParsingError("Must specify at least one field for [order]")
        for name, direction in entry.items():
            if str(direction).lower() not in ("asc", "desc"):
                raise ParsingError(f"Unknown order direction [{direction}]")
            path = KEY if name in ("_term", "_time") else parse_path(name)
            if path not in (COUNT, KEY) and (problem := _problem_of(path, subs)):
                raise IllegalArgumentError(f"Invalid aggregation order path [{name}]. {problem}")
            criteria.append(Criterion(path, direction.lower() == "desc"))
    return criteria


def _problem_of(path: Path, subs: Siblings) -> str | None:
    name, rest = path[0], path[1:]
    node: Node | None = subs.by_name.get(name)
    if node is None:
        return f"The provided aggregation [{name}] either does not exist, or is a pipeline aggregation."
    if isinstance(node, Pipeline):
        return f"The provided aggregation [{name}] is a pipeline aggregation and cannot be used to sort the buckets."
    if isinstance(node, SingleBucket):
        return None if tuple(rest) in ((), ("doc_count",), COUNT) else _problem_of(rest, node.subs)
    if isinstance(node, MultiBucket) or not isinstance(node, Metric) or node.value_names == ():
        return (
            "Buckets can only be sorted on a sub-aggregator path that is built out of zero or more single-bucket "
            "aggregations within the path and a final single-bucket or a metrics aggregation at the path end."
        )
    if node.value_names is None or ".".join(rest or ("value",)) in node.value_names:
        return None
    if not rest:
        return "When ordering on a multi-value metrics aggregation a metric name must be specified."
    return f"Unknown metric name [{'.'.join(rest)}] on the metrics aggregation [{name}]"
