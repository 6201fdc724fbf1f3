"""The workers of a node, as its operations see them. A worker itself has none, and nor has an embedded node."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from tamis.cluster.transport import Action, NodeUnreachableError
from tamis.cluster.transport.actions import Answer, Question
from tamis.node.workers.bulletins import Bulletins
from tamis.node.workers.link import Link
from tamis.node.workers.tally import Account, Counting, take_tally

if TYPE_CHECKING:
    from tamis.node.node import Node


class Workers:
    def __init__(self, node: "Node") -> None:
        self._node = node
        self._accounts: dict[Link, Account] = {}
        self._collection: asyncio.Task[None] | None = None  # that has yet to begin
        self.bulletins = Bulletins()
        self.calls_under_way: set[asyncio.Task[None]] = set()  # a write goes on even if its worker has ended
        self.cpu_seconds = 0.0  # also of those that have ended
        node.transport.serve(Counting(node))

    @contextmanager
    def including(self, link: Link) -> Iterator[None]:
        self._accounts[link] = Account(self._node)
        try:
            yield
        finally:
            self._accounts.pop(link).close()

    async def ask(self, action: Action[Question, Answer], question: Question) -> list[Answer]:
        """Runs the action on each worker's mirror. One that ends meanwhile gives no answer."""
        answers = []

        async def ask_one(link: Link) -> None:
            with suppress(NodeUnreachableError):
                answers.append(await link.call(action, question))

        if self._accounts:
            await asyncio.gather(*map(ask_one, self._accounts))
        return answers

    async def collect_counts(self) -> None:
        """Adds all that the workers have counted so far to the node's own figures. Many callers share one round."""
        if self._accounts:
            self._collection = self._collection or asyncio.create_task(self._collect())
            await asyncio.shield(self._collection)

    async def close(self) -> None:
        for call in self.calls_under_way:
            call.cancel()
        await asyncio.gather(*self.calls_under_way, return_exceptions=True)

    async def _collect(self) -> None:
        async def collect_from(link: Link) -> None:
            with suppress(NodeUnreachableError):
                tally = await link.call(take_tally, None)
                if link in self._accounts:
                    self._accounts[link].add(tally)

        self._collection = None
        await asyncio.gather(*map(collect_from, self._accounts))
