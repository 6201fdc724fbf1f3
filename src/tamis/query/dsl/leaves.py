"""The leaf of the tree that asks one field for a value, a range or a pattern, whatever the field's type."""

import re
from collections.abc import Callable, Sequence
from typing import cast

from tamis import wildcards
from tamis.errors import IllegalArgumentError, QueryShardError
from tamis.mapping.fields import (
    BooleanField,
    Bounds,
    DenseVectorField,
    FieldType,
    GeoPointField,
    GeoShapeField,
    IpField,
    NumbersField,
    StringField,
    TermsField,
    TextField,
)
from tamis.mapping.fields.boolean import FALSE, TRUE
from tamis.mapping.fields.completion import CompletionField
from tamis.mapping.fields.features import RankFeaturesField
from tamis.mapping.fields.ip import network_range
from tamis.mapping.fields.keywords import FlattenedKey
from tamis.mapping.fields.metadata import INDEX, SOURCE
from tamis.mapping.fields.ranges import RangeField
from tamis.mapping.parameters import show
from tamis.query.automata import DEFAULT_STATE_LIMIT, literally
from tamis.query.automata.regexp_syntax import Syntax, parse_regexp
from tamis.query.dsl.expansion import FuzzyRule
from tamis.query.dsl.options import Scalar, boosted
from tamis.query.dsl.reader import QueryReader, QueryScope, check_length
from tamis.query.joins import ByDocument
from tamis.query.multi_term import BEYOND_UTF8, Between, Regexp, Rewrite, TermPattern, Wildcard
from tamis.query.ranges import ranges_that
from tamis.query.relevance.rank_feature import RankFeature
from tamis.query.tree import (
    Accelerated,
    Bool,
    ConstantScore,
    Exists,
    MatchAll,
    MatchNone,
    NumberRange,
    NumberSet,
    Query,
    Term,
    TermRange,
    TermSet,
)
from tamis.segment.schema import ID, PRIMARY_TERM, SEQ_NO, VERSION

_REGEXP_PART = re.compile(r"(\\[DSW]|\\\\?)|[^\\]+")  # a normalizer must not turn `\D` into `\d`
ON_EVERY_DOCUMENT = (ID, INDEX, SEQ_NO, PRIMARY_TERM, VERSION)
PATTERN_PART = re.compile(r"([*?]+|\\.?)|([^*?\\]+)", re.DOTALL)


def is_searchable(field: FieldType) -> bool:
    return field.searchable and not isinstance(field, DenseVectorField | GeoPointField | GeoShapeField)


def searchable(field: FieldType) -> TermsField | NumbersField:
    if is_searchable(field) and isinstance(searched := field.searched, TermsField | NumbersField):
        return searched
    if field.type in ("geo_point", "geo_shape", "binary", "dense_vector", "rank_feature", "rank_features"):
        raise QueryShardError(f"Field [{field.name}] of type [{field.type}] does not support this kind of query")
    raise IllegalArgumentError(f"Cannot search on field [{field.name}] since it is not indexed nor has doc values.")


def equals(field: FieldType, value: Scalar, scope: QueryScope) -> Query:
    return boosted(_equals(field, value, scope), field.boost)


def _equals(field: FieldType, value: Scalar, scope: QueryScope) -> Query:
    if isinstance(field, RangeField):
        return between(field, Bounds(value, value, now=scope.now_millis))
    if isinstance(field, RankFeaturesField):
        return RankFeature(field.name, field.code_of(show(value)), "linear")
    if isinstance(field, CompletionField):
        return TermRange(field.name, *field.terms_of(show(value)))
    field = searchable(field)
    if isinstance(field, NumbersField):
        return _number_range(field, *field.equal_range(value, scope.now_millis))
    if field.name == INDEX:
        return _all_if(wildcards.matches(show(value), scope.read_index_name()))
    if isinstance(field, IpField) and "/" in show(value):
        return TermRange(field.name, *network_range(show(value)))
    return _at_any_level(field, _one_term(field, field.term(value)), scope)


