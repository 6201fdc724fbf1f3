"""A repository's files, and the order of changes that keeps it sound whoever is interrupted, and whenever.

    catalog/<generation>     the snapshots; a change claims the next generation, so two writers cannot both win
    data/<uuid>.contents     what that snapshot holds
    data/<uuid>.<random>     a chunk that it copied, which later snapshots may share

A snapshot enters the catalog before it writes anything, and names the snapshots whose chunks it may share. It can end
well only if it is still there. So a file that the catalog does not need will never be needed again, and a sweep needs
no lock: not against snapshots, nor against a deposed master, nor against another cluster.
"""

import re
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import google_crc32c
import msgspec
import numpy as np
import zstandard

from tamis.errors import CorruptFileError, IllegalArgumentError
from tamis.repository.catalog import Catalog, State
from tamis.repository.contents import Amount, Chunk, Contents
from tamis.repository.errors import RepositoryError
from tamis.repository.folder import FolderStorage
from tamis.repository.storage import Storage
from tamis.settings.base import RawValue
from tamis.settings.repository import BucketSettings, FolderSettings, RepositorySettings
from tamis.view.sealed import SealedFormat

T = TypeVar("T")

MAX_CLAIMS = 100  # each that fails is another writer's success

_CATALOG = SealedFormat(b"TamisCat", version=1)
_CONTENTS = SealedFormat(b"TamisSnp", version=1)
# Nothing else is ever removed, in case the place is shared with other files.
_CATALOG_PATH = re.compile(r"catalog/(?P<generation>\d+)(?P<draft>\.[0-9a-f]{16})?")
_DATA_PATH = re.compile(r"data/(?P<snapshot>[\w-]{22})\.(contents|[0-9a-f]{16})")


