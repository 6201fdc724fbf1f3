"""The record of who holds a shard, and the only ways in which it may change."""

import time
from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Self, TypeVar

import msgspec
from msgspec.structs import replace as replace_fields

from tamis.cluster.index_parts import RecoverySource
from tamis.cluster.records import (
    NodeRecord,
    Record,
)
from tamis.errors import TamisError

Value = TypeVar("Value")


class StaleRecordError(TamisError):
    """The shard's record has moved on, and whoever wanted to change it no longer may."""

    type = "no_longer_primary_shard_exception"
    status = 503


class Cause(StrEnum):
    NODE_LEFT = "NODE_LEFT"
    NODE_RESTARTING = "NODE_RESTARTING"
    NODE_UNREACHABLE = "NODE_UNREACHABLE"  # by the primary: tried again without end
    ALLOCATION_FAILED = "ALLOCATION_FAILED"  # tried again `index.allocation.max_retries` times
    PRIMARY_FAILED = "PRIMARY_FAILED"
    REROUTE_CANCELLED = "REROUTE_CANCELLED"


class Loss(msgspec.Struct, frozen=True):
    """Why, and since when, a node no longer holds its copy. Its files may still be there."""

    cause: Cause
    at: float  # seconds since 1970
    details: str = ""
    failures: int = 0  # in a row
    incarnation: str = ""

    def is_of(self, node: NodeRecord) -> bool:
        """Whether it befell this run of the node."""
        return self.incarnation == node.incarnation


class Relocation(msgspec.Struct, frozen=True):
    source: str
    target: str


ANY_INCARNATION = ""  # of the only copy that a shard has ever had: restarting it takes no change of state


