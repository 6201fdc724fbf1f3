"""Reads what users ask of a new index, and lays it over the templates that match its name."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import msgspec

from tamis.cluster.definitions import TemplateKind, TemplateRecord
from tamis.cluster.index_parts import Alias, Blueprint
from tamis.cluster.state import ClusterState
from tamis.errors import BadRequestError, IllegalArgumentError, MalformedContentError
from tamis.mapping.mapping import Mapping as IndexMapping
from tamis.mapping.mapping import without_type_name
from tamis.mapping.timestamps import REQUIREMENT, TIMESTAMP
from tamis.node.name_syntax import check_alias_name, with_dates
from tamis.node.query_rewriting import refers_to_documents
from tamis.node.streams.built_in import templates_in
from tamis.query.dsl import QueryScope, parse_query
from tamis.settings import IndexSettings
from tamis.wildcards import matches


class AliasOptions(msgspec.Struct, forbid_unknown_fields=True):
    """An alias as users write it."""

    filter: dict[str, Any] | None = None
    routing: str | int | None = None
    index_routing: str | int | None = None
    search_routing: str | int | None = None
    is_write_index: bool | None = None
    is_hidden: bool | None = None

    def to_alias(self, name: str) -> Alias:
        def routing(specific: str | int | None) -> str | None:
            given = self.routing if specific is None else specific
            return None if given in (None, "") else str(given)

        index_routing, search_routing = routing(self.index_routing), routing(self.search_routing)
        if index_routing and "," in index_routing:
            raise IllegalArgumentError(f"alias [{name}] has several index routing values associated with it")
        return Alias(self.filter or None, index_routing, search_routing, self.is_write_index, self.is_hidden)


def read_blueprint(
    settings: Mapping[str, Any] | None = None,
    mappings: dict[str, Any] | None = None,
    aliases: Mapping[str, Any] | None = None,
) -> Blueprint:
    try:
        options = msgspec.convert(aliases or {}, dict[str, AliasOptions], strict=False)
    except msgspec.ValidationError as problem:
        raise MalformedContentError(f"[aliases] {problem}") from None
    read_aliases = {name: each.to_alias(name) for name, each in options.items()}
    return Blueprint(IndexSettings.flatten(settings or {}), without_type_name(mappings or {}), read_aliases)


def check_alias(name: str, alias: Alias, mapping: IndexMapping, index_name: str) -> None:
    check_alias_name(name)
    if alias.filter is not None and not refers_to_documents(alias.filter):
        try:
            parse_query(alias.filter, QueryScope(mapping, index_name, 0))
        except BadRequestError as error:
            raise IllegalArgumentError(f"failed to parse filter for alias [{name}]") from error


def blueprint_for(templates: Mapping[str, TemplateRecord], index_name: str, wanted: Blueprint) -> Blueprint:
    """The index template of the highest priority decides. Only if none matches do all the legacy ones count."""
    is_hidden = wanted.settings.get(IndexSettings.hidden.name) == "true"
    if chosen := matching(templates.values(), "index", index_name, is_hidden):
        layers = layers_of(templates, chosen[-1])
    else:
        layers = [template.blueprint for template in matching(templates.values(), "legacy", index_name, is_hidden)]
    return combine([*layers, wanted], index_name)


def allows_auto_create(state: ClusterState, index_name: str) -> bool | None:
    """None leaves it to `action.auto_create_index`."""
    chosen = matching(templates_in(state).values(), "index", index_name)
    return chosen[-1].allow_auto_create if chosen else None


def stream_template(templates: Mapping[str, TemplateRecord], name: str) -> TemplateRecord | None:
    """The template that decides about the name, if it makes a data stream of it."""
    chosen = matching(templates.values(), "index", name)
    return chosen[-1] if chosen and chosen[-1].data_stream else None


def matching(
    templates: Iterable[TemplateRecord], kind: TemplateKind, index_name: str, is_hidden: bool = False
) -> list[TemplateRecord]:
    """The weakest first. The pattern `*` passes a hidden index by."""

    def fits(pattern: str) -> bool:
        return matches(pattern, index_name) and not (is_hidden and pattern == "*")

    found = [each for each in templates if each.kind == kind and any(map(fits, each.index_patterns))]
    return sorted(found, key=lambda template: (template.priority or 0, template.name))


def layers_of(templates: Mapping[str, TemplateRecord], template: TemplateRecord) -> list[Blueprint]:
    components = (templates.get(f"component/{name}") for name in template.composed_of)
    layers = [each.blueprint for each in (*components, template) if each is not None]
    if template.data_stream is None:
        return layers
    return [Blueprint(mappings={"properties": {TIMESTAMP: {"type": "date"}}}), *layers, Blueprint(mappings=REQUIREMENT)]


def combine(layers: Sequence[Blueprint], index_name: str) -> Blueprint:
    """The later wins: for each setting, each alias and each field that holds no others."""
    settings = {name: value for layer in layers for name, value in layer.settings.items()}
    aliases = {
        with_dates(name.replace("{index}", index_name)): alias
        for layer in layers
        for name, alias in layer.aliases.items()
    }
    mappings = reduce(_overlay_object, [layer.mappings for layer in layers if layer.mappings] or [{}])
    return Blueprint({name: value for name, value in settings.items() if value is not None}, mappings, aliases)


def _overlay_object(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """What is malformed passes through, for the mapping's parser to name."""
    merged = under | over
    for key in under.keys() & over.keys():
        below, above = under[key], over[key]
        if key == "dynamic_templates" and _are_objects(below) and _are_objects(above):
            merged[key] = list({tuple(template): template for template in below + above}.values())
        elif isinstance(below, dict) and isinstance(above, dict):
            merged[key] = _overlay_fields(below, above) if key == "properties" else below | above
    return merged


def _overlay_fields(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for path, definition in (*under.items(), *over.items()):
        name, dot, rest = path.partition(".")
        if dot and name and rest:
            path, definition = name, {"properties": {rest: definition}}
        both_hold_fields = _holds_fields(merged.get(path)) and _holds_fields(definition)
        merged[path] = _overlay_object(merged[path], definition) if both_hold_fields else definition
    return merged


def _holds_fields(definition: Any) -> bool:
    return isinstance(definition, dict) and definition.get("type", "object") in ("object", "nested")


def _are_objects(given: Any) -> bool:
    return isinstance(given, list) and all(isinstance(item, dict) for item in given)
