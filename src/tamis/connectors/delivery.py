"""One batch on its way: `_bulk` requests until each write has its final outcome."""

from collections.abc import Collection
from http import HTTPStatus
from typing import Any, Protocol

import msgspec

from tamis.connectors.client import Client, RefusedError, ServerError, explain
from tamis.connectors.patience import Patience
from tamis.connectors.writes import Rejection, Tally, Write

UNAVAILABLE = {HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT}


class Witness(Protocol):
    """Knows which writes have arrived, where sending them again would not tell. It is called on sending threads."""

    def arrived(self, ids: Collection[str]) -> set[str]: ...
    def resent(self, ids: Collection[str]) -> None: ...


class _Target(msgspec.Struct, gc=False, omit_defaults=True, rename={"id": "_id", "index": "_index"}):
    id: str | None = None
    index: str | None = None
    routing: str | None = None
    pipeline: str | None = None
    version: int | None = None
    version_type: str | None = None


class _Outcome(msgspec.Struct, gc=False):
    status: int
    error: dict[str, Any] | None = None


class _Reply(msgspec.Struct):
    items: list[dict[str, _Outcome]]


class Delivery:
    def __init__(self, client: Client, path: str, patience: Patience, witness: Witness | None, writes: list[Write]):
        self.tally = Tally()
        self.rejections: list[Rejection] = []
        self._client = client
        self._path = path
        self._patience = patience
        self._witness = witness
        self._unsettled = writes
        self._substituted_ids: set[str | None] = set()
        self._in_doubt = {write.id for write in writes if write.replayed and write.id}

    def run(self) -> None:
        while self._unsettled:
            self._patience.call(self._attempt)
        if (witness := self._witness) and self._in_doubt:
            self._patience.call(lambda: witness.resent(self._in_doubt))

    def _attempt(self) -> None:
        writes = self._unsettled
        if self._witness and self._in_doubt:
            arrived = self._witness.arrived(self._in_doubt)
            self._unsettled = [write for write in writes if write.id not in arrived]
            self.tally.skipped += len(writes) - len(self._unsettled)
            writes = self._unsettled
        try:
            outcomes = self._post(writes) if writes else []
        except ServerError:
            self._in_doubt.update(write.id for write in writes if write.id)
            raise
        self._settle(writes, outcomes)

    def _post(self, writes: list[Write]) -> list[_Outcome]:
        try:
            reply = self._client.send("POST", self._path, _encode(writes))
        except RefusedError as refusal:
            too_large = refusal.http_status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE
            if too_large and (half := len(writes) // 2):
                return self._post(writes[:half]) + self._post(writes[half:])
            if too_large or refusal.http_status == HTTPStatus.TOO_MANY_REQUESTS:
                return [_Outcome(refusal.http_status, {"reason": refusal.reason})] * len(writes)
            raise
        return [outcome for item in msgspec.json.decode(reply, type=_Reply).items for outcome in item.values()]

    def _settle(self, writes: list[Write], outcomes: list[_Outcome]) -> None:
        """Leaves what must be sent again, with the later writes to the same ids, which must not overtake it."""
        self._unsettled = []
        delayed_ids: set[str] = set()
        delay = None
        replaced = HTTPStatus.OK.value
        for write, outcome in zip(writes, outcomes, strict=True):
            if write.id in delayed_ids:
                self._unsettled.append(write)
            elif outcome.error is None and write.action == "delete":
                self.tally.deleted += 1
            elif outcome.error is None:
                self.tally.written += 1
                self.tally.replaced += outcome.status == replaced
            elif again := self._after_refusal(write, outcome.status, outcome.error):
                self._unsettled.append(again)
                if write.id:
                    delayed_ids.add(write.id)
                if again is write:
                    delay = delay or RefusedError(explain(outcome.error), outcome.status)
        if delay:
            raise delay

    def _after_refusal(self, write: Write, status: int, error: dict[str, Any]) -> Write | None:
        """What to send next, if anything."""
        if status == HTTPStatus.CONFLICT and (write.action == "create" or write.version is not None):
            self.tally.skipped += 1
            return None
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR and write.id:
            self._in_doubt.add(write.id)
        if status == HTTPStatus.TOO_MANY_REQUESTS or (self._patience.endless and status in UNAVAILABLE):
            return write
        if substitute := write.substitute(explain(error)):
            self._substituted_ids.add(write.id)
            self.tally.substituted = len(self._substituted_ids)
            return substitute
        self.rejections.append(Rejection(write.origin, write.line, explain(error), write.index))
        return None


def _encode(writes: list[Write]) -> bytes:
    encode = msgspec.json.encode
    lines = []
    for write in writes:
        version_type = None if write.version is None else "external_gte"
        target = _Target(write.id, write.index, write.routing, write.pipeline, write.version, version_type)
        lines.append(encode({write.action: target}))
        if write.action != "delete":
            lines.append(write.source)
    return b"\n".join([*lines, b""])
