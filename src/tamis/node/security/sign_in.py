"""Turns a password or an API key into the principal that it stands for."""

import asyncio
import hashlib
import hmac
import secrets

from tamis.cluster.definitions import ApiKeyRecord, UserRecord
from tamis.cluster.transport import action
from tamis.errors import UnauthenticatedError
from tamis.node.node import Node
from tamis.node.security.api_keys import is_active
from tamis.node.security.passwords import hash_key_secret, password_fits
from tamis.node.security.principal import Principal, Rights
from tamis.node.security.roles import roles_named


class SignIn:
    """Lives on the event loop. Each call reads the present state, so a change holds from the next request on."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._salt = secrets.token_bytes(16)
        self._proven: dict[str, bytes] = {}  # by user, a quick digest of the password that last fitted and of its hash
        self._checks: dict[tuple[str, bytes], asyncio.Future[bool]] = {}  # under way; a client's connections share one
        self._principals: dict[str, Principal] = {}  # by their ids
        self._basis: tuple[object, ...] = (None, None, None)  # the state's tables that they were made from

    async def with_password(self, name: str, password: str) -> Principal:
        await self._catch_up()
        user = self._node.cluster.state.users.get(name)
        password_hash = user.password_hash if user else None
        digest = hashlib.blake2s(f"{password_hash} {password}".encode(), key=self._salt).digest()
        fits = hmac.compare_digest(self._proven.get(name, b""), digest)
        if not fits and await self._check(name, digest, password, password_hash):
            fits, self._proven[name] = True, digest
            user = self._node.cluster.state.users.get(name)  # it may have changed meanwhile
        if not (fits and user and user.enabled and user.password_hash == password_hash):
            raise UnauthenticatedError(f"unable to authenticate user [{name[:200]}]")
        return self._principal(user, None)

    async def with_api_key(self, key_id: str, secret: str) -> Principal:
        await self._catch_up()
        state = self._node.cluster.state
        key = state.api_keys.get(key_id)
        if key is None or not hmac.compare_digest(key.secret_hash, hash_key_secret(secret)):
            raise UnauthenticatedError("unable to authenticate with the API key")
        if not is_active(key):
            raise UnauthenticatedError(f"API key [{key.id}] has expired or been invalidated")
        owner = state.users.get(key.owner)
        if owner is None or owner.uuid != key.owner_uuid or not owner.enabled:
            raise UnauthenticatedError(f"the owner of API key [{key.id}] has been disabled or deleted")
        return self._principal(owner, key)

    async def _catch_up(self) -> None:
        if self._node.announcements.is_behind:
            await self._node.announcements.catch_up()

    async def _check(self, name: str, digest: bytes, password: str, password_hash: str | None) -> bool:
        """A wrong password takes the slow way even if the right one is known, which is what limits guessing."""
        check = self._checks.get((name, digest))
        if check is None:
            check = asyncio.ensure_future(self._node.call_owner(_check_password, (password, password_hash)))
            self._checks[name, digest] = check
            check.add_done_callback(lambda _: self._checks.pop((name, digest)))
        return await asyncio.shield(check)

    def _principal(self, user: UserRecord, key: ApiKeyRecord | None) -> Principal:
        state = self._node.cluster.state
        users, roles, keys = self._basis
        if not (users is state.users and roles is state.roles and keys is state.api_keys):
            self._basis = state.users, state.roles, state.api_keys
            self._principals.clear()
            self._proven = {name: digest for name, digest in self._proven.items() if name in state.users}
        principal = self._principals.get(key.id if key else user.uuid)
        if principal is None:
            limits = [roles_named(state, user.roles)]
            if key is not None:
                limits += [key.limited_by, key.roles or key.limited_by]
            principal = Principal(user, [Rights(each.values()) for each in limits], key)
            self._principals[principal.id] = principal
        return principal


@action()
async def _check_password(node: Node, attempt: tuple[str, str | None]) -> bool:
    return await node.pools.passwords.run(password_fits, *attempt)
