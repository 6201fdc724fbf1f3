"""The tables of the `_cat` endpoints, as aligned text or as JSON records."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tamis.api.elastic.messages import Request
from tamis.errors import IllegalArgumentError
from tamis.settings import values
from tamis.wildcards import matches

TABLE_PARAMS = ("v", "h", "s", "help", "bytes", "time")
PRIMARIES = "pri."  # before the name of a column, it names the one that counts only primaries


@dataclass(frozen=True)
class Column:
    name: str
    aliases: str  # separated by commas
    description: str
    shown: bool = True  # without an `h` parameter
    numeric: bool = False
    in_bytes: bool = False
    in_millis: bool = False
    figure: str = ""  # the path to its value, if that has to be measured

    def is_called(self, name: str) -> bool:
        return name == self.name or name in values.comma_list(self.aliases)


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
        lines = [
            [values.printable(_cell(row, column, request) or "") for _, column in chosen]
            for row in self._sorted(request)
        ]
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
                column = chosen[name] = self._column(name)
                if request.flag("pri") and (sibling := self._find(PRIMARIES + column.name)):
                    chosen[PRIMARIES + name] = sibling
        return list(chosen.items())

    def used(self, request: Request) -> list[Column]:
        """The columns that are shown or sorted by."""
        return [column for _, column in self.chosen(request)] + [column for column, _ in self._sort_keys(request)]

    def _sort_keys(self, request: Request) -> list[tuple[Column, bool]]:
        """Each with whether it descends."""
        keys = request.names("s")
        return [(self._column(key.removesuffix(":desc").removesuffix(":asc")), key.endswith(":desc")) for key in keys]

    def _sorted(self, request: Request) -> list[dict[str, Any]]:
        rows = list(self.rows)
        for column, descends in reversed(self._sort_keys(request)):
            rows.sort(key=lambda row: (row.get(column.name) is not None, row.get(column.name)), reverse=descends)
        return rows

    def _find(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.is_called(name)), None)

    def _column(self, name: str) -> Column:
        if column := self._find(name):
            return column
        raise IllegalArgumentError(f"unknown column [{name}]; the [help] parameter lists the columns")


def _cell(row: dict[str, Any], column: Column, request: Request) -> str | None:
    value = row.get(column.name)
    if value is None:
        return None
    if column.in_bytes:
        size = request.value("bytes", lambda name: values.byte_size(f"1{name}"), None)
        return values.format_byte_size(value) if size is None else str(value // size)
    if column.in_millis:
        seconds = request.value("time", lambda name: values.duration(f"1{name}"), None)
        if seconds is None:
            return values.format_duration(value / 1000)
        return str(round(value * 1e6) // round(seconds * 1e9))
    if isinstance(value, float):
        return f"{value:.2f}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _align(lines: list[list[str]], to_the_right: list[bool]) -> str:
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    if widths and not to_the_right[-1]:
        widths[-1] = 0  # nothing follows it

    def pad(line: list[str]) -> str:
        cells = zip(line, widths, to_the_right, strict=True)
        return " ".join(cell.rjust(width) if right else cell.ljust(width) for cell, width, right in cells)

    return "".join(pad(line) + "\n" for line in lines)
