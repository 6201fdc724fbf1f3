"""The queries that take their values as they are, with no analysis. On an unmapped field they match nothing."""

from typing import Any

from tamis.errors import IllegalArgumentError, ParsingError
from tamis.mapping.fields import Bounds, StringField
from tamis.query.automata import DEFAULT_STATE_LIMIT
from tamis.query.automata.regexp_syntax import Syntax
from tamis.query.covering import Covering
from tamis.query.dsl import leaves
from tamis.query.dsl.expansion import (
    DEFAULT_MAX_EXPANSIONS,
    Count,
    Expansions,
    Fuzziness,
    read_fuzzy_rule,
    read_rewrite,
    read_syntax,
)
from tamis.query.dsl.minimum_should_match import Minimum, with_minimum
from tamis.query.dsl.options import (
    Options,
    Scalar,
    boosted,
    only_field,
    read_choice,
    read_field_options,
    read_options,
)
from tamis.query.dsl.reader import QueryReader
from tamis.query.tree import Bool, MatchNone, Query
from tamis.script import Script, parse_script
from tamis.segment.schema import ID

TERMS_PARAMETERS = ("boost",)
INTEGER_TYPES = ("byte", "short", "integer", "long", "token_count")


class TermOptions(Options):
    value: Scalar
    case_insensitive: bool = False


class PatternOptions(TermOptions):
    rewrite: str | None = None


class RegexpOptions(PatternOptions):
    flags: str = ""
    flags_value: int | None = None  # as Java clients send the flags
    max_determinized_states: Count = DEFAULT_STATE_LIMIT


class FuzzyOptions(Options):
    value: Scalar
    fuzziness: Fuzziness = "auto"
    prefix_length: Count = 0
    max_expansions: Expansions = DEFAULT_MAX_EXPANSIONS
    transpositions: bool = True
    rewrite: str | None = None


class TermsSetOptions(Options):
    terms: list[Scalar]
    minimum_should_match: Minimum = None
    minimum_should_match_field: str | None = None
    minimum_should_match_script: Any = None


class TermsOptions(Options):
    values: list[Scalar]


class IdsOptions(Options):
    values: list[str | int] | str | int = []  # noqa: RUF012 (msgspec copies it)


class ExistsOptions(Options):
    field: str


class RangeOptions(Options, rename={"from_": "from"}):
    gt: Scalar | None = None
    gte: Scalar | None = None
    lt: Scalar | None = None
    lte: Scalar | None = None
    from_: Scalar | None = None
    to: Scalar | None = None
    include_lower: bool = True
    include_upper: bool = True
    format: str | None = None
    time_zone: str | None = None
    relation: str = "intersects"


def build_term(body: dict[str, Any], reader: QueryReader) -> Query:
    name, options = read_field_options("term", body, TermOptions, shorthand="value", alias="term")
    field = reader.scope.mapping.field(name)
    if field is None:
        return MatchNone()
    build = leaves.equals_in_any_case if options.case_insensitive else leaves.equals
    return boosted(build(field, options.value, reader.scope), options.boost)


def build_terms(body: dict[str, Any], reader: QueryReader) -> Query:
    # Here the parameters stand beside the field, whose name may be that of one of them.
    parameters = {key: value for key, value in body.items() if key in TERMS_PARAMETERS and not isinstance(value, list)}
    name, values = only_field("terms", {key: value for key, value in body.items() if key not in parameters})
    if isinstance(values, dict):
        raise ParsingError("[terms] query cannot look its terms up here, or the lookup lacks [index], [id] or [path]")
    options = read_options("terms", {**parameters, "values": values}, TermsOptions)
    return boosted(_any_of("Terms", name, options.values, reader), options.boost)


