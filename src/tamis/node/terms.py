"""Reads the terms of one document, or the first terms of a field."""

import asyncio
from typing import Any

import msgspec

from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.mapping.fields import StringField
from tamis.node import dispatch, reading
from tamis.node.names import Selection
from tamis.node.node import Node
from tamis.node.preference import Preference
from tamis.node.search_targets import choose_shards
from tamis.node.shard_calls import shard_action
from tamis.query import automata
from tamis.search.term_vectors import VectorOptions, term_vectors
from tamis.shard.shard import Shard


class _VectorsQuestion(msgspec.Struct):
    source: bytes
    options: VectorOptions
    is_indexed: bool


class TermsQuestion(msgspec.Struct):
    field: str
    prefix: str
    ignore_case: bool
    after: str | None
    size: int


async def get_vectors(
    node: Node,
    context: RequestContext,
    lookup: reading.Lookup,
    source: bytes | None,
    options: VectorOptions,
    freshness: reading.Freshness,
) -> tuple[int, dict[str, Any] | None]:
    """The version and term vectors of a stored document, or of the `source` given. Statistics are its shard's."""
    index, routing = node.names.for_reading(lookup.index, lookup.routing)
    version, is_indexed = 0, source is None
    if source is None:
        found = await reading.get(node, context, lookup, freshness)
        if found is None:
            return 0, None
        version, source = found.version, found.source or msgspec.json.encode({})
    route = dispatch.route_to(Preference(node, freshness.preference).order)
    [number] = index.locate([lookup.id], [routing])
    _, vectors = await dispatch.ask(
        node, context, route, index, number, _read_vectors, _VectorsQuestion(source, options, is_indexed)
    )
    return version, vectors


async def list_terms(
    node: Node, context: RequestContext, indices: Selection, question: TermsQuestion, timeout: float
) -> tuple[list[str], bool]:
    """The terms, and whether the time sufficed. Those of deleted documents stay until a merge drops them."""
    route, timer = dispatch.route_to(Preference(node, "").order), context.stop_after(timeout)
    asked = [
        dispatch.ask(node, context, route, *target, _read_terms, question)
        for target in choose_shards(indices, (), None)
    ]
    try:
        found = {term for _, terms in await asyncio.gather(*asked) for term in terms}
    finally:
        if timer is not None:
            timer.cancel()
    return [term.decode() for term in sorted(found)[: question.size]], not context.expired


@shard_action()
async def _read_vectors(
    node: Node, shard: Shard, question: _VectorsQuestion, context: RequestContext
) -> dict[str, Any]:
    context.reserve(len(question.source) * 100, "a document's term vectors")
    return await node.pools.search.run(term_vectors, shard.view, question.source, question.options, question.is_indexed)


@shard_action()
async def _read_terms(node: Node, shard: Shard, question: TermsQuestion, context: RequestContext) -> list[bytes]:
    await node.maintenance.before_search(shard)
    view = shard.view
    field = view.mapping.field(question.field)
    if field is None:
        return []
    if not isinstance(field, StringField):
        raise IllegalArgumentError(f"field [{field.name}] of type [{field.type}] has no terms to list")
    automaton = automata.wildcard(automata.literally(question.prefix) + "*", question.ignore_case)
    low = b"" if question.after is None else question.after.encode() + b"\0"
    matches = await node.pools.search.run(
        automata.matching_terms, view, field.name, automaton, context, low, None, question.size
    )
    return [match.term for match in matches]
