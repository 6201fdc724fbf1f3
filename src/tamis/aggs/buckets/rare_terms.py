"""`rare_terms`, exact: the shards count all their terms, and the coordinator adds those up."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from tamis.aggs.base import Result
from tamis.aggs.buckets.by_term import ByTerm
from tamis.aggs.buckets.term_filter import TermFilter
from tamis.aggs.census import Census, Listing
from tamis.aggs.feed import Feed
from tamis.aggs.job import Job
from tamis.aggs.options import read_parameters
from tamis.aggs.values.shape import KEYS, TERMS, Kind
from tamis.aggs.values.source import Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError

MAX_DOC_COUNT = 100


class Options(SourceOptions, kw_only=True):
    max_doc_count: Annotated[int, Meta(gt=0)] = 1
    precision: Annotated[float, Meta(ge=0.00001)] = 0.001  # the share of rare terms that may be missed; none is
    include: Any = None
    exclude: Any = None


class RareTerms(ByTerm):
    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, Options)
        if options.max_doc_count > MAX_DOC_COUNT:
            raise IllegalArgumentError(f"[max_doc_count] must be smaller than {MAX_DOC_COUNT} in [{self.name}]")
        self._most = options.max_doc_count
        self.source = Source(self, options, [kind for kind in KEYS if kind is not Kind.DOUBLE])
        self.filter = TermFilter(self.name, options.include, options.exclude)

    @property
    def typed_name(self) -> str:
        return "srareterms" if self.source.shape.kind in TERMS else "lrareterms"

    @on_shards
    def offer(self, feed: Feed) -> Listing:
        return self.listing(feed, self.entries(feed))

    async def run(self, job: Job) -> list[Result]:
        census = Census(await job.ask(self.offer), job.owner_count)
        found = census.found.take(census.found.counts <= self._most)
        job.admit(len(found.keys))
        found = census.with_keys(found.take(np.lexsort((found.counts, found.owners))))
        buckets = await self.level(job, found).filled(self.buckets(found))
        return [{"buckets": own} for own in job.by_owner(buckets, found.owners)]
