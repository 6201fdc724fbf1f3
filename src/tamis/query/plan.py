"""Turns a query tree into the clauses that the evaluator runs on one view."""

import struct
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tamis.context import RequestContext
from tamis.native import PADDING, Array, Bytes
from tamis.query import tree
from tamis.query.evaluator import clauses as c
from tamis.query.evaluator.bm25 import inverse_norms
from tamis.query.evaluator.clauses import Clause, Given, SearchField
from tamis.query.evaluator.wildcard import encode_pattern
from tamis.query.statistics import FieldStatistics, Statistics
from tamis.segment.postings import DENSE_SHARE
from tamis.view.lookup import SegmentRows
from tamis.view.view import View

if TYPE_CHECKING:
    from tamis.query.searcher import Searcher

_pack_clause = Clause.packer().pack
_pack_length = struct.Struct("<I").pack
_NO_FIELD = bytes(SearchField())
_NO_MATCHES = bytes(Given())
_END_OF_OPERANDS = bytes(PADDING)

# The worst cost of each kind of leaf, in nanoseconds for each row of the view.
_TERM_COST = 2 / DENSE_SHARE
_SCAN_COST = 0.5
_POSITIONS_COST = 0.25
_DICTIONARY_COST = 20
_DEFERRED_COST = 8
_SCRIPT_COST = 1 << 40  # in all: even on one document a script can be slow


class Place(NamedTuple):
    """Where a query stands in the plan, and what it inherits there."""

    parent: int
    role: int
    boost: float
    scoring: int | None  # UNSCORED or CONSTANT, or None to score as the query itself does


