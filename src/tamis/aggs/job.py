"""The coordinator's side: runs aggregations side by side, and gathers their questions to the shards into rounds.

Aggregations are coroutines, but no event loop runs them. One that waits for the shards yields its questions to whoever
drives it, and is sent the answers.
"""

from collections.abc import Callable, Coroutine, Generator, Iterable, Sequence
from itertools import accumulate, islice, pairwise
from types import coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from tamis.aggs.base import Aggregation, MultiBucket, Path, Result, Siblings
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.streams import Stream
from tamis.aggs.wire import Call, Route
from tamis.context import RequestContext
from tamis.errors import BadRequestError
from tamis.native import F64, I64

T = TypeVar("T")
Arguments = ParamSpec("Arguments")
Work = Coroutine[Any, Any, T]

COUNT_DOCS = ""  # the method of a call for `Feed.doc_counts`
MOST_BRIEF_BUCKETS = 1000


class TooManyBucketsError(BadRequestError):
    type = "too_many_buckets_exception"


class NotBriefError(Exception):
    """Work that was meant to be brief has turned out to have many buckets."""


class Reduction:
    """What the jobs of one request share."""

    def __init__(
        self, context: RequestContext, shard_count: int, max_buckets: int, now_millis: int, total_as_int: bool
    ) -> None:
        self.context = context
        self.shard_count = shard_count
        self.max_buckets = max_buckets
        self.now_millis = now_millis
        self.total_as_int = total_as_int
        self.must_be_brief = False
        self.bucket_count = 0
        self.routes: dict[int, Route] = {}

    def check_brevity(self, bucket_count: int) -> None:
        if self.must_be_brief and bucket_count > MOST_BRIEF_BUCKETS:
            raise NotBriefError


