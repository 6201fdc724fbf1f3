"""`geohash_grid` and `geotile_grid`: `terms` whose keys are the cells that points lie in."""

from typing import Annotated, Any

from msgspec import Meta

from tamis.aggs.base import Result
from tamis.aggs.buckets.terms import Options, Terms
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.geo_cells import Geohashes, Grid, Tiles
from tamis.aggs.job import Job
from tamis.aggs.options import read_parameters
from tamis.aggs.tally import Tally, without_repeats
from tamis.aggs.values.base import Values
from tamis.aggs.values.shape import GEO, Kind, Shape
from tamis.aggs.values.source import Source, SourceOptions
from tamis.mapping.fields import GeoPointField
from tamis.native import I64
from tamis.query.dsl.geo import read_box

BY_COUNT_AND_CELL = [{"_count": "desc"}, {"_key": "desc"}]


class GridOptions(SourceOptions, kw_only=True):
    precision: int | str | None = None
    size: int = 10_000
    shard_size: Annotated[int, Meta(ge=0)] | None = None
    bounds: dict[str, Any] | None = None


class GeoGrid(Terms):
    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, GridOptions)
        self.take_options(Options(size=options.size, shard_size=options.shard_size or None, order=BY_COUNT_AND_CELL))
        self.is_plain = False  # nearly every point may have a cell of its own
        self.source, self._bounds = Source(self, options, GEO), options.bounds
        kind = Geohashes if self.type == "geohash_grid" else Tiles
        self._grid = kind() if options.precision is None else kind(options.precision)

    @property
    def typed_name(self) -> str:
        return self.type

    def values(self, feed: Feed) -> Values:
        return Cells(self.source.on(feed), self._grid)

    def accepted(self, feed: Feed, found: Tally) -> Tally:
        if self._bounds is None:
            return found
        corners = GeoPointField("bounds", {}, feed.view.mapping.tree.environment)
        return found.take(self._grid.overlaps(found.keys, read_box(self._bounds, corners.read_place)))

    def buckets(self, chosen: Tally) -> list[Result]:
        pairs = zip(self._grid.names(chosen.keys), chosen.counts.tolist(), strict=True)
        return [{"key": name, "doc_count": count} for name, count in pairs]

    async def run(self, job: Job) -> list[Result]:
        return [{"buckets": result["buckets"]} for result in await super().run(job)]


class Cells(Values):
    def __init__(self, points: Values, grid: Grid) -> None:
        super().__init__(Shape(Kind.LONG))
        self._points, self._grid = points, grid
        self.extent = 0, (1 << grid.column_bits + grid.row_bits) - 1

    def distinct(self, rows: Rows) -> tuple[Rows, I64]:
        places, points = self._points.read(rows)
        cells = self._grid.cells(*self._points.places(points))
        return (rows, cells) if places is None else without_repeats(rows.take(places), cells)
