"""`_cluster/state`, `_cluster/reroute` and `_search_shards`: where the shards are, and moving them by hand."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from tamis.api.elastic.messages import INDEX_OPTIONS, TIMEOUTS, Request
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import Timeouts, convert, render_settings
from tamis.api.elastic.template_shapes import describe_template
from tamis.cluster.allocation.commands import COMMANDS, Command, RefusedError
from tamis.cluster.copies import CopyStatus, Vacancy, copies_of
from tamis.cluster.definitions import TemplateKind
from tamis.cluster.records import NodeRecord
from tamis.cluster.shard_record import ShardRecord
from tamis.cluster.state import ClusterState
from tamis.errors import IllegalArgumentError, MalformedContentError
from tamis.node.blocks import CLOSED, Block, Level, blocks_in
from tamis.node.index import Index
from tamis.node.management.templates import find_templates
from tamis.node.names import EVERY_INDEX
from tamis.node.node import Node
from tamis.node.preference import Preference
from tamis.node.reroute import reroute
from tamis.node.search_targets import alias_filters, choose_shards
from tamis.node.security.access import needs
from tamis.settings import NodeSettings, values

routes = Routes()

_METRICS = ("version", "master_node", "blocks", "nodes", "metadata", "routing_table", "routing_nodes", "customs")
_LENIENT = replace(EVERY_INDEX, ignore_unavailable=True)


@routes.add(
    "GET",
    "/_cluster/state",
    "/_cluster/state/{metric}",
    "/_cluster/state/{metric}/{index}",
    params=(*INDEX_OPTIONS, "local", "master_timeout", "flat_settings"),
)
@needs(cluster="monitor")
async def cluster_state(node: Node, request: Request) -> dict[str, Any]:
    metrics = _chosen_metrics(request, default=_METRICS)
    indices = node.resolve(request.names("index"), request.index_options(_LENIENT))
    described = _StateDescriber(node.cluster.state, indices, node.cluster.state.shards, request).describe(metrics)
    return {"cluster_name": node.settings.cluster_name, **described}


@routes.add(
    "POST", "/_cluster/reroute", params=(*TIMEOUTS, "dry_run", "explain", "retry_failed", "metric"), body=Body.OPTIONAL
)
@needs(cluster="manage")
async def cluster_reroute(node: Node, request: Request) -> dict[str, Any]:
    timeouts, body = Timeouts(request), convert(request.json(), _RerouteBody)
    metrics = _chosen_metrics(request, default=[metric for metric in _METRICS if metric != "metadata"])
    named = [_read_command(command) for command in body.commands]
    dry_run, explain = request.flag("dry_run", body.dry_run), request.flag("explain")
    async with timeouts.for_commit():
        done = await reroute(node, [command for _, command in named], request.flag("retry_failed"), dry_run, explain)
    reply: dict[str, Any] = {"acknowledged": dry_run or await node.master.acknowledge(timeouts.for_nodes)}
    if metrics:
        state = node.cluster.state
        shards = done.layout.shards if dry_run else state.shards
        reply["state"] = _StateDescriber(state, node.resolve([], _LENIENT), shards, request).describe(metrics)
    if explain:
        reply["explanations"] = [_explain(*pair, refusal) for pair, refusal in zip(named, done.refusals, strict=True)]
    return reply


@routes.add(
    "GET POST",
    "/_search_shards",
    "/{index}/_search_shards",
    params=(*INDEX_OPTIONS, "local", "master_timeout", "preference", "routing"),
)
@needs(index="view_index_metadata")
async def search_shards(node: Node, request: Request) -> dict[str, Any]:
    state, routings = node.cluster.state, request.names("routing")
    indices = node.resolve(request.names("index"), request.index_options())
    preference = Preference(node, request.params.get("preference", ""))
    shards = []
    for index, number in sorted(choose_shards(indices, routings, preference.shards), key=lambda target: target[0].name):
        record = state.shard(index.uuid, number)
        copies = {copy.node: copy for copy in copies_of(record, index.settings)}
        shards.append([_describe_copy(index, copies[n]) for n in preference.order(record) if n in copies])
    filters = alias_filters(indices)

    def describe_index(name: str) -> dict[str, Any]:
        described = {
            "aliases": [route for route in indices.routes.get(name, ()) if route != name],
            "filter": filters.get(name),
        }
        return {key: part for key, part in described.items() if part}

    holders = {copy["node"] for copies in shards for copy in copies}
    return {
        "nodes": {record.id: describe_node(record) for record in state.nodes.values() if record.id in holders},
        "indices": {index.name: describe_index(index.name) for index in indices},
        "shards": shards,
    }


def describe_node(record: NodeRecord) -> dict[str, Any]:
    return {
        "name": record.name,
        "ephemeral_id": record.incarnation,
        "transport_address": record.transport_address,
        "attributes": record.attributes,
        "roles": sorted(record.roles),
    }


def describe_vacancy(vacancy: Vacancy) -> dict[str, Any]:
    optional = {"failed_attempts": vacancy.failures, "details": vacancy.details, "last_node": vacancy.node}
    at = values.format_time(int(vacancy.at * 1000))
    return {"reason": vacancy.reason, "at": at, **{name: value for name, value in optional.items() if value}}


class _RerouteBody(msgspec.Struct, forbid_unknown_fields=True):
    commands: list[dict[str, Any]] = []
    dry_run: bool = False


class _StateDescriber:
    def __init__(
        self, state: ClusterState, indices: Sequence[Index], shards: Mapping[str, ShardRecord], request: Request
    ) -> None:
        self._state = state
        self._indices = indices
        self._shards = shards
        self._request = request
        self._render_settings = partial(render_settings, request=request)

    def describe(self, metrics: Collection[str]) -> dict[str, Any]:
        state = self._state
        sections: dict[str, Callable[[], Any]] = {
            "master_node": lambda: state.master,
            "blocks": self._blocks,
            "nodes": lambda: {record.id: describe_node(record) for record in state.nodes.values()},
            "metadata": self._metadata,
            "routing_table": self._routing_table,
            "routing_nodes": self._routing_nodes,
        }
        described: dict[str, Any] = {"cluster_uuid": state.identity.uuid}
        if "version" in metrics:
            described |= {"version": state.revision, "state_uuid": f"{state.identity.uuid}-{state.revision}"}
        return described | {name: section() for name, section in sections.items() if name in metrics}

    def _records(self, index: Index) -> list[ShardRecord]:
        numbers = range(index.shard_count)
        return [self._shards.get(f"{index.uuid}/{n}") or self._state.shard(index.uuid, n) for n in numbers]

    def _copies(self, index: Index) -> list[list[dict[str, Any]]]:
        return [
            [_describe_copy(index, c) for c in copies_of(record, index.settings)] for record in self._records(index)
        ]

    def _blocks(self) -> dict[str, Any]:
        of_indices = {index.name: [CLOSED] * index.metadata.is_closed + index.blocks for index in self._indices}
        sections = {
            "global": _describe_blocks(
                blocks_in(NodeSettings(self._state.identity.persistent | self._state.transient_settings))
            ),
            "indices": {name: _describe_blocks(blocks) for name, blocks in of_indices.items() if blocks},
        }
        return {name: section for name, section in sections.items() if section}

    def _templates(self, kind: TemplateKind) -> dict[str, Any]:
        return {each.name: describe_template(each, self._request) for each in find_templates(self._state, kind, ())}

    def _metadata(self) -> dict[str, Any]:
        return {
            "cluster_uuid": self._state.identity.uuid,
            "persistent_settings": self._render_settings(self._state.identity.persistent),
            "transient_settings": self._render_settings(self._state.transient_settings),
            "templates": self._templates("legacy"),
            "index_template": {"index_template": self._templates("index")},
            "component_template": {"component_template": self._templates("component")},
            "indices": {index.name: self._index_metadata(index) for index in self._indices},
        }

    def _index_metadata(self, index: Index) -> dict[str, Any]:
        records = self._records(index)
        return {
            "state": "close" if index.metadata.is_closed else "open",
            "routing_num_shards": index.metadata.routing_shards,
            "settings": self._render_settings(index.settings.shown),
            "mappings": {"_doc": index.metadata.mapping} if index.metadata.mapping else {},
            "aliases": sorted(index.metadata.aliases),
            "rollover_info": index.metadata.rollovers,
            "primary_terms": {str(record.number): record.term for record in records},
            "in_sync_allocations": {str(record.number): record.in_sync for record in records},
        }

    def _routing_table(self) -> dict[str, Any]:
        def shards(index: Index) -> dict[str, Any]:
            return {str(number): copies for number, copies in enumerate(self._copies(index))}

        return {"indices": {index.name: {"shards": shards(index)} for index in self._indices}}

    def _routing_nodes(self) -> dict[str, Any]:
        by_node: dict[str | None, list[dict[str, Any]]] = {n.id: [] for n in self._state.nodes.values() if n.holds_data}
        for copy in (copy for index in self._indices for copies in self._copies(index) for copy in copies):
            by_node.setdefault(copy["node"], []).append(copy)
        return {"unassigned": by_node.pop(None, []), "nodes": by_node}


def _describe_blocks(blocks: Sequence[Block]) -> dict[str, Any]:
    def levels(block: Block) -> list[str]:
        return [str(level.name).lower() for level in block.levels & ~Level.DELETE]

    return {
        str(block.id): {"description": block.description, "retryable": False, "levels": levels(block)}
        for block in blocks
    }


def _describe_copy(index: Index, copy: CopyStatus) -> dict[str, Any]:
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


def _chosen_metrics(request: Request, default: Collection[str]) -> Collection[str]:
    metrics = request.names("metric")
    if unknown := set(metrics).difference(_METRICS, ("_all", "none")):
        raise IllegalArgumentError(f"request contains unrecognized metric: [{', '.join(sorted(unknown))}]")
    if "none" in metrics:
        return ()
    return _METRICS if "_all" in metrics else metrics or default


def _read_command(given: dict[str, Any]) -> tuple[str, Command]:
    if len(given) != 1 or not given.keys() <= COMMANDS.keys():
        raise MalformedContentError(f"a command is one of [{', '.join(COMMANDS)}], not [{', '.join(given)}]")
    ((name, parameters),) = given.items()
    return name, convert(parameters, COMMANDS[name])


def _explain(name: str, command: Command, refusal: RefusedError | None) -> dict[str, Any]:
    decision = {
        "decider": (refusal and refusal.decider) or f"{name}_allocation_command",
        "decision": "NO" if refusal else "YES",
        "explanation": refusal.reason if refusal else "no rule stands in the way",
    }
    return {"command": name, "parameters": command, "decisions": [decision]}
