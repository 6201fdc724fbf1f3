"""The store of a single node: one SQLite file, mirrored in memory. Only the process that holds the folder uses it.

A member of a cluster keeps its copy of etcd's state in the same file.
"""

import asyncio
import shutil
import sqlite3
import zlib
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from tamis.cluster.founding import Holdings
from tamis.cluster.records import NodeRecord
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.cluster.store import ABSENT, Changes, Entry, Mirror, Values
from tamis.errors import CorruptFileError, RejectedError, UnknownFormatError

FORMAT_VERSION = 1
RESERVE_BYTES = 2 << 20
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE entries (key TEXT PRIMARY KEY, value BLOB NOT NULL, revision INTEGER NOT NULL, crc INTEGER NOT NULL);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""
_ALL_ROWS = "SELECT key, value, revision, crc FROM entries"


class SqliteStore:
    def __init__(self, path: Path, database: sqlite3.Connection, entries: dict[str, Entry]) -> None:
        self._path = path
        self._reserve = path.with_name(f"{path.name}-reserve")
        self._database = database
        self.mirror = Mirror(entries)
        self._writing = asyncio.Lock()

    @classmethod
    def open(cls, path: Path, may_create: bool = True) -> Self:
        if not may_create and not path.exists():
            raise CorruptFileError(path, "it is missing")
        database = sqlite3.connect(path, check_same_thread=False)
        try:
            return cls(path, database, _load(path, database, may_create))
        except BaseException:
            database.close()
            raise

    @asynccontextmanager
    async def joined(self, own: NodeRecord, holdings: Holdings) -> AsyncIterator[None]:
        if records := holdings.founding(ClusterState().after(Changes(self.mirror.revision, self.mirror.entries))):
            await self.compare_and_swap({}, Edit(put=records).values)
        yield

    async def compare_and_swap(self, expected: Mapping[str, int], values: Values) -> int | None:
        # Shielded: a caller that gives up must not leave the file ahead of the mirror.
        return await asyncio.shield(self._swap(expected, values))

    def watch(self) -> AsyncIterator[Changes]:
        return self.mirror.watch()

    @asynccontextmanager
    async def hold(self, key: str, value: bytes) -> AsyncIterator[None]:
        """A held key never reaches the file, so it dies with the process."""
        async with self._writing:
            self._publish({key: value})
        try:
            yield
        finally:
            async with self._writing:
                self._publish({key: None})

    async def close(self) -> None:
        async with self._writing:
            self._database.close()

    async def _swap(self, expected: Mapping[str, int], values: Values) -> int | None:
        async with self._writing:
            if not self.mirror.matches(expected):
                return None
            await asyncio.to_thread(self._write, values, self.mirror.revision + 1)
            return self._publish(values)

    def _write(self, values: Values, revision: int) -> None:
        """Deleting an index is how users get out of a full disk, so a file keeps room for deletions to commit in."""
        try:
            self._commit(values, revision)
        except RejectedError:
            if None not in values.values():
                raise
            self._reserve.unlink(missing_ok=True)
            self._commit(values, revision)
        with suppress(OSError):
            if not self._reserve.exists() or self._reserve.stat().st_size < RESERVE_BYTES:
                self._reserve.write_bytes(bytes(RESERVE_BYTES))

    def _commit(self, values: Values, revision: int) -> None:
        deleted = [(key,) for key, value in values.items() if value is None]
        written = [(key, value, revision, _crc(key, value)) for key, value in values.items() if value is not None]
        try:
            with self._database:
                self._database.executemany("DELETE FROM entries WHERE key = ?", deleted)
                self._database.executemany("REPLACE INTO entries VALUES (?, ?, ?, ?)", written)
        except sqlite3.OperationalError as problem:
            raise RejectedError(f"cannot write [{self._path}]: {problem}") from None

    def _publish(self, values: Values) -> int:
        revision = self.mirror.revision + 1
        changed = {key: None if value is None else Entry(value, revision) for key, value in values.items()}
        self.mirror.publish(Changes(revision, changed))
        return revision


def read_store(path: Path) -> dict[str, Entry]:
    """Changes no file."""
    with _copy_of(path) as database:
        return _load(path, database, may_create=False)


def salvage_store(path: Path) -> dict[str, Entry]:
    """Those entries of a damaged file that can be reached, and whose checksums match."""
    entries = {}
    with suppress(CorruptFileError, sqlite3.DatabaseError, UnicodeDecodeError), _copy_of(path) as database:
        database.execute("PRAGMA writable_schema = ON")  # or SQLite refuses a file that has lost its end
        database.text_factory = partial(str, errors="replace")
        for key, value, revision, crc in database.execute(_ALL_ROWS):
            if _is_sound(key, value, revision, crc):
                entries[key] = Entry(value, revision)
    return entries


@contextmanager
def _copy_of(path: Path) -> Iterator[sqlite3.Connection]:
    """Even to read, SQLite first undoes the transaction that a crash has left in the journal."""
    if not path.exists():
        raise CorruptFileError(path, "it is missing")
    with TemporaryDirectory() as scratch:
        for original in filter(Path.exists, (path, path.with_name(f"{path.name}-journal"))):
            shutil.copyfile(original, Path(scratch, original.name))
        with closing(sqlite3.connect(Path(scratch, path.name))) as database:
            yield database


def _load(path: Path, database: sqlite3.Connection, may_create: bool) -> dict[str, Entry]:
    try:
        # A journal that is cleared rather than deleted needs no sync of the folder to make a commit last.
        database.executescript("PRAGMA journal_mode = PERSIST; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version == 0 and may_create:
            database.executescript(_SCHEMA)
        elif version == 0:
            raise CorruptFileError(path, "it is blank")
        elif version != FORMAT_VERSION:
            raise UnknownFormatError(path, version, FORMAT_VERSION)
        (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
        rows = database.execute(_ALL_ROWS).fetchall()
    except (sqlite3.DatabaseError, UnicodeDecodeError) as problem:
        raise CorruptFileError(path, str(problem)) from None
    if verdict != "ok":
        raise CorruptFileError(path, verdict)
    for key, *rest in rows:
        if not _is_sound(key, *rest):
            raise CorruptFileError(path, f"the checksum of [{key}] does not match")
    return {key: Entry(value, revision) for key, value, revision, _ in rows}


def _is_sound(key: object, value: object, revision: object, crc: object) -> bool:
    has_revision = isinstance(revision, int) and revision > ABSENT
    return has_revision and isinstance(key, str) and isinstance(value, bytes) and _crc(key, value) == crc


def _crc(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))
