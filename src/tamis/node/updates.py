"""Turns an update into an ordinary write, which holds only while the document stays as it was read."""

from typing import NamedTuple

from tamis.errors import BadRequestError, NotFoundError, VersionConflictError
from tamis.mapping.mapping import Mapping
from tamis.mapping.source import SourceFilter
from tamis.node.operations import Operation, UpdateResult
from tamis.node.partial_documents import merge
from tamis.shard.operations import Condition, Document, ShardId, Write, WriteResult
from tamis.shard.versions import Latest, conflict


class DocumentMissingError(NotFoundError):
    type = "document_missing_exception"


class SourceMissingError(BadRequestError):
    type = "document_source_missing_exception"


class PlannedUpdate(NamedTuple):
    write: Write
    source: bytes
    unchanged: Document | None  # the stored document, if there is no need to write
    fetch: SourceFilter | None

    def result(self, done: WriteResult | Document) -> UpdateResult:
        numbers = done.version, done.seq_no, done.primary_term
        outcome = done.result if isinstance(done, WriteResult) else None
        fetched = None if self.fetch is None else self.fetch.apply(self.source)
        return UpdateResult(outcome or "noop", *numbers, self.write.routing, fetched)


def plan_update(operation: Operation, current: Document | None, mapping: Mapping, shard: ShardId) -> PlannedUpdate:
    update = operation.update
    assert update is not None
    unchanged = None
    if current is None:
        if update.upsert is None:
            raise DocumentMissingError(f"[{operation.id}]: document missing", **shard.error_details())
        source = update.upsert
        write = Write(operation.id, source, operation.routing, create=True)
    else:
        condition = operation.condition or Condition(current.seq_no, current.primary_term)
        write = Write(operation.id, None, current.routing or operation.routing, condition=condition)
        if problem := conflict(write, Latest(current.version, current.seq_no, current.primary_term)):
            raise VersionConflictError(f"[{operation.id}]: version conflict, {problem}", **shard.error_details())
        old_source = mapping.source.visible(current.source)
        if old_source is None:
            raise SourceMissingError(f"[{operation.id}]: document source missing", **shard.error_details())
        merged = merge(old_source, update.partial)
        write.source = source = merged or old_source
        if merged is None and update.detect_noop:
            unchanged = current
    return PlannedUpdate(write, source, unchanged, update.fetch)
