"""`min`, `max`, `sum`, `avg`, `value_count`, `stats` and `extended_stats`."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, cast

import numpy as np

from tamis.aggs.base import Metric, Node, Path, Result
from tamis.aggs.feed import Feed
from tamis.aggs.job import Job
from tamis.aggs.key_table import LANES
from tamis.aggs.options import read_parameters
from tamis.aggs.rows import Rows, in_first_bucket
from tamis.aggs.values.shape import Shape
from tamis.aggs.values.source import ANY, NUMERIC, Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError
from tamis.native import F64, I64, Array, Struct, entry_point, inlined

MOST_OWNERS_IN_LANES = 64
OWNERS_PER_LOT = 1 << 11  # with more, totals for each lot would cost more than its rows
BLOCK = 128  # values

Columns = dict[str, Any]  # an array for each name, with an item for each owner


class Totals(Struct):
    count: float
    least: float
    greatest: float
    sum: float
    sum_error: float  # what rounding has taken from it
    squares: float
    squares_error: float


_NO_TOTALS = np.array([0, math.inf, -math.inf, 0, 0, 0, 0])
_MEMBERS = list(Totals.__annotations__)
_EXTREMES = {"least", "greatest"}


def _as_totals(table: F64) -> Array[Totals]:
    return cast(Array[Totals], table.view(Totals.dtype).ravel())


class ValueCount(Metric):
    is_plain = True

    def configure(self, body: dict[str, Any]) -> None:
        self.source = Source(self, read_parameters(self.type, body, SourceOptions), ANY)

    @on_shards
    def count(self, feed: Feed) -> I64:
        values = self.source.on(feed)
        if values.is_complete and not feed.has_weights:
            return feed.doc_counts()
        return feed.counts(feed.map(lambda rows: values.codes(rows)[0]), weighted=False)

    async def run(self, job: Job) -> list[Result]:
        return [{"value": count} for count in np.add.reduce(await job.ask(self.count)).tolist()]


class Summary(Metric):
    """What follows from the totals of some numbers."""

    is_plain = True
    wants_squares: ClassVar[bool] = False

    def configure(self, body: dict[str, Any]) -> None:
        self.source = Source(self, read_parameters(self.type, body, SourceOptions), NUMERIC)

    @on_shards
    def totals(self, feed: Feed, members: list[str]) -> F64:
        """For each of these members of `Totals`, and each owner."""
        values, table = self.source.on(feed), feed.accumulators(width=len(_NO_TOTALS))
        table[:] = _NO_TOTALS
        extremes, rest = feed.runs_apart(values.extremes) if _EXTREMES.issuperset(members) else ([], feed)
        for codes in extremes:
            _add_values(_as_totals(table), 0, in_first_bucket(2), values.as_doubles(codes), False)
        lots_per_part = feed.owner_count // OWNERS_PER_LOT + 1
        for part in feed.in_parts(partial(self._part_totals, feed), rest.map(values.doubles), lots_per_part):
            _add_totals(_as_totals(table), part)
        return table.T[[_MEMBERS.index(member) for member in members]]

    def _part_totals(self, feed: Feed, batches: Iterator[tuple[Rows, F64]]) -> Array[Totals]:
        """For each of some lanes, and each owner."""
        has_lanes = feed.owner_count <= MOST_OWNERS_IN_LANES
        feed.context.check_room(feed.owner_count * _NO_TOTALS.nbytes, "an aggregation")
        table = np.empty((feed.owner_count * (LANES if has_lanes else 1), len(_NO_TOTALS)))
        table[:] = _NO_TOTALS
        totals = _as_totals(table)
        for rows, doubles in batches:
            _add_values(totals, feed.owner_count * has_lanes, rows.owners, doubles, self.wants_squares)
        return totals

    async def columns(self, job: Job, names: Sequence[str]) -> Columns:
        members = sorted({member for name in names for member in _COLUMNS[name][0]})
        parts = dict(zip(members, _added(members, await job.ask(self.totals, members)), strict=True))
        return {name: _COLUMNS[name][1](*map(parts.get, _COLUMNS[name][0])) for name in names}

    async def sort_values(self, job: Job, path: Path) -> F64:
        name = path[0] if path and path[0] != "value" else self.type
        values: F64 = (await self.columns(job, [name]))[name]
        return values


class OneValue(Summary):
    """`min`, `max`, `sum` or `avg`."""

    async def run(self, job: Job) -> list[Result]:
        values, shape = (await self.columns(job, [self.type]))[self.type].tolist(), self.source.shape
        if not shape.has_text:
            return [{"value": value} for value in values]
        return list(map(shape.metric, values))


class Stats(Summary):
    value_names: Sequence[str] = ("count", "min", "max", "avg", "sum")

    async def run(self, job: Job) -> list[Result]:
        columns = await self.columns(job, Stats.value_names)
        results = self._results(columns)
        for result in results if self.source.shape.has_text else ():
            if result["count"]:
                result |= as_texts(result, self.source.shape)
        return results

    def _results(self, columns: Columns) -> list[Result]:
        return stats_results(columns)


class ExtendedOptions(SourceOptions, kw_only=True):
    sigma: float = 2.0


class ExtendedStats(Stats):
    wants_squares = True
    SPREADS = (
        *("sum_of_squares", "variance", "variance_population", "variance_sampling"),
        *("std_deviation", "std_deviation_population", "std_deviation_sampling"),
    )
    BOUNDS = "upper", "lower", "upper_population", "lower_population", "upper_sampling", "lower_sampling"
    value_names = (*Stats.value_names, *SPREADS, *(f"std_{bound}" for bound in BOUNDS))

    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, ExtendedOptions)
        if options.sigma < 0:
            raise IllegalArgumentError(
                f"[sigma] must be greater than or equal to 0. Found [{options.sigma}] in [{self.name}]"
            )
        self.source, self._sigma = Source(self, options, NUMERIC), options.sigma

    async def columns(self, job: Job, names: Sequence[str]) -> Columns:
        return with_spread(await super().columns(job, list(_COLUMNS)), self._sigma)

    def _results(self, columns: Columns) -> list[Result]:
        return extended_results(super()._results(columns), columns)

    def member(self, result: Result, path: Path) -> Any:
        return extended_member(self, result, path)


def stats_results(columns: Columns) -> list[Result]:
    rows = zip(*(columns[name].tolist() for name in Stats.value_names), strict=True)
    return [
        {"count": count, "min": least, "max": greatest, "avg": mean, "sum": total}
        for count, least, greatest, mean, total in rows
    ]


def as_texts(result: Result, shape: Shape) -> Result:
    def text(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: text(member) for name, member in value.items()}
        return value if value == "NaN" else shape.text(value)

    return {f"{name}_as_string": text(value) for name, value in result.items() if name != "count"}


def extended_member(node: Node, result: Result, path: Path) -> Any:
    bound = "".join(path).removeprefix("std_")
    found = Node.member(node, result, ("std_deviation_bounds", bound) if bound in ExtendedStats.BOUNDS else path)
    return math.nan if found == "NaN" else found


def with_spread(columns: Columns, sigma: float) -> Columns:
    count, mean = columns["count"], columns["avg"]
    scatter = columns["sum_of_squares"] - columns["sum"] * columns["sum"] / count
    for ending, divisor in (("", count), ("_population", count), ("_sampling", count - 1)):
        variance = np.where(divisor > 0, np.maximum(scatter / divisor, 0), math.nan)
        deviation = np.sqrt(variance)
        columns[f"variance{ending}"], columns[f"std_deviation{ending}"] = variance, deviation
        columns[f"std_upper{ending}"], columns[f"std_lower{ending}"] = (
            mean + sigma * deviation,
            mean - sigma * deviation,
        )
    return columns | {"sum_of_squares": np.where(count > 0, columns["sum_of_squares"], math.nan)}


def extended_results(results: list[Result], columns: Columns) -> list[Result]:
    """Adds to the results of `stats`. What one value cannot tell is "NaN", and what none can tell is null."""

    def listed(names: Sequence[str]) -> list[list[Any]]:
        rows = zip(columns["count"].tolist(), *(columns[name].tolist() for name in names), strict=True)
        return [["NaN" if count and math.isnan(value) else value for value in values] for count, *values in rows]

    spreads, bounds = listed(ExtendedStats.SPREADS), listed([f"std_{bound}" for bound in ExtendedStats.BOUNDS])
    for result, spread, bound in zip(results, spreads, bounds, strict=True):
        result.update(zip(ExtendedStats.SPREADS, spread, strict=True))
        result["std_deviation_bounds"] = dict(zip(ExtendedStats.BOUNDS, bound, strict=True))
    return results


def _added(members: list[str], answers: list[F64]) -> F64:
    """The shards' totals as one's."""
    if len(answers) == 1:
        return answers[0]
    places = list(map(_MEMBERS.index, members))
    table, other = np.tile(_NO_TOTALS, (2, answers[0].shape[1], 1))
    for answer in answers:
        other[:, places] = answer.T
        _add_totals(_as_totals(table), _as_totals(other))
    added: F64 = table.T[places]
    return added


def _exact_sum(sums: F64, errors: F64) -> F64:
    """Rounded only once."""
    return np.where(np.isfinite(sums), sums + errors, sums)


# The members of `Totals` that each column needs, and what it makes of them.
_COLUMNS: dict[str, tuple[Sequence[str], Callable[..., Any]]] = {
    "count": (["count"], lambda counts: counts.astype(np.int64)),
    "min": (["least"], lambda least: least),
    "max": (["greatest"], lambda greatest: greatest),
    "avg": (["count", "sum", "sum_error"], lambda counts, *sums: _exact_sum(*sums) / counts),
    "sum": (["sum", "sum_error"], _exact_sum),
    "sum_of_squares": (["squares", "squares_error"], _exact_sum),
}


@inlined
def _two_sum(total: float, addend: float) -> tuple[float, float]:
    """The rounded sum, and exactly what the rounding took from it (Knuth)."""
    rounded = total + addend
    taken_in = rounded - total
    return rounded, (total - (rounded - taken_in)) + (addend - taken_in)


@inlined
def _is_ordinary(totals: Array[Totals], owners: I64, values: F64) -> bool:
    """Whether it is a whole block of one owner's values, with no new extreme among them."""
    first = owners[0]
    if len(values) < BLOCK or owners[1] != first or owners[BLOCK - 1] != first:
        return False
    least, greatest, is_odd = totals[first].least, totals[first].greatest, 0
    for index in range(BLOCK):
        is_odd |= (owners[index] != first) | (values[index] < least) | (values[index] > greatest)
    return not is_odd


