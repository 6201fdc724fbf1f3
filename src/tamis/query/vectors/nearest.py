"""The k nearest neighbours of a vector in one view.

Each segment is scanned or searched through its graph, whichever measures fewer vectors. A graph is never told of the
filter: it finds the query's neighbourhood, which is widened until enough of it passes. So a filter that favours vectors
far from the query costs time, and not recall.
"""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from tamis import cores
from tamis.mapping.fields import DenseVectorField
from tamis.mapping.tree import ROOT
from tamis.native import F32, I64
from tamis.query.explanation import Explanation
from tamis.query.matches import Matches
from tamis.query.searcher import Searcher, exactly
from tamis.query.tree import Bool, Deferred, Demand, Exists, MatchNone, Precomputed, Query
from tamis.query.vectors.scores import vector_scores
from tamis.segment.bitmap import flags_of
from tamis.segment.graphs import Graphs
from tamis.segment.vectors import Vectors
from tamis.view.blocks import level_rows
from tamis.view.view import View

MARGIN = 2.5  # times k: how many that pass the filter a neighbourhood should be expected to hold
SCAN_STEP = 1 << 16  # vectors between two looks at the stop flag

# In units of scanning one vector, as measured on sentence embeddings:
_ENTRY_COST = 500
_CANDIDATE_COST = 27
# In nanoseconds:
_ELEMENT_COST = 0.2
_VECTOR_COST = 10
_OPENING_COST = 1e9  # the first search imports faiss and verifies checksums


class _Pool(NamedTuple):
    """The vectors of one segment that may be chosen."""

    base: int
    vectors: Vectors
    graphs: Graphs | None  # if one of them is the field's
    ordinals: I64  # ascending


class Similar(Deferred):
    """Every row that has a vector, with its exact score."""

    field: str
    mapped: DenseVectorField
    vector: F32
    least_score: float

    def resolve(self, searcher: Searcher, demand: Demand) -> Query:
        pools = self._pools_matching(searcher, Bool(filter=demand.within) if demand.within else None)
        parts = [self._score(pool, pool.ordinals) for pool in pools]
        return self._as_query(_joined(parts), demand.boost) if parts else MatchNone()

    def explain_parts(self, searcher: Searcher, doc: int, _: Callable[[Query], Explanation | None]) -> Explanation:
        return Explanation(0, f"[{self.mapped.metric}] similarity of field [{self.field}] to the query vector")

    def _pools_matching(self, searcher: Searcher, condition: Query | None) -> list[_Pool]:
        view, name = searcher.view, self.field
        if (Similar, name) not in view.derived:
            view.derived[Similar, name] = list(_live_pools(view, name))
        pools: list[_Pool] = view.derived[Similar, name]
        if condition is None:
            return pools
        docs = searcher.collect(Bool(filter=[condition, Exists(name)]), needs_scores=False).docs
        narrowed = []
        for pool in pools:
            start, end = docs.searchsorted([pool.base, pool.base + pool.vectors.rows[-1] + 1])
            narrowed.append(pool._replace(ordinals=pool.vectors.ordinals_of(docs[start:end] - pool.base)))
        return narrowed

    def _score(self, pool: _Pool, ordinals: I64) -> Matches:
        scores = vector_scores(self.mapped, pool.vectors, self.vector, ordinals)
        return Matches(pool.vectors.rows[ordinals] + pool.base, scores)

    def _as_query(self, found: Matches, boost: float) -> Query:
        docs, scores = _only(found, found.scores >= self.least_score) if self.least_score else found
        return Precomputed(docs, scores, boost=boost)