def equals_any(field: FieldType, values: Sequence[Scalar], reader: QueryReader) -> Query:
    """A value that stands for a range, such as a day or a network, takes a clause of its own."""
    if isinstance(field, RangeField | CompletionField):
        reader.count_clauses(len(values))
        return _union([_equals(field, value, reader.scope) for value in values])
    field, scope = searchable(field), reader.scope
    if isinstance(field, NumbersField):
        ranges = {field.equal_range(value, scope.now_millis) for value in values}
        numbers = sorted(low for low, high in ranges if low == high)
        wider = [NumberRange(field.name, low, high) for low, high in ranges if low < high]
        reader.count_clauses(len(wider))
        return _union([NumberSet(field.name, numbers), *wider] if numbers else wider)
    if field.name == INDEX:
        return _all_if(any(wildcards.matches(show(value), scope.read_index_name()) for value in values))
    if isinstance(field, BooleanField):
        return _truth_values(field, {field.term(value) for value in values})
    networks = {value for value in values if "/" in show(value)} if isinstance(field, IpField) else set()
    reader.count_clauses(len(networks))
    terms = field.sorted_terms([value for value in values if value not in networks] if networks else values)
    listed = _at_any_level(field, TermSet(field.name, terms), scope)
    return _union([listed, *(_equals(field, network, scope) for network in networks)])


def between(field: FieldType, bounds: Bounds) -> Query:
    if isinstance(field, RangeField) and field.searchable:
        first, last = field.searched_range(bounds)
        return ranges_that(field, bounds.relation, first, last) if first <= last else MatchNone()
    field = searchable(field)
    if isinstance(field, NumbersField):
        return _number_range(field, *field.number_range(bounds))
    if field.name in (ID, INDEX):
        raise IllegalArgumentError(f"Field [{field.name}] of type [{field.name}] does not support range queries")
    low, high = field.term_range(bounds)
    if isinstance(field, BooleanField):
        return _truth_values(field, {term for term in (FALSE, TRUE) if low <= term < (high or BEYOND_UTF8)})
    return TermRange(field.name, low, high) if high is None or low < high else MatchNone()


def equals_in_any_case(field: FieldType, value: Scalar, scope: QueryScope) -> Query:
    if field.name == INDEX:
        return equals(field, show(value).lower(), scope)
    check_length(show(value))
    term = _string_field(field, "case insensitive").term(value)
    return matching(field, Wildcard(literally(term.decode()), case_insensitive=True, field=field.name))


def starts_with(
    field: FieldType, prefix: Scalar, scope: QueryScope, case_insensitive: bool = False, rewrite: Rewrite | None = None
) -> Query:
    term = _string_field(field, "prefix").term(short_enough("prefix", prefix, scope))
    if field.name == INDEX:
        return _all_if(scope.read_index_name().encode().startswith(term.lower() if case_insensitive else term))
    query, is_plain = TermRange(field.name, term, term + BEYOND_UTF8), not (case_insensitive or rewrite)
    if is_plain and isinstance(field, TextField) and field.prefix_field and len(term.decode()) in field.prefix_lengths:
        by_prefix = ConstantScore(Term(field.prefix_field.name, term))
        return Accelerated(query, by_prefix) if field.index_prefixes else by_prefix  # the latter spans words
    _check_expensive(field, "prefix", scope)
    if case_insensitive:
        return matching(field, Wildcard(literally(term.decode()) + "*", True, field=field.name, rewrite=rewrite))
    if rewrite is not None:
        return matching(field, Between(term, term + BEYOND_UTF8, field=field.name, rewrite=rewrite))
    return query


def fits(
    field: FieldType, pattern: Scalar, scope: QueryScope, case_insensitive: bool = False, rewrite: Rewrite | None = None
) -> Query:
    strings = _string_field(field, "wildcard")
    text = short_enough("wildcard", pattern, scope)
    if field.name == INDEX:
        return equals(field, text.lower() if case_insensitive else text, scope)
    _check_expensive(field, "wildcard", scope)
    text = normalized_pattern(text, lambda part: strings.term(part).decode())
    return matching(field, Wildcard(text, case_insensitive, field=field.name, rewrite=rewrite))


def fits_regexp(
    field: FieldType,
    pattern: Scalar,
    scope: QueryScope,
    syntax: Syntax = Syntax.ALL,
    case_insensitive: bool = False,
    state_limit: int = DEFAULT_STATE_LIMIT,
    rewrite: Rewrite | None = None,
) -> Query:
    strings = _string_field(field, "regexp")
    _check_expensive(field, "regexp", scope)
    text = _REGEXP_PART.sub(
        lambda part: part[1] or strings.term(part[0]).decode(), short_enough("regex", pattern, scope)
    )
    parse_regexp(text, syntax, case_insensitive)  # so that a mistake in it is found before any search
    return matching(field, Regexp(text, syntax, case_insensitive, state_limit, field=field.name, rewrite=rewrite))


