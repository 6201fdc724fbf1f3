"""The action that replaces an index with one of fewer shards."""

from msgspec.structs import replace

from tamis.cluster.index_parts import Alias, Blueprint
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.errors import IllegalArgumentError
from tamis.node.blocks import Level, check_blocks
from tamis.node.index import Index
from tamis.node.management.claims import IndexExistsError, check_present, claim_names
from tamis.node.management.closing import set_block
from tamis.node.management.resize import Resize, resize, shard_count
from tamis.node.policies.actions import Action, Positive, Subject
from tamis.settings import IndexSettings, values

_GATHERING = "index.routing.allocation.require._id"


class Shrink(Action, frozen=True):
    """Blocks writes, gathers a copy of each shard on one node, shrinks there, and swaps the two indices in one edit."""

    step_name = "shrink"
    number_of_shards: Positive | None = None
    max_primary_shard_size: str | None = None
    allow_write_after_shrink: bool = False

    def __post_init__(self) -> None:
        if (self.number_of_shards is None) == (self._max_shard_bytes is None):
            raise ValueError("it takes either [number_of_shards] or [max_primary_shard_size]")

    @property
    def _max_shard_bytes(self) -> int | None:
        return None if self.max_primary_shard_size is None else values.byte_size(self.max_primary_shard_size)

    async def run(self, subject: Subject) -> bool:
        node, context, index = subject.node, subject.context, subject.index
        if subject.takes_stream_writes:
            return False
        request = self._request(index)
        if request.target not in node.indices:
            if index.shard_count in (1, self.number_of_shards):
                return True
            if await shard_count(node, context, index, request) == index.shard_count:
                return True
            await set_block(node, context, [index], "write", True)
            if not await _gather(subject):
                return False
            await resize(node, context, request)
        shrunk = node.resolved_index(request.target)
        if shrunk.settings.resize_source_uuid != index.uuid:
            raise IndexExistsError(shrunk.metadata)
        if all(node.cluster.state.shard(shrunk.uuid, number).started for number in range(shrunk.shard_count)):
            await subject.commit(lambda state: self._swap(subject, state, shrunk))
        else:
            await _gather(subject)  # again, should the node have gone
        return False  # once they are swapped, the new index carries on

    def _request(self, index: Index) -> Resize:
        """The name is the same at each attempt. No policy touches the new index until it takes the old one's place."""
        settings = {
            IndexSettings.lifecycle_name.name: None,
            IndexSettings.number_of_replicas.name: str(index.settings.number_of_replicas),
            IndexSettings.auto_expand_replicas.name: index.settings.auto_expand_replicas,
            _GATHERING: None,
        }
        if self.number_of_shards is not None:
            settings[IndexSettings.number_of_shards.name] = str(self.number_of_shards)
        name = f"shrink-{index.uuid.encode().hex()[:4]}-{index.name}"
        return Resize("shrink", index.name, name, Blueprint(dict(settings)), self._max_shard_bytes)

    def _swap(self, subject: Subject, state: ClusterState, shrunk: Index) -> Edit:
        node, index = subject.node, subject.index
        check_present(state, [shrunk])
        check_blocks(node.settings, [index], Level.DELETE)
        if not index.settings.blocks_write:
            raise IllegalArgumentError(f"index [{index.name}] takes writes again: delete [{shrunk.name}] to start anew")
        old = index.metadata
        assert old.progress is not None
        settings = {
            IndexSettings.lifecycle_name.name: index.settings.lifecycle_name,
            IndexSettings.lifecycle_origination_date.name: index.lifecycle_date,
            IndexSettings.blocks_write.name: not self.allow_write_after_shrink,
        }
        successor = replace(
            shrunk.metadata,
            settings=shrunk.settings.updated(settings).raw,
            aliases=old.aliases
            if old.backing
            else old.aliases | {old.name: Alias(is_hidden=index.settings.hidden or None)},
            rollovers=old.rollovers,
            backing=old.backing,
            progress=replace(old.progress, is_done=True, failure=None),
        )
        return claim_names(node, state, [successor], removed=[index])


async def _gather(subject: Subject) -> bool:
    """Has the node with the most copies get one of every shard and keep them. Returns whether it has them all."""
    index, state = subject.index, subject.node.cluster.state
    held = [each for number in range(index.shard_count) for each in state.shard(index.uuid, number).active]
    host = str(index.settings.raw.get(_GATHERING))
    if held and host not in state.nodes:
        host = max(held, key=held.count)
        await subject.put_settings({_GATHERING: host, IndexSettings.total_shards_per_node.name: None})
    return held.count(host) == index.shard_count
