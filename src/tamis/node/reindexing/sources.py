"""Where the documents come from. A hit's source stays the bytes that were stored."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from tamis.errors import ValidationError
from tamis.hits.fetch import Hit
from tamis.hits.sort_clauses import BY_SHARD_DOC
from tamis.node import paging
from tamis.node.names import Selection
from tamis.node.node import Node
from tamis.node.query_rewriting import Documents, rewrite_search
from tamis.node.search import SearchOptions
from tamis.search.paging import Slice
from tamis.search.request import COUNT_ALL, COUNT_NONE, SearchRequest

MAX_AUTOMATIC_SLICES = 20


class Page(NamedTuple):
    hits: list[Hit]  # none at the end
    total: int  # in the first page


Read = Callable[[float], Awaitable[Page]]  # gives the next page, and keeps the scroll alive for so many seconds


class Source(Protocol):
    def split(self, count: int | None) -> list["Source"]:
        """Into so many slices; None is as many as suit it."""

    def scroll(self, node: Node, keep_alive: float) -> AbstractAsyncContextManager[Read]: ...


@dataclass(frozen=True)
class LocalSource:
    indices: Selection
    search: SearchRequest
    options: SearchOptions

    def split(self, count: int | None) -> list[Source]:
        if self.search.slice is not None and count != 1:
            raise ValidationError("can't specify both manual and automatic slicing at the same time")
        count = count or min(min((each.shard_count for each in self.indices), default=1), MAX_AUTOMATIC_SLICES)
        if count == 1:
            return [self]
        searches = (replace(self.search, slice=Slice(id=number, max=count)) for number in range(count))
        return [LocalSource(self.indices, search, self.options) for search in searches]

    @asynccontextmanager
    async def scroll(self, node: Node, keep_alive: float) -> AsyncIterator[Read]:
        """It pages through a point in time, so a read that has been refused can be repeated."""
        options = replace(self.options, allow_partial=False)
        with node.new_context() as context:
            search = await rewrite_search(Documents(node, context, [each.name for each in self.indices]), self.search)
            bookmark = await paging.pin_views(node, context, self.indices, options, keep_alive)
        exact_sort = (replace(clause, format=None) for clause in search.sort)  # a rounded date would skip documents
        search = replace(search, sort=(*exact_sort, BY_SHARD_DOC), count_limit=COUNT_ALL)

        async def read(seconds: float) -> Page:
            nonlocal search
            seconds = min(seconds, node.settings.max_keep_alive)
            with node.new_context() as context:
                result = await paging.search_pinned(node, context, bookmark, search, options, seconds)
            if result.hits:
                search = replace(search, search_after=list(result.hits[-1].sort or ()), count_limit=COUNT_NONE)
            return Page(result.hits, result.page.total)

        try:
            yield read
        finally:
            await paging.free(node, [bookmark])

    def __str__(self) -> str:
        return f"[{', '.join(index.name for index in self.indices)}]"
