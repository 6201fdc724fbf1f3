"""One search over several clusters. A remote shard gets the same questions as a local one, and joins the same reduce.

Each phase is one call to each cluster, for all of its shards.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec import DecodeError
from msgspec.structs import replace

from tamis.cluster.transport import Outcomes, codec
from tamis.cluster.transport.greeting import PROTOCOL_VERSION
from tamis.context import RequestContext
from tamis.errors import CancelledError, ParsingError, TamisError
from tamis.node import dispatch
from tamis.node.name_syntax import is_remote
from tamis.node.names import IndexOptions, Selection
from tamis.node.node import Node
from tamis.node.remotes import wire
from tamis.node.remotes.clusters import Remote, Spread
from tamis.node.remotes.http import Endpoint, RemoteError, RemoteUnreachableError
from tamis.node.search import CopyLostError, Search, SearchOptions, SearchResult, search
from tamis.node.search_failures import SearchFailure, distinct_failures
from tamis.node.shard_calls import Answer, ShardAction
from tamis.node.shard_searches import Ranking
from tamis.node.together import all_or_none
from tamis.search.request import SearchRequest
from tamis.wildcards import matches

LOCAL = "(local)"


@dataclass
class _Part:
    """One cluster's share in the search."""

    names: list[str]
    remote: Remote | None = None
    skipped_for: TamisError | None = None
    skipped_shards: int = 0
    seconds: float = 0.0  # spent waiting for it
    # Of the attempt under way.
    places: range = range(0)
    session: tuple[Endpoint, wire.Opened] | None = None
    failures: list[SearchFailure] = field(default_factory=list)
    has_ranked: bool = False  # so its matches are in the totals
    timed_out: bool = False

    @property
    def name(self) -> str:
        return LOCAL if self.remote is None else self.remote.name

    @property
    def is_optional(self) -> bool:
        return self.remote is not None and self.remote.settings.skip_unavailable

    @property
    def status(self) -> str:
        if self.skipped_for or (self.failures and not self.has_ranked):
            return "skipped" if self.is_optional else "failed"
        return "partial" if self.failures or self.timed_out else "successful"

    @contextmanager
    def timed(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self.seconds += time.monotonic() - started

    def describe(self) -> dict[str, Any]:
        described: dict[str, Any] = {"status": self.status, "indices": ",".join(self.names)}
        if self.skipped_for is not None:
            failure = {"shard": -1, "index": None, "reason": self.skipped_for.describe()}
            return described | {"timed_out": False, "failures": [failure]}
        total, failed = len(self.places), len(self.failures)
        shards = {"total": total, "successful": total - failed, "skipped": self.skipped_shards, "failed": failed}
        described |= {"took": int(self.seconds * 1000), "timed_out": self.timed_out, "_shards": shards}
        if self.failures:
            described["failures"] = [failure.describe() for failure in distinct_failures(self.failures)]
        return described


async def search_clusters(
    node: Node,
    context: RequestContext,
    indices: Selection,
    spread: Spread,
    lenience: IndexOptions,
    request: SearchRequest,
    options: SearchOptions,
) -> SearchResult:
    """`indices` are those of the local names."""
    parts = [_Part(spread.local)] if spread.local else []
    parts += [_Part(names, remote) for remote, names in spread.remote]
    remote_boosts = [(name, boost) for name, boost in request.index_boosts if is_remote(name)]
    request = replace(request, index_boosts=tuple(each for each in request.index_boosts if each not in remote_boosts))
    kind = partial(_FederatedSearch, parts=parts, lenience=lenience, boosts=remote_boosts)
    result = await search(node, context, indices, request, options, kind)
    parts[0].skipped_shards = result.skipped  # only local ones are, and their part comes first
    statuses = [part.status for part in parts]
    counts = {status: statuses.count(status) for status in ("successful", "skipped", "running", "partial", "failed")}
    result.clusters = {"total": len(parts), **counts, "details": {part.name: part.describe() for part in parts}}
    return result


class _FederatedSearch(Search):
    """The places of remote shards follow those of the local ones."""

    def __init__(
        self, *common: Any, parts: list[_Part], lenience: IndexOptions, boosts: list[tuple[str, float]], **more: Any
    ) -> None:
        super().__init__(*common, **more)
        self._parts = parts
        self._lenience = lenience
        self._boosts = boosts
        self._remote_shards: dict[int, tuple[str, int]] = {}  # by place

    async def run(self, request: SearchRequest) -> SearchResult:
        try:
            await all_or_none([self._open(part) for part in self._parts])
            for part in self._parts:
                self._assign_places(part)
            names = dict.fromkeys(name for name, _ in self._remote_shards.values())
            boosts = [(name, boost) for pattern, boost in self._boosts for name in names if matches(pattern, name)]
            return await super().run(replace(request, index_boosts=(*request.index_boosts, *boosts)))
        finally:
            for endpoint, opened in filter(None, (part.session for part in self._parts)):
                self._node.http.tidy_later(endpoint, "POST", wire.CLOSE_PATH, opened.ticket)

    async def _open(self, part: _Part) -> None:
        part.session, part.failures, part.has_ranked, part.timed_out = None, [], False, False
        if part.remote is None or part.skipped_for:
            return
        given = self._lenience
        lenience = given.ignore_unavailable, given.allow_no_indices, given.expand_wildcards
        opening = wire.Opening(PROTOCOL_VERSION, part.name, part.names, *lenience, self._options)
        try:
            with part.timed():
                part.session = await part.remote.reach("POST", wire.OPEN_PATH, opening, wire.Opened)
        except TamisError as error:
            if not part.is_optional:
                raise
            part.skipped_for = error

    def _assign_places(self, part: _Part) -> None:
        if part.remote is None:
            part.places = range(len(self._targets))
            return
        shards = part.session[1].shards if part.session else []
        part.places = range(self._shard_count, self._shard_count + len(shards))
        self._remote_shards.update(zip(part.places, shards, strict=True))
        self._shard_count += len(shards)

    def _shard_at(self, place: int) -> tuple[str, int]:
        return self._remote_shards.get(place) or super()._shard_at(place)

    async def _gather(self, action: ShardAction[Any, Answer], questions: dict[int, Any]) -> dict[int, Answer]:
        answers: dict[int, Answer] = {}
        ask_here = super()._gather

        async def ask(part: _Part) -> None:
            if own := {place: questions[place] for place in part.places if place in questions}:
                with part.timed():
                    given = await (ask_here(action, own) if part.remote is None else self._ask_there(part, action, own))
                for ranking in (each for each in given.values() if isinstance(each, Ranking)):
                    part.has_ranked, part.timed_out = True, part.timed_out or ranking.top.timed_out
                answers.update(given)

        await all_or_none([ask(part) for part in self._parts])
        for part in self._parts:
            part.failures = [each for each in self._failures if _cluster_of(each.index_name) == part.name]
        return dict(sorted(answers.items()))

    async def _ask_there(
        self, part: _Part, action: ShardAction[Any, Answer], questions: dict[int, Any]
    ) -> dict[int, Answer]:
        try:
            outcomes, holders = await self._exchange(part, action, questions)
        except (RemoteError, RemoteUnreachableError) as error:
            if self._may_restart and (error.status >= 500 or error.status == 404):
                raise CopyLostError from error  # the next attempt finds another node there, or does without the cluster
            outcomes, holders = dict.fromkeys(questions, error), {}
        answers = {}
        for place, outcome in outcomes.items():
            if not isinstance(outcome, TamisError):
                answers[place], self._holders[place] = outcome, str(holders[place])
            elif self._may_restart and place in self._holders and isinstance(outcome, dispatch.PASSING_ERRORS):
                raise CopyLostError from outcome
            else:
                self._failures.append(SearchFailure(*self._shard_at(place), holders.get(place), outcome))
        return answers

    async def _exchange(
        self, part: _Part, action: ShardAction[Any, Answer], questions: dict[int, Any]
    ) -> tuple[dict[int, Answer | TamisError], dict[int, str | None]]:
        """The other cluster numbers its shards from zero."""
        assert part.remote is not None and part.session is not None
        (endpoint, opened), first = part.session, part.places.start
        shared: dict[int, tuple[bytes, list[int]]] = {}  # most phases ask all shards the same
        for place, question in questions.items():
            if id(question) not in shared:
                shared[id(question)] = codec.encode(question), []
            shared[id(question)][1].append(place - first)
        deadline = self._context.deadline
        seconds_left = None if deadline == math.inf else max(deadline - time.monotonic(), 0)
        asked = wire.Round(opened.ticket, action.name, seconds_left, list(shared.values()))
        reply = await part.remote.call(endpoint, "POST", wire.ASK_PATH, asked, wire.Answers)
        self._context.reserve(len(reply.outcomes), "gathering the answers of other clusters")
        _, answer_type = action.types
        try:
            outcomes = codec.decoder(Outcomes[answer_type]).decode(reply.outcomes).by_position  # type: ignore[valid-type]
        except DecodeError as problem:
            raise RemoteUnreachableError(f"cannot read the answer of [{part.name}]: {problem}") from None
        return (
            {first + place: outcome for place, outcome in outcomes.items()},
            {first + place: holder for place, holder in reply.holders.items()},
        )

    def _judge_failures(self, phase: str, failures: Sequence[SearchFailure]) -> None:
        """With `skip_unavailable`, only a fault of the request itself counts."""
        optional = {part.name for part in self._parts if part.is_optional}
        if grave := [
            each
            for each in failures
            if _cluster_of(each.index_name) not in optional or isinstance(each.error, ParsingError | CancelledError)
        ]:
            super()._judge_failures(phase, grave)


def _cluster_of(index_name: str) -> str:
    return index_name.partition(":")[0] if is_remote(index_name) else LOCAL