def build_ids(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("ids", body, IdsOptions)
    ids = options.values if isinstance(options.values, list) else [options.values]
    return boosted(_any_of("Ids", ID, list(ids), reader), options.boost)


def build_exists(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("exists", body, ExistsOptions)
    if not options.field:
        raise ParsingError("[exists] query requires a field name")
    return boosted(leaves.exists_under(options.field, reader), options.boost)


def build_range(body: dict[str, Any], reader: QueryReader) -> Query:
    name, parameters = only_field("range", body)
    if not isinstance(parameters, dict):
        raise ParsingError(f"[range] query does not support [{name}] without an object of bounds")
    options = read_options("range", parameters, RangeOptions)
    bounds = _read_bounds(parameters, options, reader.scope.now_millis)
    bounds.relation = read_choice("relation", options.relation, ("intersects", "within", "contains"))
    field = reader.scope.mapping.field(name)
    if field is None:
        return MatchNone()
    if isinstance(field, StringField):
        reader.scope.check_expensive("range")
    is_unbounded = bounds.low is None and bounds.high is None
    return boosted(leaves.exists(field) if is_unbounded else leaves.between(field, bounds), options.boost)


def build_prefix(body: dict[str, Any], reader: QueryReader) -> Query:
    name, options = read_field_options("prefix", body, PatternOptions, shorthand="value")
    rewrite = read_rewrite(options.rewrite)
    field = reader.scope.mapping.field(name)
    if field is None:
        return MatchNone()
    return boosted(
        leaves.starts_with(field, options.value, reader.scope, options.case_insensitive, rewrite), options.boost
    )


def build_wildcard(body: dict[str, Any], reader: QueryReader) -> Query:
    name, parameters = only_field("wildcard", body)
    if isinstance(parameters, dict) and "value" not in parameters:
        body = {name: {"value" if key == "wildcard" else key: value for key, value in parameters.items()}}
    name, options = read_field_options("wildcard", body, PatternOptions, shorthand="value", alias="wildcard")
    rewrite = read_rewrite(options.rewrite)
    field = reader.scope.mapping.field(name)
    if field is None:
        return MatchNone()
    return boosted(leaves.fits(field, options.value, reader.scope, options.case_insensitive, rewrite), options.boost)


def build_regexp(body: dict[str, Any], reader: QueryReader) -> Query:
    name, options = read_field_options("regexp", body, RegexpOptions, shorthand="value")
    syntax = read_syntax(options.flags) if options.flags_value is None else Syntax.ALL & options.flags_value
    tuning = syntax, options.case_insensitive, options.max_determinized_states, read_rewrite(options.rewrite)
    leaves.short_enough("regex", options.value, reader.scope)
    field = reader.scope.mapping.field(name)
    if field is None:
        return MatchNone()
    return boosted(leaves.fits_regexp(field, options.value, reader.scope, *tuning), options.boost)


def build_fuzzy(body: dict[str, Any], reader: QueryReader) -> Query:
    name, options = read_field_options("fuzzy", body, FuzzyOptions, shorthand="value")
    rule = read_fuzzy_rule(
        options.fuzziness, options.prefix_length, options.max_expansions, options.transpositions, options.rewrite
    )
    field = reader.scope.mapping.field(name)
    if field is None:
        return MatchNone()
    return boosted(leaves.resembles(field, options.value, rule, reader.scope), options.boost)


def build_terms_set(body: dict[str, Any], reader: QueryReader) -> Query:
    name, options = read_field_options("terms_set", body, TermsSetOptions, shorthand="terms")
    minimums = options.minimum_should_match, options.minimum_should_match_field, options.minimum_should_match_script
    if minimums.count(None) != 2:
        raise ParsingError("[terms_set] query requires one of [minimum_should_match], with [_field] or with [_script]")
    reader.count_clauses(len(options.terms))
    field = reader.scope.mapping.field(name)
    if field is None:
        return MatchNone()
    queries = [leaves.equals(field, value, reader.scope) for value in options.terms]
    if options.minimum_should_match is not None:
        return with_minimum(Bool(should=queries, boost=options.boost), options.minimum_should_match)
    return Covering(queries, _minimum_source(options, reader), boost=options.boost)


def _minimum_source(options: TermsSetOptions, reader: QueryReader) -> str | Script:
    if options.minimum_should_match_field is None:
        script = parse_script(options.minimum_should_match_script)
        return Script(script.source, script.id, script.params | {"num_terms": len(options.terms)})
    field = reader.scope.mapping.field(options.minimum_should_match_field)
    if field is None or field.type not in INTEGER_TYPES or not field.doc_values:
        raise IllegalArgumentError(
            f"failed to find minimum_should_match field [{options.minimum_should_match_field}] among the integer "
            "fields that have doc values"
        )
    return field.name


def _any_of(query_name: str, field_name: str, values: list[Scalar], reader: QueryReader) -> Query:
    mapping = reader.scope.mapping
    limit = mapping.settings.max_terms_count
    if len(values) > limit:
        raise IllegalArgumentError(
            f"The number of terms [{len(values)}] used in the {query_name} Query request has exceeded the allowed "
            f"maximum of [{limit}]. This maximum can be set by changing the [index.max_terms_count] index level "
            "setting."
        )
    field = mapping.field(field_name)
    return leaves.equals_any(field, values, reader) if field is not None and values else MatchNone()


def _read_bounds(parameters: dict[str, Any], options: RangeOptions, now: int) -> Bounds:
    """Of two bounds on one side the later one counts, as in Elasticsearch."""
    bounds = Bounds(
        options.from_, options.to, options.include_lower, options.include_upper, options.format, options.time_zone, now
    )
    for key, value in parameters.items():
        if key in ("gt", "gte"):
            bounds.low, bounds.include_low = value, key == "gte"
        elif key in ("lt", "lte"):
            bounds.high, bounds.include_high = value, key == "lte"
    return bounds
