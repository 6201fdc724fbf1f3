"""The commands with which an operator places copies by hand. They obey the rules, but for `allocation.enable`."""

import msgspec

from tamis.cluster.allocation import rules
from tamis.cluster.allocation.layout import Layout, placement
from tamis.cluster.allocation.planner import moved
from tamis.cluster.allocation.rules import Copy
from tamis.cluster.records import NodeRecord
from tamis.cluster.shard_record import Cause, ShardRecord
from tamis.errors import IllegalArgumentError, IndexNotFoundError

_BINDING = {name: rule for name, rule in rules.ARRIVING.items() if name not in ("enable", "max_retry")}


class RefusedError(IllegalArgumentError):
    """A well-formed command that cannot be carried out."""

    def __init__(self, reason: str, decider: str | None = None) -> None:
        super().__init__(reason)
        self.decider = decider


class Command(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    index: str
    shard: int

    def apply(self, layout: Layout, now: float) -> None:
        metadata = layout.state.indices.get(self.index)
        if metadata is None:
            raise IndexNotFoundError(self.index)
        record = layout.shards.get(f"{metadata.uuid}/{self.shard}")
        if record is None:
            raise RefusedError(f"there is no shard {self._name}")
        layout.put(self._changed(layout, record, now))

    def _changed(self, layout: Layout, record: ShardRecord, now: float) -> ShardRecord:
        raise NotImplementedError

    @property
    def _name(self) -> str:
        return f"[{self.index}][{self.shard}]"

    def _placed(self, layout: Layout, copy: Copy, node: NodeRecord) -> ShardRecord:
        for name, rule in _BINDING.items():
            if reason := rule(layout, copy, node):
                raise RefusedError(f"{self._name} is not allowed on node [{node.name}]: {reason}", name)
        return moved(layout, copy, node)


class Move(Command, frozen=True):
    from_node: str
    to_node: str

    def _changed(self, layout: Layout, record: ShardRecord, now: float) -> ShardRecord:
        source, target = find_node(layout, self.from_node), find_node(layout, self.to_node)
        if source.id not in record.active:
            raise RefusedError(f"can't move {self._name}: node [{source.name}] has no started copy of it")
        if record.relocation:
            raise RefusedError(f"can't move {self._name}: one of its copies is already moving")
        return self._placed(layout, Copy(record, layout.policy(record), source.id == record.primary, source.id), target)


class Cancel(Command, frozen=True):
    node: str
    allow_primary: bool = False

    def _changed(self, layout: Layout, record: ShardRecord, now: float) -> ShardRecord:
        node = find_node(layout, self.node)
        if node.id not in record.assigned:
            raise RefusedError(f"can't cancel {self._name}, failed to find it on node [{node.name}]")
        if node.id == record.primary and not self.allow_primary:
            raise RefusedError(f"can't cancel {self._name} on node [{node.name}]: it is the primary; see allow_primary")
        if record.relocation and node.id == record.relocation.target:
            return record.without_copy(node.id)
        return record.losing(node.id, Cause.REROUTE_CANCELLED, now=now)


class AllocateReplica(Command, frozen=True):
    node: str

    def _changed(self, layout: Layout, record: ShardRecord, now: float) -> ShardRecord:
        node, policy = find_node(layout, self.node), layout.policy(record)
        if not record.started:
            raise RefusedError(f"trying to allocate a replica of {self._name}, whose primary is not active")
        if len(placement(record)) >= policy.copies:
            raise RefusedError(f"all copies of {self._name} are already assigned. Use the move allocation command")
        return self._placed(layout, Copy(record, policy, is_primary=False), node)


class AllocateStalePrimary(Command, frozen=True):
    """If the node has no files of the shard after all, its copy fails to open and the shard stays red."""

    node: str
    accept_data_loss: bool = False

    def _changed(self, layout: Layout, record: ShardRecord, now: float) -> ShardRecord:
        node = find_node(layout, self.node)
        if record.primary is not None:
            raise RefusedError(f"primary {self._name} is already assigned")
        if not self.accept_data_loss:
            raise RefusedError(
                f"allocating this primary for {self._name} can result in data loss. "
                "Please confirm by setting the accept_data_loss parameter to true"
            )
        return record.forcing(node, empty=isinstance(self, AllocateEmptyPrimary))


class AllocateEmptyPrimary(AllocateStalePrimary, frozen=True):
    pass


COMMANDS: dict[str, type[Command]] = {
    "move": Move,
    "cancel": Cancel,
    "allocate_replica": AllocateReplica,
    "allocate_stale_primary": AllocateStalePrimary,
    "allocate_empty_primary": AllocateEmptyPrimary,
}


def forget_failures(layout: Layout) -> None:
    for key in list(layout.with_losses):
        record = layout.shards[key]
        losses = {node: msgspec.structs.replace(loss, failures=0) for node, loss in record.losses.items()}
        layout.put(record.with_losses(losses))


def find_node(layout: Layout, name: str) -> NodeRecord:
    """The data node with that id or name."""
    found = [node for node in layout.nodes.values() if name in (node.id, node.name)]
    if len(found) != 1:
        raise IllegalArgumentError(f"failed to resolve [{name}]: it matches [{len(found)}] data nodes")
    return found[0]
