"""Stores roles, and finds those that a user has."""

import re
from collections.abc import Iterable

import msgspec

from tamis.cluster.definitions import IndexGrant, Role, RoleRecord
from tamis.cluster.records import Record
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.errors import IllegalArgumentError, ValidationError
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.node.security.privileges import CLUSTER, INDEX

SUPERUSER = "superuser"
RESERVED = {"_reserved": True}
BUILT_IN = {SUPERUSER: Role(("all",), (IndexGrant(("*",), ("all",), True),), RESERVED)}
MAX_RECORD_BYTES = 256 << 10
_NAME = re.compile(r"(?! )[ -~]{1,507}(?<! )")


def roles_named(state: ClusterState, names: Iterable[str]) -> dict[str, Role]:
    """A role that does not exist grants nothing."""
    return {
        name: BUILT_IN.get(name) or state.roles[name].role for name in names if name in BUILT_IN or name in state.roles
    }


@needs(cluster="manage_security")
async def put_role(node: Node, name: str, role: Role) -> bool:
    """Whether it is new."""
    check_name("role", name)
    _check_not_built_in(name)
    check_role(role)
    record, is_new = checked_size(RoleRecord(name=name, role=role)), name not in node.cluster.state.roles
    await node.update_cluster(lambda _: Edit(put=[record]))
    return is_new


@needs(cluster="manage_security")
async def delete_role(node: Node, name: str) -> bool:
    """Whether it was there."""
    _check_not_built_in(name)
    if record := node.cluster.state.roles.get(name):
        await node.update_cluster(lambda _: Edit(delete=[record]))
    return record is not None


def check_role(role: Role) -> None:
    CLUSTER.check(role.cluster)
    check_metadata(role.metadata)
    for grant in role.indices:
        check_grant(grant)


def check_grant(grant: IndexGrant) -> None:
    INDEX.check(grant.privileges)
    if not grant.names or not grant.privileges:
        raise ValidationError("index privileges need at least one of [names] and one of [privileges]")
    for pattern in grant.names:
        if pattern.startswith(("/", "-")) or any(character in pattern for character in "?\\,"):
            raise IllegalArgumentError(
                f"the index pattern [{pattern}] is not supported: give one name, in which only [*] is special"
            )


def check_name(kind: str, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise ValidationError(
            f"{kind} names must be 1 to 507 printable ASCII characters, without leading or trailing whitespace"
        )


def check_metadata(keys: Iterable[str]) -> None:
    if any(key.startswith("_") for key in keys):
        raise ValidationError("metadata keys may not start with [_]")


def checked_size(record: Record) -> Record:
    if len(msgspec.json.encode(record)) > MAX_RECORD_BYTES:
        raise ValidationError(f"a user, role or API key may take at most [{MAX_RECORD_BYTES}] bytes")
    return record


def _check_not_built_in(name: str) -> None:
    if name in BUILT_IN:
        raise IllegalArgumentError(f"role [{name}] is reserved and cannot be changed")
