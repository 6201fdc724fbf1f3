"""How far a log has been synced, noted outside it. Else a log that has lost its end looks like one that was torn."""

import logging
import struct
from contextlib import suppress
from pathlib import Path

from tamis.errors import CorruptFileError, TamisError
from tamis.shard.folder import File, Folder, reading
from tamis.view.sealed import SealedFormat

WATERMARK_NAME = "synced"
NOTHING = -1
_FORMAT = SealedFormat(b"TamisSyn", version=1)
_SEQ_NO = struct.Struct("<q")

logger = logging.getLogger(__name__)


class Watermark:
    """It is raised after each fsync of the log, without one of its own: a power cut may leave it low, never high."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._file: File | None = None
        try:
            self.seq_no = read_watermark(folder.path)
        except CorruptFileError as error:
            logger.warning("Cannot tell whether the log has lost its last writes: %s", error.reason)
            self.seq_no = NOTHING
            with suppress(TamisError):
                self.create(folder)

    @staticmethod
    def create(folder: Folder) -> None:
        folder.put(WATERMARK_NAME, _encode(NOTHING), durable=True)

    def raise_to(self, seq_no: int) -> None:
        """Never raises: the log is durable all the same."""
        if seq_no > self.seq_no:
            with suppress(TamisError):
                self._write(seq_no)

    def lower_to(self, seq_no: int) -> None:
        """Durably, before the log is cut."""
        if seq_no < self.seq_no:
            self._write(seq_no)
            self.sync()

    def sync(self) -> None:
        self._folder.sync_file(WATERMARK_NAME)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        self._file = None

    def _write(self, seq_no: int) -> None:
        if self._file is None:
            self._file = self._folder.open(WATERMARK_NAME, size=0)
        self._file.overwrite(_encode(seq_no))
        self.seq_no = seq_no


def read_watermark(folder: Path) -> int:
    with reading(folder):
        seq_no: int = _SEQ_NO.unpack(_FORMAT.read(folder / WATERMARK_NAME))[0]
    return seq_no


def _encode(seq_no: int) -> bytes:
    return _FORMAT.seal(_SEQ_NO.pack(seq_no))