class Repository:
    def __init__(self, name: str, settings: RepositorySettings, storage: Storage) -> None:
        self.name = name
        self.settings = settings
        self._storage = storage

    @classmethod
    def open(cls, name: str, kind: str, settings: Mapping[str, RawValue], folders: Sequence[str]) -> "Repository":
        """Reads and writes nothing yet. `folders` are those that may hold one."""
        try:
            if kind == "fs":
                of_folder = FolderSettings(settings)
                return cls(name, of_folder, FolderStorage(of_folder.location, folders))
            if kind == "s3":
                from tamis.repository.bucket import BucketStorage  # obstore takes a moment to import

                of_bucket = BucketSettings(settings)
                return cls(name, of_bucket, BucketStorage(of_bucket))
        except (ValueError, OSError, IllegalArgumentError) as problem:
            raise RepositoryError(name, str(problem)) from None
        raise RepositoryError(name, f"repository type [{kind}] does not exist")

    # The catalog

    def catalog(self) -> Catalog:
        with self._reaching():
            return self._newest_catalog()[1]

    def change_catalog(self, change: Callable[[Catalog], Catalog]) -> Catalog:
        """Returns once the newest catalog needs no such change.

        A claim that succeeds proves nothing: its generation may have been used and removed while this writer stalled.
        """
        with self._reaching():
            for _ in range(MAX_CLAIMS):
                generation, catalog = self._newest_catalog()
                if (changed := change(catalog)) == catalog:
                    return catalog
                with suppress(FileExistsError):
                    self._storage.claim(f"catalog/{generation + 1}", self._seal(_CATALOG, changed))
                older = (found for found in self._catalog_files() if int(found["generation"]) <= generation)
                self._storage.remove([found.string for found in older])
        raise RepositoryError(self.name, f"could not change the catalog in [{MAX_CLAIMS}] attempts")

    def _newest_catalog(self) -> tuple[int, Catalog]:
        generation = self._newest_generation()
        while generation:
            try:
                return generation, self._unseal(_CATALOG, f"catalog/{generation}", Catalog)
            except FileNotFoundError:
                tried, generation = generation, self._newest_generation()
                if generation == tried:
                    raise
        # Taken for an empty repository, it would lose all its files to the next sweep.
        if self._data_files() and not self._newest_generation():
            raise CorruptFileError(f"{self.name}/catalog", "it is missing, though the repository holds data")
        return 0, Catalog()

    def _newest_generation(self) -> int:
        return max((int(found["generation"]) for found in self._catalog_files() if not found["draft"]), default=0)

    def _catalog_files(self) -> Iterator[re.Match[str]]:
        return filter(None, map(_CATALOG_PATH.fullmatch, self._storage.sizes("catalog")))

    # What snapshots hold

    def write_contents(self, snapshot: str, contents: Contents) -> None:
        with self._reaching():
            self._storage.write(_contents_path(snapshot), self._seal(_CONTENTS, contents))

    def read_contents(self, snapshot: str) -> Contents:
        with self._needing(path := _contents_path(snapshot)):
            return self._unseal(_CONTENTS, path, Contents)

    def write_chunk(self, snapshot: str, data: memoryview) -> Chunk:
        chunk = Chunk(f"{snapshot}.{secrets.token_hex(8)}", len(data), _checksum(data))
        with self._reaching():
            self._storage.write(_chunk_path(chunk), data)
        return chunk

    def read_chunk(self, chunk: Chunk) -> bytes | memoryview:
        with self._needing(path := _chunk_path(chunk)):
            data = self._storage.read(path)
        if (len(data), _checksum(data)) != (chunk.size, chunk.crc):
            raise CorruptFileError(f"{self.name}/{path}", "its checksum does not match")
        return data

    def presence(self) -> Callable[[Chunk], bool]:
        """Tells whether a chunk is there now, at its full size."""
        with self._reaching():
            sizes = self._data_files()
        return lambda chunk: sizes.get(_chunk_path(chunk)) == chunk.size

    def sweep(self) -> Amount:
        """Removes the files that no snapshot needs. If it cannot read what some snapshot needs, it removes none."""
        with self._reaching():
            sizes = self._data_files()  # first, so that the catalog knows whoever wrote them
            snapshots = self.catalog().snapshots
            running = {snapshot.uuid for snapshot in snapshots if snapshot.state is State.IN_PROGRESS}
            kept = {snapshot.uuid for snapshot in snapshots if snapshot.has_contents}
            needed: set[str] = set()
            for uuid in kept.union(*(snapshot.bases for snapshot in snapshots)):
                needed.update([_contents_path(uuid)], map(_chunk_path, self.read_contents(uuid).chunks()))
            unneeded = [path for path in sizes.keys() - needed if _writer_of(path) not in running]
            self._storage.remove(unneeded)
        return Amount(len(unneeded), sum(sizes[path] for path in unneeded))

    def _data_files(self) -> dict[str, int]:
        return {path: size for path, size in self._storage.sizes("data").items() if _DATA_PATH.fullmatch(path)}

    # Probes, by which nodes find out whether they share the place

    def write_probe(self, name: str) -> None:
        with self._reaching():
            self._storage.write(f"probes/{name}", name.encode())

    def has_probe(self, name: str) -> bool:
        with self._reaching():
            return f"probes/{name}" in self._storage.sizes("probes")

    def remove_probes(self, names: Sequence[str]) -> None:
        with self._reaching():
            self._storage.remove([f"probes/{name}" for name in names])

    # Bytes and errors

    def _seal(self, envelope: SealedFormat, value: object) -> bytes:
        encoded = msgspec.json.encode(value)
        return envelope.seal(zstandard.compress(encoded) if self.settings.compress else encoded)

    def _unseal(self, envelope: SealedFormat, path: str, shape: type[T]) -> T:
        shown = Path(self.name, path)
        encoded = envelope.unseal(bytes(self._storage.read(path)), shown)
        try:
            is_compressed = encoded.startswith(zstandard.FRAME_HEADER)
            return msgspec.json.decode(zstandard.decompress(encoded) if is_compressed else encoded, type=shape)
        except (msgspec.DecodeError, zstandard.ZstdError) as problem:
            raise CorruptFileError(shown, str(problem)) from None

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except OSError as problem:
            raise RepositoryError(self.name, f"cannot access the repository: {problem}") from None

    @contextmanager
    def _needing(self, path: str) -> Iterator[None]:
        with self._reaching():
            try:
                yield
            except FileNotFoundError:
                raise CorruptFileError(f"{self.name}/{path}", "it is missing") from None


def _contents_path(snapshot: str) -> str:
    return f"data/{snapshot}.contents"


def _chunk_path(chunk: Chunk) -> str:
    return f"data/{chunk.name}"


def _writer_of(path: str) -> str:
    return Path(path).stem


def _checksum(data: bytes | memoryview) -> int:
    checksum: int = google_crc32c.value(np.frombuffer(data, np.uint8))
    return checksum
