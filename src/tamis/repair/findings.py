"""What a check has found wrong, gathered rather than raised."""

import errno
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tamis.errors import CorruptFileError
from tamis.node.folder import FolderError

T = TypeVar("T")
READ_BYTES = 1 << 20


class Findings(dict[Path, str]):
    """The first problem of each damaged file, in words that name it."""

    def note(self, path: Path, problem: str) -> None:
        self.setdefault(path, CorruptFileError(path, problem).reason)

    def read(self, path: Path, reader: Callable[[Path], T]) -> T | None:
        """None if the file is damaged. One that is merely out of reach ends the check."""
        try:
            read_through(path)
            return reader(path)
        except CorruptFileError as error:
            self.setdefault(path, error.reason)
        except FileNotFoundError:
            self.note(path, "it is missing")
        except OSError as problem:
            if problem.errno != errno.EIO:
                raise FolderError(f"cannot read [{path}]: {problem.strerror}") from None
            self.note(path, "the disk cannot read it")
        return None


def read_through(path: Path) -> None:
    """A bad sector is an error here, but would kill a process that met it through a mapping."""
    with path.open("rb", buffering=0) as file:
        while file.read(READ_BYTES):
            pass
