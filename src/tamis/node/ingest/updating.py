"""An update that comes alone passes its whole result through the index's pipelines, as in Elasticsearch.

Those of a bulk are worked out on their shards, so only their `upsert` documents do.
"""

from msgspec.structs import asdict

from tamis.context import RequestContext
from tamis.errors import TamisError, VersionConflictError
from tamis.node.index import Index
from tamis.node.ingest.choice import choose_pipelines
from tamis.node.names import routing_through
from tamis.node.node import Node
from tamis.node.operations import NO_COPIES, Operation, Receipt, WriteOptions, Written, check_operation
from tamis.node.reading import Freshness, Lookup, get
from tamis.node.security.access import needs, unchecked
from tamis.node.security.writes import refuse_forbidden
from tamis.node.update_scripts import UpdateScripts
from tamis.node.updates import PlannedUpdate, plan_update, plan_upsert
from tamis.node.writing import check_target, write
from tamis.shard.operations import Document, ShardId, WriteResult


@needs(index="create_doc delete")
async def write_one(node: Node, context: RequestContext, operation: Operation, options: WriteOptions) -> Written:
    if operation.update is None or choose_pipelines(node, operation.target) is None:
        return await write(node, context, [operation], options)
    refused = Written([operation], {}, {})
    refuse_forbidden(node.names, refused.operations, refused)
    try:
        return refused if refused.results else await _update(node, context, operation, options)
    except TamisError as error:
        return Written([operation], {0: error}, {})


async def _update(node: Node, context: RequestContext, operation: Operation, options: WriteOptions) -> Written:
    check_operation(operation)
    name = check_target(node, operation.target)
    if name in node.names.streams:  # which refuses it
        return await write(node, context, [operation], options)
    context.stored_scripts = node.cluster.state.scripts
    current = await _read(node, context, name, operation)
    while True:
        index = node.names.for_writing(name)
        plan = await node.pools.write.run(_plan, operation, current, name, index, UpdateScripts(context))
        if plan.unchanged is not None:
            receipt = Receipt(index.name if index else name, NO_COPIES, forced_refresh=False)
            return Written([operation], {0: plan.result(plan.unchanged)}, {0: receipt})
        written = await write(node, context, [Operation(**asdict(plan.write), target=operation.target)], options)
        if isinstance(result := written.results[0], WriteResult):
            written.results[0] = plan._replace(source=written.operations[0].source or plan.source).result(result)
        if not isinstance(result, VersionConflictError):
            return written
        before, current = current, await _read(node, context, name, operation)
        if current == before:  # so the conflict is of a pipeline's making, and would come again
            return written


async def _read(node: Node, context: RequestContext, name: str, operation: Operation) -> Document | None:
    if (index := node.names.for_writing(name)) is None:
        return None
    lookup = Lookup(index.name, operation.id, routing_through(name, index, operation.routing))
    with unchecked():  # whoever may update a document need not be allowed to read it
        found = await get(node, context, lookup, Freshness())
    if found is None:
        return None
    return Document(operation.id, found.routing, found.source or b"", found.version, found.seq_no, found.primary_term)


def _plan(
    operation: Operation, current: Document | None, name: str, index: Index | None, scripts: UpdateScripts
) -> PlannedUpdate:
    if index is None:
        return plan_upsert(operation, ShardId(name, "_na_", 0), scripts)
    shard = ShardId(index.name, index.uuid, index.locate([operation.id], [operation.routing])[0])
    return plan_update(operation, current, index.mapping, shard, scripts)
