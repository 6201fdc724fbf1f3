"""Searches many shards: scatters each phase, reduces the answers, and accounts for the shards that fail."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from msgspec import Struct

from tamis.context import RequestContext
from tamis.errors import BadRequestError, CancelledError, ParsingError, QueryShardError, TamisError
from tamis.hits.fetch import Hit
from tamis.mapping.mapping import Mapping
from tamis.node import dispatch, shard_searches
from tamis.node.damage import report_if_damaged
from tamis.node.index import Index
from tamis.node.node import Node
from tamis.node.preference import Preference
from tamis.node.query_rewriting import Documents, rewrite_search
from tamis.node.search_failures import SearchFailure, SearchPhaseError, SearchTimeoutError
from tamis.node.search_targets import SearchTarget, choose_shards
from tamis.node.shard_calls import Answer, ShardAction, ask_copy, release
from tamis.node.shard_searches import FetchQuestion, RankQuestion
from tamis.query.dsl import QueryScope, parse_query
from tamis.query.statistics import Statistics
from tamis.search.reduce import reduce_tops
from tamis.search.request import SearchRequest
from tamis.search.results import Page, ShardTop
from tamis.settings import IndexSettings

MAX_RESTARTS = 3
SHARDS_PER_TURN = 8  # cheap shards answer without ever waiting, so other requests have to be let in between


class SearchOptions(Struct, frozen=True, gc=False):
    """Where and how a search runs."""

    routings: Sequence[str] = ()
    preference: str = ""
    dfs: bool = False  # score by the statistics of all the shards together
    concurrency: int = 5  # shards asked at once, for each node
    # None tolerates a timeout and an index that the request does not suit, but not a shard that is damaged or busy.
    allow_partial: bool | None = None


DEFAULT_SEARCH_OPTIONS = SearchOptions()


class SearchResult(Struct, gc=False):
    page: Page
    hits: list[Hit]
    shard_count: int
    failures: list[SearchFailure]
    profiles: list[dict[str, Any]]


async def search(
    node: Node,
    context: RequestContext,
    indices: Sequence[Index],
    request: SearchRequest,
    options: SearchOptions = DEFAULT_SEARCH_OPTIONS,
) -> SearchResult:
    """The context must serve no other search, as it holds this one's views and deadline."""
    for pattern, _ in request.index_boosts:
        node.resolve([pattern])  # a name that is misspelt would boost nothing
    targets = choose_shards(indices, options.routings, Preference(node, options.preference).shards)
    return await search_shards(node, context, targets, request, options)


async def search_shards(
    node: Node,
    context: RequestContext,
    targets: list[SearchTarget],
    request: SearchRequest,
    options: SearchOptions,
    holders: Sequence[str] = (),
) -> SearchResult:
    """`holders` are the nodes to ask, if the request's views are pinned."""
    await node.pools.search.take_turn()
    request = await rewrite_search(Documents(node, context, [index.name for index, _ in targets]), request)
    request.allows_expensive = node.settings.allow_expensive_queries
    if not targets:
        _check_syntax(request)
    route = dispatch.route_to(Preference(node, options.preference).order)
    timer = context.stop_after(request.timeout)
    try:
        memory_left = context.memory_left
        for _ in range(0 if holders else MAX_RESTARTS):
            try:
                return await _Search(node, context, route, targets, options, may_restart=True).run(request)
            except _CopyLostError:
                release(node, context)
                context.release(memory_left - context.memory_left)
        return await _Search(node, context, route, targets, options, may_restart=False, holders=holders).run(request)
    except BaseException:
        context.stop()  # a kernel may still be running for it
        raise
    finally:
        release(node, context)
        if timer is not None:
            timer.cancel()


class _CopyLostError(Exception):
    """A copy has gone between two phases. Another may have another view, so the search starts again."""


