"""`_security/user` and `_security/_authenticate`."""

from typing import Any

import msgspec

from tamis.api.elastic.messages import Request, Response
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.security.shapes import CHANGING, REALM, Members, check_request, read_body, refuse
from tamis.cluster.definitions import UserRecord
from tamis.errors import IllegalArgumentError, ValidationError
from tamis.node.node import Node
from tamis.node.security import users
from tamis.node.security.access import needs, signed_in

routes = Routes()

_PROFILE = ("roles", "full_name", "email", "metadata", "enabled")
_KEY_REALM = {"name": "_es_api_key", "type": "_es_api_key"}


class _Password(Members):
    password: str | None = None
    password_hash: Any = None


class _User(_Password):
    username: str | None = None
    roles: tuple[str, ...] | None = None
    full_name: str | None = None
    email: str | None = None
    metadata: dict[str, Any] = msgspec.field(default_factory=dict)
    enabled: bool = True


@routes.add("GET", "/_security/_authenticate")
@needs()
async def authenticate(_node: Node, _request: Request) -> dict[str, Any]:
    principal = signed_in()
    key = principal.api_key
    realm = _KEY_REALM if key else REALM
    reply = _describe(principal.user) | {"authentication_realm": realm, "lookup_realm": realm}
    if key is None:
        return reply | {"authentication_type": "realm"}
    return reply | {"roles": [], "authentication_type": "api_key", "api_key": {"id": key.id, "name": key.name}}


@routes.add("PUT POST", "/_security/user/{name}", params=CHANGING, body=Body.REQUIRED)
@needs(cluster="manage_security")
async def put_user(node: Node, request: Request) -> dict[str, bool]:
    name, given = request.path["name"], read_body(request, _User)
    refuse(given, "password_hash")
    if given.username not in (None, name):
        raise IllegalArgumentError(f"[username] in source does not match the username provided [{name}]")
    if given.roles is None:
        raise ValidationError("roles are missing")
    profile = {member: getattr(given, member) for member in _PROFILE}
    return {"created": await users.put_user(node, name, given.password, profile)}


@routes.add("GET", "/_security/user", "/_security/user/{name}")
@needs(cluster="read_security")
async def get_users(node: Node, request: Request) -> Response:
    check_request(request)
    known = node.cluster.state.users
    found = {name: _describe(known[name]) for name in request.names("name") or sorted(known) if name in known}
    return Response(found, 200 if found else 404)


@routes.add("DELETE", "/_security/user/{name}", params=CHANGING)
@needs(cluster="manage_security")
async def delete_user(node: Node, request: Request) -> Response:
    check_request(request)
    found = await users.delete_user(node, request.path["name"])
    return Response({"found": found}, 200 if found else 404)


@routes.add(
    "PUT POST", "/_security/user/_password", "/_security/user/{name}/_password", params=CHANGING, body=Body.REQUIRED
)
@needs()
async def change_password(node: Node, request: Request) -> dict[str, Any]:
    given = read_body(request, _Password)
    refuse(given, "password_hash")
    if given.password is None:
        raise ValidationError("password is missing")
    await users.change_password(node, request.path.get("name") or signed_in().user.name, given.password)
    return {}


@routes.add("PUT POST", "/_security/user/{name}/_enable", params=CHANGING)
@needs(cluster="manage_security")
async def enable_user(node: Node, request: Request) -> dict[str, Any]:
    check_request(request)
    await users.set_enabled(node, request.path["name"], True)
    return {}


@routes.add("PUT POST", "/_security/user/{name}/_disable", params=CHANGING)
@needs(cluster="manage_security")
async def disable_user(node: Node, request: Request) -> dict[str, Any]:
    check_request(request)
    await users.set_enabled(node, request.path["name"], False)
    return {}


def _describe(user: UserRecord) -> dict[str, Any]:
    return {"username": user.name} | {member: getattr(user, member) for member in _PROFILE}