class Plan:
    """With no `searcher`, deferred queries are only surveyed: the plan has a cost and statistics, but cannot run."""

    def __init__(
        self, query: tree.Query, view: View, statistics: Statistics | None = None, searcher: "Searcher | None" = None
    ) -> None:
        self.query = query
        self.view = view
        self.can_run = True
        self.has_script = False
        self._searcher = searcher
        self._within: list[tree.Query] = []
        self._statistics = statistics
        self._clauses: list[bytes] = []
        self._operands = bytearray()
        self._scored_terms: list[tuple[str, bytes]] = []
        self._given: list[Given] = []  # keeps alive the arrays that clauses point to
        self._bitmap_count = 0
        self._cost_per_row = 0.0
        self._add(query, Place(c.NO_NODE, c.REQUIRED, 1.0, None))

    @property
    def cost(self) -> int:
        """Roughly the most nanoseconds that running it takes."""
        if self.has_script:
            return _SCRIPT_COST
        return int(self._cost_per_row * self.view.row_count) + len(self._operands) * len(self.view.segments) * 50

    @property
    def scratch_bytes(self) -> int:
        return len(self._clauses) * (10 << 10) + self._bitmap_count * self.view.row_count // 8

    def statistics(self) -> Statistics:
        terms: dict[str, set[bytes]] = {}
        for field, term in self._scored_terms:
            terms.setdefault(field, set()).add(term)
        return Statistics({field: FieldStatistics.of(self.view, field, wanted) for field, wanted in terms.items()})

    def arguments(self, context: RequestContext) -> tuple[Array[Clause], Bytes, Array[SegmentRows], Bytes]:
        """What `open_query` takes."""
        assert self.can_run
        clauses = np.frombuffer(b"".join(self._clauses), Clause.dtype)
        return clauses, self._operands + _END_OF_OPERANDS, self.view.rows, context.stop_flag  # type: ignore[return-value]

    def _add(self, query: tree.Query, place: Place) -> None:
        if query.boost != 1 and place.scoring is None:
            place = place._replace(boost=float(np.float32(place.boost) * np.float32(query.boost)))
        _PLANNERS.get(type(query), Plan._deferred)(self, query, place)

    def _emit(
        self,
        place: Place,
        kind: int,
        scoring: int = c.CONSTANT,
        operand: bytes = b"",
        field: bytes = _NO_FIELD,
        parameter: int = 0,
        tie_breaker: float = 0.0,
        doc_freq: int = c.NOT_GIVEN,
        given: bytes = _NO_MATCHES,
    ) -> int:
        parent, role, boost, inherited = place
        start = len(self._operands)
        self._operands += operand
        scoring = scoring if inherited is None else inherited
        end = start + len(operand)
        self._clauses.append(
            _pack_clause(kind, role, scoring, parent, boost, start, end, field, parameter, tie_breaker, doc_freq, given)
        )
        return len(self._clauses) - 1

    def _field(self, name: str) -> bytes:
        """The packed SearchField. The view keeps it, and with it the arrays that it points to."""
        given = self._statistics.fields.get(name) if self._statistics else None
        cache = self.view.derived if given is None else vars(self)
        key = f"search field {name}"
        if key not in cache:
            counts = given or FieldStatistics.of(self.view, name)
            field_type = self.view.mapping.field(name)
            k1, b = field_type.similarity if field_type else (0.0, 0.0)
            norms = inverse_norms(k1, b, counts.total_frequency / counts.doc_count if counts.doc_count else 1)
            field = SearchField(id(self.view.field(name)), self.view.field(name), norms, counts.doc_count, k1)
            cache.setdefault(key, (bytes(field), field))
        packed: bytes = cache[key][0]
        return packed

    def _emit_term(self, place: Place, field: str, term: bytes, position: int = 0) -> None:
        self._scored_terms.append((field, term))
        self._cost_per_row += _TERM_COST
        doc_freq = c.NOT_GIVEN
        if self._statistics and field in self._statistics.fields:
            doc_freq = self._statistics.fields[field].doc_freqs.get(term, c.NOT_GIVEN)
        self._emit(place, c.TERM, c.BM25, term, self._field(field), position, doc_freq=doc_freq)

    def _emit_expansion(self, place: Place, kind: int, field: str, operand: bytes, parameter: int = 0) -> None:
        self._bitmap_count += 1
        self._cost_per_row += _SCAN_COST
        self._emit(place, kind, operand=operand, field=self._field(field), parameter=parameter)

    def _term(self, query: tree.Term, place: Place) -> None:
        self._emit_term(place, query.field, query.term)

    def _phrase(self, query: tree.Phrase, place: Place) -> None:
        self._cost_per_row += _POSITIONS_COST * len(query.terms)
        phrase = self._emit(place, c.PHRASE, c.BM25, field=self._field(query.field), parameter=query.slop)
        inside = Place(phrase, c.REQUIRED, 1.0, c.UNSCORED)
        for term, position in zip(query.terms, query.positions, strict=True):
            self._emit_term(inside, query.field, term, position)

    def _term_set(self, query: tree.TermSet, place: Place) -> None:
        self._emit_expansion(place, c.TERM_SET, query.field, _with_lengths(sorted(set(query.terms))))

    def _term_range(self, query: tree.TermRange, place: Place) -> None:
        if query.high is not None and query.high <= query.low:
            self._emit(place, c.NOTHING)
        else:
            self._emit_expansion(place, c.TERM_RANGE, query.field, _with_lengths((query.low, query.high or b"")))

    def _wildcard(self, query: tree.Wildcard, place: Place) -> None:
        pattern, prefix = encode_pattern(query.pattern, query.case_insensitive)
        self._cost_per_row += 0 if prefix else _DICTIONARY_COST
        operand = _with_lengths((prefix, prefix and prefix + b"\xff")) + pattern
        self._emit_expansion(place, c.WILDCARD, query.field, operand, query.case_insensitive)

    def _emit_ranges(self, place: Place, field: str, bounds: list[int]) -> None:
        self._cost_per_row += _SCAN_COST
        operand = struct.pack(f"<{len(bounds)}q", *bounds)
        self._emit(place, c.NUMBER_RANGES if bounds else c.NOTHING, operand=operand, field=self._field(field))

    def _number_range(self, query: tree.NumberRange, place: Place) -> None:
        self._emit_ranges(place, query.field, [query.low, query.high] if query.low <= query.high else [])

    def _number_set(self, query: tree.NumberSet, place: Place) -> None:
        self._emit_ranges(place, query.field, sorted([*set(query.numbers)] * 2))

    def _exists(self, query: tree.Exists, place: Place) -> None:
        self._emit(place, c.EXISTS, field=self._field(query.field))

    def _precomputed(self, query: tree.Precomputed, place: Place) -> None:
        self._bitmap_count += 1
        given = Given(query.docs)
        if place.scoring is None:
            given.scores = scores = query.scores if place.boost == 1 else query.scores * np.float32(place.boost)
            place = place._replace(boost=float(scores.max(initial=0)))  # a leaf's boost is taken for its bound
        self._given.append(given)
        self._emit(place, c.PRECOMPUTED, c.GIVEN, given=bytes(given))

    def _deferred(self, query: tree.Deferred, place: Place) -> None:
        self.has_script |= query.has_script
        if self._searcher is None:
            self.can_run = False
            self._cost_per_row += _DEFERRED_COST
            self._add_all(tree.children(query), place)
            return
        within = [condition for condition in self._within if not tree.has_deferred(condition)]
        is_scored = place.scoring is None
        resolved = query.resolve(self._searcher, tree.Demand(place.boost if is_scored else 1.0, is_scored, within))
        self._add(resolved, place._replace(boost=1.0) if is_scored else place)

    def _constant_score(self, query: tree.ConstantScore, place: Place) -> None:
        self._add(query.query, place._replace(scoring=c.CONSTANT) if place.scoring is None else place)

    def _bool(self, query: tree.Bool, place: Place) -> None:
        required_count = len(query.must) + len(query.filter)
        minimum = max(query.minimum_should_match, 0 if required_count else 1)
        if minimum > len(query.should):
            self._emit(place, c.NOTHING)
            return
        must, should = query.must, query.should
        if minimum == len(should) and not query.must:
            must, should, minimum = should, (), 0
        if len(must) == 1 and not (should or query.filter or query.must_not):
            self._add(must[0], place)
            return
        node = self._emit(place, c.BOOLEAN, c.SUM, parameter=minimum)
        scoring = None if place.scoring is None else c.UNSCORED
        outer_within, self._within = self._within, [*self._within, *must, *query.filter]
        self._add_all(must, Place(node, c.REQUIRED, place.boost, scoring))
        self._add_all(query.filter, Place(node, c.REQUIRED, 1.0, c.UNSCORED))
        self._add_all(query.must_not, Place(node, c.PROHIBITED, 1.0, c.UNSCORED))
        if minimum or scoring is None:
            self._add_all(should, Place(node, c.ALTERNATIVE if minimum else c.OPTIONAL, place.boost, scoring))
        self._within = outer_within

    def _dis_max(self, query: tree.DisMax, place: Place) -> None:
        if not query.queries:
            self._emit(place, c.NOTHING)
            return
        node = self._emit(place, c.BOOLEAN, c.BEST, parameter=1, tie_breaker=query.tie_breaker)
        scoring = None if place.scoring is None else c.UNSCORED
        self._add_all(query.queries, Place(node, c.ALTERNATIVE, place.boost, scoring))

    def _add_all(self, queries: Iterable[tree.Query], place: Place) -> None:
        for query in queries:
            self._add(query, place)


def _with_lengths(strings: Iterable[bytes]) -> bytes:
    return b"".join([_pack_length(len(string)) + string for string in strings])


_PLANNERS: dict[type[tree.Query], Callable[[Plan, Any, Place], object]] = {
    tree.MatchAll: lambda plan, _, place: plan._emit(place, c.EVERYTHING),
    tree.MatchNone: lambda plan, _, place: plan._emit(place, c.NOTHING),
    tree.Term: Plan._term,
    tree.Phrase: Plan._phrase,
    tree.TermSet: Plan._term_set,
    tree.TermRange: Plan._term_range,
    tree.Wildcard: Plan._wildcard,
    tree.NumberRange: Plan._number_range,
    tree.NumberSet: Plan._number_set,
    tree.Exists: Plan._exists,
    tree.Precomputed: Plan._precomputed,
    tree.ConstantScore: Plan._constant_score,
    tree.Bool: Plan._bool,
    tree.DisMax: Plan._dis_max,
}
