"""The write-ahead log, which Elasticsearch calls the translog."""

import logging
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass

from tamis.errors import CorruptFileError, TamisError
from tamis.mapping.mapping import Mapping
from tamis.shard.folder import File, Folder
from tamis.shard.log_file import FILE_HEADER, Record, read_records
from tamis.shard.operations import Operations
from tamis.view.manifest import decode_mapping, encode_mapping

_SUFFIX = ".log"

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
    """Every operation above the last commit, without gaps.

    Any thread may call `sync` at any time. The caller keeps `roll` from overlapping `append` or `trim`.
    """

    def __init__(self, folder: Folder, checkpoint: int) -> None:
        """Opens the log that continues the commit at `checkpoint`. Exhaust `replay` before anything else."""
        self._folder = folder
        starts = sorted(int(name.removesuffix(_SUFFIX)) for name in folder.names(_SUFFIX))
        self._generations = [_Generation(start) for start in starts]
        if not starts or starts[0] > checkpoint + 1:
            raise CorruptFileError(folder.path / _Generation(checkpoint + 1).name, "it is missing")
        self.trim(checkpoint)

        self.last_seq_no = self.durable_seq_no = self.first_seq_no - 1
        self._file: File | None = None  # opened at the first write, so that an idle shard holds no descriptor
        self._logged_mapping: Mapping | None = None
        self._sync_lock = threading.Lock()

    @staticmethod
    def create(folder: Folder) -> None:
        folder.put(_Generation(0).name, FILE_HEADER, durable=True)

    @property
    def first_seq_no(self) -> int:
        return self._generations[0].first_seq_no

    @property
    def size(self) -> int:
        return sum(generation.size for generation in self._generations)

    def replay(self, checkpoint: int) -> Iterator[tuple[Operations, Mapping | None]]:
        """Yields the operations above `checkpoint`, with the mapping that accepted it, and drops a torn tail."""
        mapping = None
        previous = self._generations[0]
        for generation in self._generations:
            if generation.first_seq_no != self.last_seq_no + 1:
                problem = f"it ends at operation [{self.last_seq_no}], but the next file is [{generation.name}]"
                raise CorruptFileError(self._folder.path / previous.name, problem)
            for record, end in read_records(self._folder.path / generation.name, generation.first_seq_no):
                if record.mapping is not None:
                    mapping = decode_mapping(record.mapping)
                operations = record.operations
                generation.size, self.last_seq_no = end, operations.last_seq_no
                if operations.last_seq_no > checkpoint:
                    yield operations[max(checkpoint + 1 - operations.first_seq_no, 0) :], mapping
            previous = generation
        if self.last_seq_no < checkpoint:
            raise CorruptFileError(self._folder.path / previous.name, f"it ends before operation [{checkpoint}]")
        self._settle_tail()

    def _settle_tail(self) -> None:
        """A killed process leaves records that can be read but were never synced."""
        newest = self._generations[-1]
        path = self._folder.path / newest.name
        size = path.stat().st_size
        if size > len(FILE_HEADER):
            with closing(self._folder.open(newest.name, newest.size)) as file:
                if size > newest.size:
                    logger.warning("Dropping [%d] bytes of an unfinished write from [%s]", size - newest.size, path)
                    file.trim()
                file.sync()
        self.durable_seq_no = self.last_seq_no

    def append(self, operations: Operations, mapping: Mapping | None) -> None:
        """`mapping` is logged too, since a later one may no longer accept these documents."""
        assert operations.first_seq_no == self.last_seq_no + 1
        newest = self._generations[-1]
        if self._file is None:
            self._file = self._folder.open(newest.name, newest.size)
        mapping = mapping or self._logged_mapping
        encoded_mapping = encode_mapping(mapping) if mapping and mapping is not self._logged_mapping else None
        try:
            self._file.write(Record(self.durable_seq_no, encoded_mapping, operations).encode())
        except TamisError:
            with suppress(TamisError):  # this only frees space: the next record overwrites the fragment
                self._file.trim()
            raise
        newest.size, self.last_seq_no, self._logged_mapping = self._file.size, operations.last_seq_no, mapping

    def sync(self) -> None:
        """Makes all that was appended before the call durable. Callers that wait together share one fsync."""
        wanted = self.last_seq_no
        if self.durable_seq_no >= wanted:
            return
        with self._sync_lock:
            if self.durable_seq_no < wanted:
                assert self._file is not None
                covered = self.last_seq_no
                self._file.sync()
                self.durable_seq_no = covered

    def roll(self) -> None:
        """Starts a new file, so that a commit of all so far can drop the older ones."""
        following = _Generation(self.last_seq_no + 1)
        if following.first_seq_no == self._generations[-1].first_seq_no:
            self.close()  # a refused write may have opened it
            return
        self.sync()
        try:
            self._folder.put(following.name, FILE_HEADER, durable=True)
        except TamisError as error:
            if (self._folder.path / following.name).exists():  # appending to the older file would now overlap it
                raise self._folder.fail(error.reason) from error
            raise
        self.close()
        self._generations = [*self._generations, following]

    def trim(self, checkpoint: int) -> None:
        """Removes the files that hold nothing above the durable commit at `checkpoint`."""
        covered = sum(following.first_seq_no <= checkpoint + 1 for following in self._generations[1:])
        dropped, self._generations = self._generations[:covered], self._generations[covered:]
        self._folder.remove(generation.name for generation in dropped)

    def close(self) -> None:
        """Gives up the descriptor, without syncing."""
        with self._sync_lock:
            if self._file is not None:
                self._file.close()
            self._file, self._logged_mapping = None, None
