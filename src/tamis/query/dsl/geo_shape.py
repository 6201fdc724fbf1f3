"""`geo_shape`. Shapely is imported by the first query that needs it."""

from typing import Any

from tamis.errors import ParsingError, QueryShardError
from tamis.mapping.fields import GeoPointField, GeoShapeField
from tamis.query.dsl.options import Options, Parameters, boosted, only_field, read_choice, read_options
from tamis.query.dsl.reader import QueryReader
from tamis.query.tree import MatchNone, Query


class ShapeOptions(Options):
    ignore_unmapped: bool = False


class ShapeCondition(Parameters):
    shape: dict[str, Any] | str  # an `indexed_shape` has been replaced by the shape that it names
    relation: str = "intersects"


def build_geo_shape(body: dict[str, Any], reader: QueryReader) -> Query:
    given = {key: body[key] for key in ShapeOptions.__struct_fields__ if key in body}
    options = read_options("geo_shape", given, ShapeOptions)
    name, definition = only_field("geo_shape", {key: value for key, value in body.items() if key not in given})
    if not isinstance(definition, dict):
        raise ParsingError(f"[geo_shape] query does not support [{name}] without an object")
    condition = read_options("geo_shape", definition, ShapeCondition)
    relation = read_choice("relation", condition.relation, ("intersects", "disjoint", "within", "contains"))
    field = geo_field(name, options.ignore_unmapped, reader)
    return MatchNone() if field is None else boosted(by_shape(field, relation, condition.shape), options.boost)


def geo_field(name: str, may_be_unmapped: bool, reader: QueryReader) -> GeoPointField | GeoShapeField | None:
    field = reader.scope.mapping.field(name)
    if field is None and may_be_unmapped:
        return None
    if field is None:
        raise QueryShardError(f"failed to find geo field [{name}]")
    if not isinstance(field, GeoPointField | GeoShapeField) or not field.searchable:
        raise QueryShardError(f"field [{name}] is not a searchable geo_point or geo_shape field")
    return field


def by_shape(field: GeoPointField | GeoShapeField, relation: str, shape: Any) -> Query:
    from tamis.mapping.shapes import ShapeReader, pieces_of
    from tamis.query.shapes import in_relation

    return in_relation(field, relation, pieces_of(ShapeReader(takes_circles=True).read(shape)))
