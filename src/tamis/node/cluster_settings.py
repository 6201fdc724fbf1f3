"""Changes the cluster's settings. Transient ones override persistent ones, and end when the cluster stops."""

from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from tamis.cluster.records import TransientSettings
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError, ValidationError
from tamis.node.blocks import Level, are_all_blocks, check_blocks
from tamis.node.node import Node
from tamis.settings import NodeSettings
from tamis.settings.remote import check_remotes


async def put_cluster_settings(
    node: Node, context: RequestContext, persistent: dict[str, Any], transient: dict[str, Any]
) -> None:
    context.raise_if_cancelled()
    if not persistent and not transient:
        raise ValidationError("no settings to update")
    if not are_all_blocks(NodeSettings.flatten(persistent) | NodeSettings.flatten(transient)):
        check_blocks(node.settings, (), Level.METADATA_WRITE)

    def change(state: ClusterState) -> Edit:
        identity = replace(state.identity, persistent=NodeSettings(state.identity.persistent).updated(persistent).raw)
        overrides = TransientSettings(settings=NodeSettings(state.transient_settings).updated(transient).raw)
        before = node.startup_settings.updated(state.identity.persistent | state.transient_settings)
        after = node.startup_settings.updated(identity.persistent | overrides.settings)
        _check_watermarks(after)
        check_remotes(before.remotes, after.remotes, NodeSettings.flatten(persistent) | NodeSettings.flatten(transient))
        return Edit(put=[identity, overrides])

    await node.update_cluster(change)


def _check_watermarks(settings: NodeSettings) -> None:
    """A share of the disk and a number of bytes cannot be compared, so those may be mixed."""
    rising = (settings.watermark_low, settings.watermark_high, settings.watermark_flood_stage)
    for lower, higher in pairwise(rising):
        if bool(lower.free_bytes) == bool(higher.free_bytes) and lower.free_of(1) < higher.free_of(1):
            raise IllegalArgumentError("the disk watermarks must be in the order [low], [high], [flood_stage]")
