"""Takes a stopped node's folder out of its cluster."""

from contextlib import AsyncExitStack
from pathlib import Path

from tamis.cluster.founding import BOOKMARK_KEY, CLUSTER_KEYS
from tamis.node.folder import DataFolder, FolderError
from tamis.node.state_file import opened_state_file

# What binds the folder to its cluster. The rest, such as stored scripts, stays for when the node runs alone.
_BINDING = (BOOKMARK_KEY, *CLUSTER_KEYS, "indices/")


async def detach_folder(path: Path) -> list[str]:
    """Returns the names of the indices that it holds. The node gets a new id: its copies are no longer in sync."""
    folder = DataFolder(path)
    if not folder.store_path.exists():
        raise FolderError(f"[{folder.path}] is not a node's data folder")
    async with AsyncExitStack() as resources:
        folder.acquire()
        resources.callback(folder.release)
        file = await resources.enter_async_context(opened_state_file(folder))
        folder.forget_node_id()
        await file.compare_and_swap({}, {key: None for key in file.mirror.entries if key.startswith(_BINDING)})
        return sorted(metadata.name for metadata in folder.saved_metadata())
