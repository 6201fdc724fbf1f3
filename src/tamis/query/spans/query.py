"""The tree of a span or interval query, and how it is run on the documents that hold its terms."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from tamis.context import RequestContext
from tamis.native import I64, Array, Strings
from tamis.query.explanation import Explanation
from tamis.query.matches import Matches
from tamis.query.multi_term import TermPattern
from tamis.query.searcher import Searcher
from tamis.query.spans import steps
from tamis.query.spans.steps import Machine, Span, SpanField, Step, score_spans
from tamis.query.statistics import counts_of, doc_freq_of, search_field
from tamis.query.tree import Bool, Deferred, Demand, Precomputed, Query, Term
from tamis.script import Script
from tamis.segment.norms import LENGTH_OF_NORM
from tamis.view.lookup import SegmentRows
from tamis.view.view import View

_POSITIONS_COST = 50  # in nanoseconds, for each row of the view
_NO_LENGTH_EFFECT = np.ones_like(LENGTH_OF_NORM)
_pack_step = Step.packer().pack
_DOCS_PER_LISTING = 256
_BYTES_PER_FOUND = 200  # as Python objects

Found = tuple[int, int, int]  # a span's start, end and gaps


class Source(Struct, frozen=True):
    """Where spans come from: a step of the machine, and the sources of its runs."""

    kind: int
    parts: Sequence["Source"] = ()
    before: int = 0
    after: int = 0
    is_negated: bool = False
    leaf: Term | TermPattern | None = None
    given: Sequence[Found] = ()  # ascending
    script: Script | None = None  # chooses the given spans among those of its part

    @classmethod
    def of(cls, leaf: Term | TermPattern) -> "Source":
        return cls(steps.TERM, leaf=leaf)

    @classmethod
    def union(cls, parts: Sequence["Source"]) -> "Source":
        return parts[0] if len(parts) == 1 else cls(steps.UNION if parts else steps.NOTHING, parts)

    def then(self, kind: int, before: int = 0, after: int = 0) -> "Source":
        return Source(kind, [self], before, after)

    @property
    def wanted_parts(self) -> Sequence["Source"]:
        return self.parts[:1] if self.is_negated else self.parts

    def leaves(self) -> Iterator[Term | TermPattern]:
        """Without those that only rule spans out."""
        if self.leaf is not None:
            yield self.leaf
        for part in self.wanted_parts:
            yield from part.leaves()

    def expanded(self, view: View, context: RequestContext) -> "Source":
        """With the terms that its patterns stand for."""
        if isinstance(self.leaf, TermPattern):
            field, matches = self.leaf.field, [] if context.must_stop() else self.leaf.best_terms(view, context)
            return Source.union([Source.of(Term(field, match.term)) for match in matches])
        return replace(self, parts=[part.expanded(view, context) for part in self.parts])

    def placed(self, positions_of: Callable[[Term | TermPattern], Iterable[int]]) -> "Source":
        """With its leaves at these ascending positions, rather than where an index has them."""
        if self.leaf is not None:
            return Source(steps.GIVEN, given=[(position, position + 1, 0) for position in positions_of(self.leaf)])
        return replace(self, parts=[part.placed(positions_of) for part in self.parts])

    def candidates(self) -> Query:
        """Matches at least the documents that have a span."""
        parts = [part.candidates() for part in self.wanted_parts]
        return self.leaf or (Bool(should=parts) if self.kind == steps.UNION else Bool(must=parts))

    def in_running_order(self) -> Iterator[tuple["Source", int]]:
        """Each step with the number of runs that it takes."""
        for place, part in enumerate(self.parts):
            yield from part.in_running_order()
            if self.kind == steps.UNION and place:
                yield self, 2
        if self.kind != steps.UNION:
            yield self, len(self.parts)


class SpanQuery(Deferred):
    """Spans are scored by BM25 in `field`. Intervals, which have a `least_length`, score f / (f + 1) of the boost."""

    field: str
    source: Source
    least_length: int = steps.BY_GAPS

    @property
    def is_of_intervals(self) -> bool:
        return self.least_length != steps.BY_GAPS

    @property
    def has_script(self) -> bool:
        return any(step.script for step, _ in self.source.in_running_order())

    def resolve(self, searcher: Searcher, demand: Demand) -> Query:
        view, context = searcher.view, searcher.context
        source = self._with_scripts_run(self.source.expanded(view, context), searcher, demand)
        machine = _machine(source, self.field, view)
        machine.least_length = self.least_length
        if self.is_of_intervals or not demand.is_scored:
            machine.weight, machine.inverse_norms = demand.boost, _NO_LENGTH_EFFECT
        else:
            field = search_field(view, self.field, counts_of(view, self.field, searcher.statistics))
            machine.weight = demand.boost * (1 + field.k1) * self._idf_sum(source, searcher, field.doc_count)
            machine.inverse_norms = field.inverse_norms

        def keep_matches(candidates: Matches) -> Matches:
            docs, scores = candidates.docs, np.empty(len(candidates.docs), np.float32)
            count = score_spans(machine, view.rows, docs, scores, context.stop_flag)  # type: ignore[arg-type]
            context.raise_if_cancelled()
            return Matches(docs[:count].copy(), scores[:count].copy())

        return Precomputed(*searcher.collect(Bool(filter=[source.candidates(), *demand.within]), False, keep_matches))

    def cost(self, view: View) -> float:
        leaves = [step.leaf for step, _ in self.source.in_running_order()]
        return _POSITIONS_COST * view.row_count + sum(
            leaf.cost(view) for leaf in leaves if isinstance(leaf, TermPattern)
        )

    def weighed_terms(self, view: View, context: RequestContext) -> Iterable[Term]:
        return _terms_of(self.source.expanded(view, context))

    def explain_parts(
        self, searcher: Searcher, doc: int, explain: Callable[[Query], Explanation | None]
    ) -> Explanation:
        measure = (
            "saturation of the frequency of intervals" if self.is_of_intervals else "BM25 of the frequency of spans"
        )
        return Explanation(0, f"{measure} in [{self.field}], where looser ones count for less")

    def _with_scripts_run(self, source: Source, searcher: Searcher, demand: Demand) -> Source:
        """A script sees nothing of the document, so it runs once for each distinct span."""
        source = replace(source, parts=[self._with_scripts_run(part, searcher, demand) for part in source.parts])
        if source.script is None:
            return source
        from tamis.script.interval_tests import compile_test  # the language takes a moment to import

        view, context, found = searcher.view, searcher.context, set[Found]()
        accepts, machine = compile_test(source.script, context), _machine(source.parts[0], self.field, view)
        for docs, _ in searcher.batches(Bool(filter=[source.candidates(), *demand.within]), False):
            for start in range(0, len(docs), _DOCS_PER_LISTING):
                new = set(_distinct_spans(machine, view.rows, docs[start : start + _DOCS_PER_LISTING], context)) - found
                context.reserve(len(new) * _BYTES_PER_FOUND, "the intervals that a script judges")
                found |= new
        return replace(source, given=[span for span in sorted(found) if not context.must_stop() and accepts(*span)])

    @staticmethod
    def _idf_sum(source: Source, searcher: Searcher, doc_count: int) -> float:
        terms = {(term.field, term.term) for term in _terms_of(source)}
        doc_freqs = np.array([doc_freq_of(searcher.view, *term, searcher.statistics) for term in terms])
        doc_freqs = doc_freqs[doc_freqs > 0]
        return float(np.log1p((doc_count - doc_freqs + 0.5) / (doc_freqs + 0.5)).sum())


def spans_of_placed(source: Source, searcher: Searcher) -> list[Found]:
    """Those of a `placed` source, which reads no document."""
    one_row = SegmentRows.table([SegmentRows(count=1)])
    return _distinct_spans(_machine(source, "", searcher.view), one_row, np.zeros(1, np.int64), searcher.context)


def _machine(source: Source, field_name: str, view: View) -> Machine:
    fields, packed, terms, given = {field_name: 0}, [], [], list[Found]()
    for step, arity in source.in_running_order():
        term = step.leaf if isinstance(step.leaf, Term) else Term(field_name, b"")
        field = fields.setdefault(term.field, len(fields))
        bounds = (len(given), len(given) + len(step.given)) if step.given else (step.before, step.after)
        packed.append(_pack_step(step.kind, arity, step.is_negated, *bounds, field))
        terms.append(term.term)
        given += step.given
    table = SpanField.table([SpanField(view.field(name)) for name in fields])
    spans = np.array([(*span, 0) for span in given], Span.dtype)
    return Machine(np.frombuffer(b"".join(packed), Step.dtype), Strings.of(terms), table, spans)


def _distinct_spans(machine: Machine, rows: Array[SegmentRows], docs: I64, context: RequestContext) -> list[Found]:
    machine.is_listing, machine.listed_count = True, 0
    score_spans(machine, rows, docs, np.empty(len(docs), np.float32), context.stop_flag)  # type: ignore[arg-type]
    return list(np.unique(machine.listed[: machine.listed_count][["start", "end", "gaps"]]).tolist())


def _terms_of(source: Source) -> list[Term]:
    return [leaf for leaf in source.leaves() if isinstance(leaf, Term)]
