"""`filter`: one bucket, of the documents that match a query."""

from collections.abc import Iterator
from typing import Any

from tamis.aggs.base import SingleBucket
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.wire import on_shards


class Filter(SingleBucket):
    def configure(self, body: dict[str, Any]) -> None:
        self.queries.append(body)

    @on_shards
    def route(self, feed: Feed) -> Iterator[Rows]:
        matches = feed.memo(self, lambda: feed.matcher(feed.parse_query(self.queries[0])))
        return (rows.take(matches(rows.docs)) for rows in feed)
