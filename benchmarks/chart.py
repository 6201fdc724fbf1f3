"""The ratios of several races as one SVG: a row for each class, a panel for each aspect, a mark for each corpus."""

import math
from collections.abc import Iterator
from html import escape
from pathlib import Path

from benchmarks.figures import MEAN, Figure, Results
from benchmarks.report import read_results

PANELS = {"median": "Median latency, or as named", "p99": "p99 latency", "throughput": "Throughput, 8 connections"}
TICKS = (0.5, 1, 2, 4, 8, 16, 32)
LABEL_WIDTH, PANEL_WIDTH, GAP, ROW_HEIGHT, TOP = 170, 196, 46, 17, 102
WIDTH = LABEL_WIDTH + len(PANELS) * (PANEL_WIDTH + GAP)
# A shape as well as a colour tells the corpora apart. These colours show on both backgrounds.
MARKS = (
    ("#2a8fdd", "m-4,0a4,4 0 1,0 8,0a4,4 0 1,0 -8,0"),
    ("#e07b00", "m-3.5,-3.5h7v7h-7z"),
    ("#13a073", "m0,-4.5l4.5,8h-9z"),
    ("#c765a6", "m0,-5l5,5l-5,5l-5,-5z"),
)
STYLE = """
svg { --paper: #fff; --ink: #1f2328; --faint: #d8dee4; --band: #f3f5f7; font: 12px sans-serif }
@media (prefers-color-scheme: dark) { svg { --paper: #0d1117; --ink: #e6edf3; --faint: #30363d; --band: #171c24 } }
text { fill: var(--ink) } .bold { font-weight: bold } .middle { text-anchor: middle }
.paper { fill: var(--paper) } .band { fill: var(--band) } .grid { stroke: var(--faint) } .par { stroke: var(--ink) }
.target { stroke: #e5484d; stroke-width: 2 }
"""

Row = dict[str, list[tuple[int, Figure]]]  # by panel: the number of each run, and its figure


def chart(output: Path, /, *files: Path) -> None:
    """`files` are the JSON results of up to four races."""
    output.write_text(svg(list(map(read_results, files))), encoding="utf-8")


def svg(runs: list[Results]) -> str:
    body, y = [], TOP
    for title, rows in _tables(runs).items():
        body.append(_text(10, y, title, "bold"))
        body += _grid(y + ROW_HEIGHT / 2, len(rows))
        for name, row in rows.items():
            y += ROW_HEIGHT
            body += _row(y, name, row)
        y += ROW_HEIGHT + 4
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {y + ROW_HEIGHT}">',
        f'<style>{STYLE}</style><rect class="paper" width="100%" height="100%"/>',
        *_heading(runs),
        *_axes(TOP - ROW_HEIGHT / 2),
        *body,
        *_axes(y - 4),
    ]
    return "\n".join([*parts, "</svg>\n"])


def _tables(runs: list[Results]) -> dict[str, dict[str, Row]]:
    tables: dict[str, dict[str, Row]] = {}
    for number, run in enumerate(runs):
        for title, figures in run.tables.items():
            for figure in figures:
                row = tables.setdefault(title, {}).setdefault(figure.name, {})
                row.setdefault(figure.aspect if figure.aspect in PANELS else "median", []).append((number, figure))
    return tables


def _heading(runs: list[Results]) -> Iterator[str]:
    yield _text(
        10, 18, f"How many times better Tamis is than {runs[0].peer}. Ratios beyond the scale are at its ends.", "bold"
    )
    step = (WIDTH - 90) / len(runs)
    for number, run in enumerate(runs):
        yield _mark(15 + number * step, 42, number) + _text(26 + number * step, 42, run.title)
    yield _upright(WIDTH - 70, 35, 14, "target") + _text(WIDTH - 62, 42, "target")
    for panel, title in PANELS.items():
        yield _text(_x(panel, 4), 72, title, "bold middle")


def _axes(y: float) -> Iterator[str]:
    return (_text(_x(panel, tick), y, f"{tick:g}×", "middle") for panel in PANELS for tick in TICKS)


def _grid(top: float, rows: int) -> Iterator[str]:
    for row in range(0, rows, 2):
        yield f'<rect class="band" y="{top + row * ROW_HEIGHT}" width="100%" height="{ROW_HEIGHT}"/>'
    for panel in PANELS:
        yield from (_upright(_x(panel, tick), top, rows * ROW_HEIGHT, "par" if tick == 1 else "grid") for tick in TICKS)


def _row(y: float, name: str, row: Row) -> Iterator[str]:
    yield _text(20, y, name, "bold" if name == MEAN else "")
    for panel, figures in row.items():
        for target in {figure.target for _, figure in figures if figure.target}:
            yield _upright(_x(panel, target), y - 7, 14, "target")
        yield from (_mark(_x(panel, figure.ratio), y, number) for number, figure in figures)


def _x(panel: str, ratio: float) -> float:
    """On a logarithmic scale. A ratio beyond it is drawn at its end."""
    share = math.log(ratio / TICKS[0], TICKS[-1] / TICKS[0])
    return LABEL_WIDTH + list(PANELS).index(panel) * (PANEL_WIDTH + GAP) + PANEL_WIDTH * min(max(share, 0), 1)


def _mark(x: float, y: float, number: int) -> str:
    colour, shape = MARKS[number % len(MARKS)]
    return f'<path d="M{x:.1f},{y}{shape}" fill="{colour}" opacity=".85"/>'


def _upright(x: float, top: float, height: float, style: str) -> str:
    return f'<path class="{style}" d="M{x:.1f},{top}v{height}"/>'


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y + 4}">{escape(text)}</text>'
