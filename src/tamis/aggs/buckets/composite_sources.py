"""The sources of a `composite` aggregation, each of which gives one part of its keys."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tamis.aggs.base import Node
from tamis.aggs.buckets.histogram import DATE_KINDS
from tamis.aggs.buckets.intervals import DateIntervals, NumberIntervals
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.geo_cells import Tiles
from tamis.aggs.options import read_parameters
from tamis.aggs.rounding import Rounding, read_duration, read_interval
from tamis.aggs.values.base import Values
from tamis.aggs.values.shape import DATES, Kind, Shape
from tamis.aggs.values.source import GEO, KEYS, NUMERIC, Source, SourceOptions
from tamis.errors import IllegalArgumentError, ParsingError
from tamis.mapping.dates import parse_zone
from tamis.mapping.fields import GeoPointField
from tamis.native import I64
from tamis.query.dsl.geo import read_box
from tamis.query.geo import Box


class PartOptions(SourceOptions, kw_only=True):
    order: Literal["asc", "desc", "ASC", "DESC"] = "asc"
    missing_bucket: bool = False
    missing_order: Literal["default", "first", "last"] = "default"


class HistogramOptions(PartOptions, kw_only=True):
    interval: float


class DateOptions(PartOptions, kw_only=True):
    calendar_interval: str | None = None
    fixed_interval: str | None = None
    interval: str | int | None = None
    offset: str | int = 0


class TileOptions(PartOptions, kw_only=True):
    precision: int = 7
    bounds: dict[str, Any] | None = None


class Part:
    """A `terms` source."""

    def __init__(self, node: Node, name: str, body: Any) -> None:
        options, kinds = self.read(body)
        self.name, self.source = name, Source(node, options, kinds)
        self.descends, self.has_missing = options.order.lower() == "desc", options.missing_bucket
        if options.missing_order != "default" and not self.has_missing:
            raise IllegalArgumentError("missingOrder can only be set if missingBucket is true")
        self.missing_is_last = self.descends if options.missing_order == "default" else options.missing_order == "last"
        self._has_format = options.format is not None

    def read(self, body: Any) -> tuple[PartOptions, tuple[Kind, ...]]:
        return read_parameters("terms", body, PartOptions), KEYS

    def values(self, feed: Feed) -> Values:
        return self.source.on(feed)

    @property
    def shape(self) -> Shape:
        return self.source.shape

    def shown(self, keys: NDArray[Any]) -> list[Any]:
        if self.shape.kind is Kind.BOOLEAN:
            return list(map(bool, keys.tolist()))
        has_text = self._has_format and self.shape.has_text
        return list(map(self.shape.text, keys.tolist())) if has_text else self.shape.all_shown(keys.tolist())

    def key_of(self, shown: Any, now_millis: int) -> Any:
        if self.shape.kind in DATES and self._has_format:
            shown = str(shown)
        return self.shape.parse(shown, now_millis)


class HistogramPart(Part):
    def read(self, body: Any) -> tuple[PartOptions, tuple[Kind, ...]]:
        options = read_parameters("histogram", body, HistogramOptions)
        if not 0 < options.interval < np.inf:
            raise IllegalArgumentError("[interval] must be greater than 0 for [histogram] source")
        self._interval = options.interval
        return options, NUMERIC

    def values(self, feed: Feed) -> Values:
        return NumberIntervals(self.source.on(feed), self._interval, 0)

    def shown(self, keys: NDArray[Any]) -> list[Any]:
        starts: list[float] = (keys * self._interval).tolist()
        return list(map(self.shape.text, starts)) if self._has_format else starts

    def key_of(self, shown: Any, now_millis: int) -> Any:
        """The interval's number, or a fraction for what lies inside one."""
        start = super().key_of(shown, now_millis)
        number = start / self._interval
        return float(np.round(number)) if np.round(number) * self._interval == start else number


class DatePart(Part):
    def read(self, body: Any) -> tuple[PartOptions, tuple[Kind, ...]]:
        self._options = read_parameters("date_histogram", body, DateOptions)
        return self._options, DATE_KINDS

    def __init__(self, node: Node, name: str, body: Any) -> None:
        super().__init__(node, name, body)
        options, zone = self._options, parse_zone(self.source.time_zone or "UTC")
        interval = read_interval(options.calendar_interval, options.fixed_interval, options.interval)
        self.rounding = Rounding(interval, zone, read_duration("offset", options.offset))

    def values(self, feed: Feed) -> Values:
        return DateIntervals(self.source.on(feed), self.rounding)

    @property
    def shape(self) -> Shape:
        return self.source.shape if self.source.shape.kind in DATES else Shape(Kind.LONG)


class TilePart(Part):
    def read(self, body: Any) -> tuple[PartOptions, tuple[Kind, ...]]:
        options = read_parameters("geotile_grid", body, TileOptions)
        self._precision, self._tiles = options.precision, Tiles(options.precision)
        self._bounds = options.bounds
        return options, GEO

    def values(self, feed: Feed) -> Values:
        corners = GeoPointField("bounds", {}, feed.view.mapping.tree.environment)
        box = None if self._bounds is None else read_box(self._bounds, corners.read_place)
        return _TileValues(self.source.on(feed), self._tiles, box)

    def shown(self, keys: NDArray[Any]) -> list[Any]:
        return list(self._tiles.names(keys))

    def key_of(self, shown: Any, now_millis: int) -> Any:
        numbers = str(shown).split("/")
        if len(numbers) != 3 or not all(each.isdecimal() and len(each) < 10 for each in numbers):
            raise IllegalArgumentError(
                f'Invalid geotile_grid hash string of {shown}. Must be three integers in a form "zoom/x/y".'
            )
        return int(numbers[1]) << self._precision | int(numbers[2])


class _TileValues(Values):
    extent = None

    def __init__(self, points: Values, tiles: Tiles, box: Box | None) -> None:
        super().__init__(Shape(Kind.LONG))
        self._points, self._tiles, self._box = points, tiles, box
        self.is_complete = points.is_complete and box is None

    def read(self, rows: Rows) -> tuple[I64 | None, I64]:
        places, points = self._points.read(rows)
        cells = self._tiles.cells(*self._points.places(points))
        if places is None and self._box is None:
            return None, cells
        places = np.arange(len(rows)) if places is None else places
        order = np.lexsort((cells, places))
        if self._box is not None:
            order = order[self._tiles.overlaps(cells[order], self._box)]
        return places[order], cells[order]


_PARTS = {"terms": Part, "histogram": HistogramPart, "date_histogram": DatePart, "geotile_grid": TilePart}


def read_part(node: Node, given: dict[str, Any]) -> Part:
    definitions = list(given.values())
    if len(given) != 1 or not isinstance(definitions[0], dict) or len(definitions[0]) != 1:
        raise ParsingError("Each of the [sources] must be an object with one name, which holds one type of source")
    [name], [(type_name, body)] = given, definitions[0].items()
    if type_name not in _PARTS:
        raise ParsingError(f"invalid source type: {type_name}")
    return _PARTS[type_name](node, name, body)
