"""Atomic edits of any size, where etcd takes 128 operations and 1.5 MB in a transaction.

A large edit takes the lock, which keeps all others out, and copies its values into the journal. Writing `pending` then
commits it. Its values go to their keys piece by piece, and nodes take no notice of them until `pending` is gone. If its
node dies half-way, another finishes it from the journal.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping

import msgspec

from tamis.cluster.etcd.keyspace import Keyspace
from tamis.cluster.store import ABSENT, Values

HEAD, LOCK, PENDING, JOURNAL = "head", "lock", "pending", "journal/"
MAX_OPERATIONS = 120  # which leaves room for the keys above
MAX_BYTES = 1 << 20


class Journal:
    def __init__(self, keys: Keyspace, lease: int) -> None:
        self._keys = keys
        self._lease = lease
        self._signature = str(lease).encode()
        self._at_work = False

    @property
    def is_clear(self) -> bool:
        return not self._at_work and self._keys.matches({LOCK: ABSENT, PENDING: ABSENT})

    @property
    def is_abandoned(self) -> bool:
        """By a node that has died, or by a task of this one that was cancelled."""
        holder = self._keys.value(LOCK)
        return not self._at_work and (holder == self._signature or (holder is None and PENDING in self._keys.entries))

    async def commit(
        self, expected: Mapping[str, int], values: Values, gate: Callable[[], bool] = lambda: True
    ) -> bool:
        """Call it when `is_clear`. It fails if a key has moved on, or if another large edit came first."""
        if len(expected) <= MAX_OPERATIONS and len(list(_pieces(values))) == 1:
            unlocked = {LOCK: ABSENT, PENDING: ABSENT}
            return await self._keys.swap({**expected, **unlocked}, {**values, HEAD: b""}, gate=gate)
        self._at_work = True
        try:
            return await self._lock(ABSENT) and await self._write(expected, values, gate)
        finally:
            self._at_work = False
            self._keys.pulse.notify()

    async def tidy(self) -> None:
        """Finishes an abandoned edit that was committed, and drops one that was not."""
        pending = self._keys.revision_of(PENDING)
        if self._keys.value(LOCK) == self._signature or await self._lock(pending):
            await self._finish({LOCK: self._keys.revision_of(LOCK), PENDING: pending})

    async def _lock(self, pending: int) -> bool:
        return await self._keys.swap(
            {LOCK: ABSENT, PENDING: pending}, {LOCK: self._signature}, leases={LOCK: self._lease}
        )

    async def _write(self, expected: Mapping[str, int], values: Values, gate: Callable[[], bool]) -> bool:
        if self._keys.value(LOCK) != self._signature or not self._keys.matches(expected):
            return False
        locked = {LOCK: self._keys.revision_of(LOCK)}
        packed = zlib.compress(msgspec.msgpack.encode(values), 1)
        starts = range(0, len(packed), MAX_BYTES)
        for number, start in enumerate(starts):
            await self._keys.swap(locked, {f"{JOURNAL}{number}": packed[start : start + MAX_BYTES]})
        # The lock holds back edits, but not a lease that runs out, such as the master's.
        conditions = {key: revision for key, revision in expected.items() if key not in values}
        if not await self._keys.swap(
            conditions | locked | {PENDING: ABSENT}, {PENDING: b"%d" % len(starts)}, gate=gate
        ):
            return False
        await self._finish(locked | {PENDING: self._keys.revision_of(PENDING)})
        return True

    async def _finish(self, held: Mapping[str, int]) -> None:
        ending: dict[str, bytes | None] = dict.fromkeys([LOCK, PENDING, *self._keys.under(JOURNAL)])
        if parts := self._keys.value(PENDING):
            packed = b"".join(self._keys.entries[f"{JOURNAL}{number}"].value for number in range(int(parts)))
            for piece in _pieces(msgspec.msgpack.decode(zlib.decompress(packed))):
                await self._keys.swap(held, piece)
            ending[HEAD] = b""
        await self._keys.swap(held, ending)


def _pieces(values: Values) -> Iterator[Values]:
    piece: dict[str, bytes | None] = {}
    size = 0
    for key, value in values.items():
        length = len(key) + len(value or b"")
        if len(piece) == MAX_OPERATIONS or (piece and size + length > MAX_BYTES):
            yield piece
            piece, size = {}, 0
        piece[key] = value
        size += length
    yield piece
