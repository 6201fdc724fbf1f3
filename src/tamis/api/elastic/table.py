"""The tables of the `_cat` endpoints, as aligned text or as JSON records."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tamis.api.elastic.messages import Request
from tamis.errors import IllegalArgumentError
from tamis.settings import values
from tamis.wildcards import matches

TABLE_PARAMS = ("v", "h", "s", "help", "bytes", "time")


@dataclass(frozen=True)
class Column:
    name: str
    aliases: str  # separated by commas
    description: str
    shown: bool = True  # without an `h` parameter
    numeric: bool = False
    in_bytes: bool = False

    def is_called(self, name: str) -> bool:
        return name == self.name or name in self.aliases.split(",")


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[dict[str, Any]]  # by column name; a missing cell is blank

    def records(self, request: Request) -> list[dict[str, str | None]] | str:
        if request.flag("help"):
            return self._help()
        chosen = self.chosen(request)
        return [{title: _cell(row, column, request) for title, column in chosen} for row in self._sorted(request)]

    def text(self, request: Request) -> str:
        if request.flag("help"):
            return self._help()
        chosen = self.chosen(request)
        lines = [[_cell(row, column, request) or "" for _, column in chosen] for row in self._sorted(request)]
        if request.flag("v"):
            lines.insert(0, [title for title, _ in chosen])
        return _align(lines, [column.numeric for _, column in chosen])

    def _help(self) -> str:
        lines = [[column.name, "|", column.aliases, "|", column.description] for column in self.columns]
        return _align(lines, [False] * 5)

    def chosen(self, request: Request) -> list[tuple[str, Column]]:
        """Each column under the name by which it was asked for."""
        if not (names := request.names("h")):
            return [(column.name, column) for column in self.columns if column.shown]
        chosen: dict[str, Column] = {}
        for name in names:
            if "*" in name:
                chosen |= {column.name: column for column in self.columns if matches(name, column.name)}
            else:
                chosen[name] = self._column(name)
        return list(chosen.items())

    def _sorted(self, request: Request) -> list[dict[str, Any]]:
        rows = list(self.rows)
        for key in reversed(request.names("s")):
            name = self._column(key.removesuffix(":desc").removesuffix(":asc")).name
            rows.sort(key=lambda row: (name in row, row.get(name, 0)), reverse=key.endswith(":desc"))
        return rows

    def _column(self, name: str) -> Column:
        for column in self.columns:
            if column.is_called(name):
                return column
        raise IllegalArgumentError(f"unknown column [{name}]; the [help] parameter lists the columns")


def _cell(row: dict[str, Any], column: Column, request: Request) -> str | None:
    value = row.get(column.name)
    if value is None:
        return None
    if not column.in_bytes:
        return str(value)
    unit = request.value("bytes", lambda name: values.byte_size(f"1{name}"), None)
    return values.format_byte_size(value) if unit is None else str(value // unit)


def _align(lines: list[list[str]], to_the_right: list[bool]) -> str:
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    if widths and not to_the_right[-1]:
        widths[-1] = 0  # nothing follows it

    def pad(line: list[str]) -> str:
        cells = zip(line, widths, to_the_right, strict=True)
        return " ".join(cell.rjust(width) if right else cell.ljust(width) for cell, width, right in cells)

    return "".join(pad(line) + "\n" for line in lines)
