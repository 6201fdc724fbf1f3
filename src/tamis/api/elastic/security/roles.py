"""`_security/role`, and what privileges there are and a user has."""

from typing import Any

from tamis.api.elastic.messages import Request, Response
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.security.shapes import (
    CHANGING,
    GrantBody,
    Members,
    RoleBody,
    check_request,
    describe_role,
    read_body,
    refuse,
)
from tamis.errors import IllegalArgumentError, ValidationError
from tamis.node.node import Node
from tamis.node.security import roles
from tamis.node.security.access import needs, signed_in
from tamis.node.security.privileges import CLUSTER, INDEX

routes = Routes()

MAX_ASKED_PRIVILEGES = 10_000


class _Question(Members):
    cluster: tuple[str, ...] = ()
    index: tuple[GrantBody, ...] = ()
    application: Any = None


@routes.add("PUT POST", "/_security/role/{name}", params=CHANGING, body=Body.REQUIRED)
@needs(cluster="manage_security")
async def put_role(node: Node, request: Request) -> dict[str, Any]:
    role = read_body(request, RoleBody).read()
    return {"role": {"created": await roles.put_role(node, request.path["name"], role)}}


@routes.add("GET", "/_security/role", "/_security/role/{name}")
@needs(cluster="read_security")
async def get_roles(node: Node, request: Request) -> Response:
    check_request(request)
    state = node.cluster.state
    found = roles.roles_named(state, request.names("name") or [*roles.BUILT_IN, *sorted(state.roles)])
    return Response({name: describe_role(role) for name, role in found.items()}, 200 if found else 404)


@routes.add("DELETE", "/_security/role/{name}", params=CHANGING)
@needs(cluster="manage_security")
async def delete_role(node: Node, request: Request) -> Response:
    check_request(request)
    found = await roles.delete_role(node, request.path["name"])
    return Response({"found": found}, 200 if found else 404)


@routes.add("GET", "/_security/privilege/_builtin")
@needs(cluster="read_security")
async def get_builtin_privileges(_node: Node, _request: Request) -> dict[str, Any]:
    return {"cluster": sorted(CLUSTER.names), "index": sorted(INDEX.names), "remote_cluster": []}


@routes.add("GET POST", "/_security/user/_has_privileges", "/_security/user/{name}/_has_privileges", body=Body.REQUIRED)
@needs()
async def has_privileges(_node: Node, request: Request) -> dict[str, Any]:
    principal, question = signed_in(), read_body(request, _Question)
    if request.path.get("name", principal.user.name) != principal.user.name:
        raise IllegalArgumentError("users may only check the privileges of their own account")
    refuse(question, "application")
    grants = [grant.read() for grant in question.index]
    count = len(question.cluster) + sum(len(grant.names) * len(grant.privileges) for grant in grants)
    if not 0 < count <= MAX_ASKED_PRIVILEGES:
        raise ValidationError(f"must specify at least one privilege, and at most [{MAX_ASKED_PRIVILEGES}]")
    CLUSTER.check(question.cluster)
    on_cluster = {privilege: principal.on_cluster(privilege) for privilege in question.cluster}
    on_indices: dict[str, dict[str, bool]] = {}
    for grant in grants:
        roles.check_grant(grant)
        for name in grant.names:
            on_indices.setdefault(name, {}).update(
                {each: principal.on_index([each], name) for each in grant.privileges}
            )
    return {
        "username": principal.user.name,
        "has_all_requested": all(all(answers.values()) for answers in (on_cluster, *on_indices.values())),
        "cluster": on_cluster,
        "index": on_indices,
        "application": {},
    }
