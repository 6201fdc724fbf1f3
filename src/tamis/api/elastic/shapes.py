"""Pieces of requests and replies that several administration endpoints share."""

from collections.abc import Collection, Mapping
from http import HTTPStatus
from typing import Any

from tamis.api.elastic.messages import Request
from tamis.errors import ParseError
from tamis.node.broadcast import Outcome
from tamis.settings import values
from tamis.settings.base import RawValue, nest

ACKNOWLEDGED = {"acknowledged": True}


def check_timeouts(request: Request) -> None:
    """A node that is its own master waits for no other, so these only have to be well-formed."""
    for name in ("timeout", "master_timeout"):
        request.value(name, values.duration, None)


def object_members(body: dict[str, Any], known: Collection[str], purpose: str) -> list[dict[str, Any]]:
    """The body's `known` members in that order, each an object; a missing one is empty."""
    for key, member in body.items():
        if key not in known:
            raise ParseError(f"unknown key [{key}] for {purpose}")
        if not isinstance(member, dict | None):
            raise ParseError(f"key [{key}] must be an object")
    return [body.get(key) or {} for key in known]


def render_settings(settings: Mapping[str, RawValue], request: Request) -> Mapping[str, Any]:
    return settings if request.flag("flat_settings") else nest(settings)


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
