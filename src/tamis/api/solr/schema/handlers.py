"""The Schema API."""

from functools import partial
from typing import Any

from tamis.api.solr.bodies import as_object, decode_json, decode_text, listed
from tamis.api.solr.routes import Request, Routes, Sections
from tamis.api.solr.schema import defaults
from tamis.api.solr.schema.analyzers import analysis_settings
from tamis.api.solr.schema.commands import Command, mapping_update
from tamis.api.solr.schema.defaults import Described
from tamis.api.solr.schema.description import Description, mapping_type
from tamis.api.solr.schema.schema import VERSION, schema_of
from tamis.api.solr.targets import one_index
from tamis.errors import IllegalArgumentError, NotFoundError
from tamis.node.index import Index
from tamis.node.indices import extend_index
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.query.dsl.solr_syntax import UNIQUE_KEY
from tamis.settings import IndexSettings

routes = Routes()

_PARTS = {key.lower(): key for key in ("name", "version", "uniqueKey", "fieldTypes", "fields", "dynamicFields")}
_PARTS["copyfields"] = "copyFields"
_PATHS = ("{index}/schema", "{index}/schema/{part}", "{index}/schema/{part}/{name}")


@routes.add("GET", *_PATHS, params=("fl", "showDefaults"))
@needs(index="view_index_metadata")
async def show_schema(node: Node, request: Request) -> Sections:
    schema = _described(one_index(node, request), request.params.flag("showDefaults"))
    if "part" not in request.path:
        return {"schema": schema}
    key, name = _PARTS.get(request.path["part"].lower()), request.path.get("name")
    if key is None:
        raise NotFoundError(f"No such path /schema/{request.path['part']}")
    if not isinstance(schema[key], list):
        return {key: schema[key]}
    wanted = [name] if name else request.params.names("fl")
    found = [each for each in schema[key] if not wanted or each.get("name") in wanted]
    if name and not found:
        raise NotFoundError(f"No such path /schema/{request.path['part']}/{name}")
    return {key.removesuffix("s"): found[0]} if name else {key: found}


@routes.add("POST", "{index}/schema", params=("updateTimeoutSecs",), changes=True, takes_content=True)
@needs(index="manage")
async def change_schema(node: Node, request: Request) -> Sections:
    """All the commands take effect, or none does."""
    index = one_index(node, request)
    commands: list[Command] = [
        (action, as_object(arguments, action))
        for value in decode_json(decode_text(request.body, request.content_type))
        for action, given in as_object(value, "the commands").pairs
        for arguments in listed(given)
    ]
    if not commands:
        raise IllegalArgumentError("no commands in the body of the request")
    mapping_update(index.mapping, commands)  # refuses bad commands before their analyzers are read
    await extend_index(node, index, _new_analyzers(index, commands), partial(mapping_update, commands=commands))
    return {}


def _new_analyzers(index: Index, commands: list[Command]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for action, arguments in commands:
        if action in ("add-field-type", "replace-field-type"):
            wanted = analysis_settings(arguments["name"], arguments)
            prefix = f".{arguments['name']}-"
            present = {name: value for name, value in index.settings.raw.items() if prefix in name}
            if present and present != IndexSettings(IndexSettings.flatten(wanted)).raw:
                raise IllegalArgumentError(
                    f"the analyzers of field type [{arguments['name']}] cannot change; add a type of another name"
                )
            settings |= wanted
    return settings


def _described(index: Index, with_defaults: bool) -> Described:
    """Fields that nothing describes are shown with the built-in type that is most like them."""
    schema = schema_of(index.mapping)
    description = schema.description or Description(types=defaults.TYPES, fields={}, copies=[])
    alike = {
        (mapping_type(properties), properties.get("multiValued", False)): name
        for name, properties in reversed(defaults.TYPES.items())
    } | {("text", False): "text_general"}
    fields: dict[str, Described] = {
        name: {"type": alike.get((field.type, field.is_multi_valued), "string")}
        for name, field in schema.mapped.items()
        if not description.rule_for(name) and field.type not in ("object", "nested")
    }
    fields |= description.fields | {VERSION: {"type": "plong", "indexed": False, "stored": False}}
    if with_defaults:
        usual = {"indexed": True, "stored": True, "multiValued": False, "required": False}
        fields = {
            name: {key: description.properties(field).get(key, value) for key, value in usual.items()} | field
            for name, field in fields.items()
        }
    return {
        "name": index.name,
        "version": 1.6,
        "uniqueKey": UNIQUE_KEY,
        "fieldTypes": [{"name": name, **each} for name, each in sorted(description.types.items())],
        "fields": [{"name": name, **each} for name, each in sorted(fields.items()) if "*" not in name],
        "dynamicFields": [{"name": name, **each} for name, each in sorted(fields.items()) if "*" in name],
        "copyFields": [{"source": source, "dest": destination} for source, destination in description.copies],
    }
