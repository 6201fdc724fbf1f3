"""The three kinds of template as users write and read them."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from tamis.api.elastic.messages import Request
from tamis.api.elastic.shapes import convert, render_settings
from tamis.cluster.definitions import TemplateKind, TemplateRecord
from tamis.cluster.index_parts import Blueprint, StreamOptions
from tamis.errors import IllegalArgumentError
from tamis.node.management.blueprints import read_blueprint
from tamis.settings.values import MAX_INT, MAX_LONG

_Version = Annotated[int, Meta(ge=-MAX_LONG, le=MAX_LONG)]


class _Parts(Struct, forbid_unknown_fields=True):
    settings: dict[str, Any] | None = None
    mappings: dict[str, Any] | None = None
    aliases: dict[str, Any] | None = None

    def blueprint(self) -> Blueprint:
        return read_blueprint(self.settings, self.mappings, self.aliases)


class _Legacy(_Parts):
    index_patterns: str | tuple[str, ...] = ()
    order: Annotated[int, Meta(ge=-MAX_INT, le=MAX_INT)] | None = None
    version: _Version | None = None


class _Component(Struct, forbid_unknown_fields=True):
    template: _Parts | None = None
    version: _Version | None = None
    meta: dict[str, Any] | None = field(default=None, name="_meta")
    deprecated: bool | None = None


class _Composable(_Component):
    index_patterns: str | tuple[str, ...] = ()
    priority: Annotated[int, Meta(ge=0, le=MAX_LONG)] | None = None
    composed_of: tuple[str, ...] = ()
    ignore_missing_component_templates: tuple[str, ...] = ()
    allow_auto_create: bool | None = None
    data_stream: StreamOptions | None = None


def read_template(kind: TemplateKind, name: str, request: Request) -> TemplateRecord:
    if kind == "legacy":
        legacy = convert(request.json(), _Legacy)
        return TemplateRecord(
            kind=kind,
            name=name,
            blueprint=legacy.blueprint(),
            index_patterns=_listed(legacy.index_patterns) or tuple(request.names("index_patterns")),
            priority=request.integer("order", 0) if legacy.order is None else legacy.order,
            version=legacy.version,
        )
    if kind == "component" and convert(request.json(), _Component).template is None:
        raise IllegalArgumentError("Required [template]")
    given = convert(request.json(), _Composable)
    return TemplateRecord(
        kind=kind,
        name=name,
        blueprint=(given.template or _Parts()).blueprint(),
        index_patterns=_listed(given.index_patterns),
        priority=given.priority,
        composed_of=given.composed_of,
        optional_components=given.ignore_missing_component_templates,
        allow_auto_create=given.allow_auto_create,
        data_stream=given.data_stream,
        version=given.version,
        meta=given.meta,
        deprecated=given.deprecated,
    )


def describe_template(template: TemplateRecord, request: Request) -> dict[str, Any]:
    parts = describe_blueprint(template.blueprint, request)
    described: dict[str, Any] = {"version": template.version, "_meta": template.meta, "deprecated": template.deprecated}
    given_parts = {name: part for name, part in parts.items() if part}
    if template.kind == "legacy":
        described = {"order": template.priority, **described, "index_patterns": template.index_patterns, **parts}
    elif template.kind == "component":
        described = {"template": given_parts, **described}
    else:
        described = {
            "index_patterns": template.index_patterns,
            "template": given_parts or None,
            "composed_of": template.composed_of,
            "priority": template.priority,
            **described,
            "data_stream": template.data_stream,
            "allow_auto_create": template.allow_auto_create,
            "ignore_missing_component_templates": template.optional_components or None,
        }
    return {key: value for key, value in described.items() if value is not None}


def describe_blueprint(blueprint: Blueprint, request: Request) -> dict[str, Any]:
    settings = {name: value for name, value in blueprint.settings.items() if value is not None}
    return {
        "settings": render_settings(settings, request),
        "mappings": blueprint.mappings,
        "aliases": blueprint.aliases,
    }


def _listed(patterns: str | tuple[str, ...]) -> tuple[str, ...]:
    return (patterns,) if isinstance(patterns, str) else patterns
