"""The one interface to where cluster state is kept: keys with values, each stamped with the revision that wrote it."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

ABSENT = 0  # the revision of a key that does not exist


class Changes(NamedTuple):
    """What the store's revision `revision` and those before it changed."""

    revision: int
    entries: Mapping[str, "Entry | None"]  # None: deleted


class Entry(NamedTuple):
    value: bytes
    revision: int


class Store(Protocol):
    async def read(self) -> Changes:
        """Everything, as the changes to an empty store."""

    async def compare_and_swap(self, expected: Mapping[str, int], values: Mapping[str, bytes | None]) -> int | None:
        """Durably writes all `values` (None deletes) if each `expected` key is at that revision.

        Returns the new revision, or None if a key has moved on, and then writes nothing.
        """

    def watch(self) -> AsyncIterator[Changes]:
        """What `read` gives, then every later change in order."""

    def lease(self, key: str, value: bytes) -> AbstractAsyncContextManager[None]:
        """Holds a key that goes away when the block ends or its process dies."""

    async def close(self) -> None: ...
