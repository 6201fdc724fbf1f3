"""Runs an action on the master, which alone reads and changes catalogs. A node that only coordinates mounts nothing."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import TypeVar

from tamis.cluster.master import MasterNotDiscoveredError
from tamis.cluster.service import NotMasterError
from tamis.cluster.transport import Action, NodeUnreachableError, action
from tamis.node.node import Node

Question = TypeVar("Question")
Answer = TypeVar("Answer")

RETRY_SECONDS = 0.05


def master_action(function: Callable[[Node, Question], Awaitable[Answer]]) -> Action[Question, Answer]:
    """It runs to its end even if whoever asked has gone."""

    @wraps(function)
    async def checked(node: Node, question: Question) -> Answer:
        if not node.snapshots.is_leading:
            raise NotMasterError(f"node [{node.name}] is not the master")
        return await asyncio.shield(function(node, question))

    return action()(checked)


async def ask_master(node: Node, seconds: float, action: Action[Question, Answer], question: Question) -> Answer:
    """`seconds` bounds the wait for a master, and not its work."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if (master := node.cluster.state.master) is not None:
                return await node.transport.call(master, action, question)
        except NotMasterError:
            pass
        except NodeUnreachableError as error:
            if error.maybe_delivered:
                raise
        if time.monotonic() >= deadline:
            raise MasterNotDiscoveredError
        await asyncio.sleep(RETRY_SECONDS)
