"""`filter`: one bucket, of the documents that match a query."""

from typing import Any

from tamis.aggs.base import SingleBucket
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.streams import Stream
from tamis.aggs.wire import on_shards


class Filter(SingleBucket):
    def configure(self, body: dict[str, Any]) -> None:
        self.queries.append(body)

    @on_shards
    def route(self, feed: Feed) -> Stream[Rows]:
        wanted = feed.memo(self, lambda: feed.match_set(feed.parse_query(self.queries[0])))
        if feed.matched and not feed.has_scores:
            return feed.matched.narrowed(wanted).stream()
        return feed.map(lambda rows: rows.take(wanted.has(rows.docs)))
