"""Scrolls and points in time. Their ids say where the views are pinned, so any node can go on with one."""

import asyncio
import base64
import secrets
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from tamis.cluster.transport import NodeUnreachableError, action
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.node import dispatch
from tamis.node.blocks import Level, check_index_blocks
from tamis.node.index import Index
from tamis.node.names import Selection
from tamis.node.node import Node
from tamis.node.pins import Pin, SearchContextMissingError
from tamis.node.preference import Preference
from tamis.node.search import SearchOptions, SearchResult, rewrite_filters, search_shards
from tamis.node.search_targets import choose_shards
from tamis.node.security.access import current_principal, require_cluster
from tamis.node.shard_calls import shard_action
from tamis.search.request import SearchRequest
from tamis.settings.values import format_duration
from tamis.shard.operations import ShardId
from tamis.shard.shard import Shard


class Bookmark(msgspec.Struct, array_like=True):
    pin: str
    shards: list[tuple[ShardId, str]]  # each with the node that holds its view
    scroll: SearchRequest | None = None  # only what the reduce needs; the shards remember the rest

    @property
    def own_pin(self) -> str:
        """The name under which nodes keep the views. For anyone but who made the bookmark, it names nothing."""
        principal = current_principal()
        return self.pin if principal is None else f"{principal.id}/{self.pin}"

    def indices(self, node: Node) -> list[Index]:
        """Of each shard, as long as the user still has a right to it."""
        for name in {shard.index for shard, _ in self.shards}:
            node.names.require_reachable(name)
        return [node.resolved_index(shard.index) for shard, _ in self.shards]

    def encode(self) -> str:
        return base64.urlsafe_b64encode(msgspec.msgpack.encode(self)).decode()

    @staticmethod
    def decode(text: str) -> "Bookmark":
        try:
            return msgspec.msgpack.decode(base64.urlsafe_b64decode(text), type=Bookmark)
        except ValueError:
            raise IllegalArgumentError(f"Cannot parse scroll or point in time id [{text[:100]}]") from None


class _PinQuestion(msgspec.Struct):
    name: str
    order: int
    keep_alive: float
    is_scroll: bool
    alias_filter: Any


async def pin_views(
    node: Node,
    context: RequestContext,
    indices: Selection,
    options: SearchOptions,
    keep_alive: float,
    scroll: SearchRequest | None = None,
) -> Bookmark:
    _check_keep_alive(node, keep_alive)
    preference = Preference(node, options.preference)
    targets, route = choose_shards(indices, options.routings, preference.shards), dispatch.route_to(preference.order)
    bookmark = Bookmark(secrets.token_urlsafe(12), [])
    filters = await rewrite_filters(node, context, indices)

    def ask(order: int, index: Index, number: int) -> Awaitable[tuple[str, None]]:
        question = _PinQuestion(bookmark.own_pin, order, keep_alive, bool(scroll), filters.get(index.name))
        return dispatch.ask(node, context, route, index, number, _pin_view, question)

    asked = [ask(order, *target) for order, target in enumerate(targets)]
    if scroll is not None:
        bookmark.scroll = SearchRequest(
            None, 0, size=scroll.size, sort=scroll.sort, count_limit=scroll.count_limit, is_global=scroll.is_global
        )
    answers = await asyncio.gather(*asked, return_exceptions=True)
    for (index, number), answer in zip(targets, answers, strict=True):
        if not isinstance(answer, BaseException):
            bookmark.shards.append((ShardId(index.name, index.uuid, number), answer[0]))
    if failure := next((answer for answer in answers if isinstance(answer, BaseException)), None):
        await free(node, [bookmark])
        raise failure
    return bookmark


async def search_pinned(
    node: Node,
    context: RequestContext,
    bookmark: Bookmark,
    request: SearchRequest,
    options: SearchOptions,
    keep_alive: float | None,
) -> SearchResult:
    _check_keep_alive(node, keep_alive or 0)
    targets = [(index, shard.number) for index, (shard, _) in zip(bookmark.indices(node), bookmark.shards, strict=True)]
    for (index, _), (shard, _) in zip(targets, bookmark.shards, strict=True):
        if index.uuid != shard.index_uuid or not 0 <= shard.number < index.shard_count:
            raise SearchContextMissingError(f"No search context found for id [{bookmark.pin}]")
    check_index_blocks((index for index, _ in targets), Level.READ)
    pinned = replace(request, pin=bookmark.own_pin, keep_alive=keep_alive, scrolls=bookmark.scroll is not None)
    return await search_shards(node, context, targets, pinned, options, [holder for _, holder in bookmark.shards])


async def free(node: Node, bookmarks: Sequence[Bookmark] | None) -> int:
    """None stands for all scrolls. Returns the number of views that were freed."""
    holders = set(node.cluster.state.nodes)
    if bookmarks is None:
        require_cluster("manage")
    else:
        holders &= {holder for bookmark in bookmarks for _, holder in bookmark.shards}
    names = None if bookmarks is None else [bookmark.own_pin for bookmark in bookmarks]
    freed = 0
    for holder in holders:
        with suppress(NodeUnreachableError):  # they expire by themselves
            freed += await node.transport.call(holder, _free_pins, names)
    return freed


def _check_keep_alive(node: Node, seconds: float) -> None:
    if seconds > node.settings.max_keep_alive:
        raise IllegalArgumentError(
            f"Keep alive for request is too large. It must be less than "
            f"({format_duration(node.settings.max_keep_alive)}). This limit can be set by changing the "
            "[search.max_keep_alive] cluster level setting."
        )


@shard_action()
async def _pin_view(node: Node, shard: Shard, question: _PinQuestion, _context: RequestContext) -> None:
    await node.maintenance.before_search(shard)
    pin = Pin(shard.view, shard.usage.searches["scroll"], question.order, question.keep_alive, question.alias_filter)
    node.pins.add(question.name, shard.id, pin, question.is_scroll, node.settings.max_open_scrolls)


@action()
async def _free_pins(node: Node, names: list[str] | None) -> int:
    return node.pins.free(names)
