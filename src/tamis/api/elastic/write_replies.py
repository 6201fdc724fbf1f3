"""The replies to writes. They are Structs because a bulk has one for each of its items."""

from typing import Any

import msgspec
from msgspec import Raw, field

from tamis.errors import TamisError
from tamis.node.operations import NO_COPIES, Copies, Operation, Receipt, UpdateResult, Written
from tamis.shard.operations import WriteResult

STATUS = {"created": 201, "updated": 200, "deleted": 200, "noop": 200, "not_found": 404}
ITEMS_AT_A_TIME = 512  # are encoded, which holds the GIL

_encode = msgspec.json.Encoder().encode


class WriteReply(msgspec.Struct, omit_defaults=True, gc=False):
    index: str = field(name="_index")
    id: str = field(name="_id")
    version: int = field(name="_version")
    result: str
    shards: Copies = field(name="_shards")
    seq_no: int = field(name="_seq_no")
    primary_term: int = field(name="_primary_term")
    status: int | None = None  # only within a bulk
    forced_refresh: bool = False
    type_name: str | None = field(default=None, name="_type")  # only if the request gave one
    get: dict[str, Any] | None = None


Outcome = WriteReply | dict[str, Any]  # the latter for a failure


# An item of a bulk reply has one member, named after its action.
class _Indexed(msgspec.Struct, gc=False):
    index: Outcome


class _Created(msgspec.Struct, gc=False):
    create: Outcome


class _Updated(msgspec.Struct, gc=False):
    update: Outcome


class _Deleted(msgspec.Struct, gc=False):
    delete: Outcome


Item = _Indexed | _Created | _Updated | _Deleted


class BulkReply(msgspec.Struct, omit_defaults=True, gc=False):
    """Shippers search the reply's text for these members, in this order."""

    took: int
    errors: bool
    items: Raw
    ingest_took: int | None = None


def write_reply(
    operation: Operation, result: WriteResult | UpdateResult, receipt: Receipt, status: int | None = None
) -> WriteReply:
    reply = WriteReply(
        receipt.index,
        operation.id,
        result.version,
        result.result,
        receipt.copies,
        result.seq_no,
        result.primary_term,
        status,
        receipt.forced_refresh,
        operation.target.type_name,
    )
    if type(result) is UpdateResult:
        _add_update(reply, result)
    return reply


def bulk_reply(written: Written, took_millis: int) -> bytes:
    starts = range(0, len(written.operations), ITEMS_AT_A_TIME)
    items = b",".join([_encode(_items(written, start))[1:-1] for start in starts])
    has_errors = any(issubclass(kind, TamisError) for kind in set(map(type, written.results.values())))
    return _encode(BulkReply(took_millis, has_errors, Raw(b"[%b]" % items), written.ingest_millis))


def _items(written: Written, start: int) -> list[Item]:
    results, receipts = written.results, written.receipts
    items: list[Item] = []
    item: type[Item]
    for position, operation in enumerate(written.operations[start : start + ITEMS_AT_A_TIME], start):
        if operation.source is not None:
            item = _Created if operation.create else _Indexed
        else:
            item = _Deleted if operation.update is None else _Updated
        result = results[position]
        if type(result) is not WriteResult and isinstance(result, TamisError):  # the first is quicker to tell
            items.append(item(_failure(operation, result)))
        else:
            items.append(item(write_reply(operation, result, receipts[position], STATUS[result.result])))
    return items


def _add_update(reply: WriteReply, result: UpdateResult) -> None:
    if result.result == "noop":
        reply.shards, reply.forced_refresh = NO_COPIES, False
    if result.source is not None:
        routing = {} if result.routing is None else {"_routing": result.routing}
        numbers = {"_seq_no": result.seq_no, "_primary_term": result.primary_term}
        reply.get = {**numbers, **routing, "found": True, "_source": Raw(result.source)}


def _failure(operation: Operation, error: TamisError) -> dict[str, Any]:
    target = operation.target
    type_name = {} if target.type_name is None else {"_type": target.type_name}
    return {"_index": target.index, **type_name, "_id": operation.id, "status": error.status, "error": error.describe()}
