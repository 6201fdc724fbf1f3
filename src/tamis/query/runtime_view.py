"""A view whose runtime fields look like ordinary columns, so that every query and sort works on them.

A field is worked out when it is first read, and only for the documents that the query's other clauses let through.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.mapping.mapping import Mapping
from tamis.native import I64, Array, Strings
from tamis.query import tree
from tamis.query.searcher import Searcher, exactly
from tamis.segment.builder import field_in_memory
from tamis.segment.field import Field
from tamis.segment.file import FieldEntry
from tamis.segment.gather import FieldValues
from tamis.view.arrays import sorted_distinct
from tamis.view.view import View

MAX_CHAIN = 5  # of runtime fields that read each other


class RuntimeView(View):
    """For one request. Nothing that is derived from it may be kept for another."""

    def __init__(self, view: View, mapping: Mapping, context: RequestContext, query: tree.Query) -> None:
        """Only matches of the query need their values."""
        segments = [copy(segment) for segment in view.segments]
        for segment in segments:
            segment.field_entries = segment.field_entries | dict.fromkeys(mapping.runtime, FieldEntry({}))
        super().__init__(segments, view.deletions, mapping, view.graphs)
        self.path = view.path
        self._stored_view = view
        self._context = context
        self._query = query
        self._chain: list[str] = []

    def field(self, name: str) -> Array[Field]:
        if name not in self.mapping.runtime:
            return self._stored_view.field(name)
        if name not in self._fields:
            if name in self._chain or len(self._chain) == MAX_CHAIN:
                problem = "Cyclic dependency" if name in self._chain else "Too long a chain"
                chain = " -> ".join([*self._chain, name])
                raise IllegalArgumentError(f"{problem} detected while resolving runtime fields: {chain}")
            self._chain.append(name)
            try:
                self._fields[name] = Field.table(list(self._work_out(name)))
            finally:
                self._chain.pop()
        return self._fields[name]

    def derived_for(self, name: str) -> dict[Any, Any]:
        return self.derived if name in self.mapping.runtime else self._stored_view.derived

    def narrowed(self, docs: Sequence[int] | I64) -> "RuntimeView":
        """For reading the values of a few docs."""
        query = exactly(sorted_distinct(np.array(docs, np.int64)))
        return RuntimeView(self._stored_view, self.mapping, self._context.for_fetching(), query)

    @cached_property
    def _candidates(self) -> I64:
        # A deferred query, such as a join, may look at documents that do not match.
        narrowing = [] if tree.has_deferred(self._query) else list(self._required_clauses(self._query))
        query = tree.Bool(filter=narrowing) if narrowing else tree.MatchAll()
        return Searcher(self._stored_view, self._context).collect(query, needs_scores=False).docs

    def _required_clauses(self, query: tree.Query) -> Iterator[tree.Query]:
        """Those that every match fulfils, and that need no runtime field."""
        if not self._reads_runtime_field(query):
            yield query
        elif isinstance(query, tree.ConstantScore):
            yield from self._required_clauses(query.query)
        elif isinstance(query, tree.Bool):
            for clause in (*query.must, *query.filter):
                yield from self._required_clauses(clause)
            if excluded := [clause for clause in query.must_not if not self._reads_runtime_field(clause)]:
                yield tree.Bool(filter=[tree.MatchAll()], must_not=excluded)

    def _reads_runtime_field(self, query: tree.Query) -> bool:
        is_on_one = getattr(query, "field", None) in self.mapping.runtime
        return is_on_one or any(map(self._reads_runtime_field, tree.children(query)))

    def _work_out(self, name: str) -> Iterator[Field]:
        """The field in each segment."""
        from tamis.query.runtime_values import runtime_values  # the language takes a moment to import

        runtime = self.mapping.runtime[name]
        spec, candidates = runtime.field.spec, self._candidates
        assert spec is not None
        for base, segment in zip(self.bases, self.segments, strict=True):
            start, end = candidates.searchsorted([base, base + segment.row_count])
            docs, values = runtime_values(runtime, self, candidates[start:end], self._context)
            encoded = Strings.of(values.tolist()) if values.dtype == object else values
            rows = (docs - base).astype(np.int32)
            yield field_in_memory(FieldValues(spec, rows, encoded), segment.row_count) if len(rows) else Field()
