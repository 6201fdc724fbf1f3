"""Carries out an operator's allocation commands. Any node may: each record changes by compare-and-swap."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from tamis.cluster.allocation.commands import Command, RefusedError, forget_failures
from tamis.cluster.allocation.layout import Layout
from tamis.cluster.allocation.planner import plan, repair
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.node.node import Node


class Rerouted(NamedTuple):
    layout: Layout  # with the commands carried out
    refusals: list[RefusedError | None]  # for each command


async def current_layout(node: Node) -> Layout:
    usage = await node.disks.measure(node.cluster.state.nodes.values())
    return Layout(node.cluster.state, node.settings, usage)


async def reroute(
    node: Node, commands: Sequence[Command], retry_failed: bool, dry_run: bool, skip_refused: bool
) -> Rerouted:
    """All the commands or none, unless `skip_refused`. A dry run also shows what the master would do next."""
    usage = await node.disks.measure(node.cluster.state.nodes.values())
    attempts: list[Rerouted] = []

    def attempt(state: ClusterState) -> Edit:
        layout, now = Layout(state, node.settings, usage), time.time()
        repair(layout, now)
        layout.edited.clear()  # nodes are the master's to fail, so only shards that a command names are written
        if retry_failed:
            forget_failures(layout)
        attempts.append(Rerouted(layout, [_try(command, layout, now, skip_refused) for command in commands]))
        return Edit(put=layout.edits())

    if dry_run:
        attempt(node.cluster.state)
        plan(attempts[-1].layout, time.time())
    else:
        await node.update_cluster(attempt)
    return attempts[-1]


def _try(command: Command, layout: Layout, now: float, skip_refused: bool) -> RefusedError | None:
    try:
        command.apply(layout, now)
    except RefusedError as refusal:
        if not skip_refused:
            raise
        return refusal
    return None
