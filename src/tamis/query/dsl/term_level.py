"""The queries that take their values as they are, with no analysis. On an unmapped field they match nothing."""

from typing import Any

from tamis.errors import IllegalArgumentError, ParsingError
from tamis.mapping.fields import Bounds
from tamis.query.dsl import leaves
from tamis.query.dsl.options import (
    Options,
    Scalar,
    boosted,
    check_rewrite,
    only_field,
    read_choice,
    read_field_options,
    read_options,
)
from tamis.query.dsl.reader import QueryReader
from tamis.query.tree import MatchNone, Query
from tamis.segment.schema import ID

TERMS_PARAMETERS = ("boost",)


class TermOptions(Options):
    value: Scalar
    case_insensitive: bool = False


class PatternOptions(TermOptions):
    rewrite: str | None = None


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
    name, options = read_field_options("term", body, TermOptions, shorthand="value")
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
        raise ParsingError("[terms] query does not support looking its terms up in a document")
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
    # A single value lies within, contains and intersects the same ranges.
    read_choice("relation", options.relation, ("intersects", "within", "contains"))
    bounds = _read_bounds(parameters, options, reader.scope.now_millis)
    field = reader.scope.mapping.field(name)
    if field is None:
        return MatchNone()
    is_unbounded = bounds.low is None and bounds.high is None
    return boosted(leaves.exists(field) if is_unbounded else leaves.between(field, bounds), options.boost)


def build_prefix(body: dict[str, Any], reader: QueryReader) -> Query:
    name, options = read_field_options("prefix", body, PatternOptions, shorthand="value")
    check_rewrite(options.rewrite)
    field = reader.scope.mapping.field(name)
    if field is None:
        return MatchNone()
    return boosted(leaves.starts_with(field, options.value, reader.scope, options.case_insensitive), options.boost)


def build_wildcard(body: dict[str, Any], reader: QueryReader) -> Query:
    name, parameters = only_field("wildcard", body)
    if isinstance(parameters, dict) and "value" not in parameters:
        body = {name: {"value" if key == "wildcard" else key: value for key, value in parameters.items()}}
    name, options = read_field_options("wildcard", body, PatternOptions, shorthand="value")
    check_rewrite(options.rewrite)
    field = reader.scope.mapping.field(name)
    if field is None:
        return MatchNone()
    return boosted(leaves.fits(field, options.value, reader.scope, options.case_insensitive), options.boost)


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
