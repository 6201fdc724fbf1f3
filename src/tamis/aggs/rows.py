"""A batch of (doc, owner) pairs."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from tamis.native import F32, I64

BYTES_PER_ROW = 20
NO_SCORES = np.zeros(0, np.float32)
_ZEROS = np.zeros(1 << 20, np.int64)  # never written, so it takes no memory


class Rows:
    """Doc `docs[i]` is in bucket `owners[i]`. No pair comes twice in a feed. The arrays are shared: never change them.

    Docs are listed only if someone asks. Consecutive ones are a `run`, whose columns are read without the list.
    """

    __slots__ = ("_docs", "ascends", "owners", "run", "scores")

    def __init__(
        self, docs: I64 | range | Callable[[], I64], owners: I64, scores: F32 = NO_SCORES, ascends: bool = False
    ) -> None:
        self._docs = docs
        self.run = docs if isinstance(docs, range) else None
        self.ascends = ascends  # the docs are known to, strictly, so that runs among them are easy to find
        self.owners = owners
        self.scores = scores  # in a feed from `with_scores`

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        columns = [(_ZEROS[:0], _ZEROS[:0], NO_SCORES), *((rows.docs, rows.owners, rows.scores) for rows in parts)]
        docs, owners, scores = map(np.concatenate, zip(*columns, strict=True))
        return Rows(docs, owners, scores)

    def __len__(self) -> int:
        return len(self.owners)

    @property
    def size(self) -> int:
        """In bytes."""
        return len(self.owners) * BYTES_PER_ROW

    @property
    def docs(self) -> I64:
        docs = self._docs
        if not isinstance(docs, np.ndarray):
            docs = self._docs = np.arange(docs.start, docs.stop) if isinstance(docs, range) else docs()
        return docs

    def take(self, places: I64 | NDArray[np.bool_], owners: I64 | None = None) -> "Rows":
        """Some of the rows, by index or by mask, perhaps with new owners for those that are taken."""
        taken = np.flatnonzero(places) if places.dtype == np.bool_ else places.astype(np.int64, copy=False)
        if owners is None:
            owners = in_first_bucket(len(taken)) if self.owners.base is _ZEROS else self.owners.take(taken)
        scores = self.scores.take(taken) if len(self.scores) else NO_SCORES

        def docs() -> I64:
            return taken + self.run.start if self.run else self.docs.take(taken)

        # A few rows must not keep the arrays of many alive.
        return Rows(docs, owners, scores) if 2 * len(taken) >= len(self) else Rows(docs(), owners.copy(), scores)

    def with_owners(self, owners: I64) -> "Rows":
        return Rows(self.run or self._docs, owners, self.scores, self.ascends)


def in_first_bucket(count: int) -> I64:
    return _ZEROS[:count] if count <= len(_ZEROS) else np.zeros(count, np.int64)