def resembles(field: FieldType, value: Scalar, rule: FuzzyRule, scope: QueryScope) -> Query:
    term = _string_field(field, "fuzzy").term(short_enough("fuzzy", value, scope))
    _check_expensive(field, "fuzzy", scope)
    return matching(field, rule.pattern(field.name, term.decode()))


def matching(field: FieldType, pattern: TermPattern) -> Query:
    """Only terms that have postings can be scored."""
    if field.name == INDEX:
        raise QueryShardError(f"Field [{INDEX}] does not support fuzzy or regexp queries")
    if not (field.index and field.is_scored):
        pattern.rewrite = None
    return pattern


def has_positions(field: FieldType) -> bool:
    return isinstance(field, TextField) and field.index and field.has_positions


def with_positions(field: FieldType, query_name: str) -> TextField:
    if not (isinstance(field, TextField) and has_positions(field)):
        raise IllegalArgumentError(
            f"Can only use {query_name} queries on text fields with positions - not on [{field.name}] which is of "
            f"type [{field.type}]"
        )
    return field


def normalized_pattern(pattern: str, normalize: Callable[[str], str]) -> str:
    """Normalises the text between the pattern's wildcards and escapes."""
    return PATTERN_PART.sub(lambda part: part[1] or literally(normalize(part[2])), pattern)


def exists_under(pattern: str, reader: QueryReader) -> Query:
    """`pattern` names a field, an object, or several fields by `*`."""
    if pattern == SOURCE:
        raise QueryShardError("The _source field is not searchable")
    mapping = reader.scope.mapping
    fields = mapping.matching(pattern) or mapping.fields_under(pattern)
    reader.count_clauses(len(fields))
    return _union([exists(field) for field in fields])


def exists(field: FieldType) -> Query:
    return MatchAll() if field.name in ON_EVERY_DOCUMENT else Exists(field.name)


def _one_term(field: TermsField, term: bytes) -> Query:
    """Scored by BM25 only where Elasticsearch would look the term up in postings."""
    if field.index and field.is_scored and field.name != ID and not isinstance(field, IpField):
        return Term(field.name, term)
    return TermSet(field.name, [term])


def _at_any_level(field: TermsField, query: Query, scope: QueryScope) -> Query:
    return ByDocument(query) if field.name == ID and scope.mapping.tree.nested_count else query


def _truth_values(field: BooleanField, terms: set[bytes]) -> Query:
    """OpenSearch scores a set or range that holds a single truth value as a term query."""
    if len(terms) == 1:
        return _one_term(field, terms.pop())
    return Exists(field.name) if terms else MatchNone()


def _number_range(field: NumbersField, low: int, high: int) -> Query:
    return NumberRange(field.name, low, high) if low <= high else MatchNone()


def _union(queries: Sequence[Query]) -> Query:
    """Of queries that each score 1. So does the union."""
    if len(queries) > 1:
        return ConstantScore(Bool(should=queries))
    return queries[0] if queries else MatchNone()


def _all_if(condition: bool) -> Query:
    return MatchAll() if condition else MatchNone()


def _check_expensive(field: FieldType, query_name: str, scope: QueryScope) -> None:
    if field.type not in ("wildcard", "constant_keyword"):
        scope.check_expensive(query_name)


def _string_field(field: FieldType, query_name: str) -> StringField:
    if not isinstance(field, StringField) or field.name == ID:
        raise QueryShardError(
            f"Can only use {query_name} queries on keyword and text fields - "
            f"not on [{field.name}] which is of type [{ID if field.name == ID else field.type}]"
        )
    if isinstance(field, FlattenedKey) and query_name in ("wildcard", "regexp", "fuzzy"):
        raise IllegalArgumentError(f"[{query_name}] queries are not currently supported on keyed [flattened] fields.")
    return cast(StringField, searchable(field))


def short_enough(query_name: str, value: Scalar, scope: QueryScope) -> str:
    text, limit = show(value), scope.mapping.settings.max_regex_length
    if len(text) > limit:
        title = "Regexp" if query_name == "regex" else query_name.title()
        raise IllegalArgumentError(
            f"The length of {query_name} [{len(text)}] used in the {title} Query request has exceeded the "
            f"allowed maximum of [{limit}]. This maximum can be set by changing the [index.max_regex_length] index "
            "level setting."
        )
    return text
