"""Gathers the small questions of many shards into one message for each node."""

import asyncio
from typing import Any, TypeVar

from tamis.cluster.transport import Action, Transport
from tamis.errors import TamisError

Question = TypeVar("Question")
Answer = TypeVar("Answer")
_Waiting = list[tuple[Any, asyncio.Future[Any]]]

CLOSING_SECONDS = 0.5


class Batches:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._waiting: dict[tuple[str, Action[Any, Any]], _Waiting] = {}
        self._calls: set[asyncio.Task[None]] = set()

    def ask(
        self, node: str, action: Action[list[Question], list[Answer]], question: Question
    ) -> asyncio.Future[Answer | TamisError]:
        """Sent with all that the same turn of the loop asks of that node."""
        if (node, action) not in self._waiting:
            self._waiting[node, action] = []
            call = asyncio.create_task(self._call(node, action))
            self._calls.add(call)
            call.add_done_callback(self._calls.discard)
        answer = asyncio.get_running_loop().create_future()
        self._waiting[node, action].append((question, answer))
        return answer

    async def close(self) -> None:
        """Gives the last messages a moment to leave."""
        if self._calls:
            await asyncio.wait(self._calls, timeout=CLOSING_SECONDS)
        for call in self._calls:
            call.cancel()

    async def _call(self, node: str, action: Action[list[Any], list[Any]]) -> None:
        waiting = self._waiting.pop((node, action))
        try:
            answers = await self._transport.call(node, action, [question for question, _ in waiting])
        except TamisError as error:
            answers = [error] * len(waiting)
        for (_, future), answer in zip(waiting, answers, strict=True):
            if not future.cancelled():
                future.set_result(answer)
