"""How an operation states the privilege that it needs, and how that is enforced.

    @needs(cluster="manage")
    async def put_cluster_settings(node: Node, ...) -> None: ...

    @needs(index="read")
    async def get(node: Node, ...) -> Found: ...

A cluster privilege is checked on entry. An index privilege is checked on each name that the operation resolves, and
wildcards narrow to what it covers. The innermost `needs` counts. Until one is reached, only a superuser may resolve a
name or change the cluster state, so an operation that states nothing is refused.

Who acts is kept in a context variable: it follows a request into the tasks that it starts, and cannot be dropped on
the way. Where nobody has signed in, as with security off or in the node's own work, nothing is checked.
"""

from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

from tamis.errors import ForbiddenError, IllegalArgumentError
from tamis.node.security.principal import Principal
from tamis.node.security.privileges import CLUSTER, INDEX

T = TypeVar("T")
P = ParamSpec("P")
Operation = Callable[P, Coroutine[Any, Any, T]]


@dataclass(frozen=True)
class Need:
    """Any one of the cluster privileges, if there are some, and any one of the index privileges."""

    action: str
    cluster: Sequence[str] = ()
    index: Sequence[str] = ()


class _Access(NamedTuple):
    principal: Principal
    need: Need


_UNSTATED = Need("that states no privilege")
_access: ContextVar[_Access | None] = ContextVar("access", default=None)


def needs(*, cluster: str = "", index: str = "") -> Callable[[Operation[P, T]], Operation[P, T]]:
    """Of several privileges, parted by spaces, any one is enough. With none, it is enough to have signed in.

    An operation that needs only a cluster privilege sees every index.
    """
    CLUSTER.check(cluster.split())
    INDEX.check(index.split())

    def guard(operation: Operation[P, T]) -> Operation[P, T]:
        need = Need(operation.__name__.lstrip("_"), cluster.split(), index.split())

        async def checked(principal: Principal, *arguments: P.args, **options: P.kwargs) -> T:
            _admit(principal, need)
            with _holding(_Access(principal, need)):
                return await operation(*arguments, **options)

        @wraps(operation)
        def guarded(*arguments: P.args, **options: P.kwargs) -> Coroutine[Any, Any, T]:
            access = _access.get()
            if access is None:
                return operation(*arguments, **options)
            return checked(access.principal, *arguments, **options)

        guarded.need = need  # type: ignore[attr-defined]
        return guarded

    return guard


def need_of(operation: Callable[..., Any]) -> Need | None:
    return getattr(operation, "need", None)


def admit(operation: Callable[..., Any]) -> None:
    """For a front end, before it looks at a request. It keeps an operation that states nothing to superusers."""
    if (access := _access.get()) is None:
        return
    if (need := need_of(operation)) is None:
        require_stated()
    else:
        _admit(access.principal, need)


def acting_as(principal: Principal) -> AbstractContextManager[None]:
    """For a front end, around all that it does for someone who has signed in."""
    return _holding(_Access(principal, _UNSTATED))


def unchecked() -> AbstractContextManager[None]:
    """For what the node does on its own account in the course of a request, such as storing a task's result."""
    return _holding(None)


def current_principal() -> Principal | None:
    access = _access.get()
    return None if access is None else access.principal


def signed_in() -> Principal:
    """For operations that make no sense otherwise."""
    if (principal := current_principal()) is None:
        raise IllegalArgumentError("sign-in is off on this node; start it with [xpack.security.enabled] set to [true]")
    return principal


def permits(name: str, privileges: str = "") -> bool:
    """Whether a wildcard may expand to the name. By default the stated privilege is needed."""
    access = _access.get()
    if access is None:
        return True
    principal, need = access
    if wanted := privileges.split() or need.index:
        return principal.on_index(wanted, name)
    return bool(need.cluster) or _is_superuser(principal)


def require(name: str, privileges: str = "") -> None:
    """Refuses a name as the user gave it, whether or not it exists. By default the stated privilege is needed."""
    access = _access.get()
    if access is None:
        return
    principal, need = access
    if not permits(name, privileges):
        raise _refusal(principal, Need(need.action, index=privileges.split() or need.index or ["all"]), name)


def require_cluster(privileges: str) -> None:
    """For a part of an operation that needs more than the whole does."""
    if (access := _access.get()) is not None:
        _admit(access.principal, Need(access.need.action, cluster=privileges.split()))


def require_stated() -> None:
    """Refuses all but superusers, unless the operation under way has stated what it needs."""
    access = _access.get()
    if access is not None and access.need is _UNSTATED:
        require_cluster("all")
        require("*", "all")


def _admit(principal: Principal, need: Need) -> None:
    if need.cluster and not principal.on_cluster(*need.cluster):
        raise _refusal(principal, Need(need.action, cluster=need.cluster))
    if need.index and not principal.on_index(need.index, None):
        raise _refusal(principal, Need(need.action, index=need.index))


def _is_superuser(principal: Principal) -> bool:
    return principal.on_cluster("all") and principal.on_index(["all"], "*")


def _refusal(principal: Principal, lacking: Need, name: str | None = None) -> ForbiddenError:
    kind, wanted = (CLUSTER, lacking.cluster) if lacking.cluster else (INDEX, lacking.index)
    where = "" if name is None else f" on indices [{name}]"
    return ForbiddenError(
        f"action [{lacking.action}] is unauthorized for {principal}{where}, "
        f"this action is granted by the {kind.kind} privileges [{','.join(kind.granting(wanted))}]"
    )


@contextmanager
def _holding(access: _Access | None) -> Iterator[None]:
    token = _access.set(access)
    try:
        yield
    finally:
        _access.reset(token)
