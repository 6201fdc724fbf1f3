"""A node's data folder, which one process at a time may hold.

    node.lock
    node.json                    the node's id and, while it is stopped, the checksums of cluster.db's files
    cluster.db                   the cluster state or, in a cluster on etcd, the node's copy of it
    indices/UUID/index.json      a copy of the index's metadata, from which a lost cluster state is rebuilt
    indices/UUID/0/ ...          the shards
    security/                    keys and passwords, which only the node's user may reach
    set-aside/TIME/ ...          damaged files that were replaced, which nothing reads or removes

Each JSON file is an object with `format`, the `record` and the `crc` (CRC-32) of the record's bytes.
"""

import shutil
import zlib
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec
from filelock import FileLock, Timeout

from tamis import durable
from tamis.cluster.records import IndexMetadata, Record, new_id
from tamis.errors import CorruptFileError, TamisError, UnknownFormatError

FORMAT_VERSION = 1  # of the whole folder: a release that changes any file's format raises this too
R = TypeVar("R", bound=Record)


class FolderError(TamisError):
    type = "illegal_state_exception"


class Identity(Record, frozen=True, kw_only=True):
    format: int = FORMAT_VERSION
    id: str
    store_checksums: dict[str, int] = msgspec.field(default_factory=dict)  # CRC-32 by file name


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
        self.authority_key_path = self.security_path / "http_ca.key"
        self.first_password_path = self.security_path / "elastic.password"
        self.reset_path = self.security_path / "reset.json"
        self.identity_path = self.path / "node.json"
        self._indices = self.path / "indices"
        self._lock = FileLock(self.path / "node.lock", thread_local=False)

    def acquire(self) -> None:
        try:
            durable.make_folder(self._indices)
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
            durable.make_folder(self.security_path)
            self.security_path.chmod(0o700)
        except OSError as problem:
            raise FolderError(f"cannot use [{self.security_path}]: {problem.strerror}") from None

    def write_secret(self, path: Path, content: bytes) -> None:
        self.make_security_folder()
        durable.replace(path, content, mode=0o600)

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
        if (identity := self.identity()) is None:
            self.save_identity(identity := Identity(id=new_id()))
        return identity.id

    def identity(self) -> Identity | None:
        return _read(self.identity_path, Identity) if self.identity_path.exists() else None

    def save_identity(self, identity: Identity) -> None:
        _write(self.identity_path, identity)

    def forget_node_id(self) -> None:
        self.identity_path.unlink(missing_ok=True)
        durable.sync(self.path)

    def store_files(self) -> list[Path]:
        return sorted(self.path.glob(f"{self.store_path.name}*"))

    def new_shelf(self) -> Path:
        """Where to `set_aside` files. It is made with the first."""
        return self.path / "set-aside" / datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")

    def set_aside(self, path: Path, shelf: Path) -> None:
        if path.exists():
            target = shelf / path.relative_to(self.path)
            durable.make_folder(target.parent)
            durable.move(path, target)

    def shard_paths(self) -> list[Path]:
        return sorted(self._indices.glob("*/[0-9]*"))

    def index_path(self, index_uuid: str) -> Path:
        return self._indices / index_uuid

    def shard_path(self, index_uuid: str, number: int) -> Path:
        return self.index_path(index_uuid) / str(number)

    def metadata_path(self, index_uuid: str) -> Path:
        return self._indices / index_uuid / "index.json"

    def save_metadata(self, metadata: IndexMetadata) -> None:
        path = self.metadata_path(metadata.uuid)
        durable.make_folder(path.parent)
        _write(path, metadata)

    def saved_metadata(self, except_for: Collection[str] = ()) -> list[IndexMetadata]:
        """Of the indices that have a shard here, but for those uuids."""
        uuids = {path.parent.name for path in self.shard_paths()}.difference(except_for)
        return [self.metadata(uuid) for uuid in sorted(uuids) if self.metadata_path(uuid).exists()]

    def metadata(self, index_uuid: str) -> IndexMetadata:
        return _read(self.metadata_path(index_uuid), IndexMetadata)

    def remove_index(self, index_uuid: str) -> None:
        path = self._indices / index_uuid
        if path.exists():
            (path / "index.json").unlink(missing_ok=True)  # first, so that a half-removed index is never rebuilt
            shutil.rmtree(path)
            durable.sync(self._indices)


def _write(path: Path, record: Record) -> None:
    encoded = msgspec.json.encode(record)
    durable.replace(path, msgspec.json.encode(_Envelope(FORMAT_VERSION, zlib.crc32(encoded), msgspec.Raw(encoded))))


def _read(path: Path, record_type: type[R]) -> R:
    try:
        envelope = msgspec.json.decode(path.read_bytes(), type=_Envelope)
    except (msgspec.DecodeError, UnicodeDecodeError) as problem:
        raise CorruptFileError(path, str(problem)) from None
    if zlib.crc32(envelope.record) != envelope.crc:
        raise CorruptFileError(path, "its checksum does not match")
    if (found := msgspec.json.decode(envelope.record, type=Record).format) > FORMAT_VERSION:
        versions = f"it has format version [{found}], and this release reads [{FORMAT_VERSION}]"
        raise FolderError(f"a later release wrote [{path}]: {versions}")  # not damage, so nothing may repair it
    if envelope.format != FORMAT_VERSION:
        raise UnknownFormatError(path, envelope.format, FORMAT_VERSION)
    return msgspec.json.decode(envelope.record, type=record_type)
