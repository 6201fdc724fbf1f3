"""Batches that come in numbered *lots*. Any thread can work a lot out alone, so a pass over them can be shared."""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Generic, TypeVar

import numpy as np

from tamis.aggs.rows import Rows, in_first_bucket
from tamis.context import RequestContext
from tamis.native import I64
from tamis.query.match_set import Cut, MatchSet

T = TypeVar("T")
U = TypeVar("U")


class Stream(Generic[T]):
    """Can be read any number of times. The lots depend only on the matches, never on the threads."""

    matched: "Matched | None" = None  # if it is no more than that
    # For rows: how many each owner has in the parts that need not be read to tell, and the rows that are left.
    shortcut: "Callable[[], tuple[list[I64], Stream[Rows]]] | None" = None

    def __init__(self, lot_count: int, lot: Callable[[int], Iterable[T]]) -> None:
        self.lot_count = lot_count
        self.lot = lot

    @staticmethod
    def of(batch: Rows) -> "Stream[Rows]":
        return Stream(min(len(batch), 1), lambda _: (batch,))

    @staticmethod
    def joined(streams: Sequence["Stream[U]"]) -> "Stream[U]":
        lots = [(stream, number) for stream in streams for number in range(stream.lot_count)]
        return Stream(len(lots), lambda place: lots[place][0].lot(lots[place][1]))

    def __iter__(self) -> Iterator[T]:
        return self.lots(range(self.lot_count))

    def lots(self, numbers: Iterable[int]) -> Iterator[T]:
        return chain.from_iterable(map(self.lot, numbers))

    def map(self, change: Callable[[T], U]) -> "Stream[U]":
        return Stream(self.lot_count, lambda number: map(change, self.lot(number)))

    def flat_map(self, change: Callable[[T], Iterable[U]]) -> "Stream[U]":
        return Stream(self.lot_count, lambda number: chain.from_iterable(map(change, self.lot(number))))


NO_ROWS: Stream[Rows] = Stream(0, lambda _: ())


class Matched:
    """Docs of one bucket that are still a bitmap. They can be counted and filtered without being listed."""

    def __init__(self, matches: MatchSet, context: RequestContext) -> None:
        self.matches = matches
        self._context = context

    @cached_property
    def _cuts(self) -> list[Cut]:
        return self.matches.cuts()

    def runs(self) -> list[range]:
        runs: list[range] = []
        for cut in self._cuts:
            if cut.is_run:
                runs.append(range(runs.pop().start if runs and runs[-1].stop == cut.start else cut.start, cut.end))
        return runs

    def stream(self) -> Stream[Rows]:
        stream, total = self.rows(), self.matches.total
        stream.matched, stream.shortcut = self, lambda: ([np.array([total])], NO_ROWS)
        return stream

    def rows(self, owner: int = 0, left_out: Sequence[range] = ()) -> Stream[Rows]:
        """A batch in each lot, but for some ascending runs. A timeout leaves all but the first empty."""
        edges = [edge for run in left_out for edge in (run.start, run.stop)]
        cuts = [cut for cut in self._cuts if bisect(edges, cut.start) % 2 == 0]

        def lot(number: int) -> Iterable[Rows]:
            if self._context.must_stop() and number:
                return ()
            cut = cuts[number]
            docs = range(cut.start, cut.end) if cut.is_run else self.matches.docs(cut)
            owners = np.full(cut.size, owner) if owner else in_first_bucket(cut.size)
            return (Rows(docs, owners, self.matches.scores_of(cut), ascends=True),)

        return Stream(len(cuts), lot)

    def narrowed(self, other: MatchSet, keeps_marked: bool = True) -> "Matched":
        """Those that are among the others, or else those that are not. They lose their scores."""
        self._context.reserve(other.size, "an aggregation")
        return Matched(self.matches.narrowed(other, keeps_marked), self._context)
