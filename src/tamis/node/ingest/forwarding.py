"""Finds a node with the ingest role."""

from typing import TypeVar

from tamis.cluster.transport import Action, NodeUnreachableError
from tamis.errors import IllegalStateError
from tamis.node.node import Node

Question = TypeVar("Question")
Answer = TypeVar("Answer")


class NoIngestNodeError(IllegalStateError):
    status = 503  # so that shippers try again


async def catch_up(node: Node) -> None:
    """An ingest node calls this first: whoever asks may have stored a pipeline a moment ago."""
    if node.announcements.is_behind:
        await node.announcements.catch_up()


async def ask_ingest_node(node: Node, action: Action[Question, Answer], question: Question) -> Answer:
    """This node if it has the role, else the least busy. Pipelines write nothing, so asking again is safe."""
    if "ingest" in node.record.roles:
        return await node.transport.call(node.id, action, question)
    candidates = [other.id for other in node.cluster.state.nodes.values() if "ingest" in other.roles]
    unreachable = None
    for candidate in sorted(candidates, key=node.transport.load):
        try:
            return await node.transport.call(candidate, action, question)
        except NodeUnreachableError as error:
            unreachable = error
    raise NoIngestNodeError(
        "There are no ingest nodes in this cluster, unable to forward request to an ingest node."
    ) from unreachable
