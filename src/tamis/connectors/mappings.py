"""What a connector needs to know about an index's mapping."""

from http import HTTPStatus
from typing import Any

from tamis.connectors.client import Client, RefusedError, index_path

TEXT_FIELD: dict[str, Any] = {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}


def existing_mapping(client: Client, index: str) -> dict[str, Any] | None:
    """None if there is no such index. For an alias, that of its last index."""
    try:
        indices = client.call("GET", f"{index_path(index)}/_mapping")
    except RefusedError as refusal:
        if refusal.http_status != HTTPStatus.NOT_FOUND:
            raise
        return None
    return dict(indices[max(indices)]["mappings"]) if indices else None


def unmapped(fields: dict[str, Any], mapping: dict[str, Any]) -> dict[str, Any]:
    return {name: definition for name, definition in fields.items() if name not in mapping.get("properties", {})}
