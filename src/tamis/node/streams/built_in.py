"""The templates that every cluster has. One that is stored under the same name takes the place of each."""

from collections.abc import Iterator, Mapping
from typing import Any

from tamis.cluster.definitions import TemplateRecord
from tamis.cluster.index_parts import Blueprint, StreamOptions
from tamis.cluster.state import ClusterState
from tamis.mapping.timestamps import TIMESTAMP
from tamis.settings import IndexSettings

PRIORITY = 100
OPTIONAL_PIPELINES = ("logs@custom", "metrics@custom")  # as a default pipeline, these need not exist
MANAGED = {"managed": True}
_TEXT = {"type": "match_only_text"}


def _rule(name: str, paths: list[str], kinds: list[str], mapping: dict[str, Any]) -> dict[str, Any]:
    return {name: {"path_match": paths, "match_mapping_type": kinds, "mapping": mapping}}


_ECS_RULES = [
    _rule("ecs_text", ["message", "*.message", "*.stack_trace"], ["string"], _TEXT),
    _rule("ecs_ip", ["ip", "*.ip", "*_ip"], ["string"], {"type": "ip"}),
    _rule("ecs_unindexed", ["event.original"], ["string"], {"type": "keyword", "index": False, "doc_values": False}),
    _rule("ecs_date", ["*.timestamp", "*_timestamp", "event.created", "event.ingested"], ["string"], {"type": "date"}),
    _rule("ecs_location", ["*.geo.location"], ["*"], {"type": "geo_point"}),
    _rule("all_strings_to_keywords", ["*"], ["string"], {"type": "keyword", "ignore_above": 1024}),
    _rule("no_vectors", ["*"], ["double"], {"type": "float"}),
]


def _templates_of(kind: str) -> Iterator[TemplateRecord]:
    fields = {
        TIMESTAMP: {"type": "date"},
        "data_stream.type": {"type": "constant_keyword", "value": kind},
        "message": _TEXT,  # whatever the first document holds there
    }
    settings: dict[str, Any] = {
        IndexSettings.lifecycle_name.name: kind,
        IndexSettings.default_pipeline.name: f"{kind}@custom",
        IndexSettings.ignore_conflicts.name: "true",
    }
    parts = {
        f"{kind}@mappings": Blueprint(mappings={"date_detection": False, "properties": fields}),
        f"{kind}@settings": Blueprint(settings),
    }
    for name, blueprint in parts.items():
        yield TemplateRecord(kind="component", name=name, blueprint=blueprint, meta=MANAGED)
    yield TemplateRecord(
        kind="index",
        name=kind,
        blueprint=Blueprint(),
        index_patterns=(f"{kind}-*-*",),
        priority=PRIORITY,
        composed_of=(*parts, f"{kind}@custom", "ecs@mappings"),
        optional_components=(f"{kind}@custom",),
        allow_auto_create=True,
        data_stream=StreamOptions(),
        meta=MANAGED,
    )


_ECS = TemplateRecord(
    kind="component", name="ecs@mappings", blueprint=Blueprint(mappings={"dynamic_templates": _ECS_RULES}), meta=MANAGED
)
BUILT_IN = {f"{each.kind}/{each.name}": each for each in (_ECS, *_templates_of("logs"), *_templates_of("metrics"))}


def templates_in(state: ClusterState) -> Mapping[str, TemplateRecord]:
    """By kind and name."""
    return {**BUILT_IN, **state.templates}
