"""`tamis detach`."""

import asyncio
from pathlib import Path

from tamis.node.detaching import detach_folder


def detach(*, data: Path = Path("data")) -> None:
    """Make a stopped node's folder leave its cluster.

    It can then be served alone or found a cluster, with the shards that it holds and any writes that they missed lost,
    or join another cluster, where its indices are dangling.

    Args:
        data: The data folder.
    """
    names = asyncio.run(detach_folder(data))
    print(f"{data} belongs to no cluster now. It holds shards of: {', '.join(names) or 'no index'}")
