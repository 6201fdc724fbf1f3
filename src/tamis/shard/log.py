"""The write-ahead log, which Elasticsearch calls the translog."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from tamis.errors import CorruptFileError, TamisError
from tamis.shard.folder import File, Folder
from tamis.shard.log_file import FILE_HEADER, Entry, Record, read_entries
from tamis.shard.watermark import Watermark, read_watermark

_SUFFIX = ".log"
# A sync that changes no file's size has less to write. So after many small records, zeros go ahead of the next.
SMALL_RECORD_BYTES = 8 << 10
RECORDS_BEFORE_ROOM = 64
ROOM_BYTES = 256 << 10
_SLOWNESS_KEPT = 0.9  # of a slow sync, at each later one

logger = logging.getLogger(__name__)


@dataclass
class _Generation:
    """One file of the log, named after the first operation that it holds or will hold."""

    first_seq_no: int
    size: int = len(FILE_HEADER)

    @property
    def name(self) -> str:
        return f"{self.first_seq_no}{_SUFFIX}"


class Log:
    """Every operation above the last commit, and any below it that another copy may need, without gaps.

    Any thread may call `sync` or `read` at any time, and `trim` may overlap `append`. The caller keeps all else apart.
    """

    def __init__(self, folder: Folder, checkpoint: int, built_seq_no: int) -> None:
        """Opens the log that continues the commit at `checkpoint`, checks it, and drops a torn tail."""
        self._folder = folder
        self._generations = _find_generations(folder)
        self._watermark = Watermark(folder)
        self._file: File | None = None  # opened at the first write, so that an idle shard holds no descriptor
        self._mapping: bytes | None = None  # the last that came with an entry
        self._logged_mapping: bytes | None = None  # the last in the open file
        self._small_records = 0  # in a row, in the open file
        self._sync_lock = threading.Lock()
        self.sync_seconds = 0.1  # the longest of the recent syncs; a disk is slow until it has shown otherwise

        synced_seq_no = max(built_seq_no, self._watermark.seq_no)
        self.last_seq_no = _check(folder, self._generations_above(checkpoint), checkpoint, synced_seq_no)
        self.trim(checkpoint)
        self._settle_tail()
        self.durable_seq_no = self.last_seq_no
        self._watermark.raise_to(self.last_seq_no)
        self._watermark.close()

    @staticmethod
    def create(folder: Folder, first_seq_no: int = 0) -> None:
        folder.put(_Generation(first_seq_no).name, FILE_HEADER, durable=True)
        Watermark.create(folder)

    @property
    def first_seq_no(self) -> int:
        return self._generations[0].first_seq_no

    @property
    def size(self) -> int:
        return sum(generation.size for generation in self._generations)

    def size_above(self, seq_no: int) -> int:
        """Counts whole files."""
        return sum(generation.size for generation in self._generations_above(seq_no))

    def would_shrink(self, seq_no: int) -> bool:
        """Whether `roll` and `trim(seq_no)` would drop any operation."""
        return self.first_seq_no <= self.last_seq_no <= seq_no or self._generations_above(seq_no) != self._generations

    def read(self, floor: int, ceiling: int) -> Iterator[Entry]:
        """The entries with operations above `floor` and up to `ceiling`, each with its mapping."""
        if floor >= ceiling:
            return
        generations = self._generations_above(floor)
        if floor + 1 < generations[0].first_seq_no:
            raise TamisError(f"the log in [{self._folder.path}] no longer holds operation [{floor + 1}]")
        mapping = None
        for generation in generations:
            for entry, _ in read_entries(self._folder.path / generation.name, generation.first_seq_no):
                mapping = entry.mapping or mapping
                if entry.last_seq_no > floor:
                    yield entry.with_mapping(mapping)
                if entry.last_seq_no >= ceiling:
                    return
        raise CorruptFileError(self._folder.path / generations[-1].name, f"it ends before operation [{ceiling}]")

    def append(self, entry: Entry) -> None:
        assert entry.first_seq_no == self.last_seq_no + 1, "the log has no gaps"
        newest = self._generations[-1]
        if self._file is None:
            self._file = self._folder.open(newest.name, newest.size)
        mapping = self._mapping = entry.mapping or self._mapping
        record = Record(self.durable_seq_no, entry.with_mapping(None if mapping == self._logged_mapping else mapping))
        encoded = record.encode()
        self._keep_room(self._file, len(encoded))
        try:
            self._file.write(encoded)
        except TamisError:
            with suppress(TamisError):  # this only frees space: the next record overwrites the fragment
                self._file.trim()
            raise
        newest.size, self.last_seq_no, self._logged_mapping = self._file.size, entry.last_seq_no, mapping

    def sync(self) -> None:
        """Makes all that was appended before the call durable. Callers that wait together share one fsync."""
        wanted = self.last_seq_no
        if self.durable_seq_no >= wanted:
            return
        with self._sync_lock:
            if self.durable_seq_no < min(wanted, self.last_seq_no):
                assert self._file is not None
                covered, started = self.last_seq_no, time.monotonic()
                self._file.sync()
                self.sync_seconds = max(time.monotonic() - started, self.sync_seconds * _SLOWNESS_KEPT)
                self._watermark.raise_to(covered)
                self.durable_seq_no = covered

    def sync_watermark(self) -> None:
        """Makes a loss of the log's end show even if the power goes right after."""
        self._watermark.sync()

    def roll(self) -> None:
        """Starts a new file, so that a commit of all so far can drop the older ones."""
        if self.last_seq_no < self._generations[-1].first_seq_no:
            self.close()  # a refused write may have opened it
        else:
            self._start_file(self.last_seq_no + 1)

    def skip_to(self, checkpoint: int) -> None:
        """Goes on after a commit from another copy. Until that is written, the log has a gap and does not open."""
        assert checkpoint > self.last_seq_no
        self._start_file(checkpoint + 1)
        with self._sync_lock:
            self.last_seq_no = self.durable_seq_no = checkpoint

    def trim(self, seq_no: int) -> None:
        """Removes the files that hold nothing above `seq_no`, which a durable commit must cover."""
        generations, self._generations = self._generations, self._generations_above(seq_no)
        self._folder.remove(generation.name for generation in generations[: -len(self._generations)])

    def cut_after(self, seq_no: int) -> None:
        """Makes the log durably end with that operation."""
        self.sync()
        if seq_no == self.last_seq_no:
            return
        self.close()
        try:
            with closing(self._watermark):
                self._watermark.lower_to(seq_no)
            while self._generations[-1].first_seq_no > seq_no + 1:
                self._folder.remove_durably(self._generations.pop().name)
            newest = self._generations[-1]
            ends = {newest.first_seq_no - 1: len(FILE_HEADER)}
            for entry, end in read_entries(self._folder.path / newest.name, newest.first_seq_no):
                ends[entry.last_seq_no] = end
            newest.size = ends[seq_no]
            with closing(self._folder.open(newest.name, newest.size)) as file:
                file.trim()
                file.sync()
        except TamisError as error:
            raise self._folder.fail(f"its log could not be cut: {error.reason}") from error
        with self._sync_lock:
            self.last_seq_no = self.durable_seq_no = seq_no

    def close(self) -> None:
        """Gives up the descriptors, without syncing."""
        with self._sync_lock:
            self._watermark.close()
            if self._file is not None:
                self._file.close()
            self._file, self._logged_mapping, self._small_records = None, None, 0

    def _generations_above(self, seq_no: int) -> list[_Generation]:
        return _above(self._generations, seq_no)

    def _keep_room(self, file: File, record_size: int) -> None:
        """Never raises: a disk without space for the room may have it for the record."""
        self._small_records = self._small_records + 1 if record_size <= SMALL_RECORD_BYTES else 0
        if self._small_records > RECORDS_BEFORE_ROOM and file.room < record_size:
            try:
                file.make_room(ROOM_BYTES)
            except TamisError:
                self._small_records = 0
                with suppress(TamisError):
                    file.trim()

    def _start_file(self, first_seq_no: int) -> None:
        following = _Generation(first_seq_no)
        self.sync()
        try:
            self._folder.put(following.name, FILE_HEADER, durable=True)
        except TamisError as error:
            if (self._folder.path / following.name).exists():  # appending to the older file would now overlap it
                raise self._folder.fail(error.reason) from error
            raise
        self.close()
        self._generations = [*self._generations, following]

    def _settle_tail(self) -> None:
        """A killed process leaves records that can be read but were never synced."""
        newest = self._generations[-1]
        path = self._folder.path / newest.name
        size = path.stat().st_size
        if size > len(FILE_HEADER):
            with closing(self._folder.open(newest.name, newest.size)) as file:
                if size > newest.size:
                    if torn := _bytes_after(path, newest.size).rstrip(b"\0"):
                        logger.warning("Dropping [%d] bytes of an unfinished write from [%s]", len(torn), path)
                    file.trim()
                file.sync()


