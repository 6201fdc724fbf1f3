"""A primary's part in a snapshot: it copies the files that the repository lacks."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct
from msgspec.structs import replace

from tamis.cluster.transport import action
from tamis.context import RequestContext
from tamis.errors import TamisError
from tamis.node.node import Node
from tamis.node.shard_calls import shard_action
from tamis.node.snapshots.connection import Connection
from tamis.node.snapshots.site import UploadId
from tamis.repository.catalog import now_in_millis
from tamis.repository.contents import Amount, Chunk, Files, Progress, ShardContents, size_of
from tamis.shard.errors import ShardUnavailableError
from tamis.shard.shard import Shard
from tamis.shard.store import Contents


class Upload(Struct):
    repository: str
    snapshot: str  # its uuid
    known: Files  # what the repository has of the shard


class Uploaded(Struct):
    contents: ShardContents
    revision: int  # of a cluster state whose mapping has every field of those files


@shard_action()
async def upload_shard(node: Node, shard: Shard, upload: Upload, _context: RequestContext) -> Uploaded:
    """Writes, flushes and merges go on: the files are read through their mappings, even once they are removed."""
    with _tracked(node, UploadId(upload.snapshot, shard.id.index, shard.id.number)) as progress:
        connection = await node.snapshots.connect(upload.repository)
        async with connection.shard_turns:
            if not shard.leads:
                raise ShardUnavailableError(f"this copy of {shard.id} is not the primary", **shard.id.error_details())
            progress.started_at = now_in_millis()
            await node.maintenance.flush(shard)
            built = shard.built
            files = await _copy_files(connection, upload, built, progress)
    progress.ended_at = now_in_millis()
    contents = ShardContents(replace(built.manifest, mapping=b""), files, progress)  # its index has the mapping
    return Uploaded(contents, node.cluster.state.revision)


async def running_uploads(node: Node, snapshot: str) -> dict[UploadId, tuple[str, Progress]]:
    """Each with its node. Those of a node that does not answer are left out."""
    found = {}

    async def ask(holder: str) -> None:
        with suppress(TamisError):
            for upload, progress in await node.transport.call(holder, _list_uploads, snapshot):
                found[upload] = holder, progress

    await asyncio.gather(*map(ask, node.cluster.state.nodes))
    return found


async def await_uploads_end(node: Node, snapshot: str) -> None:
    """For uploads that were cancelled, each of which may be in the middle of a chunk."""
    calls = (node.transport.call(holder, _await_end, snapshot) for holder in node.cluster.state.nodes)
    await asyncio.gather(*calls, return_exceptions=True)


@contextmanager
def _tracked(node: Node, upload: UploadId) -> Iterator[Progress]:
    uploads = node.snapshots.uploads
    progress = uploads[upload] = Progress()
    try:
        yield progress
    finally:
        if uploads.get(upload) is progress:  # else a second attempt has overtaken this one
            del uploads[upload]
        node.snapshots.upload_ended.notify()


async def _copy_files(connection: Connection, upload: Upload, built: Contents, progress: Progress) -> Files:
    chunk_size = connection.repository.settings.chunk_size
    new = await connection.run(_verified_files, built, upload.known)
    shared = {name: upload.known[name] for name in built.manifest.files() - new.keys()}
    progress.incremental = Amount(len(new), sum(map(len, new.values())))
    progress.total = progress.incremental + Amount(len(shared), sum(map(size_of, shared.values())))
    offsets = {name: range(0, len(content), chunk_size) for name, content in new.items()}
    copied: dict[str, dict[int, Chunk]] = {name: {} for name in new}

    async def copy(place: tuple[str, int]) -> None:
        name, offset = place
        data = new[name][offset : offset + chunk_size]
        await connection.writing.pace(len(data))
        copied[name][offset] = await connection.run(connection.repository.write_chunk, upload.snapshot, data)
        progress.processed += Amount(int(len(copied[name]) == len(offsets[name])), len(data))

    await connection.for_each(((name, offset) for name in new for offset in offsets[name]), copy)
    return shared | {name: tuple(copied[name][offset] for offset in offsets[name]) for name in new}


def _verified_files(built: Contents, known: Files) -> dict[str, memoryview]:
    """Damage that a shard has not met yet must not be stored under a good checksum."""
    for file in built.mapped(known).values():
        file.verify()
    return dict(built.files(known))


@action()
async def _list_uploads(node: Node, snapshot: str) -> list[tuple[UploadId, Progress]]:
    return [(upload, progress) for upload, progress in node.snapshots.uploads.items() if upload.snapshot == snapshot]


@action(cancellable=True)
async def _await_end(node: Node, snapshot: str) -> None:
    uploads = node.snapshots.uploads
    await node.snapshots.upload_ended.wait_for(lambda: all(upload.snapshot != snapshot for upload in uploads))
