"""Why a shard may refuse work."""

from tamis.errors import RejectedError, TamisError


class StorageError(TamisError):
    type = "i_o_exception"


class DiskFullError(RejectedError):
    """Nothing was changed, and the same work succeeds once there is room."""

    type = "cluster_block_exception"


class ShardFailedError(TamisError):
    """The shard no longer trusts its files, and changes none until it is opened again."""

    type = "unavailable_shards_exception"
    status = 503


class ShardClosedError(TamisError):
    type = "index_shard_closed_exception"
    status = 503
