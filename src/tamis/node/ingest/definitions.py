"""Stores, lists, deletes and tries out pipelines."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from tamis.cluster.definitions import PipelineRecord
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.cluster.transport import action
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError, NotFoundError, ValidationError
from tamis.node.blocks import Level, check_blocks
from tamis.node.ingest.compiled import NO_PIPELINE, Compiled
from tamis.node.ingest.forwarding import ask_ingest_node, catch_up
from tamis.node.node import Node
from tamis.node.operations import MAX_ID_BYTES
from tamis.node.security.access import needs
from tamis.wildcards import matches


@needs(cluster="manage_ingest_pipelines")
async def put_pipeline(node: Node, pipeline_id: str, definition: dict[str, Any], if_version: int | None = None) -> None:
    """With `if_version`, the stored pipeline must have that version, and this one gets the next unless it says."""
    if pipeline_id == NO_PIPELINE or len(pipeline_id.encode()) > MAX_ID_BYTES:
        raise ValidationError(f"a pipeline's id cannot be [{NO_PIPELINE}] or be longer than {MAX_ID_BYTES} bytes")
    await node.pools.management.run(node.pipelines.compiled.compile, pipeline_id, definition)

    def change(state: ClusterState) -> Edit:
        stored = state.pipelines.get(pipeline_id)
        versioned = definition if if_version is None else _succeeding(pipeline_id, stored, definition, if_version)
        record = PipelineRecord(id=pipeline_id, definition=versioned)
        return Edit(put=[] if record == stored else [record])

    check_blocks(node.settings, (), Level.METADATA_WRITE)
    await node.update_cluster(change)


def _succeeding(name: str, stored: PipelineRecord | None, definition: dict[str, Any], version: int) -> dict[str, Any]:
    conflict = f"version conflict, required version [{version}] for pipeline [{name}] but"
    if stored is None:
        raise IllegalArgumentError(f"{conflict} no pipeline was found")
    if (current := stored.definition.get("version")) is None or int(current) != version:
        raise IllegalArgumentError(f"{conflict} current version is [{'null' if current is None else current}]")
    if definition.get("version") == version:
        raise IllegalArgumentError(f"cannot update pipeline [{name}] with the same version [{version}]")
    return {"version": version + 1} | definition


def find_pipelines(state: ClusterState, patterns: Sequence[str]) -> list[PipelineRecord]:
    return [record for name, record in state.pipelines.items() if any(matches(each, name) for each in patterns)]


@needs(cluster="manage_ingest_pipelines")
async def delete_pipelines(node: Node, pattern: str) -> None:
    def change(state: ClusterState) -> Edit:
        found = find_pipelines(state, [pattern])
        if not found and pattern != "*":
            raise NotFoundError(f"pipeline [{pattern}] is missing")
        return Edit(delete=found)

    check_blocks(node.settings, (), Level.METADATA_WRITE)
    await node.update_cluster(change)


class Trial(Struct):
    pipeline_id: str | None  # else the body has the pipeline
    body: dict[str, Any]
    verbose: bool


@needs(cluster="read_pipeline")
async def simulate(node: Node, trial: Trial) -> list[dict[str, Any] | None]:
    return await ask_ingest_node(node, _simulate, trial)


@action(cancellable=True)
async def _simulate(node: Node, trial: Trial) -> list[dict[str, Any] | None]:
    await catch_up(node)
    with node.new_context() as context:
        try:
            return await node.pools.search.run(_try_out, node.pipelines.compiled, context, trial)
        finally:
            context.stop()


def _try_out(pipelines: Compiled, context: RequestContext, trial: Trial) -> list[dict[str, Any] | None]:
    from tamis.ingest import simulation  # the processors take a moment to import
    from tamis.ingest.options import Options

    body = Options(trial.body)
    if trial.pipeline_id is None:
        pipeline = pipelines.compile(simulation.SIMULATED_ID, body.typed("pipeline", dict))
    elif record := pipelines.definitions.pipelines.get(trial.pipeline_id):
        pipeline = pipelines.compile(record.id, record.definition)  # afresh, so that a trial is in no statistics
    else:
        raise IllegalArgumentError(f"pipeline [{trial.pipeline_id}] does not exist")
    return simulation.simulate(pipeline, body, trial.verbose, context, pipelines.find)
