"""Calls between the owner and one worker. They are the transport's actions, on a pair of local sockets each way."""

import asyncio
import socket
from collections.abc import Awaitable
from functools import partial
from typing import TYPE_CHECKING

from tamis.cluster.transport.actions import Action, Answer, Question
from tamis.cluster.transport.connection import Incoming, Outgoing, Traffic

if TYPE_CHECKING:
    from tamis.node.node import Node


class Link:
    def __init__(self, node: "Node", peer_name: str, gives_up: bool) -> None:
        """If it `gives_up`, it closes once the other side has been silent for as long as a lost node."""
        run, traffic = partial(node.transport.call, node.id), Traffic()
        self._outgoing = Outgoing(peer_name, traffic)
        self._incoming = Incoming(peer_name, traffic, run, node.workers.calls_under_way)
        self._outgoing.gives_up, self._incoming.gives_up = gives_up, False
        self.closed = self._outgoing.closed

    async def open(self, asking: socket.socket, answering: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        await loop.connect_accepted_socket(lambda: self._outgoing, asking)
        await loop.connect_accepted_socket(lambda: self._incoming, answering)

    def call(self, action: Action[Question, Answer], question: Question) -> Awaitable[Answer]:
        """Raises what the action raises, or `NodeUnreachableError`."""
        return self._outgoing.call(action, question)

    def close(self) -> None:
        for connection in (self._outgoing, self._incoming):
            connection.close("the process has ended")
