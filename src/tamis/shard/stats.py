"""A shard's figures."""

import msgspec


class Activity(msgspec.Struct):
    """Counts since the shard was opened."""

    indexed: int = 0
    deleted: int = 0
    write_seconds: float = 0
    refreshes: int = 0
    refresh_seconds: float = 0
    flushes: int = 0
    flush_seconds: float = 0


class MergeStats(msgspec.Struct):
    """Documents and bytes are those of the merges' inputs."""

    current: int = 0
    current_documents: int = 0
    current_bytes: int = 0
    total: int = 0
    total_documents: int = 0
    total_bytes: int = 0
    total_seconds: float = 0


class ShardStats(msgspec.Struct):
    documents: int  # as in Elasticsearch, nested objects count and buffered writes do not
    deleted_documents: int
    segments: int
    store_bytes: int
    buffer_bytes: int
    log_operations: int
    log_bytes: int
    max_seq_no: int
    durable_seq_no: int
    activity: Activity
    merges: MergeStats
    pinned_views: int = 0  # for scrolls and points in time, which the node counts
