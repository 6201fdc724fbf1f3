"""The few things that a repository asks of the place where it is kept."""

from collections.abc import Collection
from typing import Protocol


class Storage(Protocol):
    """Files are named `area/name`, and never change. Each method raises OSError, whose text holds no secret."""

    def write(self, path: str, data: bytes | memoryview) -> None:
        """A new file, durable on return. An interruption may leave a part of it."""

    def claim(self, path: str, data: bytes) -> None:
        """Like `write`, but all or nothing, and raises FileExistsError if another writer was first."""

    def read(self, path: str) -> bytes | memoryview:
        """Raises FileNotFoundError if there is none."""

    def sizes(self, area: str) -> dict[str, int]:
        """Of the files in that area, by path."""

    def remove(self, paths: Collection[str]) -> None:
        """Those that are gone already are no error."""
