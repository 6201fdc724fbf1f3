"""The queries that tune scores: `function_score`, `script_score`, `script` and `distance_feature`."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import msgspec
import numpy as np

from tamis.errors import IllegalArgumentError, ParsingError
from tamis.geo import read_distance
from tamis.mapping.fields import Bounds, FieldType
from tamis.mapping.fields.base import NumbersField
from tamis.mapping.fields.date import DateField
from tamis.mapping.fields.geo_point import GeoPointField
from tamis.mapping.fields.numbers import read_number
from tamis.query.dsl.options import MAX_FLOAT32, Boost, Options, Parameters, only_field, read_choice, read_options
from tamis.query.dsl.reader import QueryReader
from tamis.query.relevance import functions
from tamis.query.relevance.computed import DistanceFeature, ScriptFilter, ScriptScored
from tamis.query.relevance.function_score import BOOST_MODES, SCORE_MODES, FunctionScore, WeightedFunction
from tamis.query.relevance.functions import Distance, Function
from tamis.query.tree import MatchAll, MatchNone, Query
from tamis.script import parse_script
from tamis.script.formulas import CURVES
from tamis.segment.schema import SEQ_NO
from tamis.settings.values import duration

Float32 = Annotated[float, msgspec.Meta(ge=-MAX_FLOAT32, le=MAX_FLOAT32)]


class FunctionScoreOptions(Options):
    query: Any = None
    functions: list[dict[str, Any]] | None = None
    score_mode: str = "multiply"
    boost_mode: str = "multiply"
    max_boost: Float32 = MAX_FLOAT32
    min_score: Float32 | None = None


class FunctionOptions(Parameters):
    filter: Any = None
    weight: Boost | None = None


class FieldValueOptions(Parameters):
    field: str
    factor: Float32 = 1.0
    modifier: str = "none"
    missing: float | None = None


class DecayOptions(Parameters):
    scale: str | float
    origin: Any = None
    offset: str | float | None = None
    decay: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.5


class RandomOptions(Parameters):
    seed: int | str | None = None
    field: str = SEQ_NO


class ScriptFunctionOptions(Parameters):
    script: Any


class ScriptOptions(Options):
    script: Any


class ScriptScoreOptions(ScriptOptions):
    query: Any
    min_score: Float32 | None = None


class DistanceFeatureOptions(Options):
    field: str
    origin: Any
    pivot: str


def build_function_score(body: dict[str, Any], reader: QueryReader) -> Query:
    inline = {key: value for key, value in body.items() if key in _FUNCTIONS or key == "weight"}
    options = read_options("function_score", {key: body[key] for key in body.keys() - inline}, FunctionScoreOptions)
    if inline and options.functions is not None:
        raise ParsingError("[function_score] takes either [functions] or a single function, but not both")
    weighted = [_read_function(definition, reader) for definition in ([inline] if inline else options.functions or [])]
    reader.count_clauses(len(weighted))
    score_mode = read_choice("score_mode", options.score_mode, tuple(SCORE_MODES))
    return FunctionScore(
        MatchAll() if options.query is None else reader.read(options.query),
        weighted,
        "first" if len(weighted) == 1 and weighted[0].filter is None else score_mode,
        read_choice("boost_mode", options.boost_mode, tuple(BOOST_MODES)),
        float(np.float32(options.max_boost)),
        options.min_score,
        boost=options.boost,
    )


def build_script_score(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("script_score", body, ScriptScoreOptions)
    return ScriptScored(
        reader.read(options.query), parse_script(options.script), options.min_score, boost=options.boost
    )


def build_script(body: dict[str, Any], _: QueryReader) -> Query:
    options = read_options("script", body, ScriptOptions)
    return ScriptFilter(parse_script(options.script), boost=options.boost)


def build_distance_feature(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("distance_feature", body, DistanceFeatureOptions)
    field = reader.scope.mapping.field(options.field)
    if field is None:
        return MatchNone()
    if not isinstance(field, DateField | GeoPointField):
        raise IllegalArgumentError(
            f"Illegal data type of [{field.type}]![distance_feature] query can only be run on a date, date_nanos or "
            "geo_point field type!"
        )
    distance, pivot = (
        _read_origin(field, options.origin, reader, rounds_up=True),
        _read_length(field, "pivot", options.pivot),
    )
    return DistanceFeature(distance, pivot, boost=options.boost)


def _read_function(definition: dict[str, Any], reader: QueryReader) -> WeightedFunction:
    names = [key for key in definition if key in _FUNCTIONS]
    options = read_options(
        "function_score", {key: definition[key] for key in definition.keys() - names}, FunctionOptions
    )
    if len(names) > 1:
        raise ParsingError(f"an entry of [functions] holds one function, but found [{names[0]}] and [{names[1]}]")
    if not names and options.weight is None:
        raise ParsingError("an entry in functions list is missing a function.")
    if names and not isinstance(definition[names[0]], dict):
        raise ParsingError(f"[{names[0]}] takes an object")
    function = _FUNCTIONS[names[0]](definition[names[0]], reader) if names else functions.One()
    condition = None if options.filter is None else reader.read(options.filter)
    weight = 1.0 if options.weight is None else float(np.float32(options.weight))
    return WeightedFunction(function, None if isinstance(condition, MatchAll) else condition, weight)


def _read_field_value_factor(body: dict[str, Any], reader: QueryReader) -> Function:
    options = read_options("field_value_factor", body, FieldValueOptions)
    field = reader.scope.mapping.field(options.field)
    if field is None and options.missing is None:
        raise IllegalArgumentError(
            f"Unable to find a field mapper for field [{options.field}]. No 'missing' value defined."
        )
    if isinstance(field, GeoPointField):
        raise IllegalArgumentError(f"field [{field.name}] is of type [geo_point], and has no numeric value")
    modifier = read_choice("modifier", options.modifier, tuple(functions.MODIFIERS))
    numbers = _numbers(field) if field else None
    return functions.FieldValueFactor(
        field.name if field else options.field, numbers, options.factor, modifier, options.missing
    )


def _read_decay(curve: str, body: dict[str, Any], reader: QueryReader) -> Function:
    name, parameters = only_field(curve, {key: value for key, value in body.items() if key != "multi_value_mode"})
    mode = read_choice("multi_value_mode", str(body.get("multi_value_mode", "min")), tuple(functions.MULTI_VALUE_MODES))
    options = read_options(curve, parameters, DecayOptions)
    mapped = reader.scope.mapping.field(name)
    if mapped is None:
        raise ParsingError(f"unknown field [{name}]")
    field = _numbers(mapped)
    if options.origin is None and not isinstance(field, DateField):
        raise ParsingError(f"both [scale] and [origin] must be set for field [{name}]")
    distance = _read_origin(field, "now" if options.origin is None else options.origin, reader)
    offset = _read_length(field, "offset", options.offset, may_be_zero=True) if options.offset else 0.0
    return functions.Decay(curve, distance, _read_length(field, "scale", options.scale), offset, options.decay, mode)


def _read_random_score(body: dict[str, Any], reader: QueryReader) -> Function:
    options = read_options("random_score", body, RandomOptions)
    field = reader.scope.mapping.field(options.field)
    if field is None or not field.doc_values:
        raise IllegalArgumentError(f"[random_score] needs a field with doc values, unlike [{options.field}]")
    seed = reader.scope.now_millis if options.seed is None else options.seed
    salted = zlib.crc32(f"{seed} {reader.scope.read_index_name()}".encode())
    return functions.RandomScore(salted, field.name, holds_terms=not isinstance(field, NumbersField))


def _read_script_function(body: dict[str, Any], _: QueryReader) -> Function:
    return functions.ScriptScore(parse_script(read_options("script_score", body, ScriptFunctionOptions).script))


def _numbers(field: FieldType) -> NumbersField:
    if not isinstance(field, NumbersField):
        raise ParsingError(f"field [{field.name}] is of type [{field.type}], but only numeric types are supported.")
    if not field.doc_values:
        raise IllegalArgumentError(f"field [{field.name}] has no doc values, so it cannot be used for scoring")
    return field


def _read_origin(field: NumbersField, origin: Any, reader: QueryReader, rounds_up: bool = False) -> Distance:
    if isinstance(field, GeoPointField):
        return Distance(field, field.read_place(origin))
    if isinstance(field, DateField):
        encoded = field.number_range(Bounds(origin, origin, now=reader.scope.now_millis))[rounds_up]
        return Distance(field, tuple(field.as_doubles(np.array([encoded]))))
    return Distance(field, (float(read_number(origin)),))


def _read_length(field: NumbersField, name: str, value: str | float, may_be_zero: bool = False) -> float:
    """In the unit of the field's distances."""
    try:
        if isinstance(field, DateField):
            length = duration(str(value)) * 1000
        else:
            length = read_distance(value) if isinstance(field, GeoPointField) else float(read_number(value))
    except ValueError as problem:
        raise ParsingError(f"failed to parse [{name}] with value [{value}]: {problem}") from None
    if not 0 <= length < np.inf or not (length or may_be_zero):
        raise IllegalArgumentError(f"[{name}] must be greater than zero, but is [{value}]")
    return length


_FUNCTIONS: dict[str, Callable[[dict[str, Any], QueryReader], Function]] = {
    "field_value_factor": _read_field_value_factor,
    "random_score": _read_random_score,
    "script_score": _read_script_function,
    **{curve: partial(_read_decay, curve) for curve in CURVES},
}
