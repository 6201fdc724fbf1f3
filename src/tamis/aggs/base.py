"""The kinds of aggregations and pipelines.

An instance serves one request, on the coordinator and on any number of shards. So what it learns on a shard belongs in
`Feed.memo`, never in the instance.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from tamis.aggs.feed import Feed, Rows
from tamis.aggs.streams import Stream
from tamis.aggs.values.source import Source
from tamis.aggs.wire import on_shards
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.native import F64
from tamis.view.view import View

if TYPE_CHECKING:
    from tamis.aggs.job import Job
    from tamis.aggs.rounding import Rounding

# As in the reply, but with plain names, no `meta` and buckets always in a list. NaN and infinities are sent as null.
Result = dict[str, Any]
Path = Sequence[str]  # from `paths.parse_path`


class Siblings:
    """What one `aggs` object holds."""

    def __init__(self, nodes: Sequence["Node"] = ()) -> None:
        """Each pipeline comes after those that it reads."""
        self.by_name = {node.name: node for node in nodes}
        self.aggregations = [node for node in nodes if isinstance(node, Aggregation)]
        self.sibling_pipelines = [node for node in nodes if isinstance(node, SiblingPipeline)]
        self.parent_pipelines = [node for node in nodes if isinstance(node, ParentPipeline)]

    @property
    def passes(self) -> int:
        """Over their feed, most likely."""
        return sum(each.passes + bool(each.subs.aggregations) for each in self.aggregations)

    def reads_per_row(self, values_per_row: Callable[[Source], float]) -> float:
        """At most about so many values are read for each row of their feed, since buckets may share a row."""
        return sum(
            math.prod(map(values_per_row, each.sources))
            * each.overlap
            * (len(each.sources) + each.subs.reads_per_row(values_per_row))
            for each in self.aggregations
        )

    def walk(self) -> Iterator["Aggregation"]:
        for aggregation in self.aggregations:
            yield aggregation
            yield from aggregation.subs.walk()

    def member(self, bucket: Result, path: Path) -> Any:
        """What a path leads to from a bucket that holds these. None if a pipeline has left the bucket out."""
        name = path[0]
        if name in ("_count", "_key"):
            if len(path) > 1:
                raise IllegalArgumentError(f"{name} must be the last element in the path")
            return bucket["doc_count" if name == "_count" else "key"]
        if name not in self.by_name:
            raise IllegalArgumentError(f"Cannot find an aggregation named [{name}]")
        return self.by_name[name].member(bucket[name], path[1:]) if name in bucket else None


class Definition(NamedTuple):
    name: str
    type: str
    body: dict[str, Any]
    subs: Siblings
    meta: dict[str, Any] | None


class Node:
    """An aggregation or a pipeline. A new one needs a class and a line in `registry`."""

    takes_subs: ClassVar[bool] = False
    is_plain = False  # it takes a few nanoseconds for each row, and microseconds only for each bucket
    fixed_buckets = 1  # for each owner, if the request itself lists them

    def __init__(self, definition: Definition) -> None:
        self.name, self.type, body, self.subs, self.meta = definition
        self.sources: list[Source] = []  # the shards check these first, so that `run` finds their shapes
        self.queries: list[dict[str, Any]] = []  # parts of the body, which the coordinator may rewrite in place
        self.configure(body)

    def configure(self, body: dict[str, Any]) -> None:
        raise NotImplementedError

    def check(self, ancestors: Sequence["Aggregation"], siblings: Siblings) -> None:
        """Raises if it cannot stand here. The last ancestor is its parent."""

    @property
    def typed_name(self) -> str:
        """What `typed_keys` puts before its name."""
        return self.type

    def member(self, result: Result, path: Path) -> Any:
        """What the rest of a path leads to in one of its results. No path at all stands for its one value."""
        if not path and "value" not in result:
            return result
        found: Any = result
        for key in path or ("value",):
            if not isinstance(found, dict) or key not in found:
                raise IllegalArgumentError(f"path not supported for [{self.name}]: [{', '.join(path)}]")
            found = found[key]
        return found


class Aggregation(Node):
    number: int  # its place in `Siblings.walk` of the whole request
    reads_other_docs = False  # than the query's matches, so that runtime fields must be worked out for all
    fills_gaps = False  # with buckets of which no shard has told
    overlap = 1  # the most buckets that one value can be in
    passes = 1  # over its feed, besides that which routes rows to its buckets
    rounding: "Rounding | None" = None  # if its buckets are intervals of time

    def start_of(self, bucket: Result) -> int | None:
        """The instant at which such a bucket starts."""
        start: int = bucket["key"]
        return start

    async def run(self, job: "Job") -> list[Result]:
        """A result for each owner, of which there may be none. It may await nothing but the job."""
        raise NotImplementedError

    async def sort_values(self, job: "Job", path: Path) -> F64:
        """Each owner's `member`, to order the owners by."""
        values = [self.member(result, path) for result in await self.run(job)]
        return np.array([math.nan if value is None else value for value in values], np.float64)


