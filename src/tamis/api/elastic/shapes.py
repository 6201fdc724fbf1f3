"""Pieces of requests and replies that several administration endpoints share."""

import time
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any, TypeVar

import msgspec

from tamis.api.elastic.messages import Request
from tamis.cluster.patience import patience
from tamis.errors import MalformedContentError, ParseError, TamisError
from tamis.node.broadcast import Outcome
from tamis.node.index import Index
from tamis.node.indices import await_copies
from tamis.node.node import Node
from tamis.settings import values
from tamis.settings.base import RawValue, nest
from tamis.settings.remote import without_secrets

T = TypeVar("T")

ACKNOWLEDGED = {"acknowledged": True}
DEFAULT_TIMEOUT_SECONDS = 30.0
_LEAST_ACKNOWLEDGEMENT_SECONDS = 0.5  # when waiting for the copies has used up the timeout


class CommitTimeoutError(TamisError):
    type = "process_cluster_event_timeout_exception"
    status = 503


class Timeouts:
    """Of a change to the cluster's state: `master_timeout` to commit it, and `timeout` for every node to apply it."""

    def __init__(self, request: Request) -> None:
        self.for_master = request.value("master_timeout", values.duration, DEFAULT_TIMEOUT_SECONDS)
        self.for_nodes = request.value("timeout", values.duration, DEFAULT_TIMEOUT_SECONDS)

    @asynccontextmanager
    async def for_commit(self) -> AsyncIterator[None]:
        async with patience(self.for_master):
            yield
            return
        raise CommitTimeoutError(f"the change was not committed within [{self.for_master:g}s]; it may yet be")

    async def acknowledgement(self, node: Node) -> dict[str, Any]:
        return {"acknowledged": await node.master.acknowledge(self.for_nodes)}

    async def readiness(self, node: Node, indices: Sequence[Index], copies: int | None) -> dict[str, Any]:
        """Waits for each shard to have that many active copies, and then for the nodes, all within `timeout`."""
        deadline = time.monotonic() + self.for_nodes
        are_active = [await await_copies(node, index, copies, deadline - time.monotonic()) for index in indices]
        left = max(deadline - time.monotonic(), _LEAST_ACKNOWLEDGEMENT_SECONDS)
        return {"acknowledged": await node.master.all_apply(left), "shards_acknowledged": all(are_active)}


def awaited_copies(request: Request, default: int = 1) -> int | None:
    """None stands for all."""
    count = request.value("wait_for_active_shards", values.copy_count, default)
    return count if isinstance(count, int) else None


def convert(given: object, shape: type[T]) -> T:
    """Numbers and booleans may come as text."""
    try:
        return msgspec.convert(given, shape, strict=False)
    except msgspec.ValidationError as problem:
        raise MalformedContentError(str(problem)) from None


def object_members(body: dict[str, Any], known: Collection[str], purpose: str) -> list[dict[str, Any]]:
    """The body's `known` members in that order, each an object; a missing one is empty."""
    for key, member in body.items():
        if key not in known:
            raise ParseError(f"unknown key [{key}] for {purpose}")
        if not isinstance(member, dict | None):
            raise ParseError(f"key [{key}] must be an object")
    return [body.get(key) or {} for key in known]


def render_settings(settings: Mapping[str, RawValue], request: Request) -> Mapping[str, Any]:
    shown = without_secrets(settings)
    return shown if request.flag("flat_settings") else nest(shown)


def shards_header(outcome: Outcome[Any]) -> dict[str, Any]:
    header: dict[str, Any] = {
        "total": outcome.total,
        "successful": len(outcome.answers),
        "failed": len(outcome.failures),
    }
    if outcome.failures:
        header["failures"] = [
            {"shard": number, "index": name, "status": HTTPStatus(error.status).name, "reason": error.describe()}
            for name, number, error in outcome.failures
        ]
    return header
