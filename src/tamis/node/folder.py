"""A node's data folder, which one process at a time may hold.

    node.lock
    node.json                    the node's id
    cluster.db                   the cluster state or, in a cluster on etcd, the node's copy of it
    indices/UUID/index.json      a copy of the index's metadata, from which a lost cluster state is rebuilt
    indices/UUID/0/ ...          the shards
    security/                    keys and passwords, which only the node's user may reach

Each JSON file is an object with `format`, the `record` and the `crc` (CRC-32) of the record's bytes.
"""

import os
import shutil
import zlib
from collections.abc import Collection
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


class PasswordReset(Record, frozen=True):
    password_hash: str


class _Envelope(msgspec.Struct):
    format: int
    crc: int
    record: msgspec.Raw


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.store_path = self.path / "cluster.db"
        self.security_path = self.path / "security"
        self.authority_path = self.security_path / "http_ca.crt"
        self.first_password_path = self.security_path / "elastic.password"
        self.reset_path = self.security_path / "reset.json"
        self._node_path = self.path / "node.json"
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

    def is_in_use(self) -> bool:
        try:
            with self._lock.acquire(blocking=False):
                return False
        except Timeout:
            return True

    def make_security_folder(self) -> None:
        try:
            _make_folder(self.security_path)
            self.security_path.chmod(0o700)
        except OSError as problem:
            raise FolderError(f"cannot use [{self.security_path}]: {problem.strerror}") from None

    def write_secret(self, path: Path, content: bytes) -> None:
        self.make_security_folder()
        _replace(path, content, mode=0o600)

    def request_password_reset(self, reset: PasswordReset) -> None:
        try:
            _write(self.reset_path, reset)
            self.reset_path.chmod(0o644)  # root may have written it for another user's node
        except OSError as problem:
            raise FolderError(f"cannot write to [{self.security_path}]: {problem.strerror}") from None

    def password_reset(self) -> PasswordReset | None:
        return _read(self.reset_path, PasswordReset) if self.reset_path.exists() else None

    def node_id(self) -> str:
        """It stays with the folder, whereas the node's name may change at each start."""
        if not self._node_path.exists():
            _write(self._node_path, NodeRecord(id=new_id(), name=""))
        return _read(self._node_path, NodeRecord).id

    def forget_node_id(self) -> None:
        self._node_path.unlink(missing_ok=True)
        _sync(self.path)

    def index_path(self, index_uuid: str) -> Path:
        return self._indices / index_uuid

    def shard_path(self, index_uuid: str, number: int) -> Path:
        return self.index_path(index_uuid) / str(number)

    def metadata_path(self, index_uuid: str) -> Path:
        return self._indices / index_uuid / "index.json"

    def save_metadata(self, metadata: IndexMetadata) -> None:
        path = self.metadata_path(metadata.uuid)
        _make_folder(path.parent)
        _write(path, metadata)

    def saved_metadata(self, except_for: Collection[str] = ()) -> list[IndexMetadata]:
        """Of the indices that have a shard here, but for those uuids."""
        uuids = {path.parent.name for path in self._indices.glob("*/[0-9]*")}.difference(except_for)
        return [_read(path, IndexMetadata) for path in map(self.metadata_path, sorted(uuids)) if path.exists()]

    def remove_index(self, index_uuid: str) -> None:
        path = self._indices / index_uuid
        if path.exists():
            (path / "index.json").unlink(missing_ok=True)  # first, so that a half-removed index is never rebuilt
            shutil.rmtree(path)
            _sync(self._indices)


def _write(path: Path, record: Record) -> None:
    encoded = msgspec.json.encode(record)
    _replace(path, msgspec.json.encode(_Envelope(FORMAT_VERSION, zlib.crc32(encoded), msgspec.Raw(encoded))))


def _replace(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Atomically and durably, unless the file already says the same."""
    if path.exists() and path.read_bytes() == content:
        return
    draft = path.with_suffix(".tmp")
    draft.touch(mode)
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
