"""`more_like_this`. By the time that a shard reads it, each document that it names by id has its `doc` filled in."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields import StringField
from tamis.mapping.mapping import Mapping
from tamis.mapping.source import read_value, texts_of
from tamis.query.dsl.expansion import Count, Expansions
from tamis.query.dsl.fields import resolve_fields
from tamis.query.dsl.options import Boost, Options, Parameters, read_options
from tamis.query.dsl.reader import QueryReader
from tamis.query.relevance.similar import MoreLikeThis, TermChoice, analyzer_for
from tamis.query.tree import Bool, MatchNone, Query, TermSet
from tamis.segment.schema import ID


class Example(Parameters, rename={"index": "_index", "id": "_id"}):
    index: str | None = None
    id: str | int | None = None
    routing: str | None = None
    doc: dict[str, Any] | None = None
    fields: list[str] | None = None
    per_field_analyzer: dict[str, str] | None = None


Examples = str | Example | list[str | Example]


class MoreLikeThisOptions(Options):
    like: Examples
    unlike: Examples | None = None
    fields: list[str] | None = None
    max_query_terms: Expansions = 25
    min_term_freq: Count = 2
    min_doc_freq: Count = 5
    max_doc_freq: Count | None = None
    min_word_length: Count = 0
    max_word_length: Count = 0
    stop_words: tuple[str, ...] = ()
    analyzer: str | None = None
    minimum_should_match: str | int = "30%"
    boost_terms: Boost = 0
    include: bool = False
    fail_on_unsupported_field: bool = True


def build_more_like_this(body: dict[str, Any], reader: QueryReader) -> Query:
    options, mapping = read_options("more_like_this", body, MoreLikeThisOptions), reader.scope.mapping
    reader.count_clauses(options.max_query_terms)
    liked, unliked = _listed(options.like), _listed(options.unlike)
    if not liked:
        raise IllegalArgumentError("more_like_this requires 'like' to be specified")
    unwanted = {term for example in unliked for term in _terms(example, options, mapping)}
    choice = TermChoice(
        options.max_query_terms,
        options.min_term_freq,
        options.min_doc_freq,
        options.max_doc_freq,
        options.min_word_length,
        options.max_word_length,
    )
    parts: list[Query] = []
    for are_texts in (False, True):
        examples = [example for example in liked if isinstance(example, str) == are_texts]
        terms = (term for example in examples for term in _terms(example, options, mapping))
        if kept := Counter(term for term in terms if term not in unwanted and term[1] not in options.stop_words):
            parts.append(MoreLikeThis(kept, are_texts, choice, str(options.minimum_should_match), options.boost_terms))
    ids = [str(each.id).encode() for each in liked if isinstance(each, Example) and each.id is not None]
    excluded = [TermSet(ID, ids)] if ids and not options.include else []
    return Bool(should=parts, must_not=excluded, minimum_should_match=1, boost=options.boost) if parts else MatchNone()


def _listed(examples: Examples | None) -> list[str | Example]:
    return examples if isinstance(examples, list) else [] if examples is None else [examples]


def _terms(example: str | Example, options: MoreLikeThisOptions, mapping: Mapping) -> Iterator[tuple[str, str]]:
    """With their fields."""
    if isinstance(example, str):
        fields = _fields(options.fields, options, mapping)
        first = fields[0].search_analyzer if options.fields and fields else None
        analyzer = mapping.analysis.analyzer(options.analyzer) if options.analyzer else first
        terms = [token.term for token in (analyzer or mapping.analysis.default_search).tokens(example)]
        yield from ((field.name, term) for field in fields for term in terms)
        return
    if example.doc is None:
        raise IllegalArgumentError("a document in [like] or [unlike] needs an [_id] or a [doc]")
    document = read_value(msgspec.json.encode(example.doc))
    is_artificial = example.id is None  # Elasticsearch then reads all of its fields, whatever the query's are
    for field in _fields(example.fields or (None if is_artificial else options.fields), options, mapping):
        analyzer = analyzer_for(field, example.per_field_analyzer, mapping)
        for text in texts_of(mapping.source, field, document):
            yield from ((field.name, token.term) for token in analyzer.tokens(text))


def _fields(names: list[str] | None, options: MoreLikeThisOptions, mapping: Mapping) -> list[StringField]:
    if names == []:
        raise IllegalArgumentError("more_like_this requires 'fields' to be non-empty")
    fields = [field for field, _ in resolve_fields(names or mapping.settings.default_field, mapping)]
    unsupported = [field.name for field in fields if not isinstance(field, StringField)]
    if names and unsupported and options.fail_on_unsupported_field:
        raise IllegalArgumentError(f"more_like_this only supports text/keyword fields: [{unsupported[0]}]")
    return [field for field in fields if isinstance(field, StringField)]
