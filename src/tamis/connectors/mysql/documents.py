"""What rows become in an index: their ids, their routing and their mapping."""

import hashlib
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec

from tamis.connectors.mysql.database import refuse
from tamis.connectors.mysql.events import Row
from tamis.connectors.mysql.rules import TABLE_NAME
from tamis.connectors.mysql.schema import Column, Group, Table
from tamis.connectors.writes import LONGEST_ID_BYTES

METADATA_FIELDS = {
    "_id",
    "_index",
    "_routing",
    "_source",
    "_version",
    "_seq_no",
    "_ignored",
    "_field_names",
    "_doc_count",
}

encode = msgspec.json.Encoder(decimal_format="number").encode


class Addressing:
    """Where the rows of one table go."""

    def __init__(self, table: Table, group: Group) -> None:
        rule = table.rule
        self.pipeline = rule.pipeline
        self._table = table.name
        self._id_fields = [table.field_of(column) for column in _id_columns(table, group)]
        self._routing_field = rule.routing and table.field_of(rule.routing)

    def id_of(self, row: Row) -> str:
        if len(self._id_fields) == 1:
            text = _as_text(row[self._id_fields[0]])
        else:
            parts = (_as_text(row.get(field, self._table)) for field in self._id_fields)
            text = ":".join(part.replace("%", "%25").replace(":", "%3A") for part in parts)
        if 0 < len(text.encode()) <= LONGEST_ID_BYTES:
            return text
        return "sha256:" + hashlib.sha256(text.encode()).hexdigest()

    def routing_of(self, row: Row) -> str | None:
        return _as_text(row[self._routing_field]) or None if self._routing_field else None


def index_definition(group: Group) -> dict[str, Any]:
    """It refuses a group whose rows cannot become documents."""
    properties: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    problems = []
    for table in group.tables:
        problems += [f"Table [{table.name}] {problem}." for problem in _problems(table, _id_columns(table, group))]
        settings |= table.rule.settings
        for column in table.columns:
            mapping = _mapping(table, column)
            if common := _common(properties.get(column.field, mapping), mapping):
                properties[column.field] = common
            else:
                problems.append(
                    f"The tables of [{group.name}] differ in the type of [{column.field}]. Give it one under fields."
                )
    for table in group.tables:
        for field in table.rule.fields.keys() - properties.keys():
            if not table.rule.pipeline:
                problems.append(f"[{group.name}] has no field [{field}], which the config file names.")
            properties[field] = table.rule.fields[field]
    refuse(problems)
    return {"settings": settings, "mappings": {"properties": properties}}


def _id_columns(table: Table, group: Group) -> tuple[str, ...]:
    shared = table.rule.joins_tables or len(group.tables) > 1
    return table.rule.id or ((TABLE_NAME, *table.keys[0]) if shared else table.keys[0])


def _mapping(table: Table, column: Column) -> dict[str, Any]:
    mapping, chosen = column.kind.mapping, table.rule.fields.get(column.field, {})
    if "type" in chosen:
        return chosen
    if mapping["type"] == "text" and table.rule.analyzer:
        mapping = mapping | {"analyzer": table.rule.analyzer}
    return mapping | chosen


def _common(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any] | None:
    """Sharded tables are altered one after another, so for a time a column may have two widths."""
    if first["type"] == second["type"]:
        return first | second
    for widths in (["byte", "short", "integer", "long", "double"], ["float", "double"], ["keyword", "text"]):
        if first["type"] in widths and second["type"] in widths:
            return max(first, second, key=lambda mapping: widths.index(mapping["type"]))
    return None


def _as_text(value: object) -> str:
    match value:
        case int() | str():
            return str(value)
        case None:
            return ""
        case bytes():
            return value.hex()
        case Decimal():
            return f"{value:f}"
        case datetime():
            return value.replace(tzinfo=None).isoformat()
        case list():
            return ",".join(map(str, value))
    return str(value)


def _problems(table: Table, id_columns: tuple[str, ...]) -> Iterator[str]:
    kept = {column.name for column in table.columns}
    for name in sorted(set(id_columns) - kept - {TABLE_NAME}):
        yield f"has no column [{name}] to take an id from"
    if table.rule.routing and table.rule.routing not in kept:
        yield f"has no column [{table.rule.routing}] to route by"
    if not any(set(key) <= set(id_columns) for key in table.keys):
        yield f"could have two rows with one id. The id must include a unique key, such as {list(table.keys[0])}"
    for column in table.columns:
        if column.field in METADATA_FIELDS:
            yield f"has the column [{column.field}], a name that an index keeps for itself. Rename it in a config file"
