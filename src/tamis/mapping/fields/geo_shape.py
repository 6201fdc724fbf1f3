"""`geo_shape`. A column holds each point, line and polygon as well-known binary, and four fields hold their bounds."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from tamis.mapping.fields.base import Entry, Environment, FieldType, Identity
from tamis.mapping.fields.geo_point import check_geometry_format
from tamis.mapping.fields.numbers import FloatField
from tamis.mapping.parameters import Parameter, Update, boolean, show
from tamis.segment.schema import Detail, FieldSpec, TermsSpec

ORIENTATIONS = {
    **dict.fromkeys(("right", "counterclockwise", "ccw"), "right"),
    **dict.fromkeys(("left", "clockwise", "cw"), "left"),
}


def _orientation(value: Any) -> str:
    if show(value).lower() not in ORIENTATIONS:
        raise ValueError(f"Unknown orientation [{show(value)}]")
    return ORIENTATIONS[show(value).lower()]


class GeoShapeField(FieldType):
    """It imports `shapes` only once it is used, since shapely takes a moment to load."""

    type = "geo_shape"
    takes_objects = True

    index = Parameter("index", True, boolean)
    has_column = Parameter("doc_values", True, boolean)
    orientation = Parameter("orientation", "right", _orientation, Update.FREELY, echoed=True)
    coerce = Parameter("coerce", False, boolean, Update.FREELY, echoed=True)
    ignore_malformed = Parameter("ignore_malformed", False, boolean, Update.FREELY, echoed=True)
    ignore_z_value = Parameter("ignore_z_value", True, boolean, Update.FREELY, echoed=True)

    def configure(self, environment: Environment) -> None:
        edges = ("west", "south", "east", "north")
        self.parts = self.edges = [FloatField(f"{self.name}._{edge}", {}, environment) for edge in edges]

    @cached_property
    def searchable(self) -> bool:
        return self.index or self.has_column

    @cached_property
    def spec(self) -> FieldSpec | None:
        return TermsSpec(self.name, Detail.NONE, column=True) if self.searchable else None

    def entries(self, value: Any, document: Identity) -> Iterator[Entry]:
        from tamis.mapping.shapes import pieces_of

        for piece in pieces_of(self._read_shape(value), self.orientation):
            if self.searchable:
                yield self, piece.wkb
                for edge, degrees in zip(self.edges, piece.bounds, strict=True):
                    yield edge, edge.encode(degrees + 0.0)

    def _read_shape(self, value: Any) -> dict[str, Any]:
        from tamis.mapping.shapes import ShapeReader

        return ShapeReader(self.given.get("coerce", False), self.ignore_z_value).read(value)

    def stored_value(self, value: Any) -> Any:
        return self.fetched_value(value, None)

    def fetched_value(self, value: Any, format: str | None) -> Any:
        from tamis.mapping.shapes import well_known_text

        return well_known_text(self._read_shape(value)) if format == "wkt" else self._read_shape(value)

    def check_format(self, format: str) -> None:
        check_geometry_format(format)
