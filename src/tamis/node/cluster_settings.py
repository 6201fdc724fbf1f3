"""Changes the cluster's settings. Transient ones override persistent ones, and end when the cluster stops."""

from typing import Any

from msgspec.structs import replace

from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState, TransientSettings
from tamis.context import RequestContext
from tamis.errors import ValidationError
from tamis.node.node import Node
from tamis.settings import NodeSettings


async def put_cluster_settings(
    node: Node, context: RequestContext, persistent: dict[str, Any], transient: dict[str, Any]
) -> None:
    context.raise_if_cancelled()
    if not persistent and not transient:
        raise ValidationError("no settings to update")

    def change(state: ClusterState) -> Edit:
        identity = replace(state.identity, persistent=NodeSettings(state.identity.persistent).updated(persistent).raw)
        return Edit(
            put=[identity, TransientSettings(settings=NodeSettings(state.transient_settings).updated(transient).raw)]
        )

    await node.cluster.update(change)
