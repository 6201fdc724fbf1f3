"""`composite`: pages through all the combinations of some sources' keys.

A shard takes one source at a time, as if each were a `terms` inside the one before. At each step it keeps only the
first beginnings of keys, since each of those leads to a bucket.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tamis.aggs.base import Aggregation, MultiBucket, Result, Siblings
from tamis.aggs.buckets.composite_sources import DatePart, read_part
from tamis.aggs.buckets.composite_steps import Start, Step
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.job import MOST_BRIEF_BUCKETS, Job
from tamis.aggs.options import Parameters, read_parameters
from tamis.aggs.streams import Stream
from tamis.aggs.tally import Tally, joined_keys, ranked
from tamis.aggs.values.base import Flags, Values
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError
from tamis.mapping.fields.base import MAX_INT64, MIN_INT64
from tamis.native import I64

PARENTS = "nested", "reverse_nested", "filter", "random_sampler"


class Options(Parameters):
    sources: list[dict[str, Any]]
    size: int = 10
    after: dict[str, Any] | None = None


class Column(NamedTuple):
    """One part of the keys of some buckets."""

    keys: NDArray[Any]  # of those that are not missing
    is_missing: Flags


class Page(NamedTuple):
    columns: list[Column]
    counts: I64


class Composite(MultiBucket):
    passes = 2

    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, Options)
        self.parts = [read_part(self, given) for given in options.sources]
        self._size, self._after = options.size, options.after
        self.is_plain = options.size <= MOST_BRIEF_BUCKETS
        self._dated = [part for part in self.parts if isinstance(part, DatePart)]
        self.rounding = self._dated[0].rounding if len(self._dated) == 1 else None
        if not self.parts:
            raise IllegalArgumentError("Composite [sources] cannot be null or empty")
        if duplicates := [name for name, count in Counter(part.name for part in self.parts).items() if count > 1]:
            raise IllegalArgumentError(
                f"Composite source names must be unique, found duplicates: [{', '.join(duplicates)}]"
            )
        if self._size < 1:
            raise IllegalArgumentError(f"[size] must be greater than 0. Found [{self._size}] in [{self.name}]")
        if self._after is not None and len(self._after) != len(self.parts):
            raise IllegalArgumentError(f"[after] has {len(self._after)} value(s) but [sources] has {len(self.parts)}")

    def check(self, ancestors: Sequence[Aggregation], siblings: Siblings) -> None:
        for ancestor in ancestors:
            if ancestor.type not in PARENTS:
                raise IllegalArgumentError(
                    f"[composite] aggregation cannot be used with a parent aggregation of type: [{ancestor.type}]"
                )

    def start_of(self, bucket: Result) -> int | None:
        part = self._dated[0]
        shown = bucket["key"][part.name]
        return None if shown is None else int(part.key_of(shown, 0))

    def _steps(self, feed: Feed) -> list[Step]:
        return feed.memo(self, lambda: [Step(part, part.values(feed)) for part in self.parts])

    @on_shards
    def page(self, feed: Feed, after: list[Any] | None) -> Page:
        steps = self._steps(feed)
        if needed := [step.values for step in steps[1:] if not (step.values.is_complete or step.part.has_missing)]:
            feed = feed.derived(feed.owner_count, partial(_having_all, needed))
        page, has_skipped = self._first_keys(feed, steps, after, may_skip=True)
        return self._first_keys(feed, steps, after, False)[0] if has_skipped and len(page.counts) < self._size else page

    def _first_keys(self, feed: Feed, steps: list[Step], after: list[Any] | None, may_skip: bool) -> tuple[Page, bool]:
        """It may skip the beginnings that come after those which will probably fill the page, and tells if it has."""
        beginnings: list[I64] = []  # a code from each step so far, for each bucket
        is_after_first = after is not None  # whether the first bucket so far begins as `after` does
        has_skipped = False
        for number, step in enumerate(steps):
            start = Start(*step.code_of(after[number]), step is steps[-1]) if after and is_after_first else None
            found = step.first_pairs(feed, self._size + bool(start and not start.is_left_out), start)
            is_after_first = start is not None and step.begins_with(found, start)
            if may_skip and step is not steps[-1]:
                enough = is_after_first + steps[number + 1].owners_to_fill(self._size, found.counts[is_after_first:])
                has_skipped |= enough < len(found.keys)
                found = Tally(*(column[:enough] for column in found))
            beginnings = [*(codes[found.owners] for codes in beginnings), found.keys]
            feed = feed.derived(len(found.keys), partial(step.route, found.owners, found.keys, None))
            feed.expects_one_pass = number + 2 == len(steps)
        columns = [
            Column(step.values.keys(codes[codes != step.missing]), codes == step.missing)
            for step, codes in zip(steps, beginnings, strict=True)
        ]
        return Page(columns, found.counts), has_skipped

    @on_shards
    def route(self, feed: Feed, columns: list[Column]) -> Stream[Rows]:
        """The keys are in order, so those that begin alike are neighbours."""
        owners = np.zeros(len(columns[0].is_missing), np.int64)
        for step, (keys, is_missing) in zip(self._steps(feed), columns, strict=True):
            codes, is_known = np.full(len(owners), step.missing), is_missing.copy()
            codes[~is_missing], is_known[~is_missing] = step.values.codes_of(keys)
            is_known &= is_missing == (
                codes == step.missing
            )  # another shard may have the value that it stands for here
            ranks = np.full(len(owners), -1)
            ranks[~is_missing] = ranked(keys)[1]
            is_new = (np.diff(owners, prepend=-1) != 0) | (np.diff(ranks, prepend=-2) != 0)
            feed = feed.derived(int(is_new.sum()), partial(step.route, owners[is_new], codes[is_new], is_known[is_new]))
            owners = np.cumsum(is_new) - 1
        return feed

    async def run(self, job: Job) -> list[Result]:
        if self._size > job.max_buckets:
            job.admit(self._size)
        page = self._merged(await job.ask(self.page, self._after_keys(job.now_millis)))
        job.admit(len(page.counts))
        shown = []
        for part, (keys, is_missing) in zip(self.parts, page.columns, strict=True):
            present = iter(part.shown(keys))
            shown.append([None if missing else next(present) for missing in is_missing.tolist()])
        names = [part.name for part in self.parts]
        buckets = [
            {"key": dict(zip(names, key, strict=True)), "doc_count": count}
            for key, count in zip(zip(*shown, strict=True), page.counts.tolist(), strict=True)
        ]
        await job.below(len(buckets), self.route, page.columns).filled(buckets)
        return [{"after_key": buckets[-1]["key"], "buckets": buckets} if buckets else {"buckets": []}][
            : job.owner_count
        ]

    def _after_keys(self, now_millis: int) -> list[Any] | None:
        if self._after is None:
            return None
        keys = []
        for part in self.parts:
            if part.name not in self._after:
                raise IllegalArgumentError(f"Missing value for [after.{part.name}]")
            given = self._after[part.name]
            if isinstance(given, dict | list) or (given is None and not part.has_missing):
                raise IllegalArgumentError(f"Invalid value for [after.{part.name}], expected comparable, got [{given}]")
            keys.append(None if given is None else part.key_of(given, now_millis))
        return keys

    def _merged(self, pages: list[Page]) -> Page:
        if len(pages) == 1:
            return pages[0]
        all_keys, all_ranks, order = [], [], []
        for part, columns in zip(self.parts, zip(*(page.columns for page in pages), strict=True), strict=True):
            is_missing = np.concatenate([column.is_missing for column in columns])
            ranks = np.full(len(is_missing), -1)
            keys, ranks[~is_missing] = ranked(joined_keys([column.keys for column in columns]))
            missing_place = MAX_INT64 if part.missing_is_last else MIN_INT64
            all_keys.append(keys)
            all_ranks.append(ranks)
            order.append(np.where(is_missing, missing_place, -ranks if part.descends else ranks))
        _, firsts, places = np.unique(np.stack(order, 1), axis=0, return_index=True, return_inverse=True)
        counts = np.zeros(len(firsts), np.int64)
        np.add.at(counts, places.ravel(), np.concatenate([page.counts for page in pages]))
        kept = [ranks[firsts[: self._size]] for ranks in all_ranks]
        columns_kept = [Column(keys[ranks[ranks >= 0]], ranks < 0) for keys, ranks in zip(all_keys, kept, strict=True)]
        return Page(columns_kept, counts[: self._size])


def _having_all(needed: list[Values], feed: Feed) -> Stream[Rows]:
    def narrowed(rows: Rows) -> Rows:
        for values in needed:
            if len(rows) and (places := values.read(rows)[0]) is not None:
                rows = rows.take(np.bincount(places, minlength=len(rows)) > 0)
        return rows

    return feed.map(narrowed)
