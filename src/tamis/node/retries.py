"""The answers to a request that a shard has, wholly or in part, applied before."""

from tamis.errors import VersionConflictError
from tamis.node.operations import Operation, Result, UpdateResult
from tamis.shard.operations import WriteResult
from tamis.shard.shard import Shard


def earlier_results(
    shard: Shard, operations: dict[int, Operation], applied: dict[int, WriteResult]
) -> dict[int, Result]:
    """For the operations that must not run again, by position."""
    results: dict[int, Result] = {}
    last_applied = {operations[position].id: position for position in sorted(applied)}
    for position, operation in operations.items():
        if position in applied:
            results[position] = _as_answered(shard, operation, applied[position])
        elif position < last_applied.get(operation.id, -1):
            # It wrote nothing the first time, and running it now would put it after a later operation on its id.
            reason = f"[{operation.id}]: version conflict, a later operation of the same request has been applied"
            results[position] = VersionConflictError(reason, **shard.id.error_details())
    return results


def _as_answered(shard: Shard, operation: Operation, result: WriteResult) -> Result:
    """The source that an update asked for is gone if the document has changed again since."""
    if operation.update is None:
        return result
    routing, source = operation.routing, None
    if operation.update.fetch is not None:
        (document,) = shard.get([operation.id])
        if document is not None and document.seq_no == result.seq_no:
            routing, visible = document.routing, shard.view.mapping.source.visible(document.source)
            source = None if visible is None else operation.update.fetch.apply(visible)
    return UpdateResult(result.result, result.version, result.seq_no, result.primary_term, routing, source)
