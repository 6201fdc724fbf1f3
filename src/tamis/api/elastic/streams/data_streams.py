"""`_data_stream`."""

from typing import Any, Literal

import msgspec

from tamis.api.elastic.messages import TIMEOUTS, Request
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import Timeouts, convert, shards_header
from tamis.errors import ValidationError
from tamis.mapping.timestamps import TIMESTAMP
from tamis.node import broadcast
from tamis.node.health import index_health, worst
from tamis.node.index import Index
from tamis.node.management.blueprints import combine, layers_of, stream_template
from tamis.node.names import OPEN_AND_CLOSED
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.node.streams import administration
from tamis.node.streams.built_in import templates_in
from tamis.node.streams.measures import latest_times
from tamis.settings import IndexSettings, values

routes = Routes()
Json = dict[str, Any]


class _Pair(msgspec.Struct, forbid_unknown_fields=True):
    data_stream: str
    index: str


class _Actions(msgspec.Struct, forbid_unknown_fields=True):
    actions: list[dict[Literal["add_backing_index", "remove_backing_index"], _Pair]] = []


@routes.add("PUT", "/_data_stream/{name}", params=TIMEOUTS, body=Body.OPTIONAL)
@needs(index="create_index")
async def create_data_stream(node: Node, request: Request) -> Json:
    timeouts = Timeouts(request)
    if request.json():
        raise ValidationError("a data stream takes its settings and mappings from its template, not from a body")
    async with timeouts.for_commit():
        index = await administration.create_stream(node, request.path["name"])
    return {"acknowledged": (await timeouts.readiness(node, [index], 1))["acknowledged"]}


@routes.add("DELETE", "/_data_stream/{name}", params=(*TIMEOUTS, "expand_wildcards"))
@needs(index="delete_index")
async def delete_data_streams(node: Node, request: Request) -> Json:
    timeouts = Timeouts(request)
    async with timeouts.for_commit():
        await administration.delete_streams(node, request.names("name"), request.index_options(OPEN_AND_CLOSED))
    return await timeouts.acknowledgement(node)


@routes.add(
    "GET",
    "/_data_stream",
    "/_data_stream/{name}",
    params=("master_timeout", "include_defaults", "expand_wildcards", "verbose"),
)
@needs(index="view_index_metadata")
async def get_data_streams(node: Node, request: Request) -> Json:
    streams = _find(node, request)
    described = {name: _describe(node, name, indices) for name, indices in streams.items()}
    if request.flag("verbose"):
        for name, latest in (await latest_times(node, request.context, streams)).items():
            described[name]["maximum_timestamp"] = latest
    return {"data_streams": list(described.values())}


@routes.add("GET", "/_data_stream/_stats", "/_data_stream/{name}/_stats", params=("expand_wildcards",))
@needs(index="monitor")
async def data_stream_stats(node: Node, request: Request) -> Json:
    streams = _find(node, request)
    indices = [index for members in streams.values() for index in members]
    stats = await broadcast.stats(node, request.context, indices)
    latest = await latest_times(node, request.context, streams)
    sizes = dict.fromkeys((index.name for index in indices), 0)
    for (name, _, _), shard in stats.answers.items():
        sizes[name] += shard.store_bytes

    def size(key: str, members: list[Index]) -> Json:
        total = sum(sizes[index.name] for index in members)
        return ({key: values.format_byte_size(total)} if request.flag("human") else {}) | {f"{key}_bytes": total}

    return {
        "_shards": shards_header(stats),
        "data_stream_count": len(streams),
        "backing_indices": len(indices),
        **size("total_store_size", indices),
        "data_streams": [
            {
                "data_stream": name,
                "backing_indices": len(members),
                **size("store_size", members),
                "maximum_timestamp": latest[name],
            }
            for name, members in streams.items()
        ],
    }


@routes.add("POST", "/_data_stream/_modify", params=TIMEOUTS, body=Body.REQUIRED)
@needs(index="manage")
async def modify_data_streams(node: Node, request: Request) -> Json:
    timeouts = Timeouts(request)
    modifications = [
        administration.Modification(pair.data_stream, pair.index, adds=kind == "add_backing_index")
        for action in convert(request.json(), _Actions).actions
        for kind, pair in action.items()
    ]
    if not modifications:
        raise ValidationError("must specify at least one data stream modification action")
    async with timeouts.for_commit():
        await administration.modify_streams(node, modifications)
    return await timeouts.acknowledgement(node)


@routes.add("POST", "/_data_stream/_migrate/{name}", params=TIMEOUTS)
@needs(index="manage")
async def migrate_to_data_stream(node: Node, request: Request) -> Json:
    timeouts = Timeouts(request)
    async with timeouts.for_commit():
        await administration.migrate_alias(node, request.path["name"])
    return await timeouts.acknowledgement(node)


def _find(node: Node, request: Request) -> dict[str, list[Index]]:
    return administration.find_streams(node, request.names("name"), request.index_options(OPEN_AND_CLOSED))


def _describe(node: Node, name: str, indices: list[Index]) -> Json:
    backing, templates = indices[-1].metadata.backing, templates_in(node.cluster.state)
    assert backing is not None
    template = stream_template(templates, name)
    settings = combine(layers_of(templates, template), name).settings if template else {}
    policy = settings.get(IndexSettings.lifecycle_name.name)
    return {
        "name": name,
        "timestamp_field": {"name": TIMESTAMP},
        "indices": [
            {
                "index_name": index.name,
                "index_uuid": index.uuid,
                **_management(index.settings.lifecycle_name, "managed_by"),
            }
            for index in indices
        ],
        "generation": backing.generation,
        **({"_meta": template.meta} if template and template.meta else {}),
        "status": worst(shard for index in indices for shard in index_health(node, index)).name,
        **({"template": template.name} if template else {}),
        **_management(policy, "next_generation_managed_by"),
        "hidden": backing.options.hidden,
        "system": False,
        "allow_custom_routing": backing.options.allow_custom_routing,
        "replicated": False,
        "rollover_on_write": False,
    }


def _management(policy: object, key: str) -> Json:
    managed = {"ilm_policy": policy, key: "Index Lifecycle Management"} if policy else {key: "Unmanaged"}
    return {"prefer_ilm": True, **managed}
