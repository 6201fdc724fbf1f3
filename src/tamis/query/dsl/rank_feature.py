"""`rank_feature`."""

from typing import Annotated, Any

from msgspec import Meta

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields.features import RankFeatureField, RankFeaturesField
from tamis.query.dsl.options import MAX_FLOAT32, Options, Parameters, read_options
from tamis.query.dsl.reader import QueryReader
from tamis.query.relevance.rank_feature import RankFeature
from tamis.query.tree import MatchNone, Query

Positive = Annotated[float, Meta(gt=0, le=MAX_FLOAT32)]


class Saturation(Parameters):
    pivot: Positive | None = None


class Log(Parameters):
    scaling_factor: Annotated[float, Meta(ge=1, le=MAX_FLOAT32)]


class Sigmoid(Parameters):
    pivot: Positive
    exponent: Positive


class RankFeatureOptions(Options):
    field: str
    saturation: Saturation | None = None
    log: Log | None = None
    sigmoid: Sigmoid | None = None
    linear: Parameters | None = None


def build_rank_feature(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("rank_feature", body, RankFeatureOptions)
    functions = [name for name in ("saturation", "log", "sigmoid", "linear") if getattr(options, name) is not None]
    if len(functions) > 1:
        raise IllegalArgumentError("Can only specify one of [log], [saturation], [sigmoid] and [linear]")
    whole, _, feature = options.field.rpartition(".")
    field, code = reader.scope.mapping.field(options.field), 0
    if field is None:
        field = reader.scope.mapping.field(whole)
        if not isinstance(field, RankFeaturesField):
            return MatchNone()
        code = field.code_of(feature)
    elif not isinstance(field, RankFeatureField):
        raise IllegalArgumentError(
            f"[rank_feature] query only works on [rank_feature] fields and features of [rank_features] fields, "
            f"not [{field.type}]"
        )
    query = RankFeature(field.name, code, functions[0] if functions else "saturation", boost=options.boost)
    if options.log:
        if not field.positive_score_impact:
            raise IllegalArgumentError(
                "Cannot use the [log] function with a field that has a negative score impact as it would trigger "
                "negative scores"
            )
        query.constant = options.log.scaling_factor
    elif curve := options.sigmoid or options.saturation:
        query.constant = curve.pivot
        query.exponent = options.sigmoid.exponent if options.sigmoid else 1.0
    return query
