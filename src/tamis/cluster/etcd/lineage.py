"""Tells an etcd that was restored from a snapshot from one that was only away, even if no key differs.

A restore keeps the keys and their revisions, but starts Raft anew. Its term and its index then go back, and the
cluster's id changes unless the members have the same addresses and token as before.
"""

from contextlib import suppress
from typing import NamedTuple

import msgspec

from tamis.cluster.etcd.gateway import EtcdRefusalError, Gateway


class Header(msgspec.Struct):
    revision: int
    cluster_id: str = ""
    raft_term: int = 0


class _Reply(msgspec.Struct):
    header: Header


class _Status(msgspec.Struct, rename="camel"):
    raft_index: int = 0


class Lineage(NamedTuple):
    """Each revision takes an entry of Raft's log, so the *lead* of the log's index over the revision never shrinks."""

    cluster_id: str
    raft_term: int
    lead: range | None  # within which it lies; None if this user may not ask

    def continues(self, earlier: "Lineage") -> bool:
        has_shrunk = self.lead is not None and earlier.lead is not None and self.lead.stop <= earlier.lead.start
        return self.cluster_id == earlier.cluster_id and self.raft_term >= earlier.raft_term and not has_shrunk


async def read_header(gateway: Gateway, key: bytes) -> Header:
    """The member that answers has caught up with all that was committed."""
    return (await gateway.call("kv/range", {"key": key}, _Reply)).header


async def read_lineage(gateway: Gateway, key: bytes) -> Lineage:
    before = await read_header(gateway, key)
    with suppress(EtcdRefusalError):
        index = (await gateway.call("maintenance/status", {}, _Status)).raft_index
        after = await read_header(gateway, key)
        return Lineage(before.cluster_id, before.raft_term, range(index - after.revision, index - before.revision + 1))
    return Lineage(before.cluster_id, before.raft_term, None)
