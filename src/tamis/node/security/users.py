"""Stores users. The administrator is one of them, but keeps its roles and cannot be deleted."""

from typing import Any

from msgspec.structs import replace

from tamis.cluster.definitions import UserRecord
from tamis.cluster.records import new_id
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.errors import IllegalArgumentError, ValidationError
from tamis.node.node import Node
from tamis.node.security.access import needs, require_cluster, signed_in
from tamis.node.security.passwords import hash_password
from tamis.node.security.roles import check_metadata, check_name, checked_size

ADMINISTRATOR = "elastic"


@needs(cluster="manage_security")
async def put_user(node: Node, name: str, password: str | None, profile: dict[str, Any]) -> bool:
    """Whether the user is new. `profile` has the record's other fields. Without a password, the old one stays."""
    check_name("user", name)
    if ":" in name:
        raise ValidationError("user names may not contain [:], which parts the name from the password when signing in")
    _check_not_administrator(name)
    check_metadata(profile["metadata"])
    if not profile["enabled"]:
        _check_not_oneself(name)
    new_hash = None if password is None else await node.pools.passwords.run(hash_password, password)
    is_new = name not in node.cluster.state.users

    def put(state: ClusterState) -> Edit:
        old = state.users.get(name)
        if not (password_hash := new_hash or (old and old.password_hash)):
            raise ValidationError("password must be specified unless you are updating an existing user")
        user = UserRecord(name=name, uuid=old.uuid if old else new_id(), password_hash=password_hash, **profile)
        return Edit(put=[checked_size(user)])

    await node.update_cluster(put)
    return is_new


@needs(cluster="manage_security")
async def delete_user(node: Node, name: str) -> bool:
    """Whether the user was there. Their API keys stop working."""
    _check_not_administrator(name)
    if user := node.cluster.state.users.get(name):
        await node.update_cluster(lambda _: Edit(delete=[user]))
    return user is not None


@needs()
async def change_password(node: Node, name: str, password: str) -> None:
    """Users may change their own, but not with an API key, which could so gain all that its owner may do."""
    principal = signed_in()
    if principal.api_key or principal.user.name != name:
        require_cluster("manage_security")
    await change_user(node, name, password_hash=await node.pools.passwords.run(hash_password, password))


@needs(cluster="manage_security")
async def set_enabled(node: Node, name: str, enabled: bool) -> None:
    _check_not_oneself(name)
    await change_user(node, name, enabled=enabled)


async def change_user(node: Node, name: str, **changes: Any) -> None:
    def change(state: ClusterState) -> Edit:
        if name not in state.users:
            raise ValidationError(f"user [{name}] must exist in order to be changed")
        return Edit(put=[replace(state.users[name], **changes)])

    await node.update_cluster(change)


def _check_not_administrator(name: str) -> None:
    if name == ADMINISTRATOR:
        raise IllegalArgumentError(f"user [{name}] is reserved and only the password can be changed")


def _check_not_oneself(name: str) -> None:
    if signed_in().user.name == name:
        raise IllegalArgumentError("users may not update the enabled status of their own account")
