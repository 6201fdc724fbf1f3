"""Finds a table's separator and header from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import dropwhile, islice, takewhile
from statistics import median_low
from typing import NamedTuple

from tamis.connectors.files.source import LONGEST_DOCUMENT, UNDECODABLE, Source
from tamis.connectors.files.spellings import SPELLINGS

SAMPLE_LINES = 200
LONGEST_INTRODUCTION = 20
SEPARATORS = "\t;|,"  # a tie goes to the one that is least likely to be part of a value
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)  # Excel's way to state it
YEAR = re.compile(r"(18|19|20)\d\d")
UNDECODED_BYTE = re.compile("[\udc80-\udcff]")

csv.field_size_limit(LONGEST_DOCUMENT)


@dataclass(frozen=True)
class Layout:
    separator: str
    header_line: int
    names: list[str]  # "" for a column that has no name, and so must be empty


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def data(self) -> list[str]:
        """The cells that hold numbers, dates or booleans. A year may well name a column."""
        return [cell for cell in self.cells if not YEAR.fullmatch(cell) and any(way.fits(cell) for way in SPELLINGS)]


def find_layout(source: Source, separator: str | None, header_line: int | None) -> Layout:
    skipped = (header_line or 1) - 1
    with source.open() as text:
        lines = list(islice(source.lines(text), skipped, skipped + SAMPLE_LINES))
    for number, line in enumerate(lines, skipped + 1):
        check_decoded(source, number, line)
    if lines and (stated := SEPARATOR_LINE.fullmatch(lines[0])):
        separator = separator or stated[1]
        lines[0] = ""
    separator = separator or max(SEPARATORS, key=lambda candidate: _agreement(_split(lines, candidate, skipped)))
    rows = _split(lines, separator, skipped)
    if not any(row.filled for row in rows):
        raise source.error(skipped + 1, "there is no header and no data")
    if header_line is None:
        rows = _without_preamble(rows)
        _check_header(source, rows)
    return Layout(separator, rows[0].line, _names(source, rows))


def check_decoded(source: Source, number: int, line: str) -> None:
    if UNDECODED_BYTE.search(line):
        raise source.error(number, UNDECODABLE)


def _split(lines: list[str], separator: str, skipped: int) -> list[_Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    line = skipped + 1
    for cells in reader:
        rows.append(_Row(line, [cell.strip() for cell in cells]))
        line = skipped + reader.line_num + 1
    return rows


def _agreement(rows: list[_Row]) -> int:
    """The most rows that split into the same number of cells."""
    return max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values(), default=0)


def _without_preamble(rows: list[_Row]) -> list[_Row]:
    while not rows[0].filled or _is_title(rows[0], rows[1:]) or _opens_introduction(rows):
        rows = rows[1:]
    return rows


def _is_title(row: _Row, rest: list[_Row]) -> bool:
    """Whether the row is much emptier than the table below it."""
    below = [other for other in rest if other.filled]
    names_all_but_row_labels = not row.cells[0] and all(row.cells[1:])
    if not below or names_all_but_row_labels:
        return False
    if row.filled == 1 and below[0].filled > 1 and not below[0].data:
        return True
    return 2 * row.filled <= median_low(other.filled for other in below)


def _opens_introduction(rows: list[_Row]) -> bool:
    """Whether a few narrow rows, such as export details, end in an empty row and are followed by a better header."""
    introduction = list(takewhile(lambda row: row.filled, rows))
    table = list(dropwhile(lambda row: not row.filled, rows[len(introduction) :]))
    widest = max(row.filled for row in introduction)
    if len(introduction) > LONGEST_INTRODUCTION or widest > 2 or len(table) < 2 or table[0].data:
        return False
    is_wider = table[0].filled > max(widest, len(rows[0].cells) - 1)
    return is_wider or (len(introduction) == 1 and table[0].filled >= widest and bool(table[1].data))


def _check_header(source: Source, rows: list[_Row]) -> None:
    """Refuses a header that was found, not stated, if it may well be something else."""
    header = rows[0]
    fix = "add a line of column names, or give --header-line N with the line that holds them"
    if header.data:
        raise source.error(header.line, f"the header holds [{header.data[0]}], which looks like data; {fix}")
    for place in _unnamed_places(rows):
        if place > 0:  # data frames leave their row labels unnamed
            raise source.error(header.line, f"column {place + 1} holds data but has no name; {fix}")


def _unnamed_places(rows: list[_Row]) -> list[int]:
    """The columns with data and no name. A few rows that overrun the header are faults of their own, not a column."""
    header, *body = (row.cells for row in rows if row.filled or row is rows[0])
    uses = Counter(place for cells in body for place, cell in enumerate(cells) if cell)
    return sorted(
        place
        for place, count in uses.items()
        if (not header[place] if place < len(header) else count > max(1, len(body) / 2))
    )


def _names(source: Source, rows: list[_Row]) -> list[str]:
    header = rows[0]
    names = [" ".join(cell.split()).strip(".") for cell in header.cells]  # a field's name cannot end in a dot
    for place in _unnamed_places(rows):
        names += [""] * (place + 1 - len(names))
        names[place] = f"column_{place + 1}"
    for name, count in Counter(names).items():
        if name and count > 1:
            problem = f"{count} columns are named [{name}]; rename them, or give --header-line N if this is no header"
            raise source.error(header.line, problem)
    return names
