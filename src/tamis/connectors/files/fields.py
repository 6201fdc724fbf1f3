"""Chooses the field, and the field's type, that each column of the tables in one load goes to."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from tamis.connectors.files.spellings import Spelling, for_date_field
from tamis.connectors.files.table import Table
from tamis.connectors.mappings import TEXT_FIELD

WHOLE_TYPES = {"long", "integer", "short", "byte", "unsigned_long"}
DATE_TYPES = {"date", "date_nanos"}
CONVERTED_TYPES = WHOLE_TYPES | DATE_TYPES | {"double", "float", "half_float", "scaled_float", "boolean"}


class Fields:
    """A field in `mapping` keeps its type. The others are listed in `additions`: left to dynamic mapping, they
    would take the type of their first value."""

    def __init__(self, tables: list[Table], mapping: dict[str, Any], note: Callable[[str], None]) -> None:
        self.additions: dict[str, dict[str, Any]] = {}
        self.of_table: dict[Table, dict[str, tuple[str, Spelling | None]]] = {table: {} for table in tables}
        self._note = note
        mapped = dict(leaves(mapping))
        uses: dict[str, list[tuple[Table, str]]] = defaultdict(list)
        for table in tables:
            for name in table.columns:
                field = _field_name(name, table, [*mapped, *uses])
                uses[field].append((table, name))
                self.of_table[table][name] = field, None
        for field, columns in uses.items():
            if field in mapped:
                spellings = [self._fit(mapped[field], table, name) for table, name in columns]
            else:
                spellings = self._add(field, columns)
            for (table, name), spelling in zip(columns, spellings, strict=True):
                self.of_table[table][name] = field, spelling

    def _fit(self, definition: dict[str, Any], table: Table, name: str) -> Spelling | None:
        field_type = definition.get("type")
        if field_type not in CONVERTED_TYPES or "format" in definition:
            return None
        spelling = table.spelling(name)
        if spelling and spelling.field_type == "double" and field_type in WHOLE_TYPES:
            self._note(
                f"{table.source.name}: column [{name}] has decimals, but its field is a [{field_type}], so searches"
                " will not see them; to keep them, load into an index where it is a [double]"
            )
        return for_date_field(spelling) if field_type in DATE_TYPES else spelling

    def _add(self, field: str, columns: list[tuple[Table, str]]) -> list[Spelling | None]:
        spellings = [table.spelling(name) if table.columns[name].is_uniform else None for table, name in columns]
        types = {spelling.field_type if spelling else "text" for spelling in spellings}
        if types == {"long", "double"}:
            types = {"double"}
        if len(types) == 1 and "text" not in types:
            self.additions[field] = {"type": types.pop()}
            return spellings
        self.additions[field] = TEXT_FIELD
        for table, name in columns:
            if cell := table.columns[name].obstacle():
                self._note(
                    f"{table.source.name}:{cell.line}: column [{name}] is loaded as text because of [{cell.text[:40]}];"
                    " for numbers or dates, correct such cells or give the type with --mapping"
                )
        return [None] * len(columns)


def leaves(mapping: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    for name, definition in mapping.get("properties", {}).items():
        if "properties" in definition:
            yield from leaves(definition, f"{prefix}{name}.")
        else:
            yield prefix + name, definition


def _field_name(name: str, table: Table, known: list[str]) -> str:
    """A column goes to a known field whose name differs only in letter case, unless the table tells the two apart."""
    if name in known or sum(other.casefold() == name.casefold() for other in table.columns) > 1:
        return name
    return next((field for field in known if field.casefold() == name.casefold()), name)
