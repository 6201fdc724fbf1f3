"""The tree of a span or interval query, and how it is run on the documents that hold its terms."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from tamis.context import RequestContext
from tamis.native import Strings
from tamis.query.explanation import Explanation
from tamis.query.matches import Matches
from tamis.query.multi_term import TermPattern
from tamis.query.searcher import Searcher
from tamis.query.spans import steps
from tamis.query.spans.steps import Machine, SpanField, Step, score_spans
from tamis.query.statistics import counts_of, doc_freq_of, search_field
from tamis.query.tree import Bool, Deferred, Demand, Precomputed, Query, Term
from tamis.segment.norms import LENGTH_OF_NORM
from tamis.view.view import View

_POSITIONS_COST = 50  # in nanoseconds, for each row of the view
_NO_LENGTH_EFFECT = np.ones_like(LENGTH_OF_NORM)
_pack_step = Step.packer().pack


class Source(Struct, frozen=True):
    """Where spans come from: a step of the machine, and the sources of its runs."""

    kind: int
    parts: Sequence["Source"] = ()
    before: int = 0
    after: int = 0
    is_negated: bool = False
    leaf: Term | TermPattern | None = None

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
            field, matches = self.leaf.field, self.leaf.best_terms(view, context)
            return Source.union([Source.of(Term(field, match.term)) for match in matches])
        return replace(self, parts=[part.expanded(view, context) for part in self.parts])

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

    def resolve(self, searcher: Searcher, demand: Demand) -> Query:
        view, context = searcher.view, searcher.context
        source = self.source.expanded(view, context)
        machine = self._machine(source, view)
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

    def weighed_terms(self, view: View) -> Iterable[Term]:
        return _terms_of(self.source.expanded(view, RequestContext()))

    def explain_parts(
        self, searcher: Searcher, doc: int, explain: Callable[[Query], Explanation | None]
    ) -> Explanation:
        measure = (
            "saturation of the frequency of intervals" if self.is_of_intervals else "BM25 of the frequency of spans"
        )
        return Explanation(0, f"{measure} in [{self.field}], where looser ones count for less")

    def _machine(self, source: Source, view: View) -> Machine:
        fields, packed, terms = {self.field: 0}, [], []
        for step, arity in source.in_running_order():
            term = step.leaf if isinstance(step.leaf, Term) else Term(self.field, b"")
            field = fields.setdefault(term.field, len(fields))
            packed.append(_pack_step(step.kind, arity, step.is_negated, step.before, step.after, field))
            terms.append(term.term)
        table = SpanField.table([SpanField(view.field(name)) for name in fields])
        return Machine(
            np.frombuffer(b"".join(packed), Step.dtype), Strings.of(terms), table, least_length=self.least_length
        )

    @staticmethod
    def _idf_sum(source: Source, searcher: Searcher, doc_count: int) -> float:
        terms = {(term.field, term.term) for term in _terms_of(source)}
        doc_freqs = np.array([doc_freq_of(searcher.view, *term, searcher.statistics) for term in terms])
        doc_freqs = doc_freqs[doc_freqs > 0]
        return float(np.log1p((doc_count - doc_freqs + 0.5) / (doc_freqs + 0.5)).sum())


def _terms_of(source: Source) -> list[Term]:
    return [leaf for leaf in source.leaves() if isinstance(leaf, Term)]
