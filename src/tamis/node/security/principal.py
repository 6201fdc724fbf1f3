"""Someone who has signed in, and what they may do."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tamis.cluster.definitions import ApiKeyRecord, Role, UserRecord
from tamis.node.security.privileges import CLUSTER, INDEX
from tamis.wildcards import matches


class Rights:
    """What some roles grant together. Of the privileges that a method is given, any one is enough."""

    def __init__(self, roles: Iterable[Role]) -> None:
        roles = list(roles)
        self._cluster = CLUSTER.implied_by(name for role in roles for name in role.cluster)
        self._grants = [
            (pattern, INDEX.implied_by(grant.privileges))
            for role in roles
            for grant in role.indices
            for pattern in grant.names
        ]

    def on_cluster(self, privileges: Sequence[str]) -> bool:
        return not self._cluster.isdisjoint(privileges)

    def on_index(self, privileges: Sequence[str], name: str | None) -> bool:
        """None asks about any index at all; a pattern, about every name that it could match."""
        return any(
            not held.isdisjoint(privileges) and (name is None or matches(pattern, name))
            for pattern, held in self._grants
        )


@dataclass(frozen=True)
class Principal:
    user: UserRecord
    limits: Sequence[Rights]  # each must agree: a key can do no more than its owner
    api_key: ApiKeyRecord | None = None

    @property
    def id(self) -> str:
        """Tells a user from their keys, and from an earlier user of the same name."""
        return self.api_key.id if self.api_key else self.user.uuid

    def on_cluster(self, *privileges: str) -> bool:
        return all(rights.on_cluster(privileges) for rights in self.limits)

    def on_index(self, privileges: Sequence[str], name: str | None) -> bool:
        return all(rights.on_index(privileges, name) for rights in self.limits)

    def __str__(self) -> str:
        if self.api_key:
            return f"API key id [{self.api_key.id}] of user [{self.user.name}]"
        return f"user [{self.user.name}] with effective roles [{','.join(self.user.roles)}]"
