"""The span queries."""

from typing import Any

from tamis.errors import IllegalArgumentError, ParsingError
from tamis.query.dsl import leaves
from tamis.query.dsl.expansion import Count
from tamis.query.dsl.options import Options, Scalar, only_field, read_field_options, read_options
from tamis.query.dsl.reader import QueryReader
from tamis.query.multi_term import Between, TermPattern
from tamis.query.spans import steps
from tamis.query.spans.query import Source, SpanQuery
from tamis.query.tree import Exists, Query, Term, TermRange

GAP = "span_gap"
PATTERN_QUERIES = ("fuzzy", "prefix", "range", "regexp", "wildcard")


class SpanTermOptions(Options):
    value: Scalar


class MultiOptions(Options):
    match: dict[str, Any]


class OrOptions(Options):
    clauses: list[dict[str, Any]]


class NearOptions(OrOptions):
    slop: Count | None = None
    in_order: bool = True


class FirstOptions(MultiOptions):
    end: Count


class NotOptions(Options):
    include: dict[str, Any]
    exclude: dict[str, Any]
    pre: int | None = None
    post: int | None = None
    dist: int | None = None


class ContainOptions(Options):
    big: dict[str, Any]
    little: dict[str, Any]


class MaskOptions(Options):
    query: dict[str, Any]
    field: str


class GapOptions(Options):
    width: Count


def build_span_term(body: dict[str, Any], reader: QueryReader) -> Query:
    name, options = read_field_options("span_term", body, SpanTermOptions, shorthand="value", alias="term")
    field = reader.scope.mapping.field(name)
    if field is None:
        return SpanQuery(name, Source.union([]), boost=options.boost)
    term = Term(field.name, leaves.with_positions(field, "span_term").term(options.value))
    return SpanQuery(field.name, Source.of(term), boost=options.boost)


def build_span_multi(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("span_multi", body, MultiOptions)
    query, [(kind, parameters)] = reader.read(options.match), options.match.items()
    if kind not in PATTERN_QUERIES:
        raise ParsingError("[span_multi] [match] must be of type multi term query")
    name = only_field(kind, parameters)[0]
    if field := reader.scope.mapping.field(name):
        name = leaves.with_positions(field, "span_multi").name
    if isinstance(query, TermRange):
        query = Between(query.low, query.high, field=name)
    elif isinstance(query, Exists):
        query = Between(b"", None, field=name)
    return SpanQuery(
        name, Source.of(query) if isinstance(query, TermPattern) else Source.union([]), boost=options.boost
    )


def build_span_or(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("span_or", body, OrOptions)
    field, parts = _read_clauses("span_or", options.clauses, reader)
    return SpanQuery(field, Source.union(parts), boost=options.boost)


def build_span_near(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("span_near", body, NearOptions)
    field, parts = _read_clauses("span_near", [clause for clause in options.clauses if GAP not in clause], reader)
    if len(parts) < len(options.clauses) and not options.in_order:
        raise IllegalArgumentError("Gaps can only be added to ordered near queries")
    earlier_count = 0
    for clause in options.clauses:
        if GAP not in clause:
            earlier_count += 1
        elif earlier_count:
            parts[earlier_count - 1] = parts[earlier_count - 1].then(steps.EXTEND, after=_gap_width(clause))
        else:  # the gap has to fit before the first span
            start = parts[0].then(steps.ENDS_BY, after=_gap_width(clause))
            parts[0] = Source(steps.WITHIN, [parts[0], start], is_negated=True).then(steps.EXTEND, _gap_width(clause))
    source = Source(steps.CHAIN if options.in_order else steps.WINDOW, parts).then(steps.MAX_GAPS, 0, options.slop or 0)
    if len(parts) == 1:
        source = parts[0]
    elif not options.in_order:
        source = source.then(steps.ALL_GAPS)
    return SpanQuery(field, source, boost=options.boost)


def build_span_first(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("span_first", body, FirstOptions)
    field, [source] = _read_clauses("span_first", [options.match], reader)
    return SpanQuery(field, source.then(steps.ENDS_BY, after=options.end), boost=options.boost)


def build_span_not(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("span_not", body, NotOptions)
    if options.dist is not None and (options.pre, options.post) != (None, None):
        raise ParsingError("[span_not] can either use [dist] or [pre] & [post] (or none)")
    before, after = (min(max(side or options.dist or 0, 0), 1 << 31) for side in (options.pre, options.post))
    field, parts = _read_clauses("span_not", [options.include, options.exclude], reader)
    return SpanQuery(field, Source(steps.OVERLAPPING, parts, before, after, is_negated=True), boost=options.boost)


def build_span_containing(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("span_containing", body, ContainOptions)
    field, parts = _read_clauses("span_containing", [options.big, options.little], reader)
    return SpanQuery(field, Source(steps.CONTAINING, parts), boost=options.boost)


def build_span_within(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("span_within", body, ContainOptions)
    field, parts = _read_clauses("span_within", [options.little, options.big], reader)
    return SpanQuery(field, Source(steps.WITHIN, parts), boost=options.boost)


def build_span_field_masking(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("span_field_masking", body, MaskOptions)
    _, [source] = _read_clauses("span_field_masking", [options.query], reader)
    field = reader.scope.mapping.field(options.field)
    return SpanQuery(field.name if field else options.field, source, boost=options.boost)


def _read_clauses(parent: str, clauses: list[dict[str, Any]], reader: QueryReader) -> tuple[str, list[Source]]:
    """Their one field, and their sources."""
    if not clauses:
        raise ParsingError(f"[{parent}] must include [clauses]")
    fields, sources = set(), []
    for clause in clauses:
        query = reader.read(clause)
        if not (isinstance(query, SpanQuery) and "span" in next(iter(clause))):
            raise ParsingError(f"[{parent}] clauses must be of type span query")
        if query.boost != 1:
            raise ParsingError(f"[{parent}] as a nested span clause can't have non-default boost value [{query.boost}]")
        fields.add(query.field)
        sources.append(query.source)
    if len(fields) > 1:
        raise IllegalArgumentError(f"[{parent}] clauses must have same field, not [{', '.join(sorted(fields))}]")
    return fields.pop(), sources


def _gap_width(clause: dict[str, Any]) -> int:
    if not isinstance(clause[GAP], dict):
        raise ParsingError("[span_gap] takes a field and a width")
    return read_field_options(GAP, clause[GAP], GapOptions, shorthand="width")[1].width
