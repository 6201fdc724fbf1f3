"""Makes, finds and invalidates API keys."""

import itertools
import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from tamis.cluster.definitions import ApiKeyRecord, Role
from tamis.cluster.records import new_id
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.errors import IllegalArgumentError, ValidationError
from tamis.node.node import Node
from tamis.node.security.access import needs, require_cluster, signed_in
from tamis.node.security.passwords import hash_key_secret, new_secret
from tamis.node.security.roles import check_metadata, check_name, check_role, checked_size, roles_named
from tamis.wildcards import matches

MAX_KEYS_PER_USER = 1000  # every node holds them all
MAX_NAME_LENGTH = 1024
RETENTION_MILLIS = 7 * 86_400_000  # for which a key that has ended is still listed
KEYS_PER_EDIT = 100  # etcd limits a transaction


class KeyFilter(NamedTuple):
    ids: Sequence[str] = ()
    name: str | None = None  # a pattern
    username: str | None = None
    own: bool = False


def now_millis() -> int:
    return time.time_ns() // 1_000_000


def is_active(key: ApiKeyRecord) -> bool:
    return key.invalidation is None and (key.expiration is None or now_millis() < key.expiration)


@needs(cluster="manage_own_api_key")
async def create_key(
    node: Node, name: str, lifetime: float, roles: dict[str, Role], metadata: dict[str, Any]
) -> tuple[ApiKeyRecord, str]:
    """Returns the key and its secret, which is known only now."""
    principal = signed_in()
    if principal.api_key:
        raise IllegalArgumentError("an API key cannot create API keys: sign in with a password")
    if not 0 < len(name) <= MAX_NAME_LENGTH or name != name.strip() or name.startswith("_"):
        raise ValidationError(
            f"api key name must have 1 to {MAX_NAME_LENGTH} characters, and may not begin with an underscore, "
            "or begin or end with whitespace"
        )
    check_metadata(metadata)
    for role_name, role in roles.items():
        check_name("role", role_name)
        check_role(role)
    owner, secret, now = principal.user, new_secret(), now_millis()
    key = ApiKeyRecord(
        id=new_id(),
        name=name,
        secret_hash=hash_key_secret(secret),
        owner=owner.name,
        owner_uuid=owner.uuid,
        creation=now,
        expiration=None if lifetime == math.inf else now + round(lifetime * 1000),
        limited_by=roles_named(node.cluster.state, owner.roles),
        roles=roles,
        metadata=metadata,
    )

    def add(state: ClusterState) -> Edit:
        held = [other for other in state.api_keys.values() if other.owner_uuid == owner.uuid]
        excess = len(held) + 1 - MAX_KEYS_PER_USER
        ended = sorted((other for other in held if not is_active(other)), key=_end)
        if excess > len(ended):
            raise ValidationError(f"a user may have at most [{MAX_KEYS_PER_USER}] active API keys")
        forgotten = {other.id: other for other in (*ended[: max(excess, 0)], *_outdated(state))}
        return Edit(put=[checked_size(key)], delete=list(forgotten.values())[:KEYS_PER_EDIT])

    await node.update_cluster(add)
    return key, secret


@needs(cluster="manage_own_api_key read_security")
async def find_keys(node: Node, wanted: KeyFilter) -> list[ApiKeyRecord]:
    return _select(node.cluster.state, wanted, "manage_api_key read_security")


@needs(cluster="manage_own_api_key")
async def invalidate_keys(node: Node, wanted: KeyFilter) -> tuple[list[str], list[str]]:
    """The ids of those that it invalidated, and of those that were so already."""
    if not any(wanted):
        raise ValidationError("One of [api key id, api key name, username] must be specified if [owner] flag is false")
    found = _select(node.cluster.state, wanted, "manage_api_key")
    ended = [replace(key, invalidation=now_millis()) for key in found if key.invalidation is None]
    remaining = iter(ended)
    while batch := list(itertools.islice(remaining, KEYS_PER_EDIT)):
        await node.update_cluster(lambda _: Edit(put=batch))
    return [key.id for key in ended], [key.id for key in found if key.invalidation is not None]


def _select(state: ClusterState, wanted: KeyFilter, for_others: str) -> list[ApiKeyRecord]:
    """Without a privilege `for_others`, users must ask for their own keys, and a key for itself."""
    principal = signed_in()
    if principal.api_key:
        is_own = list(wanted.ids) == [principal.api_key.id]
    else:
        is_own = wanted.own or wanted.username == principal.user.name
    if not is_own:
        require_cluster(for_others)
    only_own = wanted.own or not principal.on_cluster(*for_others.split())
    found = [
        key
        for key in state.api_keys.values()
        if not wanted.ids or key.id in wanted.ids
        if not wanted.name or matches(wanted.name, key.name)
        if not wanted.username or wanted.username == key.owner
        if not only_own or key.owner_uuid == principal.user.uuid
    ]
    return sorted(found, key=lambda key: (key.creation, key.id))


def _end(key: ApiKeyRecord) -> float:
    return min(math.inf if moment is None else moment for moment in (key.invalidation, key.expiration))


def _outdated(state: ClusterState) -> list[ApiKeyRecord]:
    owners, horizon = {user.uuid for user in state.users.values()}, now_millis() - RETENTION_MILLIS
    return [key for key in state.api_keys.values() if key.owner_uuid not in owners or _end(key) < horizon]
