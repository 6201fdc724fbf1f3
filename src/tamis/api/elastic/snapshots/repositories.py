"""The endpoints of repositories."""

from typing import Any

from msgspec import Struct

from tamis.api.elastic.messages import TIMEOUTS, Request
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import Timeouts, convert
from tamis.cluster.definitions import RepositoryRecord
from tamis.errors import ValidationError
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.node.snapshots import deleting, repositories
from tamis.repository.errors import RepositoryMissingError
from tamis.settings.base import Settings, nest
from tamis.settings.repository import SECRETS

routes = Routes()
Json = dict[str, Any]

_READING = ("local", "master_timeout")


class _Definition(Struct, forbid_unknown_fields=True):
    type: str | None = None
    settings: dict[str, Any] = {}


@routes.add("PUT POST", "/_snapshot/{repository}", params=(*TIMEOUTS, "verify"), body=Body.REQUIRED)
@needs(cluster="manage")
async def put_repository(node: Node, request: Request) -> Json:
    definition, timeouts = convert(request.json(), _Definition), Timeouts(request)
    if definition.type is None:
        raise ValidationError("type is missing")
    settings = {name: value for name, value in Settings.flatten(definition.settings).items() if value is not None}
    record = RepositoryRecord(name=request.path["repository"], type=definition.type, settings=settings)
    await repositories.check_repository(node, timeouts.for_master, record, request.flag("verify", default=True))
    async with timeouts.for_commit():
        await repositories.put_repository(node, record)
    return await timeouts.acknowledgement(node)


@routes.add("GET", "/_snapshot", "/_snapshot/{repository}", params=_READING)
@needs(cluster="monitor_snapshot")
async def get_repositories(node: Node, request: Request) -> Json:
    return {
        record.name: {
            "type": record.type,
            "settings": nest({name: value for name, value in record.settings.items() if name not in SECRETS}),
        }
        for record in repositories.find_repositories(node.cluster.state, request.names("repository"))
    }


@routes.add("DELETE", "/_snapshot/{repository}", params=TIMEOUTS)
@needs(cluster="manage")
async def delete_repositories(node: Node, request: Request) -> Json:
    timeouts = Timeouts(request)
    if not (patterns := request.names("repository")):
        raise ValidationError("name is missing")
    async with timeouts.for_commit():
        await repositories.delete_repositories(node, patterns)
    return await timeouts.acknowledgement(node)


@routes.add("POST", "/_snapshot/{repository}/_verify", params=TIMEOUTS)
@needs(cluster="manage")
async def verify_repository(node: Node, request: Request) -> Json:
    name = request.path["repository"]
    if (record := node.cluster.state.repositories.get(name)) is None:
        raise RepositoryMissingError(name)
    users = await repositories.check_repository(node, Timeouts(request).for_master, record, verify=True)
    return {"nodes": {user.id: {"name": user.name} for user in users}}


@routes.add("POST", "/_snapshot/{repository}/_cleanup", params=TIMEOUTS)
@needs(cluster="manage")
async def clean_up_repository(node: Node, request: Request) -> Json:
    removed = await deleting.clean_up(node, Timeouts(request).for_master, request.path["repository"])
    return {"results": {"deleted_bytes": removed.size, "deleted_blobs": removed.files}}
