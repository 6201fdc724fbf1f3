"""`significant_terms` and `significant_text`: the terms that are more common in a bucket than in the background.

All shards count a candidate's background, so the scores do not depend on how the documents are spread.
"""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from tamis.aggs.base import Result
from tamis.aggs.buckets.by_term import BYTES_PER_OFFER, ByTerm
from tamis.aggs.buckets.heuristics import Frequencies, HeuristicOptions
from tamis.aggs.buckets.term_filter import TermFilter
from tamis.aggs.census import Census, Listing
from tamis.aggs.feed import Feed
from tamis.aggs.job import Job
from tamis.aggs.options import read_parameters
from tamis.aggs.order import first_in_order
from tamis.aggs.tally import Tally, ranked
from tamis.aggs.values.analysed import AnalysedText
from tamis.aggs.values.base import Values
from tamis.aggs.values.shape import KEYS, TERMS, Kind, Shape
from tamis.aggs.values.source import Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.mapping.fields import StringField
from tamis.native import F64, I64, Strings
from tamis.query.tree import Bool
from tamis.view.term_counts import count_docs_among

Size = Annotated[int, Meta(gt=0, lt=1 << 31)]


class SharedOptions(HeuristicOptions, kw_only=True):
    field: str
    size: Size = 10
    shard_size: Size | None = None
    min_doc_count: Annotated[int, Meta(ge=0)] = 3
    shard_min_doc_count: Annotated[int, Meta(ge=0)] = 0
    background_filter: dict[str, Any] | None = None
    include: Any = None
    exclude: Any = None


class TermsOptions(SharedOptions, kw_only=True):
    missing: Any = None
    format: str | None = None
    value_type: str | None = None
    execution_hint: Literal["map", "global_ordinals"] | None = None  # the result is the same


class TextOptions(SharedOptions, kw_only=True):
    source_fields: list[str] | None = None
    filter_duplicate_text: bool = False


class Significant(ByTerm):
    def take_options(self, options: SharedOptions, body: dict[str, Any]) -> None:
        self._options, self._heuristic = options, options.heuristic()
        self.filter = TermFilter(self.name, options.include, options.exclude)
        self.reads_other_docs = True
        self.queries = [] if options.background_filter is None else [body["background_filter"]]

    def background_counts(self, feed: Feed, background: Feed, keys: NDArray[Any]) -> I64:
        raise NotImplementedError

    def takes_part(self, feed: Feed) -> bool:
        """The documents of an index that lacks the field say nothing about its terms."""
        return feed.view.mapping.field(self._options.field) is not None

    @on_shards
    def offer(self, feed: Feed, least_count: int, length: int | None) -> tuple[Listing, I64]:
        """The candidates, or those that score best here, and each owner's size."""
        found, sizes = self.entries(feed), feed.doc_counts() * self.takes_part(feed)
        if least_count > 1:
            found = found.take(found.counts >= least_count)
        if length is not None:
            found = found.sorted()
            keys, places = ranked(self.with_keys(feed, found).keys)
            counts, size = self.count_background(feed, keys)
            scores = self._scores(found, sizes, counts[places], size, feed.context)
            found = found.take(first_in_order(found.owners, [-scores], length))
        return self.listing(feed, found), sizes

    @on_shards
    def count_background(self, feed: Feed, keys: NDArray[Any]) -> tuple[I64, int]:
        """How many of its documents have each key, and how many it has."""

        def matches() -> Feed:
            return feed.of_query(Bool(filter=[feed.shard.everything, *map(feed.parse_query, self.queries)]))

        background = feed.memo((self, Feed), matches)
        return self.background_counts(feed, background, keys), int(background.doc_counts()[0]) * self.takes_part(feed)

    async def run(self, job: Job) -> list[Result]:
        options = self._options
        least = max(options.shard_min_doc_count, options.min_doc_count if job.shard_count == 1 else 0)
        length = options.shard_size and job.shard_count > 1 and max(options.shard_size, options.size)
        offers, all_sizes = zip(*await job.ask(self.offer, least, length or None), strict=True)
        census, sizes = Census(offers, job.owner_count), np.add.reduce(all_sizes)
        found = census.found.take(census.found.counts >= options.min_doc_count)
        ranks, places = ranked(found.keys)
        job.context.reserve(len(ranks) * BYTES_PER_OFFER, "the terms that may be significant")
        all_counts, totals = zip(*await job.ask(self.count_background, census.keys(ranks)), strict=True)
        counts, total = np.add.reduce(all_counts)[places], sum(totals)
        scores = self._scores(found, sizes, counts, total, job.context)
        best = first_in_order(found.owners, [-scores], options.size)
        best = best[scores[best] > 0]
        job.admit(len(best))
        chosen = census.with_keys(found.take(best))
        buckets = self.buckets(chosen)
        for bucket, score, count in zip(buckets, scores[best].tolist(), counts[best].tolist(), strict=True):
            bucket.update(score=score, bg_count=count)
        await self.level(job, chosen).filled(buckets)
        return [
            {"doc_count": size, "bg_count": total, "buckets": own}
            for size, own in zip(sizes.tolist(), job.by_owner(buckets, chosen.owners), strict=True)
        ]

    def _scores(self, found: Tally, sizes: I64, counts: I64, total: int, context: RequestContext) -> F64:
        frequencies = Frequencies(found.counts, sizes[found.owners], counts, np.full(len(counts), total))
        return self._heuristic.scores(frequencies, context)


class SignificantTerms(Significant):
    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, TermsOptions)
        self.take_options(options, body)
        given = SourceOptions(
            field=options.field, missing=options.missing, format=options.format, value_type=options.value_type
        )
        self.source = Source(self, given, [kind for kind in KEYS if kind is not Kind.DOUBLE])

    @property
    def typed_name(self) -> str:
        return "sigsterms" if self.source.shape.kind in TERMS else "siglterms"

    def takes_part(self, feed: Feed) -> bool:
        return self.source.missing is not None or super().takes_part(feed)

    def background_counts(self, feed: Feed, background: Feed, keys: NDArray[Any]) -> I64:
        return self.count_these(background, np.zeros(len(keys), np.int64), keys)


class SignificantText(Significant):
    takes_subs = False
    typed_name = "sigsterms"

    def configure(self, body: dict[str, Any]) -> None:
        self._text = read_parameters(self.type, body, TextOptions)
        self.take_options(self._text, body)

    def values(self, feed: Feed) -> Values:
        def analysed() -> Values:
            options, field = self._text, feed.view.mapping.field(self._text.field)
            if field is not None and not (isinstance(field, StringField) and field.index):
                raise IllegalArgumentError(
                    f"Field [{field.name}] has no analyzer, but SignificantText requires an analyzed field"
                )
            return AnalysedText(feed, field, options.source_fields, options.filter_duplicate_text)

        return feed.memo((self, Values), analysed)

    def buckets(self, chosen: Tally) -> list[Result]:
        return Shape(Kind.KEYWORD).buckets(chosen.keys, chosen.counts)

    def background_counts(self, feed: Feed, background: Feed, keys: NDArray[Any]) -> I64:
        field, marks = feed.view.mapping.field(self._text.field), background.matches.bitmap
        return count_docs_among(feed.view, field.name if field else "", Strings.of(keys.tolist()), marks)
