"""An index's folder on this node, which has the index's metadata for as long as it has any of its shards."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path

from tamis.cluster.records import IndexMetadata
from tamis.node.folder import DataFolder
from tamis.node.pools import Pool

logger = logging.getLogger(__name__)


class IndexFolder:
    def __init__(self, folder: DataFolder, pool: Pool, index_uuid: str, is_in_use: Callable[[], bool]) -> None:
        self._folder = folder
        self._pool = pool
        self._uuid = index_uuid
        self._path = folder.index_path(index_uuid)
        self._is_in_use = is_in_use
        self._turn = asyncio.Lock()
        self._newest: IndexMetadata | None = None
        self._saved: IndexMetadata | None = None

    def exists(self) -> bool:
        return self._is_in_use() or self._path.exists()

    async def save(self, metadata: IndexMetadata) -> None:
        self._newest = metadata
        await self.make(metadata)

    async def make(self, known: IndexMetadata) -> None:
        """The store has the truth, so a full disk must not keep the index from opening."""
        async with self._turn:
            if (metadata := self._newest or known) is self._saved:
                return
            try:
                await self._pool.run(self._folder.save_metadata, metadata)
                self._saved = metadata
            except OSError as problem:
                logger.warning("Could not save the metadata of [%s] beside its shards: %s", metadata.name, problem)

    async def remove_if_unused(self) -> None:
        async with self._turn:
            if not self._is_in_use() and self._path.exists() and not any(map(Path.is_dir, self._path.iterdir())):
                self._newest = self._saved = None
                await self._pool.run(self._folder.remove_index, self._uuid)
