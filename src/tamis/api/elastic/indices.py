"""Creating, reading and deleting indices, and their settings."""

from dataclasses import replace
from typing import Any

from tamis.api.elastic.messages import INDEX_OPTIONS, TIMEOUTS, Request, Response, warned
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import Timeouts, awaited_copies, object_members, render_settings
from tamis.errors import IllegalArgumentError, IndexNotFoundError
from tamis.node import indices
from tamis.node.blocks import Level
from tamis.node.index import Index
from tamis.node.management.aliases import select_aliases
from tamis.node.management.blueprints import read_blueprint
from tamis.node.management.closing import put_settings_reopening
from tamis.node.names import DELETING, OPEN_AND_CLOSED, OPEN_OR_CLOSED, READING_METADATA
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import values
from tamis.settings.base import RawValue
from tamis.wildcards import matches

routes = Routes()
_READING = (*INDEX_OPTIONS, "flat_settings", "include_defaults", "local", "master_timeout")
_READING_SETTINGS = replace(OPEN_AND_CLOSED, level=Level.METADATA_READ)
_CHANGING_SETTINGS = replace(OPEN_AND_CLOSED, allow_no_indices=False)
_FEATURES = ("aliases", "mappings", "settings")


@routes.add("PUT", "/{index}", params=(*TIMEOUTS, "wait_for_active_shards"), body=Body.OPTIONAL)
@needs(index="create_index")
async def create_index(node: Node, request: Request) -> Response:
    timeouts = Timeouts(request)
    aliases, mappings, settings = object_members(request.json(), _FEATURES, "create index")
    blueprint = read_blueprint(settings, mappings, aliases)
    wanted = awaited_copies(request)
    async with timeouts.for_commit():
        index = await indices.add_index(node, request.context, request.path["index"], blueprint, wanted)
    readiness = await timeouts.readiness(node, [index], wanted)
    warnings = [warning for component in index.mapping.analysis.components() for warning in component.warnings]
    return warned(readiness | {"index": index.name}, warnings)


@routes.add("DELETE", "/{index}", params=(*TIMEOUTS, *INDEX_OPTIONS))
@needs(index="delete_index")
async def delete_index(node: Node, request: Request) -> dict[str, bool]:
    timeouts = Timeouts(request)
    async with timeouts.for_commit():
        await indices.delete_indices(node, request.context, request.names("index"), request.index_options(DELETING))
    return await timeouts.acknowledgement(node)


@routes.add("HEAD", "/{index}", params=_READING)
@needs(index="view_index_metadata")
async def index_exists(node: Node, request: Request) -> Response:
    try:
        found = node.resolve(request.names("index"), request.index_options(OPEN_OR_CLOSED))
    except IndexNotFoundError:
        return Response({}, 404)
    return Response({}, 200 if found or request.flag("allow_no_indices") else 404)


@routes.add("GET", "/{index}", params=(*_READING, "features"))
@needs(index="view_index_metadata")
async def get_index(node: Node, request: Request) -> dict[str, Any]:
    features = request.names("features") or _FEATURES
    if unknown := set(features).difference(_FEATURES):
        raise IllegalArgumentError(f"Invalid features specified [{','.join(sorted(unknown))}]")

    def describe(index: Index) -> dict[str, Any]:
        return {
            "aliases": select_aliases(index, ()) if "aliases" in features else {},
            "mappings": index.metadata.mapping if "mappings" in features else {},
            **(_describe_settings(index, ["*"], request) if "settings" in features else {"settings": {}}),
            **({"data_stream": index.metadata.backing.stream} if index.metadata.backing else {}),
        }

    found = node.resolve(request.names("index"), request.index_options(READING_METADATA))
    return {index.name: describe(index) for index in found}


@routes.add(
    "GET", "/_settings", "/_settings/{name}", "/{index}/_settings", "/{index}/_settings/{name}", params=_READING
)
@needs(index="view_index_metadata monitor")
async def get_settings(node: Node, request: Request) -> dict[str, Any]:
    patterns = ["*" if name == "_all" else name for name in request.names("name")] or ["*"]
    found = node.resolve(request.names("index"), request.index_options(_READING_SETTINGS))
    described = {index.name: _describe_settings(index, patterns, request) for index in found}
    return {name: sections for name, sections in described.items() if any(sections.values())}


@routes.add(
    "PUT",
    "/_settings",
    "/{index}/_settings",
    params=(*TIMEOUTS, *INDEX_OPTIONS, "preserve_existing", "flat_settings", "reopen"),
    body=Body.REQUIRED,
)
@needs(index="manage")
async def put_settings(node: Node, request: Request) -> dict[str, bool]:
    timeouts = Timeouts(request)
    changes = request.json()
    if changes.keys() == {"settings"} and isinstance(changes["settings"], dict):
        changes = changes["settings"]
    found = node.resolve(request.names("index"), request.index_options(_CHANGING_SETTINGS))
    put = put_settings_reopening if request.flag("reopen") else indices.put_settings
    async with timeouts.for_commit():
        await put(node, request.context, found, changes, request.flag("preserve_existing"))
    return await timeouts.acknowledgement(node)


def _describe_settings(index: Index, patterns: list[str], request: Request) -> dict[str, Any]:
    given = index.settings.shown | (_readable_settings(index) if request.flag("human") else {})
    sections = {"settings": given}
    if request.flag("include_defaults"):
        sections["defaults"] = index.settings.defaults()

    def chosen(settings: dict[str, RawValue]) -> dict[str, RawValue]:
        return {name: value for name, value in settings.items() if any(matches(wanted, name) for wanted in patterns)}

    return {section: render_settings(chosen(settings), request) for section, settings in sections.items()}


def _readable_settings(index: Index) -> dict[str, RawValue]:
    return {
        "index.creation_date_string": values.format_time(index.settings.creation_date),
        "index.version.created_string": index.settings.version_created,
    }
