"""`_cluster/state`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tamis.api.elastic.cluster.shapes import describe_copy, describe_node
from tamis.api.elastic.messages import INDEX_OPTIONS, Request
from tamis.api.elastic.router import Routes
from tamis.api.elastic.shapes import render_settings
from tamis.api.elastic.template_shapes import describe_template
from tamis.cluster.copies import copies_of
from tamis.cluster.definitions import TemplateKind
from tamis.cluster.shard_record import ShardRecord
from tamis.cluster.state import ClusterState
from tamis.errors import IllegalArgumentError
from tamis.node.blocks import CLOSED, Block, Level, blocks_in
from tamis.node.index import Index
from tamis.node.management.templates import find_templates
from tamis.node.names import EVERY_INDEX
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import NodeSettings

routes = Routes()

METRICS = ("version", "master_node", "blocks", "nodes", "metadata", "routing_table", "routing_nodes", "customs")
LENIENT = replace(EVERY_INDEX, ignore_unavailable=True)


@routes.add(
    "GET",
    "/_cluster/state",
    "/_cluster/state/{metric}",
    "/_cluster/state/{metric}/{index}",
    params=(*INDEX_OPTIONS, "local", "master_timeout", "flat_settings"),
)
@needs(cluster="monitor")
async def cluster_state(node: Node, request: Request) -> dict[str, Any]:
    metrics = chosen_metrics(request, default=METRICS)
    indices = node.resolve(request.names("index"), request.index_options(LENIENT))
    described = StateDescriber(node.cluster.state, indices, node.cluster.state.shards, request).describe(metrics)
    return {"cluster_name": node.settings.cluster_name, **described}


def chosen_metrics(request: Request, default: Collection[str]) -> Collection[str]:
    metrics = request.names("metric")
    if unknown := set(metrics).difference(METRICS, ("_all", "none")):
        raise IllegalArgumentError(f"request contains unrecognized metric: [{', '.join(sorted(unknown))}]")
    if "none" in metrics:
        return ()
    return METRICS if "_all" in metrics else metrics or default


class StateDescriber:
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
        return [[describe_copy(index, c) for c in copies_of(record, index.settings)] for record in self._records(index)]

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
