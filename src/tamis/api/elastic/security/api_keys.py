"""`_security/api_key`."""

import base64
from typing import Any

import msgspec

from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.security.shapes import CHANGING, REALM, Members, RoleBody, describe_role, read_body, refuse
from tamis.cluster.definitions import ApiKeyRecord, Role
from tamis.errors import IllegalArgumentError
from tamis.node.node import Node
from tamis.node.security import api_keys
from tamis.node.security.access import needs
from tamis.node.security.api_keys import KeyFilter
from tamis.settings.values import duration

routes = Routes()


class _NewKey(Members):
    name: str = ""
    expiration: str | None = None
    role_descriptors: dict[str, RoleBody] | None = None
    metadata: dict[str, Any] = msgspec.field(default_factory=dict)


class _Doomed(Members):
    id: str | None = None
    ids: tuple[str, ...] | None = None
    name: str | None = None
    username: str | None = None
    owner: bool = False
    realm_name: Any = None


@routes.add("PUT POST", "/_security/api_key", params=CHANGING, body=Body.REQUIRED)
@needs(cluster="manage_own_api_key")
async def create_api_key(node: Node, request: Request) -> dict[str, Any]:
    given = read_body(request, _NewKey)
    roles = {name: role.read() for name, role in (given.role_descriptors or {}).items()}
    key, secret = await api_keys.create_key(node, given.name, _lifetime(given.expiration), roles, given.metadata)
    return {
        "id": key.id,
        "name": key.name,
        **_moments(expiration=key.expiration),
        "api_key": secret,
        "encoded": base64.b64encode(f"{key.id}:{secret}".encode()).decode(),
    }


@routes.add("GET", "/_security/api_key", params=("id", "name", "username", "owner", "active_only", "with_limited_by"))
@needs(cluster="manage_own_api_key read_security")
async def get_api_keys(node: Node, request: Request) -> dict[str, Any]:
    params = request.params
    wanted = KeyFilter(request.names("id"), params.get("name"), params.get("username"), request.flag("owner"))
    found = await api_keys.find_keys(node, wanted)
    if request.flag("active_only"):
        found = [key for key in found if api_keys.is_active(key)]
    return {"api_keys": [_describe(key, request.flag("with_limited_by")) for key in found]}


@routes.add("DELETE", "/_security/api_key", body=Body.REQUIRED)
@needs(cluster="manage_own_api_key")
async def invalidate_api_keys(node: Node, request: Request) -> dict[str, Any]:
    given = read_body(request, _Doomed)
    refuse(given, "realm_name")
    if given.ids == () or "" in (given.id, given.name, given.username):  # left out, it would widen the choice
        raise IllegalArgumentError("[ids], [id], [name] and [username] cannot be empty")
    ids = [*(given.ids or ()), *([given.id] if given.id else [])]
    now, before = await api_keys.invalidate_keys(node, KeyFilter(ids, given.name, given.username, given.owner))
    return {"invalidated_api_keys": now, "previously_invalidated_api_keys": before, "error_count": 0}


def _lifetime(expiration: str | None) -> float:
    try:
        return duration("-1" if expiration is None else expiration)
    except ValueError as problem:
        raise IllegalArgumentError(f"Failed to parse [expiration] with value [{expiration}]: {problem}") from None


def _describe(key: ApiKeyRecord, with_limited_by: bool) -> dict[str, Any]:
    return {
        "id": key.id,
        "name": key.name,
        "type": "rest",
        **_moments(creation=key.creation, expiration=key.expiration, invalidation=key.invalidation),
        "invalidated": key.invalidation is not None,
        "username": key.owner,
        "realm": REALM["name"],
        "realm_type": REALM["type"],
        "metadata": key.metadata,
        "role_descriptors": _describe_roles(key.roles),
        **({"limited_by": [_describe_roles(key.limited_by)]} if with_limited_by else {}),
    }


def _describe_roles(roles: dict[str, Role]) -> dict[str, Any]:
    return {name: describe_role(role) for name, role in roles.items()}


def _moments(**millis: int | None) -> dict[str, int]:
    return {name: moment for name, moment in millis.items() if moment is not None}