class Nearest(Similar):
    """Among nested objects it finds k documents, and matches the nearest object of each."""

    k: int
    candidates: int  # the least breadth of a graph's search
    filter: Query | None  # on documents, at whatever level the vectors are

    def cost(self, view: View) -> float:
        name, scanned = self.field, 0
        for segment, graphs in zip(view.segments, view.graphs, strict=True):
            count, has_graph = segment.vector_count(name), graphs is not None and name in graphs.field_names
            if count and ((Vectors, name) not in segment.derived or (graphs and graphs.is_unread(name))):
                return _OPENING_COST
            scanned += min(count, _graph_cost(self.candidates)) if has_graph and self.filter is None else count
        return scanned * (_VECTOR_COST + _ELEMENT_COST * len(self.vector))

    def resolve(self, searcher: Searcher, demand: Demand) -> Query:
        pools = self._pools_matching(searcher, self._condition(searcher))
        apply = cores.each if sum(pool.graphs is not None for pool in pools) > 1 else map
        parts = list(chain(*apply(lambda pool: list(self._search(searcher, pool)), pools)))
        if not parts:
            return MatchNone()
        return self._as_query(parts[0] if len(parts) == 1 else self._best(searcher.view, _joined(parts)), demand.boost)

    def _condition(self, searcher: Searcher) -> Query | None:
        view = searcher.view
        if self.filter is None or not view.path:
            return self.filter
        root = view.at(ROOT)
        documents = searcher.on(root).collect(self.filter, needs_scores=False).docs
        return exactly(root.objects_inside(documents, view.path).docs)

    def _search(self, searcher: Searcher, pool: _Pool) -> Iterator[Matches]:
        """Lists of up to k, among which are the segment's best."""
        view, allowed, stop_flag = searcher.view, pool.ordinals, searcher.context.stop_flag
        if pool.graphs is not None and len(allowed):
            breadth = max(self.candidates, int(MARGIN * self.k * len(pool.vectors) / len(allowed)))
            while _graph_cost(breadth) < len(allowed) and not stop_flag[0]:
                near = np.sort(pool.graphs.nearest(self.field, self.vector, breadth))
                if len(allowed) < len(pool.vectors):
                    near = near[allowed.take(allowed.searchsorted(near), mode="clip") == near]
                found = self._best(view, self._score(pool, near))
                if len(found.docs) == self.k:
                    yield found
                    return
                breadth = int(breadth * MARGIN * self.k / max(len(found.docs), 1))
        for first in range(0, len(allowed), SCAN_STEP):
            if not stop_flag[0]:
                yield self._best(view, self._score(pool, allowed[first : first + SCAN_STEP]))

    def _best(self, view: View, found: Matches) -> Matches:
        """Ties go to the lower doc."""
        if view.path and len(found.docs):
            found = _best_of_each(view.at(ROOT).holders(found.docs), found)
        if len(found.docs) <= self.k:
            return found
        contenders = (found.scores >= np.partition(found.scores, -self.k)[-self.k]).nonzero()[0]
        if len(contenders) > self.k:
            contenders = np.sort(contenders[np.argsort(-found.scores[contenders], kind="stable")[: self.k]])
        return _only(found, contenders)


def _live_pools(view: View, name: str) -> Iterator[_Pool]:
    for base, segment, deletions, graphs in zip(view.bases, view.segments, view.deletions, view.graphs, strict=True):
        if segment.vector_count(name):
            vectors, level = segment.vectors(name), level_rows(base, segment, deletions, view.path)
            ordinals = np.flatnonzero(flags_of(level.live, segment.row_count)[vectors.rows])
            yield _Pool(base, vectors, graphs if graphs and name in graphs.field_names else None, ordinals)


def _graph_cost(breadth: int) -> int:
    return _ENTRY_COST + _CANDIDATE_COST * breadth


def _only(found: Matches, chosen: np.typing.NDArray[np.bool_] | I64) -> Matches:
    return Matches(found.docs[chosen], found.scores[chosen])


def _joined(parts: list[Matches]) -> Matches:
    return Matches(*map(np.concatenate, zip(*parts, strict=True)))


def _best_of_each(owners: I64, found: Matches) -> Matches:
    """The owners ascend."""
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    greatest = np.maximum.reduceat(found.scores, starts).repeat(np.diff(starts, append=len(owners)))
    tops = np.flatnonzero(found.scores == greatest)
    return _only(found, tops[np.diff(owners[tops], prepend=-1) > 0])
