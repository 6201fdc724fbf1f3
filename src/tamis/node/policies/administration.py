"""Stores and removes policies, takes indices out of them, and stops and starts them all."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from tamis.cluster.definitions import Pause, PolicyRecord
from tamis.cluster.records import IndexMetadata
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.errors import IllegalArgumentError, NotFoundError
from tamis.node.blocks import Level, check_blocks
from tamis.node.index import Index
from tamis.node.management.claims import change_metadata
from tamis.node.name_syntax import MAX_NAME_BYTES
from tamis.node.node import Node
from tamis.node.policies.definitions import BUILT_IN, policies_in, spelt_out
from tamis.repository.catalog import now_in_millis


def find_policy(state: ClusterState, name: str) -> PolicyRecord:
    if (policy := policies_in(state).get(name)) is None:
        raise NotFoundError(f"Lifecycle policy not found: {name}")
    return policy


def users_of(node: Node, policy: str) -> list[str]:
    return sorted(name for name, index in node.indices.items() if index.settings.lifecycle_name == policy)


async def put_policy(
    node: Node, name: str, phases: dict[str, Any], meta: dict[str, Any] | None, deprecated: bool | None
) -> None:
    check_blocks(node.settings, (), Level.METADATA_WRITE)
    if (
        name.startswith("_")
        or "," in name
        or " " in name
        or not name.isprintable()
        or len(name.encode()) > MAX_NAME_BYTES
    ):
        raise IllegalArgumentError(
            f"invalid policy name [{name}]: must not start with '_', contain ',' or spaces, "
            f"or be longer than {MAX_NAME_BYTES} bytes"
        )
    wanted = PolicyRecord(name=name, phases=spelt_out(phases), meta=meta, deprecated=deprecated)

    def edit(state: ClusterState) -> Edit:
        present = policies_in(state).get(name)
        if present and replace(wanted, version=present.version, modified_at=present.modified_at) == present:
            return Edit()
        return Edit(put=[replace(wanted, version=present.version + 1 if present else 1, modified_at=now_in_millis())])

    await node.update_cluster(edit)


async def delete_policy(node: Node, name: str) -> None:
    check_blocks(node.settings, (), Level.METADATA_WRITE)

    def edit(state: ClusterState) -> Edit:
        policy = find_policy(state, name)
        if name not in state.policies:
            raise IllegalArgumentError(f"policy [{name}] is built in: it can be replaced, but not deleted")
        if name not in BUILT_IN and (users := users_of(node, name)):
            raise IllegalArgumentError(
                f"Cannot delete policy [{name}]. It is in use by one or more indices: [{', '.join(users)}]"
            )
        return Edit(delete=[policy])

    await node.update_cluster(edit)


async def release_indices(node: Node, indices: Sequence[Index]) -> None:
    """What their policy has done to them stays."""
    check_blocks(node.settings, indices, Level.METADATA_WRITE)

    def change(index: Index) -> IndexMetadata:
        kept = {name: value for name, value in index.settings.raw.items() if not name.startswith("index.lifecycle.")}
        return replace(index.metadata, settings=kept, progress=None)

    await change_metadata(node, indices, change)


async def retry_steps(node: Node, indices: Sequence[Index]) -> None:
    """Now, rather than at the next poll."""

    def change(index: Index) -> IndexMetadata:
        progress = index.metadata.progress
        if progress is None or progress.failure is None:
            raise IllegalArgumentError(
                f"cannot retry an action for an index [{index.name}] that has not encountered an error when running "
                "a Lifecycle Policy"
            )
        return replace(index.metadata, progress=replace(progress, failure=None))

    await change_metadata(node, indices, change)


async def set_running(node: Node, is_running: bool) -> None:
    await node.update_cluster(
        lambda state: Edit(delete=[*state.pauses.values()]) if is_running else Edit(put=[Pause()])
    )
