"""Reads and shows roles, which several `_security` endpoints share."""

from typing import Any, TypeVar

import msgspec

from tamis.api.elastic.messages import Request
from tamis.api.elastic.shapes import convert
from tamis.cluster.definitions import IndexGrant, Role
from tamis.errors import IllegalArgumentError
from tamis.node.security.access import signed_in
from tamis.settings.values import choice

T = TypeVar("T")

CHANGING = ("refresh",)
REALM = {"name": "default_native", "type": "native"}


class Members(msgspec.Struct, forbid_unknown_fields=True):
    """The base of the bodies."""


class GrantBody(Members):
    names: str | tuple[str, ...]
    privileges: str | tuple[str, ...]
    allow_restricted_indices: bool = False
    field_security: Any = None
    query: Any = None

    def read(self) -> IndexGrant:
        refuse(self, "field_security", "query")
        return IndexGrant(_listed(self.names), _listed(self.privileges), self.allow_restricted_indices)


class RoleBody(Members, rename={"everywhere": "global"}):
    cluster: str | tuple[str, ...] = ()
    indices: tuple[GrantBody, ...] = ()
    index: tuple[GrantBody, ...] = ()  # as the manual spells it for API keys
    metadata: dict[str, Any] = {}
    description: str | None = None
    transient_metadata: Any = None  # comes back from a role that was read, and says nothing
    applications: Any = None
    run_as: Any = None
    everywhere: Any = None
    remote_indices: Any = None
    remote_cluster: Any = None
    restriction: Any = None

    def read(self) -> Role:
        refuse(self, "applications", "run_as", "everywhere", "remote_indices", "remote_cluster", "restriction")
        grants = tuple(grant.read() for grant in self.indices + self.index)
        return Role(_listed(self.cluster), grants, self.metadata, self.description)


def refuse(body: Members, *unsupported: str) -> None:
    """An empty list stands for nothing, but an empty `query` or `field_security` is meant to restrict."""
    for member in msgspec.structs.fields(body):
        if member.name in unsupported and getattr(body, member.name) not in (None, []):
            raise IllegalArgumentError(f"[{member.encode_name}] is not supported")


def read_body(request: Request, shape: type[T]) -> T:
    check_request(request)
    return convert(request.json(), shape)


def check_request(request: Request) -> None:
    """Every change shows at once, which satisfies any `refresh`."""
    signed_in()
    request.value("refresh", choice("true", "false", "wait_for", ""), "")


def describe_role(role: Role) -> dict[str, Any]:
    return {
        "cluster": role.cluster,
        "indices": role.indices,
        "applications": [],
        "run_as": [],
        "metadata": role.metadata,
        "transient_metadata": {"enabled": True},
        **({} if role.description is None else {"description": role.description}),
    }


def _listed(given: str | tuple[str, ...]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else given
