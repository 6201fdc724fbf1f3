"""Why a shard may refuse work."""

from tamis.errors import RejectedError, TamisError


class StorageError(TamisError):
    type = "i_o_exception"


class DiskFullError(RejectedError):
    """Nothing was changed, and the same work succeeds once there is room."""

    type = "cluster_block_exception"


class ShardUnavailableError(TamisError):
    """This copy may not serve the request now. Another may, or this one later."""

    type = "unavailable_shards_exception"
    status = 503


class ShardFailedError(ShardUnavailableError):
    """The shard no longer trusts its files, and changes none until it is opened again."""


class ShardClosedError(ShardUnavailableError):
    type = "index_shard_closed_exception"