def last_logged(folder: Folder, checkpoint: int, built_seq_no: int) -> int:
    """Checks a log as opening it would, but changes nothing. Returns its last sequence number."""
    synced_seq_no = built_seq_no
    with suppress(CorruptFileError):
        synced_seq_no = max(built_seq_no, read_watermark(folder.path))
    return _check(folder, _above(_find_generations(folder), checkpoint), checkpoint, synced_seq_no)


def log_files(folder: Folder) -> dict[int, Path]:
    """In order, by the sequence number that each starts with."""
    return {generation.first_seq_no: folder.path / generation.name for generation in _find_generations(folder)}


def _bytes_after(path: Path, offset: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read()


def _find_generations(folder: Folder) -> list[_Generation]:
    return [_Generation(start) for start in sorted(int(name.removesuffix(_SUFFIX)) for name in folder.names(_SUFFIX))]


def _above(generations: list[_Generation], seq_no: int) -> list[_Generation]:
    """Always with the newest."""
    return generations[sum(following.first_seq_no <= seq_no + 1 for following in generations[1:]) :]


def _check(folder: Folder, generations: list[_Generation], checkpoint: int, synced_seq_no: int) -> int:
    """Returns the last sequence number."""
    if not generations or generations[0].first_seq_no > checkpoint + 1:
        raise CorruptFileError(folder.path / _Generation(checkpoint + 1).name, "it is missing")
    for generation, following in pairwise(generations):
        if (last_seq_no := _measure(folder, generation)) + 1 != following.first_seq_no:
            problem = f"it ends at operation [{last_seq_no}], but the next file is [{following.name}]"
            raise CorruptFileError(folder.path / generation.name, problem)
    if (last_seq_no := _measure(folder, generations[-1])) < synced_seq_no:
        problem = f"it ends at operation [{last_seq_no}], but the log had been synced up to [{synced_seq_no}]"
        raise CorruptFileError(folder.path / generations[-1].name, problem)
    return last_seq_no


def _measure(folder: Folder, generation: _Generation) -> int:
    """Sets the size of the file's whole records, and returns its last sequence number."""
    last_seq_no = generation.first_seq_no - 1
    for entry, end in read_entries(folder.path / generation.name, generation.first_seq_no):
        generation.size, last_seq_no = end, entry.last_seq_no
    return last_seq_no
