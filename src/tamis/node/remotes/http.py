"""Calls to another cluster's REST API. No redirect is followed, no proxy used, and no error quotes a credential."""

import asyncio
import base64
import math
import ssl
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

import msgspec

from tamis.errors import IllegalArgumentError, TamisError
from tamis.settings.remote import Address, Tls

if TYPE_CHECKING:
    from aiohttp import ClientSession

T = TypeVar("T")

MAX_REPLY_BYTES = 200 << 20
TIDYING_SECONDS = 5.0
_ERROR_STATUSES = frozenset(status.value for status in HTTPStatus if status >= HTTPStatus.BAD_REQUEST)


class RemoteUnreachableError(TamisError):
    type = "connect_transport_exception"
    status = 502


class RemoteError(TamisError):
    """What the other cluster answered, with the status and the type that it gave."""

    _root_causes: Sequence[dict[str, Any]] = ()

    def __init__(self, status: int, described: dict[str, Any]) -> None:
        super().__init__(str(described.get("reason")))
        self.details = {key: value for key, value in described.items() if key not in ("type", "reason", "root_cause")}
        causes = described.get("root_cause")
        self._root_causes = [each for each in causes if isinstance(each, dict)] if isinstance(causes, list) else []
        known_status = status if status in _ERROR_STATUSES else RemoteUnreachableError.status
        vars(self).update(status=known_status, type=str(described.get("type", "status_exception")))

    def root_causes(self) -> list[dict[str, Any]]:
        return list(self._root_causes) or super().root_causes()


class _Refusal(msgspec.Struct):
    error: dict[str, Any] | str


@dataclass(frozen=True)
class Endpoint:
    address: Address
    headers: Mapping[str, str] = field(repr=False)  # with the credentials
    tls: Tls
    connect_seconds: float
    read_seconds: float  # of silence


class HttpClient:
    """A node's connections to other clusters. It lives on the event loop."""

    def __init__(self) -> None:
        self.unreachable: set[Address] = set()  # the seeds that failed when they were last tried
        self._session: ClientSession | None = None
        self._unawaited: set[asyncio.Task[None]] = set()

    async def close(self) -> None:
        for task in self._unawaited:
            task.cancel()
        await asyncio.gather(*self._unawaited, return_exceptions=True)
        if self._session is not None:
            await self._session.close()

    async def call(self, endpoint: Endpoint, method: str, target: str, body: object, reply_type: type[T]) -> T:
        """`target` is a path and a query, percent-encoded."""
        status, content = await self._exchange(endpoint, method, target, body)
        try:
            if status < HTTPStatus.MULTIPLE_CHOICES:
                return msgspec.json.decode(content, type=reply_type)
            error = msgspec.json.decode(content, type=_Refusal).error
        except (ValueError, RecursionError):
            is_redirect = HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST
            problem = "a redirect, which is never followed" if is_redirect else "a body of an unknown kind"
            error = f"[{endpoint.address}] answered with status [{status}] and {problem}"
        raise RemoteError(status, error if isinstance(error, dict) else {"reason": error})

    async def tidy(self, endpoint: Endpoint, method: str, target: str, body: object) -> None:
        """Asks to free something that would expire anyway."""
        with suppress(TamisError):
            await self.call(replace(endpoint, read_seconds=TIDYING_SECONDS), method, target, body, dict)

    def tidy_later(self, endpoint: Endpoint, method: str, target: str, body: object) -> None:
        task = asyncio.create_task(self.tidy(endpoint, method, target, body))
        self._unawaited.add(task)
        task.add_done_callback(self._unawaited.discard)

    async def _exchange(self, endpoint: Endpoint, method: str, target: str, body: object) -> tuple[int, bytearray]:
        import aiohttp  # slow to import, and an embedded node may never need it
        from yarl import URL

        if self._session is None:
            connector = aiohttp.TCPConnector(limit=0)  # the node's own limits bound its calls
            self._session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
        address, content = endpoint.address, bytearray()
        connect, read = (
            None if each == math.inf else each for each in (endpoint.connect_seconds, endpoint.read_seconds)
        )
        try:
            async with self._session.request(
                method,
                URL(f"{address}{target}", encoded=True),
                data=None if body is None else msgspec.json.encode(body),
                headers={**endpoint.headers, "Content-Type": "application/json", "Accept": "application/json"},
                ssl=_tls_context(endpoint.tls) if address.scheme == "https" else True,
                timeout=aiohttp.ClientTimeout(connect=connect, sock_read=read),
                allow_redirects=False,
            ) as reply:
                async for chunk in reply.content.iter_any():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        raise IllegalArgumentError(
                            f"[{address}] answered with more than [{MAX_REPLY_BYTES}] bytes. Use a smaller [size]."
                        )
                return reply.status, content
        except aiohttp.ClientResponseError:  # its text would quote whatever listens there
            raise RemoteUnreachableError(f"[{address}] does not answer in HTTP") from None
        except (aiohttp.ClientError, OSError) as problem:
            raise RemoteUnreachableError(f"no answer from [{address}]: {problem}") from None


def authorization(username: str, password: str, api_key: str) -> dict[str, str]:
    """The header for whichever is given."""
    if api_key:
        return {"Authorization": f"ApiKey {api_key}"}
    if username:
        return {"Authorization": f"Basic {base64.b64encode(f'{username}:{password}'.encode()).decode()}"}
    return {}


def path_of(names: Sequence[str]) -> str:
    return ",".join(quote(name, safe="*") for name in names)


@lru_cache(maxsize=64)
def _tls_context(tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.authorities_file or None, cadata=tls.authorities or None)
        if tls.certificate_file:
            context.load_cert_chain(tls.certificate_file, tls.key_file or None, password="")
    except OSError as problem:
        files = filter(None, (tls.authorities_file, tls.certificate_file, tls.key_file))
        raise IllegalArgumentError(f"cannot load the TLS files [{', '.join(files)}]: {problem}") from None
    context.check_hostname = tls.verification_mode == "full"
    if tls.verification_mode == "none":
        context.verify_mode = ssl.CERT_NONE
    return context