class Metric(Aggregation):
    value_names: Sequence[str] | None = ("value",)  # that buckets can be ordered by; None leaves it to `member`


class Bucketing(Aggregation):
    takes_subs = True

    def inner_view(self, feed: Feed) -> View:
        """The view whose docs it routes to its buckets."""
        return feed.view


class SingleBucket(Bucketing):
    @on_shards
    def route(self, feed: Feed) -> Stream[Rows]:
        """Each bucket has its owner's number."""
        raise NotImplementedError

    async def run(self, job: "Job") -> list[Result]:
        return await job.below(job.owner_count, self.route).counted([{} for _ in range(job.owner_count)])

    def member(self, result: Result, path: Path) -> Any:
        return result["doc_count"] if tuple(path) in ((), ("doc_count",)) else self.subs.member(result, path)

    async def sort_values(self, job: "Job", path: Path) -> F64:
        inside = job.below(job.owner_count, self.route)
        if path and path[0] in self.subs.by_name:
            return await inside.sort_values(path)
        return (await inside.doc_counts()).astype(np.float64)


class MultiBucket(Bucketing):
    """Its results have a list of `buckets`, of which it must tell `Job.admit` before it makes them."""

    keyed = False  # the reply has the buckets in an object

    def bucket_name(self, bucket: Result) -> str:
        return str(bucket.get("key_as_string", bucket["key"]))

    def keyed_buckets(self, buckets: list[Result]) -> dict[str, Result] | list[Result]:
        return {self.bucket_name(bucket): bucket for bucket in buckets}

    def member(self, result: Result, path: Path) -> Any:
        """A list with an item for each bucket, unless the path names one, as in `sales['hat']>total`."""
        buckets = result["buckets"]
        if not path:
            return buckets
        if path[0] == "_bucket_count":
            return len(buckets)
        if not (path[0].startswith("'") and path[0].endswith("'")):
            return [self.subs.member(bucket, path) for bucket in buckets]
        for bucket in buckets:
            if self.bucket_name(bucket) == path[0][1:-1]:
                return self.subs.member(bucket, path[1:] or ("_count",))
        raise IllegalArgumentError(f"Cannot find an key [{path[0]}] in [{self.name}]")


class Pipeline(Node):
    """Works on the results of others, on the coordinator."""

    paths: Sequence[Path] = ()  # all that it reads; siblings that they begin with are worked out first


class SiblingPipeline(Pipeline):
    def compute(self, bucket: Result, siblings: Siblings, context: RequestContext) -> Result:
        """`bucket` holds the results of its siblings. At the top it holds nothing else."""
        raise NotImplementedError


class ParentPipeline(Pipeline):
    def apply(self, buckets: list[Result], parent: MultiBucket, context: RequestContext) -> list[Result]:
        """Takes the buckets of one owner. It may put a result in them under its name, drop some, or reorder them."""
        raise NotImplementedError
