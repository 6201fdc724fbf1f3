"""Stores scripts and search templates in the cluster state."""

from tamis.cluster.definitions import ScriptRecord
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError, NotFoundError, ValidationError
from tamis.node.blocks import Level, check_blocks
from tamis.node.node import Node
from tamis.node.operations import MAX_ID_BYTES
from tamis.script.contexts import context_named
from tamis.script.definition import MUSTACHE, PAINLESS


async def put_script(node: Node, context: RequestContext, script: ScriptRecord, purpose: str | None) -> None:
    """With a `purpose`, the script must compile in that context; without one it only has to parse."""
    context.raise_if_cancelled()
    if "#" in script.id or len(script.id.encode()) > MAX_ID_BYTES:
        raise ValidationError(f"id cannot contain '#' or be longer than {MAX_ID_BYTES} bytes")
    await node.pools.search.run(_check, script, purpose)
    check_blocks(node.settings, (), Level.METADATA_WRITE)
    await node.update_cluster(lambda _: Edit(put=[script]))


async def delete_script(node: Node, context: RequestContext, script_id: str) -> None:
    context.raise_if_cancelled()

    def change(state: ClusterState) -> Edit:
        if script_id not in state.scripts:
            raise NotFoundError(f"stored script [{script_id}] does not exist and cannot be deleted")
        return Edit(delete=[state.scripts[script_id]])

    check_blocks(node.settings, (), Level.METADATA_WRITE)
    await node.update_cluster(change)


def _check(script: ScriptRecord, purpose: str | None) -> None:
    import tamis.ingest.scripts  # noqa: F401 (it declares a class; like the languages, it takes a moment to import)
    from tamis.script.mustache import check_template
    from tamis.script.program import check_syntax, compile_script

    if script.lang == MUSTACHE:
        check_template(script.source)
    elif script.lang != PAINLESS:
        raise IllegalArgumentError(f"unable to put stored script with unsupported lang [{script.lang}]")
    elif purpose is None:
        check_syntax(script.source)
    else:
        compile_script(script.source, context_named(purpose))
