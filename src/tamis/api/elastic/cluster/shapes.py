"""How replies show a node, and a copy of a shard."""

from typing import Any

from tamis.cluster.copies import CopyStatus, Vacancy
from tamis.cluster.records import NodeRecord
from tamis.node.index import Index
from tamis.settings import values


def describe_node(record: NodeRecord) -> dict[str, Any]:
    return {
        "name": record.name,
        "ephemeral_id": record.incarnation,
        "transport_address": record.transport_address,
        "attributes": record.attributes,
        "roles": sorted(record.roles),
    }


def describe_copy(index: Index, copy: CopyStatus) -> dict[str, Any]:
    return {
        "state": copy.state,
        "primary": copy.primary,
        "node": copy.node,
        "relocating_node": copy.relocating_to,
        "shard": copy.number,
        "index": index.name,
        **(
            {"unassigned_info": describe_vacancy(copy.vacancy)}
            if copy.vacancy
            else {"allocation_id": {"id": copy.node}}
        ),
    }


def describe_vacancy(vacancy: Vacancy) -> dict[str, Any]:
    optional = {"failed_attempts": vacancy.failures, "details": vacancy.details, "last_node": vacancy.node}
    at = values.format_time(int(vacancy.at * 1000))
    return {"reason": vacancy.reason, "at": at, **{name: value for name, value in optional.items() if value}}
