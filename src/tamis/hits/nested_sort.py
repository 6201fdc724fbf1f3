"""The `nested` option of a sort: which of a document's nested objects give it its values."""

import time
from typing import Annotated, Any

import msgspec
import numpy as np

from tamis.errors import QueryShardError
from tamis.mapping.mapping import Mapping
from tamis.native import I64
from tamis.query.dsl import QueryScope, parse_query
from tamis.query.dsl.options import Parameters, read_options
from tamis.query.joins import level_inside
from tamis.query.searcher import Searcher
from tamis.query.tree import Bool, Exists, Query
from tamis.view.blocks import Groups
from tamis.view.columns import ColumnValues


class _Options(Parameters):
    path: str
    filter: dict[str, Any] | None = None
    max_children: Annotated[int, msgspec.Meta(ge=1)] | None = None
    nested: "_Options | None" = None


class Nesting:
    def __init__(self, definition: bytes, mapping: Mapping, index_name: str) -> None:
        self._index_name = index_name
        self._steps = [read_options("nested", msgspec.json.decode(definition), _Options)]
        while inner := self._steps[-1].nested:
            self._steps.append(inner)
        for step in self._steps:
            if not mapping.tree.is_nested(step.path):
                raise QueryShardError(f"[nested] failed to find nested object under path [{step.path}]")
        if any(step.max_children for step in self._steps[1:]):
            raise QueryShardError("max_children is only supported on top level of nested sort")

    def objects(self, searcher: Searcher, docs: I64, *conditions: Query) -> tuple[Searcher, Groups]:
        """Of each doc, with a searcher for their level. Only those that meet the conditions count."""
        groups = Groups(np.arange(len(docs) + 1), docs)
        for step in self._steps:
            level = searcher.on(level_inside(searcher.view, step.path))
            inside = searcher.view.objects_inside(groups.docs, step.path)
            searcher, groups = level, Groups(inside.starts[groups.starts], inside.docs)
            if step.filter is not None:
                scope = QueryScope(searcher.view.mapping, self._index_name, time.time_ns() // 1_000_000)
                groups = groups.only(searcher.kept(parse_query(step.filter, scope), groups.docs))
        if limit := self._steps[0].max_children:
            if conditions:
                groups = groups.only(searcher.kept(Bool(filter=conditions), groups.docs))
            groups = groups.only(
                np.arange(len(groups.docs)) - groups.starts[:-1].repeat(np.diff(groups.starts)) < limit
            )
        return searcher, groups

    def column(self, searcher: Searcher, name: str, docs: I64) -> ColumnValues:
        """As if each doc had the values of its objects, though not in order."""
        _, groups = self.objects(searcher, docs, Exists(name))
        column = searcher.view.column(name, groups.docs)
        return ColumnValues(column.starts[groups.starts], column.values, is_single=False)