class Job:
    """One aggregation's work for all its owners."""

    owner_buckets: Sequence[Result] = ()  # as they begin, unless they are still being chosen

    def __init__(self, reduction: Reduction, aggregation: Aggregation, feed: int, owner_count: int) -> None:
        self.owner_count = owner_count
        self.context = reduction.context
        self.shard_count = reduction.shard_count
        self.now_millis = reduction.now_millis
        self.total_as_int = reduction.total_as_int
        self.max_buckets = reduction.max_buckets
        self._reduction = reduction
        self._aggregation = aggregation
        self._feed = feed

    async def ask(
        self, method: Callable[Concatenate[Feed, Arguments], T], *arguments: Arguments.args, **_: Arguments.kwargs
    ) -> list[T]:
        """Each shard's answer, always in the same order. There is at least one."""
        answers: list[T] = await _ask(self._call(method, arguments))
        return answers

    async def ask_each(self, method: Callable[[Feed, Any], T], arguments: Sequence[Any]) -> list[T]:
        """The same, with an argument for each shard."""
        answers: list[T] = await _ask(self._call(method, EachShard((argument,) for argument in arguments)))
        return answers

    def check_brevity(self, bucket_count: int) -> None:
        """Call before work that takes as long as making that many buckets."""
        self._reduction.check_brevity(bucket_count)

    def admit(self, bucket_count: int) -> None:
        """Call before making that many buckets for the reply."""
        reduction = self._reduction
        reduction.bucket_count += bucket_count
        if reduction.bucket_count > reduction.max_buckets:
            raise TooManyBucketsError(
                f"Trying to create too many buckets. Must be less than or equal to: [{reduction.max_buckets}] but "
                "this number of buckets was exceeded. This limit can be set by changing the [search.max_buckets] "
                "cluster level setting.",
                max_buckets=reduction.max_buckets,
            )
        reduction.check_brevity(reduction.bucket_count)

    def below(
        self,
        bucket_count: int,
        route: Callable[Concatenate[Feed, Arguments], Stream[Rows]],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> "Level":
        """The buckets of all owners together. `route` gives rows whose owners are the numbers of those buckets."""
        return self._level(Route(self._call(route, arguments), bucket_count))

    def below_each(
        self, bucket_count: int, route: Callable[..., Stream[Rows]], arguments: Iterable[tuple[Any, ...]]
    ) -> "Level":
        """The same, with arguments for each shard."""
        return self._level(Route(self._call(route, EachShard(arguments)), bucket_count))

    def _level(self, route: Route) -> "Level":
        self._reduction.check_brevity(route.bucket_count)
        routes = self._reduction.routes
        routes[len(routes) + 1] = route
        return Level(self._reduction, self._aggregation.subs, len(routes), route.bucket_count)

    def by_owner(self, buckets: list[Result], owners: I64 | None = None) -> list[list[Result]]:
        """Parts buckets by their ascending owners, or else evenly."""
        if self.owner_count == 1:
            return [buckets]
        each = len(buckets) // max(self.owner_count, 1)
        counts = [each] * self.owner_count if owners is None else np.bincount(owners, None, self.owner_count).tolist()
        return [buckets[start:end] for start, end in pairwise(accumulate(counts, initial=0))]

    def _call(self, method: Callable[..., Any], arguments: Any) -> Call:
        return Call(self._feed, self._aggregation.number, method.__name__, arguments)


class EachShard(list[tuple[Any, ...]]):
    """The arguments of a call, where they differ from shard to shard."""


class Level:
    """Numbered buckets, and the aggregations inside them."""

    def __init__(self, reduction: Reduction, subs: Siblings, feed: int, bucket_count: int) -> None:
        self._reduction = reduction
        self._subs = subs
        self._feed = feed
        self._bucket_count = bucket_count
        self._buckets: Sequence[Result] = ()

    async def filled(self, buckets: list[Result]) -> list[Result]:
        """Adds the results of the sub-aggregations to each bucket."""
        if not self._subs.by_name:
            return buckets
        return self._with_results(buckets, await together(self._runs(buckets)))

    async def counted(self, buckets: list[Result]) -> list[Result]:
        """The same, after a `doc_count`."""
        counts, *results = await together([self.doc_counts(), *self._runs(buckets)])
        for bucket, count in zip(buckets, counts.tolist(), strict=True):
            bucket["doc_count"] = count
        return self._with_results(buckets, results)

    async def doc_counts(self) -> I64:
        counts: I64 = np.add.reduce(await _ask(Call(self._feed, 0, COUNT_DOCS, ())))
        return counts

    async def sort_values(self, path: Path) -> F64:
        """What the path leads to in each bucket."""
        sub = self._subs.by_name[path[0]]
        assert isinstance(sub, Aggregation)
        admitted = self._reduction.bucket_count
        values = await sub.sort_values(self._job(sub), path[1:])
        self._reduction.bucket_count = admitted
        return values

    def _job(self, sub: Aggregation) -> Job:
        job = Job(self._reduction, sub, self._feed, self._bucket_count)
        job.owner_buckets = self._buckets
        return job

    def _runs(self, buckets: list[Result]) -> list[Work[Any]]:
        self._buckets = buckets
        return [sub.run(self._job(sub)) for sub in self._subs.aggregations]

    def _with_results(self, buckets: list[Result], results: list[list[Result]]) -> list[Result]:
        subs, context = self._subs, self._reduction.context
        for sub, own_results in zip(subs.aggregations, results, strict=True):
            name = sub.name
            for bucket, result in zip(buckets, own_results, strict=True):
                bucket[name] = result
            for pipeline in sub.subs.parent_pipelines:
                assert isinstance(sub, MultiBucket)
                for result in own_results:
                    result["buckets"] = pipeline.apply(result["buckets"], sub, context)
        for sibling in subs.sibling_pipelines:
            for bucket in buckets:
                bucket[sibling.name] = sibling.compute(bucket, subs, context)
        return buckets


@coroutine
def _ask(call: Call) -> Generator[list[Call], list[Any], Any]:
    [answers] = yield [call]
    return answers


@coroutine
def together(works: Sequence[Work[Any]]) -> Generator[list[Call], list[Any], list[Any]]:
    """Awaits them all, with their questions in the same rounds."""
    if len(works) == 1:
        return [(yield from works[0].__await__())]
    results: list[Any] = [None] * len(works)
    answers: dict[int, list[Any] | None] = dict.fromkeys(range(len(works)))
    try:
        while True:
            questions: dict[int, list[Call]] = {}
            for place, answer in answers.items():
                try:
                    questions[place] = works[place].send(answer)
                except StopIteration as end:
                    results[place] = end.value
            if not questions:
                return results
            all_answers = iter((yield [call for calls in questions.values() for call in calls]))
            answers = {place: list(islice(all_answers, len(calls))) for place, calls in questions.items()}
    finally:
        for work in works:
            work.close()
