"""A race's figures, set against the project's targets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import NamedTuple

LARGEST_SIZE_RATIO = 1.15
LEAST_SPEEDUPS = {"load": 3.0, "get": 1.0, "write": 1.0}
# Of each class of searches, and of their mean.
SEARCH_TARGETS = 1.5, 3.0
GROUP_TARGETS = {"aggregations": (2.0, 4.0)}


class Figure(NamedTuple):
    name: str
    unit: str
    ours: float
    theirs: float


class Measure(NamedTuple):
    """Of Tamis alone."""

    name: str
    value: float
    limit: float | None = None


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    ours: float
    theirs: float
    ratio: float
    target: str = ""
    met: bool | None = None


def judge(figures: list[Figure], group: str = "") -> list[Row]:
    """Searches from a list are shown, but the targets are set on the drawn ones."""
    least, least_mean = GROUP_TARGETS.get(group, SEARCH_TARGETS)
    rows = [_judge(figure, least) for figure in figures]
    searches = [f for f in figures if f.name not in (*LEAST_SPEEDUPS, "size") and not f.name.startswith("listed-")]
    if searches:
        ours, theirs = geometric_mean(f.ours for f in searches), geometric_mean(f.theirs for f in searches)
        rows.append(_speedup(Figure(f"mean of {len(searches)} searches", "µs", ours, theirs), least_mean))
    return rows


def race_table(rows: list[Row], names: Sequence[str]) -> str:
    return markdown_table(
        ("Measure", *names, "Ratio", "Target", "Met"),
        (
            (
                f"{row.name} ({row.unit})",
                *(f"{value:,.{1 if row.unit == 'MB' else 0}f}" for value in (row.ours, row.theirs)),
                f"{row.ratio:.2f}x",
                row.target,
                verdict(row.met),
            )
            for row in rows
        ),
    )


def measure_table(measures: Iterable[Measure]) -> str:
    rows = [
        (name, f"{round(value, 2):,}", *(("", "") if limit is None else (f"≤ {limit}", verdict(value <= limit))))
        for name, value, limit in measures
    ]
    return markdown_table(("Measure", "Tamis", "Target", "Met"), rows)


def verdict(met: bool | None) -> str:
    return {True: "yes", False: "**no**", None: ""}[met]


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return "\n".join(
        f"| {first.ljust(widths[0])} | {' | '.join(map(str.rjust, others, widths[1:]))} |" for first, *others in lines
    )


def _judge(figure: Figure, least_for_search: float) -> Row:
    if figure.name == "size":
        ratio = figure.ours / figure.theirs
        return Row(*figure, ratio, f"≤ {LARGEST_SIZE_RATIO:g}x", ratio <= LARGEST_SIZE_RATIO)
    if figure.name.startswith("listed-"):
        return Row(*figure, figure.theirs / figure.ours)
    return _speedup(figure, LEAST_SPEEDUPS.get(figure.name, least_for_search))


def _speedup(figure: Figure, least: float) -> Row:
    ratio = figure.ours / figure.theirs if figure.name == "load" else figure.theirs / figure.ours
    return Row(*figure, ratio, f"≥ {least:g}x", ratio >= least)
