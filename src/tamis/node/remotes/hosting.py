"""Serves another cluster's search: passes each phase's questions to the shards here, and their answers back."""

import math
import secrets
from typing import Any

from msgspec import DecodeError, Struct
from msgspec.structs import replace

from tamis.cluster.transport import Outcomes, action, codec
from tamis.cluster.transport.greeting import PROTOCOL_VERSION
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError, RejectedError
from tamis.node import dispatch, shard_searches
from tamis.node.names import IndexOptions
from tamis.node.node import Node
from tamis.node.pins import SearchContextMissingError
from tamis.node.preference import Preference
from tamis.node.remotes.wire import Answers, Opened, Opening, Round, Ticket
from tamis.node.search import Search, rewrite_filters
from tamis.node.search_targets import choose_shards
from tamis.node.security.access import current_principal
from tamis.node.shard_calls import ShardAction, release
from tamis.search.request import SearchRequest

MAX_VISITS = 10_000
_PHASES = {each.name: each for each in vars(shard_searches).values() if isinstance(each, ShardAction)}


class _HostedSearch(Search):
    overrides: dict[str, Any]  # the parts of a request that are this cluster's to decide

    async def answer(self, phase: ShardAction[Any, Any], asked: list[tuple[bytes, list[int]]]) -> Answers:
        questions: dict[int, Any] = {}
        for encoded, places in asked:
            questions |= dict.fromkeys(places, self._read(phase, encoded))
        if not questions.keys() <= set(range(self._shard_count)):
            raise IllegalArgumentError("the search has no such shard")
        outcomes = await self._gather(phase, questions)
        holders: dict[int, str | None] = {**self._holders}
        failures = {(failure.index_name, failure.number): failure for failure in self._failures}
        for place in questions.keys() - outcomes.keys():
            index, number = self._targets[place]
            outcomes[place], holders[place] = failures[index.name, number].error, failures[index.name, number].node_id
        return Answers(codec.encode(Outcomes(outcomes)), holders)

    def _read(self, phase: ShardAction[Any, Any], encoded: bytes) -> Any:
        try:
            question = codec.decoder(phase.types[0]).decode(encoded)
        except DecodeError as problem:
            raise IllegalArgumentError(f"cannot read the other cluster's question: {problem}") from None
        if isinstance(question, SearchRequest):
            return replace(question, **self.overrides)
        if isinstance(request := getattr(question, "request", None), SearchRequest):
            return replace(question, request=replace(request, **self.overrides))
        return question


async def open_search(node: Node, context: RequestContext, opening: Opening) -> Opened:
    if opening.protocol != PROTOCOL_VERSION:
        raise IllegalArgumentError(f"protocol version [{opening.protocol}] cannot talk to version [{PROTOCOL_VERSION}]")
    if len(node.visits) >= MAX_VISITS:
        raise RejectedError(f"rejected execution: this node serves [{MAX_VISITS}] searches of others already")
    lenience = IndexOptions(opening.ignore_unavailable, opening.allow_no_indices, opening.expand_wildcards)
    indices, options, prefix = node.resolve(opening.names, lenience), opening.options, f"{opening.cluster}:"
    preference = Preference(node, options.preference)
    targets = choose_shards(indices, options.routings, preference.shards)
    filters = {prefix + name: query for name, query in (await rewrite_filters(node, context, indices)).items()}

    ticket = Ticket(node.id, secrets.token_urlsafe(16))
    visit = _visit_of(ticket)
    lasting = node.visits.resume(visit)
    lasting.memory_left = node.settings.request_memory_limit
    search = _HostedSearch(node, lasting, dispatch.route_to(preference.order), targets, options, may_restart=False)
    expensive = node.settings.allow_expensive_queries
    search.overrides = {"index_prefix": prefix, "alias_filters": filters, "allows_expensive": expensive, "pin": None}
    lasting.held[_HostedSearch] = search
    node.visits.suspend(visit)
    return Opened(ticket, [(prefix + index.name, number) for index, number in targets])


async def answer_round(node: Node, asked: Round) -> Answers:
    return await node.transport.call(asked.ticket.node_id, _answer, _Relayed(_visit_of(asked.ticket), asked))


async def close_search(node: Node, ticket: Ticket) -> None:
    await node.transport.call(ticket.node_id, _close, _visit_of(ticket))


def _visit_of(ticket: Ticket) -> str:
    """For anyone but who opened the search, it names nothing."""
    principal = current_principal()
    return f"remote/{principal and principal.id}/{ticket.secret}"


class _Relayed(Struct):
    visit: str
    asked: Round


@action(cancellable=True)
async def _answer(node: Node, relayed: _Relayed) -> Answers:
    visit, asked = relayed.visit, relayed.asked
    context = node.visits.resume(visit)
    timer = context.stop_after(math.inf if asked.seconds_left is None else asked.seconds_left)
    try:
        search: _HostedSearch | None = context.held.get(_HostedSearch)
        if search is None:
            raise SearchContextMissingError("the search has ended")
        if asked.action not in _PHASES:
            raise IllegalArgumentError(f"[{asked.action[:100]}] is not a phase of a search")
        if len(context.held) == 1 and not context.visits:
            await node.pools.search.take_turn()
        return await search.answer(_PHASES[asked.action], asked.questions)
    except BaseException:
        release(node, context)
        raise
    finally:
        node.visits.suspend(visit)
        if timer is not None:
            timer.cancel()


@action()
async def _close(node: Node, visit: str) -> None:
    release(node, node.visits.resume(visit))
    node.visits.end([visit])
