"""Tries a script out, by itself or on a document that is in no index."""

import time
from typing import Any, NamedTuple

import msgspec
import numpy as np

from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.hits.fields import WantedField, docvalue_fields
from tamis.mapping.mapping import Mapping
from tamis.mapping.runtime import RUNTIME_TYPES
from tamis.query.dsl import QueryScope, parse_query
from tamis.query.runtime_view import RuntimeView
from tamis.query.searcher import Searcher
from tamis.query.tree import MatchAll
from tamis.script import Script, contexts
from tamis.script.program import compile_script
from tamis.script.values import to_json, to_text
from tamis.view.loose import loose_view

_TRIED_FIELD = "_tried"
_RUNTIME_CONTEXTS = {f"{type_name}_field": type_name for type_name in RUNTIME_TYPES}


class Sample(NamedTuple):
    index_name: str
    mapping: Mapping
    source: bytes
    query: dict[str, Any] | None  # gives a score script its `_score`


def try_alone(script: Script, context: RequestContext) -> Any:
    program = compile_script(script.painless({}), contexts.TEST)
    return program.run(script.params, {}, context, lambda result: to_json(to_text(result)))


def try_on_document(script: Script, purpose: str, sample: Sample, context: RequestContext) -> Any:
    stored = loose_view(sample.mapping, sample.source)
    mapping = stored.mapping
    if purpose in _RUNTIME_CONTEXTS:
        definition = {"type": _RUNTIME_CONTEXTS[purpose], "script": msgspec.to_builtins(script)}
        view = RuntimeView(stored, mapping.with_runtime({_TRIED_FIELD: definition}), context, MatchAll())
        return docvalue_fields(view, [0], [WantedField(field=_TRIED_FIELD)])[0].get(_TRIED_FIELD, [])
    if purpose not in (contexts.FILTER.name, contexts.SCORE.name):
        known = [contexts.TEST.name, contexts.FILTER.name, contexts.SCORE.name, *_RUNTIME_CONTEXTS]
        raise IllegalArgumentError(f"unsupported script context name [{purpose}]; try one of [{', '.join(known)}]")
    searcher, scores = Searcher(RuntimeView(stored, mapping, context, MatchAll()), context), None
    if sample.query is not None:
        query = parse_query(sample.query, QueryScope(mapping, sample.index_name, time.time_ns() // 1_000_000))
        scores = searcher.collect(query, needs_scores=True).scores.sum(keepdims=True)  # zero if it does not match
    return searcher.script(script, contexts.context_named(purpose)).column(np.zeros(1, np.int64), scores).item()