class ShardRecord(Record, frozen=True):
    """Who holds a shard. A copy goes by the id of its node, which is new whenever the node's folder is.

    It changes only through the methods below, committed by compare-and-swap. `in_sync` may name copies that are not
    `assigned`, but only until a primary has `started`: if that one turns out broken, they can still be promoted.
    """

    index_uuid: str
    number: int
    term: int = 0
    primary: str | None = None
    started: bool = False  # the primary has its copy open under this term
    in_sync: tuple[str, ...] = ()  # hold every acknowledged write; if none does, the primary creates the shard
    # Node -> its incarnation; those that are not in sync recover from the primary:
    assigned: dict[str, str] = msgspec.field(default_factory=dict)
    relocation: Relocation | None = None  # both ends are assigned
    # By node; forgotten once the shard has all its copies:
    losses: dict[str, Loss] = msgspec.field(default_factory=dict)
    source: RecoverySource | None = None  # of the first primary's files, until it has started; None: it starts empty

    @classmethod
    def found(cls, index_uuid: str, number: int, nodes: Iterable[str], term: int = 0) -> Self:
        """A shard whose newest copies were found on those nodes' disks. The master gives it a primary."""
        return cls(index_uuid=index_uuid, number=number, term=term, in_sync=tuple(nodes))

    @property
    def key(self) -> str:
        return f"shards/{self.index_uuid}/{self.number}"

    @property
    def active(self) -> tuple[str, ...]:
        """The copies that serve, the primary among them."""
        return self.in_sync if self.started else ()

    @property
    def serving(self) -> tuple[str, ...]:
        """Like `active`, but with the open copies that only pause while one of them takes over as the primary."""
        if self.started or self.primary is None or self.primary in self.losses or len(self.in_sync) == 1:
            return self.active
        return tuple(node for node in self.in_sync if node in self.assigned)

    def is_assigned_to(self, node: NodeRecord) -> bool:
        """To this run of the node. After a restart it leaves its copy shut until the master assigns it again."""
        return self.assigned.get(node.id) in (node.incarnation, ANY_INCARNATION)

    def is_led_by(self, node: NodeRecord) -> bool:
        return self.primary == node.id and self.is_assigned_to(node)

    def is_obsolete_on(self, node: str) -> bool:
        """Whether that node may delete its files of the shard."""
        return self.started and node not in self.assigned and node not in self.losses

    # The primary's transitions. They raise StaleRecordError unless `term` still has its primary.

    def with_primary_started(self, term: int) -> Self:
        """Committed before the primary acknowledges a write. The copies that are gone now fall out of sync."""
        primary = self._primary_of(term)
        in_sync = tuple(node for node in self.in_sync if node in self.assigned) or (primary,)
        return self._changed(started=True, in_sync=in_sync, losses=_without(self.losses, primary), source=None)

    def with_in_sync(self, term: int, node: str, incarnation: str) -> Self:
        """A copy has caught up, and every write already waits for it."""
        self._primary_of(term)
        if not self.started or self.assigned.get(node) != incarnation:
            raise StaleRecordError(f"[{self.key}] is no longer assigned to [{node}]")
        return self._changed(in_sync=(*_except(self.in_sync, node), node), losses=_without(self.losses, node))

    def without_replica(self, term: int, node: str, cause: Cause, details: str) -> Self:
        """A replica missed a write or could not recover. Commit this even if it is equal: that fails a delayed add."""
        assert node != self._primary_of(term)
        lost = self.losing(node, cause, details)
        return lost._changed(in_sync=_except(lost.in_sync, node))

    # The master's transitions. A node may also commit `losing` for its own copy.

    def losing(self, node: str, cause: Cause, details: str = "", now: float | None = None) -> Self:
        """The copy has failed or its node is gone. Without their primary, copies that were recovering go too."""
        if node not in self.assigned:
            return self
        at = time.time() if now is None else now
        incarnation, last = self.assigned[node], self.losses.get(node)
        failures = last.failures if last and (last.incarnation, last.cause) == (incarnation, cause) else 0
        failures += cause in (Cause.ALLOCATION_FAILED, Cause.NODE_UNREACHABLE)
        loss = Loss(cause, at, details, failures, incarnation)
        record = self
        if node == self.primary:
            for recovering in self.assigned.keys() - self.in_sync - {node}:
                record = record.losing(recovering, Cause.PRIMARY_FAILED, now=at)
            record = record._changed(primary=None, started=False)
        return record.without_copy(node)._changed(losses=record.losses | {node: loss})

    def promoting(self, node: NodeRecord) -> Self:
        """A new term, under an in-sync copy or, if the shard does not exist yet, under the node that creates it."""
        assert node.id in self.in_sync or not self.in_sync, "only an in-sync copy is promoted"
        incarnation = node.incarnation if self.term or self.in_sync[1:] else ANY_INCARNATION
        assigned = self.assigned | {node.id: incarnation}
        return self._changed(term=self.term + 1, primary=node.id, started=False, assigned=assigned)

    def with_replica(self, node: NodeRecord, primary: NodeRecord, replacing: str | None = None) -> Self:
        """A copy to recover from the primary, to be added to the others or to take the place of one."""
        assert self.started and self.is_led_by(primary) and node.id not in self.assigned
        assert not (replacing and self.relocation), "one copy of a shard moves at a time"
        return self._changed(
            assigned=self.assigned | {primary.id: primary.incarnation, node.id: node.incarnation},
            relocation=Relocation(replacing, node.id) if replacing else self.relocation,
        )

    def without_copy(self, node: str) -> Self:
        """A replica that is not wanted. If it was one end of a relocation, the other end stays."""
        assert node != self.primary
        moving = self.relocation is not None and node in (self.relocation.source, self.relocation.target)
        return self._changed(
            assigned=_without(self.assigned, node),
            in_sync=_except(self.in_sync, node) if self.started else self.in_sync,
            relocation=None if moving else self.relocation,
        )

    def with_losses(self, losses: dict[str, Loss]) -> Self:
        return self._changed(losses=losses)

    def forcing(self, node: NodeRecord, empty: bool) -> Self:
        """An operator accepts the loss of data: the node's stale copy, or an empty one, becomes the primary."""
        assert self.primary is None
        in_sync = () if empty else (node.id,)
        return replace_fields(self, in_sync=in_sync, assigned={}, relocation=None, source=None).promoting(node)

    def _primary_of(self, term: int) -> str:
        if term != self.term or self.primary is None:
            raise StaleRecordError(f"the primary of [{self.key}] under term [{term}] has been replaced")
        return self.primary

    def _changed(self, **fields: Any) -> Self:
        new = replace_fields(self, **fields)
        assert new.in_sync or not self.in_sync, "the in-sync set is never emptied"
        assert new.primary in (None, self.primary) or new.term > self.term, "each new primary raises the term"
        assert new.primary is None or new.primary in new.assigned
        assert not new.started or (new.primary in new.in_sync and new.assigned.keys() >= set(new.in_sync))
        assert not new.relocation or new.assigned.keys() >= {new.relocation.source, new.relocation.target}
        return new


def _except(nodes: tuple[str, ...], node: str) -> tuple[str, ...]:
    return tuple(other for other in nodes if other != node)


def _without(by_node: dict[str, Value], node: str) -> dict[str, Value]:
    return {other: value for other, value in by_node.items() if other != node}
