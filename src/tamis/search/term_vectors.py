"""A document's terms, field by field. They come from analysing its source again, so any text field has them."""

from base64 import b64encode
from collections import defaultdict
from typing import Annotated, Any

from msgspec import Meta

from tamis.analysis.analyzer import Analyzer
from tamis.analysis.tokens import Token
from tamis.mapping.fields import StringField
from tamis.mapping.source import read_value, texts_of
from tamis.query.dsl.options import Parameters
from tamis.query.explanation import shown
from tamis.query.relevance.similar import TermChoice, analyzer_for
from tamis.query.statistics import FieldStatistics
from tamis.segment.schema import TermsSpec
from tamis.view.term_counts import count_postings, count_terms
from tamis.view.view import View

Count = Annotated[int, Meta(ge=0)]


class TermFilter(Parameters):
    max_num_terms: Count = 25
    min_term_freq: Count = 0
    max_term_freq: Count | None = None
    min_doc_freq: Count = 0
    max_doc_freq: Count | None = None
    min_word_length: Count = 0
    max_word_length: Count = 0  # no limit


class VectorOptions(Parameters):
    fields: list[str] | str | None = None
    offsets: bool = True
    positions: bool = True
    payloads: bool = True
    term_statistics: bool = False
    field_statistics: bool = True
    per_field_analyzer: dict[str, str] | None = None
    filter: TermFilter | None = None


def term_vectors(view: View, source: bytes, options: VectorOptions, is_indexed: bool) -> dict[str, Any]:
    """With no `fields`, an indexed document shows those that are mapped with `term_vector`, as in Elasticsearch."""
    mapping, document = view.mapping, read_value(source)
    patterns = options.fields.split(",") if isinstance(options.fields, str) else options.fields
    vectors = {}
    for field in (field for pattern in patterns or ["*"] for field in mapping.matching(pattern)):
        is_shown = patterns or not is_indexed or getattr(field, "term_vector", "no") != "no"
        if isinstance(field, StringField) and isinstance(field.spec, TermsSpec) and is_shown:
            analyzer = analyzer_for(field, options.per_field_analyzer, mapping)
            if tokens := _by_term(list(texts_of(mapping.source, field, document)), analyzer, field.spec.position_gap):
                vectors[field.name] = _vector(view, field.name, tokens, options)
    return vectors


def _by_term(texts: list[str], analyzer: Analyzer, position_gap: int) -> dict[str, list[Token]]:
    tokens: defaultdict[str, list[Token]] = defaultdict(list)
    for token in analyzer.tokens_of_values(texts, position_gap):
        tokens[token.term].append(token)
    return tokens


def _vector(view: View, field: str, tokens: dict[str, list[Token]], options: VectorOptions) -> dict[str, Any]:
    terms: dict[str, dict[str, Any]] = {
        term: {"term_freq": len(tokens[term])} for term in sorted(tokens, key=str.encode)
    }
    if limits := options.filter:
        choice = TermChoice(
            limits.max_num_terms,
            limits.min_term_freq,
            limits.min_doc_freq,
            limits.max_doc_freq,
            limits.min_word_length,
            limits.max_word_length,
        )
        frequencies = {
            (field, term): len(found)
            for term, found in tokens.items()
            if len(found) <= (limits.max_term_freq or len(found))
        }
        scores = {term: shown(score) for score, _, term in choice.best(view, frequencies)}
        terms = {term: described | {"score": scores[term]} for term, described in terms.items() if term in scores}
    if options.term_statistics:
        for described, counts in zip(terms.values(), count_terms(view, field, list(terms)), strict=True):
            if counts.doc_freq:
                described |= {"doc_freq": counts.doc_freq, "ttf": counts.occurrences}
    for term, described in terms.items() if options.positions or options.offsets else ():
        described["tokens"] = [
            ({"position": token.position} if options.positions else {})
            | ({"start_offset": token.start_offset, "end_offset": token.end_offset} if options.offsets else {})
            | ({"payload": b64encode(token.payload).decode()} if options.payloads and token.payload else {})
            for token in tokens[term]
        ]
    if not options.field_statistics:
        return {"terms": terms}
    totals = FieldStatistics.of(view, field)
    statistics = {
        "sum_doc_freq": count_postings(view, field),
        "doc_count": totals.doc_count,
        "sum_ttf": totals.total_frequency,
    }
    return {"field_statistics": statistics, "terms": terms}
