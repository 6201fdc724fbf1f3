"""`missing`: one bucket, of the documents that have no value."""

from typing import Any

from tamis.aggs.base import SingleBucket
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.options import read_parameters
from tamis.aggs.streams import NO_ROWS, Stream
from tamis.aggs.values.source import ANY, Source, SourceOptions
from tamis.aggs.wire import on_shards


class Missing(SingleBucket):
    is_plain = True

    def configure(self, body: dict[str, Any]) -> None:
        self._source = Source(self, read_parameters(self.type, body, SourceOptions), ANY)

    @on_shards
    def route(self, feed: Feed) -> Stream[Rows]:
        values = self._source.on(feed)
        return NO_ROWS if values.is_complete else feed.map(lambda rows: rows.take(values.column(rows).counts == 0))
