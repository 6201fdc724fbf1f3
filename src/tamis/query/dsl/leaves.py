"""The leaf of the tree that asks one field for a value, a range or a pattern, whatever the field's type."""

import re
from collections.abc import Callable, Sequence

from tamis import wildcards
from tamis.errors import IllegalArgumentError, QueryShardError
from tamis.mapping.fields import (
    BooleanField,
    Bounds,
    FieldType,
    GeoPointField,
    IpField,
    NumbersField,
    StringField,
    TermsField,
)
from tamis.mapping.fields.boolean import FALSE, TRUE
from tamis.mapping.fields.metadata import INDEX, SOURCE
from tamis.mapping.parameters import show
from tamis.query.dsl.options import Scalar
from tamis.query.dsl.reader import QueryReader, QueryScope, check_length
from tamis.query.tree import (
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
    Wildcard,
)
from tamis.segment.schema import ID, PRIMARY_TERM, SEQ_NO, VERSION

ON_EVERY_DOCUMENT = (ID, INDEX, SEQ_NO, PRIMARY_TERM, VERSION)
BEYOND_UTF8 = b"\xff"
WILDCARD_SYNTAX = re.compile(r"[*?\\]")
PATTERN_PART = re.compile(r"([*?]+|\\.?)|([^*?\\]+)", re.DOTALL)


def is_searchable(field: FieldType) -> bool:
    return field.searchable and not isinstance(field, GeoPointField)


def searchable(field: FieldType) -> TermsField | NumbersField:
    if is_searchable(field) and isinstance(field, TermsField | NumbersField):
        return field
    if field.type in ("geo_point", "binary"):
        raise QueryShardError(f"Field [{field.name}] of type [{field.type}] does not support this kind of query")
    raise IllegalArgumentError(f"Cannot search on field [{field.name}] since it is not indexed nor has doc values.")


def equals(field: FieldType, value: Scalar, scope: QueryScope) -> Query:
    field = searchable(field)
    if isinstance(field, NumbersField):
        return _number_range(field, *field.equal_range(value, scope.now_millis))
    if field.name == INDEX:
        return _all_if(wildcards.matches(show(value), scope.index_name))
    if isinstance(field, IpField) and "/" in show(value):
        return TermRange(field.name, *field.network_range(show(value)))
    return _one_term(field, field.term(value))


def equals_any(field: FieldType, values: Sequence[Scalar], reader: QueryReader) -> Query:
    """A value that stands for a range, such as a day or a network, takes a clause of its own."""
    field, scope = searchable(field), reader.scope
    if isinstance(field, NumbersField):
        ranges = {field.equal_range(value, scope.now_millis) for value in values}
        numbers = sorted(low for low, high in ranges if low == high)
        wider = [NumberRange(field.name, low, high) for low, high in ranges if low < high]
        reader.count_clauses(len(wider))
        return _union([NumberSet(field.name, numbers), *wider] if numbers else wider)
    if field.name == INDEX:
        return _all_if(any(wildcards.matches(show(value), scope.index_name) for value in values))
    if isinstance(field, BooleanField):
        return _truth_values(field, {field.term(value) for value in values})
    networks = {value for value in values if "/" in show(value)} if isinstance(field, IpField) else set()
    reader.count_clauses(len(networks))
    terms = sorted({field.term(value) for value in values if value not in networks})
    return _union([TermSet(field.name, terms), *(equals(field, network, scope) for network in networks)])


def between(field: FieldType, bounds: Bounds) -> Query:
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
    return Wildcard(field.name, _literally(term.decode()), case_insensitive=True)


def starts_with(field: FieldType, prefix: Scalar, scope: QueryScope, case_insensitive: bool = False) -> Query:
    term = _string_field(field, "prefix").term(_short_enough("prefix", prefix, scope))
    if field.name == INDEX:
        return _all_if(scope.index_name.encode().startswith(term.lower() if case_insensitive else term))
    if case_insensitive:
        return Wildcard(field.name, _literally(term.decode()) + "*", case_insensitive=True)
    return TermRange(field.name, term, term + BEYOND_UTF8)


def fits(field: FieldType, pattern: Scalar, scope: QueryScope, case_insensitive: bool = False) -> Query:
    strings = _string_field(field, "wildcard")
    text = _short_enough("wildcard", pattern, scope)
    if field.name == INDEX:
        return equals(field, text.lower() if case_insensitive else text, scope)
    return Wildcard(field.name, normalized_pattern(text, lambda part: strings.term(part).decode()), case_insensitive)


def normalized_pattern(pattern: str, normalize: Callable[[str], str]) -> str:
    """Normalises the text between the pattern's wildcards and escapes."""
    return PATTERN_PART.sub(lambda part: part[1] or _literally(normalize(part[2])), pattern)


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
    if field.index and field.name != ID and not isinstance(field, IpField):
        return Term(field.name, term)
    return TermSet(field.name, [term])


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


def _string_field(field: FieldType, query_name: str) -> StringField:
    if not isinstance(field, StringField) or field.name == ID:
        raise QueryShardError(
            f"Can only use {query_name} queries on keyword and text fields - "
            f"not on [{field.name}] which is of type [{ID if field.name == ID else field.type}]"
        )
    searchable(field)
    return field


def _short_enough(query_name: str, value: Scalar, scope: QueryScope) -> str:
    text, limit = show(value), scope.mapping.settings.max_regex_length
    if len(text) > limit:
        raise IllegalArgumentError(
            f"The length of {query_name} [{len(text)}] used in the {query_name.title()} Query request has exceeded the "
            f"allowed maximum of [{limit}]. This maximum can be set by changing the [index.max_regex_length] index "
            "level setting."
        )
    return text


def _literally(text: str) -> str:
    return WILDCARD_SYNTAX.sub(r"\\\g<0>", text)
