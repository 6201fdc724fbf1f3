"""Puts one question to many nodes."""

import asyncio
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

from tamis.cluster.node_filters import select_nodes
from tamis.cluster.records import NodeRecord
from tamis.cluster.transport.actions import Action, Answer, Question
from tamis.errors import TamisError
from tamis.node.node import Node


@dataclass
class Survey(Generic[Answer]):
    asked: list[NodeRecord]  # by name
    answers: dict[str, Answer]  # by node id
    failures: dict[str, TamisError]

    @property
    def answered(self) -> list[tuple[NodeRecord, Answer]]:
        return [(record, self.answers[record.id]) for record in self.asked if record.id in self.answers]


async def ask_nodes(
    node: Node, filters: Sequence[str], action: Action[Question, Answer], question: Question, seconds: float = math.inf
) -> Survey[Answer]:
    """No filters stand for all nodes."""
    chosen = sorted(select_nodes(node.cluster.state, node.id, filters), key=lambda record: record.name)
    survey, deadline = Survey[Answer](chosen, {}, {}), time.monotonic() + seconds

    async def ask(record: NodeRecord) -> None:
        try:
            survey.answers[record.id] = await node.transport.call(record.id, action, question, deadline)
        except TamisError as error:
            survey.failures[record.id] = error

    await asyncio.gather(*map(ask, chosen))
    return survey
