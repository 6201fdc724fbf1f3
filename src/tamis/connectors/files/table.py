"""CSV and TSV files. A table is read twice: to learn each column's type from all of its cells, and to load it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import Literal

import msgspec

from tamis.connectors.files.column import Column, disagree
from tamis.connectors.files.layout import find_layout
from tamis.connectors.files.rows import BrokenQuotesError, read_blocks
from tamis.connectors.files.source import Source
from tamis.connectors.files.spellings import NO_VALUE, Spelling
from tamis.connectors.writes import Rejection, Write
from tamis.errors import IllegalArgumentError


@dataclass(frozen=True)
class TableOptions:
    """
    Parameters
    ----------
    separator
        The character between a table's cells, if the one found is wrong.
    header_line
        The line that holds a table's column names, if the one found is wrong.
    decimal
        The decimal mark, for a table that leaves it in doubt.
    dates
        Whether the day or the month comes first, for a table that leaves it in doubt.
    """

    separator: str | None = None
    header_line: int | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy"] | None = None

    def __post_init__(self) -> None:
        if self.separator is not None and (len(self.separator) != 1 or self.separator in ' "\r\n'):
            raise IllegalArgumentError("--separator takes one character, other than a space or a quotation mark")
        if self.header_line is not None and self.header_line < 1:
            raise IllegalArgumentError("--header-line counts from 1")


class Table:
    def __init__(self, source: Source, options: TableOptions, id_field: str | None) -> None:
        self.source = source
        self._options = options
        self.layout = find_layout(source, options.separator, options.header_line)
        self._id_place = None if id_field is None else self._place_of(id_field)
        self._quoted = True
        try:
            columns = self._survey()
        except BrokenQuotesError:  # databases and scripts write tab-separated text without quoting
            self._quoted = False
            columns = self._survey()
        self.columns = {
            name: column
            for name, column in zip(self.layout.names, columns, strict=True)
            if not column.is_empty and (name, id_field) != ("_id", "_id")  # an index refuses `_id` inside a document
        }
        candidates = [column.candidates() for column in columns if column.is_uniform]
        self._conventions_shown = {ways[0].convention for ways in candidates if len(ways) == 1}

    def spelling(self, name: str) -> Spelling | None:
        """How most cells of a column are spelled, or None if they are text. Never guesses between two meanings."""
        column = self.columns[name]
        candidates = column.candidates()
        if column.contested is None or not disagree(candidates, column.contested.text):
            return next(iter(candidates), None)
        line, text = column.contested
        ways = {spelling.convention: spelling for spelling in candidates}
        if "dmy" in ways:
            option, convention = "--dates", self._options.dates or self._only_one_shown("dmy", "mdy")
        else:
            option, convention = "--decimal", self._options.decimal or self._decimal_mark(text)
        if convention is None:
            meanings = " or ".join(f"{way.convert(text)} ({option} {key})" for key, way in ways.items())
            raise self.source.error(line, f"[{text}] in column [{name}] may mean {meanings}; say which")
        return ways[convention]

    def read(self, fields: Mapping[str, tuple[str, Spelling | None]]) -> Iterator[Write | Rejection]:
        """`fields` gives each column's field name and spelling."""
        source = self.source
        places = {name: place for place, name in enumerate(self.layout.names)}
        field_names = [field for field, _ in fields.values()]
        encode = msgspec.json.Encoder().encode
        for block in read_blocks(source, self.layout, self._quoted):
            yield from block.rejections
            columns = [
                _values(block.columns[places[name]], spelling, self.columns[name].is_uniform)
                for name, (_, spelling) in fields.items()
            ]
            rows = zip(*columns, strict=True) if columns else [()] * len(block.lines)
            documents = [
                encode({field: value for field, value in zip(field_names, row, strict=True) if value is not None})
                for row in rows
            ]
            if self._id_place is None:
                yield from map(Write, repeat(source.name), block.lines, documents)
            else:
                yield from map(source.identified, block.lines, documents, block.columns[self._id_place])

    def _survey(self) -> list[Column]:
        columns = [Column() for _ in self.layout.names]
        for block in read_blocks(self.source, self.layout, self._quoted):
            for column, cells in zip(columns, block.columns, strict=True):
                column.see(cells, block.lines)
        return columns

    def _place_of(self, name: str) -> int:
        names = self.layout.names
        places = [place for place, other in enumerate(names) if other.casefold() == name.casefold()]
        if not places:
            problem = f"--id names [{name}], but the columns are [{', '.join(filter(None, names))}]"
            raise self.source.error(self.layout.header_line, problem)
        return names.index(name) if name in names else places[0]

    def _only_one_shown(self, *conventions: str) -> str | None:
        shown = self._conventions_shown.intersection(conventions)
        return shown.pop() if len(shown) == 1 else None

    def _decimal_mark(self, text: str) -> str | None:
        """For a cell like 1.234, from the other columns and from the mark that usually goes with the separator."""
        written = "." if "." in text else ","
        customary = "," if self.layout.separator == ";" else "."
        shown = self._only_one_shown(".", ",")
        if shown in (written, customary):
            return shown
        return written if shown is None and written == customary else None


def _values(cells: list[str], spelling: Spelling | None, all_fit: bool) -> list[object]:
    """None stands for no value. A cell that does not fit goes as text, for the server to judge."""
    if spelling is None:
        return [cell or None for cell in cells]
    fits, convert = spelling.fits, spelling.convert
    values = {cell: convert(cell) if all_fit or fits(cell) else cell for cell in set(cells) - NO_VALUE}
    return list(map(values.get, cells))
