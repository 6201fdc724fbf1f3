"""A node's data folder, which one process at a time may hold.

    node.lock
    node.json                    the node's id
    cluster.db                   the cluster state, when the node runs alone
    indices/UUID/index.json      a copy of the index's metadata, from which a lost cluster state is rebuilt
    indices/UUID/0/ ...          the shards

Each JSON file is an object with `format`, the `record` and the `crc` (CRC-32) of the record's bytes.
"""

import os
import shutil
import zlib
from pathlib import Path
from typing import TypeVar

import msgspec
from filelock import FileLock, Timeout

from tamis.cluster.state import IndexMetadata, NodeRecord, Record, new_id
from tamis.errors import CorruptFileError, TamisError

FORMAT_VERSION = 1
R = TypeVar("R", bound=Record)


class FolderError(TamisError):
    type = "illegal_state_exception"


class _Envelope(msgspec.Struct):
    format: int
    crc: int
    record: msgspec.Raw


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.store_path = self.path / "cluster.db"
        self._indices = self.path / "indices"
        self._lock = FileLock(self.path / "node.lock", thread_local=False)

    def acquire(self) -> None:
        try:
            _make_folder(self._indices)
            self._lock.acquire(blocking=False)
        except Timeout:
            raise FolderError(f"the data folder [{self.path}] is in use by another node") from None
        except OSError as problem:
            raise FolderError(f"cannot use the data folder [{self.path}]: {problem.strerror}") from None

    def release(self) -> None:
        self._lock.release()

    def identify(self, name: str) -> NodeRecord:
        """The node's id stays with the folder; its name may change at each start."""
        path = self.path / "node.json"
        if not path.exists():
            _write(path, NodeRecord(id=new_id(), name=name))
        return NodeRecord(id=_read(path, NodeRecord).id, name=name)

    def shard_path(self, index_uuid: str, number: int) -> Path:
        return self._indices / index_uuid / str(number)

    def save_metadata(self, metadata: IndexMetadata) -> None:
        path = self._indices / metadata.uuid / "index.json"
        _make_folder(path.parent)
        _write(path, metadata)

    def saved_metadata(self) -> list[IndexMetadata]:
        return [_read(path, IndexMetadata) for path in sorted(self._indices.glob("*/index.json"))]

    def remove_index(self, index_uuid: str) -> None:
        path = self._indices / index_uuid
        if path.exists():
            (path / "index.json").unlink(missing_ok=True)  # first, so that a half-removed index is never rebuilt
            shutil.rmtree(path)
            _sync(self._indices)


def _write(path: Path, record: Record) -> None:
    """Atomically and durably, unless the file already says the same."""
    encoded = msgspec.json.encode(record)
    content = msgspec.json.encode(_Envelope(FORMAT_VERSION, zlib.crc32(encoded), msgspec.Raw(encoded)))
    if path.exists() and path.read_bytes() == content:
        return
    draft = path.with_suffix(".tmp")
    draft.write_bytes(content)
    _sync(draft)
    draft.replace(path)
    _sync(path.parent)


def _read(path: Path, record_type: type[R]) -> R:
    try:
        envelope = msgspec.json.decode(path.read_bytes(), type=_Envelope)
    except (msgspec.DecodeError, UnicodeDecodeError) as problem:
        raise CorruptFileError(path, str(problem)) from None
    if envelope.format != FORMAT_VERSION:
        raise CorruptFileError(path, f"its format is [{envelope.format}], and this release reads [{FORMAT_VERSION}]")
    if zlib.crc32(envelope.record) != envelope.crc:
        raise CorruptFileError(path, "its checksum does not match")
    return msgspec.json.decode(envelope.record, type=record_type)


def _make_folder(path: Path) -> None:
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir(exist_ok=True)
        _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
