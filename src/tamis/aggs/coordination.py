"""Takes a request's aggregations from the first round to the reply."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from tamis.aggs import wire
from tamis.aggs.base import Bucketing, MultiBucket, Node, Result, Siblings, SingleBucket
from tamis.aggs.job import COUNT_DOCS, EachShard, Level, Reduction, Work
from tamis.aggs.parsing import Aggregations
from tamis.aggs.values.shape import Shape, common_shape
from tamis.aggs.wire import MATCHES, Call, Round, Route
from tamis.context import RequestContext
from tamis.native import I64

MOST_BRIEF_ANSWER_BYTES = 32 << 10


class AggregationRequest(msgspec.Struct, gc=False):
    body: Any  # as the user wrote it
    typed_keys: bool = False
    total_as_int: bool = False  # in `top_hits`
    max_buckets: int = 0  # as the cluster's settings say


def parsed(request: AggregationRequest, context: RequestContext) -> Aggregations:
    """All that a node does for a request shares them."""
    key = Aggregations, id(request)  # the entry keeps the request alive, and so its id unique
    if key not in context.queries:
        context.queries[key] = request, Aggregations(request.body)
    aggregations: Aggregations = context.queries[key][1]
    return aggregations


class Coordination:
    """Shards always come in the same order."""

    reply: bytes  # as JSON, once there is no next round

    def __init__(
        self, request: AggregationRequest, shapes: Sequence[Sequence[Shape]], context: RequestContext, now_millis: int
    ) -> None:
        self._aggregations = parsed(request, context)
        for source, own_shapes in zip(self._aggregations.sources, zip(*shapes, strict=True), strict=True):
            source.shape = common_shape(own_shapes)
        self._typed_keys = request.typed_keys
        self._reduction = Reduction(context, len(shapes), request.max_buckets, now_millis, request.total_as_int)
        self._work: Work[list[Result]] | None = None
        self._questions: list[Call] = []

    def next_round(self, answers: list[Any] | None, must_be_brief: bool = False) -> Round | None:
        """Takes, for each question of the last round, the answers of all the shards. May raise `NotBriefError`."""
        self._reduction.must_be_brief = must_be_brief
        self._reduction.context.raise_if_cancelled()
        self._work = self._work or Level(self._reduction, self._aggregations.top, MATCHES, 1).filled([{}])
        try:
            self._questions = self._work.send(answers)
        except StopIteration as end:
            _present(self._aggregations.top, end.value, self._typed_keys)
            self.reply = msgspec.json.encode(end.value[0])
            return None
        routes = {}
        for question in self._questions:
            feed = question.feed
            while feed != MATCHES:
                routes[feed] = self._reduction.routes[feed]
                feed = routes[feed].call.feed
        return Round(routes, self._questions)

    def is_brief(self, answers: list[list[bytes]] | None) -> bool:
        """Whether the step that takes them is sure to be."""
        aggregations = self._aggregations
        if not (answers and aggregations.are_plain):
            return aggregations.are_plain
        is_small = sum(map(len, chain(*answers))) <= MOST_BRIEF_ANSWER_BYTES
        return is_small and not any(aggregation.fills_gaps for aggregation in aggregations.all)

    @np.errstate(all="ignore")
    def next_encoded(self, answers: list[list[bytes]] | None) -> list[bytes]:
        """Takes each shard's encoded answers, and gives each its encoded round. Gives none at the end."""
        decoded = answers and [
            [wire.decode(own[place], self._answer_type(question)) for own in answers]
            for place, question in enumerate(self._questions)
        ]
        following, shard_count = self.next_round(decoded), self._reduction.shard_count
        if following is None:
            return []
        if any(isinstance(call.arguments, EachShard) for call in following.calls):
            return [wire.encode(for_shard(following, shard)) for shard in range(shard_count)]
        return [wire.encode(following)] * shard_count

    def _answer_type(self, question: Call) -> Any:
        if question.method == COUNT_DOCS:
            return I64
        return wire.answer_type(getattr(type(self._aggregations.all[question.aggregation]), question.method))


def for_shard(asked: Round, shard: int) -> Round:
    def own(call: Call) -> Call:
        differs = isinstance(call.arguments, EachShard)
        return msgspec.structs.replace(call, arguments=call.arguments[shard]) if differs else call

    routes = {feed: Route(own(route.call), route.bucket_count) for feed, route in asked.routes.items()}
    return Round(routes, list(map(own, asked.questions)))


def _present(siblings: Siblings, buckets: list[Result], typed_keys: bool) -> None:
    """Gives the results in these buckets their `meta`, their typed names and their keyed buckets."""
    for name, node in siblings.by_name.items():
        if not (typed_keys or _needs_presenting(node)):
            continue
        holders = [bucket for bucket in buckets if isinstance(bucket.get(name), dict)]
        results = [bucket[name] for bucket in holders]
        if isinstance(node, SingleBucket):
            _present(node.subs, results, typed_keys)
        elif isinstance(node, MultiBucket):
            _present(node.subs, [bucket for result in results for bucket in result["buckets"]], typed_keys)
        for holder, result in zip(holders, results, strict=True):
            if isinstance(node, MultiBucket) and node.keyed:
                result["buckets"] = node.keyed_buckets(result["buckets"])
            del holder[name]
            shown = result if node.meta is None else {"meta": node.meta, **result}
            holder[f"{node.typed_name}#{name}" if typed_keys else name] = shown


def _needs_presenting(node: Node) -> bool:
    if node.meta is not None or (isinstance(node, MultiBucket) and node.keyed):
        return True
    return isinstance(node, Bucketing) and any(map(_needs_presenting, node.subs.by_name.values()))