class _Search:
    """Knows a shard by its place among the targets."""

    def __init__(
        self,
        node: Node,
        context: RequestContext,
        route: dispatch.Route,
        targets: list[SearchTarget],
        options: SearchOptions,
        may_restart: bool,
        holders: Sequence[str] = (),
    ) -> None:
        self._node = node
        self._context = context
        self._route = route
        self._targets = targets
        self._options = options
        self._may_restart = may_restart
        self._holders = dict(enumerate(holders))  # the node that answered the first phase answers them all
        self._failures: list[SearchFailure] = []

    async def run(self, request: SearchRequest) -> SearchResult:
        places: Sequence[int] = range(len(self._targets))
        statistics = None
        if self._options.dfs and len(places) > 1:
            parts = await self._scatter("dfs", shard_searches.statistics, dict.fromkeys(places, request))
            places, statistics = sorted(parts), Statistics.combine(list(parts.values()))

        question = RankQuestion(request, statistics, is_alone=len(places) == 1)
        rankings = await self._scatter("query", shard_searches.rank, dict.fromkeys(places, question))
        page = reduce_tops(request, {place: ranking.top for place, ranking in rankings.items()})
        if page.timed_out and self._options.allow_partial is False:
            raise SearchTimeoutError

        if question.is_alone:
            fetched = {place: ranking.hits for place, ranking in rankings.items() if ranking.hits}
        else:
            questions = {place: FetchQuestion(ranks) for place, ranks in page.ranks.items()}
            fetched = await self._scatter("fetch", shard_searches.fetch, questions)
        next_hits = {place: iter(hits.value) for place, hits in fetched.items()}
        hits = [next(next_hits[place]) for place in page.order if place in next_hits]
        profiles = [self._profile(place, ranking.top) for place, ranking in rankings.items()] if request.profile else []
        return SearchResult(page, hits, len(self._targets), self._failures, profiles)

    def _profile(self, place: int, top: ShardTop) -> dict[str, Any]:
        index, number = self._targets[place]
        return {
            "id": f"[{self._holders[place]}][{index.name}][{number}]",
            "searches": [top.profile],
            "aggregations": [],
        }

    async def _scatter(
        self, phase: str, action: ShardAction[Any, Answer], questions: dict[int, Any]
    ) -> dict[int, Answer]:
        """The answers of the shards that gave one."""
        answers: dict[int, Answer] = {}
        pending = iter(questions.items())
        helper_count = min(len(questions), self._options.concurrency * len(self._node.cluster.state.nodes)) - 1
        if helper_count > 0:
            await _with_helpers(lambda: self._ask_in_turn(action, pending, answers), helper_count)
        else:
            await self._ask_in_turn(action, pending, answers)
        if len(answers) < len(questions):
            self._judge_failures(phase)
        return answers

    async def _ask_in_turn(
        self, action: ShardAction[Any, Answer], pending: Iterator[tuple[int, Any]], answers: dict[int, Answer]
    ) -> None:
        node, context = self._node, self._context
        for asked, (place, question) in enumerate(pending, 1):
            index, number = self._targets[place]
            holder = self._holders.get(place)
            try:
                if holder is None:
                    found = await dispatch.ask(node, context, self._route, index, number, action, question)
                    self._holders[place], answers[place] = found
                else:
                    answers[place] = await ask_copy(node, context, holder, index, number, action, question)
            except TamisError as error:
                if holder:
                    report_if_damaged(node, holder, index, number, error)
                if holder and self._may_restart and isinstance(error, dispatch.PASSING_ERRORS):
                    raise _CopyLostError from error
                if isinstance(error, QueryShardError):
                    error.details.update(index_uuid=index.uuid, index=index.name)
                self._failures.append(SearchFailure(index.name, number, holder or error.node_id, error))
            if asked % SHARDS_PER_TURN == 0:
                await asyncio.sleep(0)

    def _judge_failures(self, phase: str) -> None:
        """Raises unless the search may go on without the shards that have failed."""
        errors = [failure.error for failure in self._failures]
        for error in errors:
            if isinstance(error, ParsingError | CancelledError):  # these concern the request, whichever shard noticed
                raise error
        if len(errors) == len(self._targets):
            raise SearchPhaseError("all shards failed", phase, self._failures)
        allowed = self._options.allow_partial
        if allowed is None:
            allowed = all(isinstance(error, BadRequestError) for error in errors)
        if not allowed:
            raise SearchPhaseError("Partial shards failure", phase, self._failures)


async def _with_helpers(work: Callable[[], Coroutine[Any, Any, None]], count: int) -> None:
    """Does the work, and has `count` more tasks join in if it ever waits. Tasks cost more than cheap shards do."""
    helpers: list[asyncio.Task[None]] = []
    loop = asyncio.get_running_loop()
    summons = loop.call_soon(lambda: helpers.extend(loop.create_task(work()) for _ in range(count)))
    try:
        await work()
        for helper in helpers:
            await helper
    finally:
        summons.cancel()
        for helper in helpers:
            if not helper.cancel() and not helper.cancelled():
                helper.exception()  # one error is being raised already


def _check_syntax(request: SearchRequest) -> None:
    """With no shard to read it, a malformed query would pass unnoticed."""
    with suppress(QueryShardError):
        parse_query(request.query, QueryScope(_empty_mapping(), "", request.now_millis))


@cache
def _empty_mapping() -> Mapping:
    return Mapping({}, IndexSettings({}))