@inlined
def _block_sum(values: F64) -> float:
    """In four parts, since an addition waits for the one before it."""
    first = second = third = fourth = 0.0
    for index in range(0, BLOCK, 4):
        first, second = first + values[index], second + values[index + 1]
        third, fourth = third + values[index + 2], fourth + values[index + 3]
    return (first + second) + (third + fourth)


@entry_point
def _add_totals(totals: Array[Totals], lanes: Array[Totals]) -> None:
    for index in range(len(lanes)):
        own, other = totals[index % len(totals)], lanes[index]
        own.count += other.count
        own.least, own.greatest = min(own.least, other.least), max(own.greatest, other.greatest)
        own.sum, lost = _two_sum(own.sum, other.sum)
        own.sum_error += other.sum_error + lost
        own.squares, lost = _two_sum(own.squares, other.squares)
        own.squares_error += other.squares_error + lost


@entry_point
def _add_values(totals: Array[Totals], lane_size: int, all_owners: I64, all_values: F64, wants_squares: bool) -> None:
    for start in range(0, len(all_values), BLOCK):
        end = min(start + BLOCK, len(all_values))
        owners, values = all_owners[start:end], all_values[start:end]
        if not wants_squares and _is_ordinary(totals, owners, values):
            own = totals[owners[0]]
            own.sum, lost = _two_sum(own.sum, _block_sum(values))
            own.count, own.sum_error = own.count + BLOCK, own.sum_error + lost
            continue
        for index in range(len(values)):
            first, value = totals[owners[index]], values[index]
            own = totals[(index & (LANES - 1)) * lane_size + owners[index]]
            if not first.least <= value <= first.greatest:
                first.least, first.greatest = min(first.least, value), max(first.greatest, value)
            own.sum, lost = _two_sum(own.sum, value)
            own.count, own.sum_error = own.count + 1, own.sum_error + lost
            if wants_squares:
                own.squares, lost = _two_sum(own.squares, value * value)
                own.squares_error += lost
