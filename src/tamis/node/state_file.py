"""Opening the state database. It and the node's identity vouch for each other, so that neither is lost unnoticed."""

import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from tamis.cluster.records import ClusterRecord
from tamis.cluster.sqlite_store import SqliteStore
from tamis.errors import CorruptFileError
from tamis.node.folder import DataFolder, Identity

CLUSTER_KEY = ClusterRecord(uuid="").key


@asynccontextmanager
async def opened_state_file(folder: DataFolder) -> AsyncIterator[SqliteStore]:
    try:
        identity = folder.identity()
        file = SqliteStore.open(folder.store_path, may_create=identity is None)
        if identity is None and CLUSTER_KEY in file.mirror.entries:
            await file.close()
            raise CorruptFileError(folder.identity_path, "it is missing")
    except CorruptFileError as error:
        error.reason += f". Run `tamis check --repair {folder.path}`"
        raise
    try:
        _note_checksums(folder, {})
        yield file
    finally:
        await file.close()
        _note_checksums(folder, store_checksums(folder))


def store_checksums(folder: DataFolder) -> dict[str, int]:
    """They cover what SQLite does not: the free space in its pages, and the files beside it."""
    return {path.name: zlib.crc32(path.read_bytes()) for path in folder.store_files()}


def _note_checksums(folder: DataFolder, checksums: dict[str, int]) -> None:
    with suppress(OSError):  # a full disk must not keep the node from starting
        if (identity := folder.identity()) is not None:
            folder.save_identity(Identity(id=identity.id, store_checksums=checksums))
