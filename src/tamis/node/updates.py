"""Turns an update into an ordinary write, which holds only while the document stays as it was read."""

from typing import NamedTuple

from tamis.errors import BadRequestError, NotFoundError, VersionConflictError
from tamis.mapping.mapping import Mapping
from tamis.mapping.source import SourceFilter
from tamis.node.operations import Operation, UpdateResult
from tamis.node.partial_documents import merge
from tamis.node.update_scripts import UpdateScripts
from tamis.shard.operations import Condition, Document, ShardId, Write, WriteResult
from tamis.shard.versions import Latest, conflict

_NEVER_WRITTEN = Document("", None, b"", version=-1, seq_no=-2, primary_term=0)  # as Elasticsearch numbers it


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


def plan_update(
    operation: Operation, current: Document | None, mapping: Mapping, shard: ShardId, scripts: UpdateScripts
) -> PlannedUpdate:
    update = operation.update
    assert update is not None
    if current is None:
        return plan_upsert(operation, shard, scripts)
    condition = operation.condition or Condition(current.seq_no, current.primary_term)
    write = Write(operation.id, None, current.routing or operation.routing, condition=condition)
    if problem := conflict(write, Latest(current.version, current.seq_no, current.primary_term)):
        raise VersionConflictError(f"[{operation.id}]: version conflict, {problem}", **shard.error_details())
    old_source = mapping.source.visible(current.source)
    if not old_source:
        raise SourceMissingError(f"[{operation.id}]: document source missing", **shard.error_details())
    if update.script is None:
        merged = merge(old_source, update.partial)
        action, source = "noop" if merged is None and update.detect_noop else "write", merged or old_source
    else:
        metadata = {"_index": shard.index, "_id": write.id, "_routing": write.routing, "_version": current.version}
        action, source, _ = scripts.run(update.script, old_source, "index", metadata)
    write.source = None if action == "delete" else source
    return PlannedUpdate(write, source, current if action == "noop" else None, update.fetch)


def plan_upsert(operation: Operation, shard: ShardId, scripts: UpdateScripts) -> PlannedUpdate:
    update = operation.update
    assert update is not None
    if update.upsert is None:
        raise DocumentMissingError(f"[{operation.id}]: document missing", **shard.error_details())
    action, source = "write", update.upsert
    if update.script is not None and update.scripted_upsert:
        action, source, _ = scripts.run(update.script, source, "create", {"_index": shard.index, "_id": operation.id})
    write = Write(operation.id, source, operation.routing, create=True)
    return PlannedUpdate(write, source, None if action == "write" else _NEVER_WRITTEN, update.fetch)
