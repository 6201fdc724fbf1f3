"""What front ends ask to have written, what makes such a request valid, and what they get back."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from tamis.errors import BadRequestError, IllegalArgumentError, TamisError, ValidationError
from tamis.mapping.source import SourceFilter
from tamis.node.maintenance import RefreshPolicy
from tamis.script import Script
from tamis.settings.values import CopyCount
from tamis.shard.operations import Condition, Outcome, Write, WriteResult

MAX_ID_BYTES = 512
SURELY_SHORT_ID = MAX_ID_BYTES // 4  # in characters, which take at most four bytes each


class RoutingMissingError(BadRequestError):
    type = "routing_missing_exception"

    def __init__(self, index: str, document_id: str) -> None:
        super().__init__(f"routing is required for [{index}]/[{document_id}]", index_uuid="_na_", index=index)

    def about(self, document_id: str) -> "RoutingMissingError":
        return RoutingMissingError(self.details["index"], document_id)


class Target(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Where an operation is sent, as its request names it."""

    index: str
    type_name: str | None = None
    require_alias: bool = False
    pipeline: str | None = None


class Update(msgspec.Struct, frozen=True, gc=False):
    partial: bytes  # the JSON object to merge into the document
    upsert: bytes | None = None  # the document to create if there is none
    detect_noop: bool = True
    fetch: SourceFilter | None = None  # what to return of the resulting source
    script: Script | None = None  # changes the document, instead of `partial`
    scripted_upsert: bool = False  # the script also runs on `upsert`


class Operation(Write, gc=False):
    """A write that reaches its shard without being copied. With `generated_id`, the node fills in `id`.

    An update has no `source`: the shard's node works that out from the stored document.
    """

    target: Target = Target("")
    update: Update | None = None

    @property
    def is_delete(self) -> bool:
        return self.source is None and self.update is None


class UpdateResult(msgspec.Struct, tag=True, array_like=True, gc=False):
    result: Outcome | Literal["noop"]
    version: int
    seq_no: int
    primary_term: int
    routing: str | None
    source: bytes | None  # what `Update.fetch` asked for


Result = WriteResult | UpdateResult | TamisError


class WriteOptions(msgspec.Struct, frozen=True):
    refresh: RefreshPolicy = "false"
    active_copies: CopyCount | None = None  # that a shard must have before it is written to; None asks its index
    timeout: float = 60.0  # how many seconds to wait for them, and for a primary


class CopyFailure(msgspec.Struct, frozen=True, gc=False):
    """A replica that was dropped for missing a write."""

    index: str = msgspec.field(name="_index")
    shard: int = msgspec.field(name="_shard")
    node: str = msgspec.field(name="_node")
    reason: dict[str, str]
    status: str
    primary: bool


class Copies(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """How many copies a shard should have, and how many took a write."""

    total: int
    successful: int
    failed: int
    failures: tuple[CopyFailure, ...] | None = None


NO_COPIES = Copies(total=0, successful=0, failed=0)


class Receipt(msgspec.Struct, frozen=True, gc=False):
    """What is true of all the operations of a request that went to one shard."""

    index: str
    copies: Copies
    forced_refresh: bool


class Written(msgspec.Struct):
    """By each operation's position in the request. One that failed may have no receipt."""

    operations: Sequence[Operation]  # as pipelines have left them
    results: dict[int, Result]
    receipts: dict[int, Receipt]
    ingest_millis: int | None = None  # if any pipeline ran


def check_operation(operation: Operation) -> None:
    if not operation.id:
        raise IllegalArgumentError("if _id is specified it must not be empty")
    if len(operation.id) > SURELY_SHORT_ID and (size := len(operation.id.encode())) > MAX_ID_BYTES:
        shown = operation.id[: MAX_ID_BYTES * 2]
        raise ValidationError(f"id [{shown}] is too long, must be no longer than {MAX_ID_BYTES} bytes but was: {size}")
    if (condition := operation.condition) is not None:
        has_version = condition.version is not None or condition.version_type != "internal"
        is_plain = not (operation.generated_id or operation.create or operation.update)
        problem = None if is_plain else _misuse(operation, has_version)
        if problem := problem or (has_version and _version_problem(condition)) or _sequence_problem(condition):
            raise ValidationError(problem)


def _misuse(operation: Operation, has_version: bool) -> str | None:
    if operation.generated_id:
        return "an id must be provided if version type or value are set"
    if operation.create:
        if has_version:
            return "create operations only support internal versioning. use index instead"
        return "create operations do not support compare and set. use index instead"
    if operation.update is not None:
        if has_version:
            return "Update requests do not support versioning. Please use `if_seq_no` and `if_primary_term` instead"
        if operation.update.upsert is not None:
            return "upsert requests don't support `if_seq_no` and `if_primary_term`"
    return None


def _version_problem(condition: Condition) -> str | None:
    if condition.version_type == "internal":
        return (
            "internal versioning can not be used for optimistic concurrency control. "
            "Please use `if_seq_no` and `if_primary_term` instead"
        )
    if condition.version is None:
        return f"version type [{condition.version_type.upper()}] needs a version"
    if condition.version < 0:
        return f"illegal version value [{condition.version}] for version type [{condition.version_type.upper()}]"
    return None if condition.if_seq_no is None else "compare and write operations can not use versioning"


def _sequence_problem(condition: Condition) -> str | None:
    seq_no, term = condition.if_seq_no, condition.if_primary_term
    if seq_no is None:
        return None if term is None else f"ifSeqNo is unassigned, but primary term is [{term}]"
    if seq_no < 0:
        return f"sequence numbers must be non negative. got [{seq_no}]"
    return None if term is not None and term > 0 else f"ifSeqNo is set, but primary term is [{term or 0}]"
