"""Keeps the copies of a shard the same, and the answers of each one true.

The `Primary` has a `Feed` for each other copy, which that copy's `Replica` receives. A feed opens a *link*: it greets
the replica, which drops the end of its log if the primary does not have it, and says what is left. From there the feed
sends log entries in order, and segment files as they are built. Recovery is just a feed that starts further back.

Every message on a link is a *promise*: the replica will not serve as the primary for `LEASE_SECONDS`. The promises of
all in-sync replicas are the primary's lease, and a replica searches under a part of that. Both are asked for only when
a read needs them, in one message for each pair of nodes, so an idle shard costs no traffic.
"""
