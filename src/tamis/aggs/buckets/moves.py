"""The single buckets whose documents are not among their owner's.

They are `global`, `nested`, `reverse_nested`, `children` and `parent`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tamis.aggs.base import Aggregation, Siblings, SingleBucket
from tamis.aggs.feed import Feed
from tamis.aggs.options import Parameters, read_parameters
from tamis.aggs.rows import NO_SCORES, Rows, in_first_bucket
from tamis.aggs.streams import NO_ROWS, Stream
from tamis.aggs.values.base import spans
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError
from tamis.mapping.tree import ROOT
from tamis.native import I64, entry_point
from tamis.query.joins import family_links
from tamis.view.view import View

BYTES_PER_LINK = 40


class NestedOptions(Parameters, kw_only=True):
    path: str


class ReverseOptions(Parameters, kw_only=True):
    path: str = ROOT


class FamilyOptions(Parameters, kw_only=True):
    type: str


class Global(SingleBucket):
    def configure(self, body: dict[str, Any]) -> None:
        read_parameters(self.type, body, Parameters)
        self.reads_other_docs = True

    def check(self, ancestors: Sequence[Aggregation], siblings: Siblings) -> None:
        if ancestors:
            raise IllegalArgumentError(
                f"Aggregation [{ancestors[-1].name}] cannot have a global sub-aggregation [{self.name}]. Global "
                "aggregations can only be defined as top level aggregations"
            )

    @on_shards
    def route(self, feed: Feed) -> Stream[Rows]:
        return feed.of_query(feed.shard.everything)


class Nested(SingleBucket):
    """An object scores as its document does."""

    def configure(self, body: dict[str, Any]) -> None:
        self._path = read_parameters(self.type, body, NestedOptions).path
        self.reads_other_docs = True

    def inner_view(self, feed: Feed) -> View:
        return feed.view.at(self._path) if self._path else feed.view

    @on_shards
    def route(self, feed: Feed) -> Stream[Rows]:
        view = feed.view

        def objects_of(rows: Rows) -> Rows:
            starts, objects = view.objects_inside(rows.docs, self._path)
            counts = np.diff(starts)
            owners = rows.owners.repeat(counts) if feed.owner_count > 1 else in_first_bucket(len(objects))
            return Rows(objects, owners, rows.scores.repeat(counts) if len(rows.scores) else NO_SCORES)

        is_inside = view.mapping.tree.is_nested(self._path) and _lies_inside(self._path, view.path)
        return feed.map(objects_of) if is_inside else NO_ROWS


class ReverseNested(SingleBucket):
    def configure(self, body: dict[str, Any]) -> None:
        self._path = read_parameters(self.type, body, ReverseOptions).path

    def check(self, ancestors: Sequence[Aggregation], siblings: Siblings) -> None:
        if not any(isinstance(ancestor, Nested) for ancestor in ancestors):
            raise IllegalArgumentError(
                f"Reverse nested aggregation [{self.name}] can only be used inside a [nested] aggregation"
            )

    def inner_view(self, feed: Feed) -> View:
        tree = feed.view.mapping.tree
        if self._path and tree.is_nested(self._path) and not _lies_inside(f"{feed.view.path}.", self._path):
            raise IllegalArgumentError(
                f"[reverse_nested] path [{self._path}] does not enclose the current path [{feed.view.path}]"
            )
        return feed.view.at(self._path)

    @on_shards
    def route(self, feed: Feed) -> Stream[Rows]:
        if self._path and not feed.view.mapping.tree.is_nested(self._path):
            return NO_ROWS
        rows = feed.whole()
        holders = self.inner_view(feed).holders(rows.docs) if feed.view.path else rows.docs
        return Stream.of(_without_repeats(feed, Rows(holders, rows.owners, rows.scores)))


class Family(SingleBucket):
    """Goes from parents to their children of a type, or back from those. Each scores 1."""

    def configure(self, body: dict[str, Any]) -> None:
        self._child = read_parameters(self.type, body, FamilyOptions).type
        self.reads_other_docs = True

    @on_shards
    def route(self, feed: Feed) -> Stream[Rows]:
        sources, targets = feed.memo(self, lambda: self._links(feed))
        rows = feed.whole()
        firsts = sources.searchsorted(rows.docs)
        counts = sources.searchsorted(rows.docs, "right") - firsts
        feed.reserve(int(counts.sum()) * BYTES_PER_LINK)
        docs = targets[spans(firsts, counts)]
        scores = np.ones(len(docs), np.float32) if feed.has_scores else NO_SCORES
        return Stream.of(_without_repeats(feed, Rows(docs, rows.owners.repeat(counts), scores)))

    def _links(self, feed: Feed) -> tuple[I64, I64]:
        """The docs that it comes from, ascending, and the doc that each leads to."""
        children, parents = family_links(feed.searcher, self._child)
        if self.type == "parent":
            return children, parents
        order = np.argsort(parents, kind="stable")
        return parents[order], children[order]


def _lies_inside(path: str, outer: str) -> bool:
    return not outer or path.startswith(f"{outer}.")


def _without_repeats(feed: Feed, rows: Rows) -> Rows:
    if (rows.docs[1:] < rows.docs[:-1]).any():
        rows = rows.take(np.argsort(rows.docs, kind="stable"))
    places = np.empty(len(rows), np.int64)
    return rows.take(places[: _find_firsts(rows.docs, rows.owners, feed.accumulators(np.int64, -1), places)])


@entry_point
def _find_firsts(docs: I64, owners: I64, last_docs: I64, places: I64) -> int:
    """Of each pair, among ascending docs."""
    count = 0
    for index in range(len(docs)):
        places[count] = index
        count += last_docs[owners[index]] != docs[index]
        last_docs[owners[index]] = docs[index]
    return count
