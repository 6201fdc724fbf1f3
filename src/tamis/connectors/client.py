"""A small, thread-safe client of the REST API."""

import base64
import re
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote

import msgspec
import urllib3

from tamis.errors import IllegalArgumentError, TamisError

CONNECTIONS = 4
SCROLL_SIZE = 5000
SCROLL_LIFE = "5m"
TIMEOUT = urllib3.Timeout(connect=10, read=600)


class ServerError(TamisError):
    """The server could not be reached, or refused a request."""


class UnreachableError(ServerError):
    """No answer came, so the request may or may not have been carried out."""


class RefusedError(ServerError):
    def __init__(self, reason: str, http_status: int) -> None:
        super().__init__(reason)
        self.http_status = http_status


class Client:
    def __init__(self, url: str, authorization: str | None = None, ca_certs: Path | None = None) -> None:
        """Without an `authorization`, it signs in with the user and password in the URL, if there are any."""
        try:
            address = urllib3.util.parse_url(url if "://" in url else f"http://{url}")
        except ValueError:
            raise IllegalArgumentError("the server's address must look like http://HOST:PORT") from None
        self.url = address._replace(auth=None).url.rstrip("/")
        if "@" in self.url:  # a password has ended the host early, and messages would show it
            raise IllegalArgumentError("in the server's address, write a password's / ? and # as %2F, %3F and %23")
        if authorization is None and address.auth:
            user, _, password = address.auth.partition(":")
            authorization = basic_authorization(unquote(user), unquote(password))
        if ca_certs and address.scheme != "https":
            raise IllegalArgumentError(f"authorities to trust are given, but {self.url} does not start with https://")
        headers = {"content-type": "application/json", **({"authorization": authorization} if authorization else {})}
        self._pool = urllib3.PoolManager(
            maxsize=CONNECTIONS,
            headers=headers,
            timeout=TIMEOUT,
            retries=False,
            ssl_context=trusting(ca_certs) if ca_certs else None,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.clear()

    def send(self, method: str, path: str, body: bytes | None = None) -> bytes:
        """The body of a successful reply, which is JSON."""
        try:
            reply = self._pool.request(method, self.url + path, body=body)
        except urllib3.exceptions.SSLError as error:
            advice = "does it speak TLS, and is its certificate authority trusted (--ca-certs)?"
            cut_off = any(isinstance(cause, ssl.SSLEOFError) for cause in error.args)
            raise (UnreachableError if cut_off else ServerError)(
                f"no secure connection to {self.url} ({error}); {advice}"
            ) from None
        except urllib3.exceptions.HTTPError as error:
            hung_up = isinstance(error, urllib3.exceptions.ProtocolError) and self.url.startswith("http:")
            advice = "is it running? It may want https://" if hung_up else "is it running?"
            raise UnreachableError(f"no answer from {self.url} ({error.__cause__ or error}); {advice}") from None
        if reply.status >= 300:
            raise RefusedError(_explain_refusal(reply), reply.status)
        if "json" not in reply.headers.get("content-type", ""):
            raise ServerError(f"{self.url} does not answer in JSON; is it the right address?")
        return reply.data

    def call(self, method: str, path: str, body: object = None) -> Any:
        return msgspec.json.decode(self.send(method, path, None if body is None else msgspec.json.encode(body)))

    def scroll(self, index: str, search: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Every hit, in any order."""
        first = search | {"size": SCROLL_SIZE, "sort": "_doc"}
        reply = self.call("POST", f"{index_path(index)}/_search?scroll={SCROLL_LIFE}", first)
        while hits := reply["hits"]["hits"]:
            yield from hits
            reply = self.call("POST", "/_search/scroll", {"scroll": SCROLL_LIFE, "scroll_id": reply["_scroll_id"]})
        if scroll_id := reply.get("_scroll_id"):
            self.call("DELETE", "/_search/scroll", {"scroll_id": scroll_id})


def basic_authorization(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode(errors="surrogateescape")).decode()


def key_authorization(encoded: str) -> str:
    if not re.fullmatch("[A-Za-z0-9+/]+=*", encoded):  # the error about an invalid header would quote it
        raise IllegalArgumentError("an API key must be given as the [encoded] value that came with it")
    return f"ApiKey {encoded}"


def index_path(index: str) -> str:
    if not index.strip("."):
        raise IllegalArgumentError(f"[{index}] is not the name of an index")
    return "/" + quote(index, safe=",*")


def explain(error: dict[str, Any]) -> str:
    """An error of the REST API as one sentence that ends with its deepest cause."""
    reason = str(error.get("reason") or error.get("type")).partition("\n")[0]
    shard_failures = [failure["reason"] for failure in error.get("failed_shards", [])]
    cause = shard_failures[0] if shard_failures else error.get("caused_by")
    detail = explain(cause) if cause else ""
    return reason if reason.endswith(detail) else f"{reason}: {detail}"


def trusting(ca_certs: Path) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_certs)
    except OSError as problem:
        cause = "it holds no PEM certificate" if isinstance(problem, ssl.SSLError) else problem.strerror
        raise IllegalArgumentError(f"cannot read [{ca_certs}]: {cause}") from None


def _explain_refusal(reply: urllib3.BaseHTTPResponse) -> str:
    try:
        error = msgspec.json.decode(reply.data)["error"]
    except (msgspec.DecodeError, KeyError, TypeError):
        return f"the server answered {reply.status} {reply.reason}"
    return explain(error) if isinstance(error, dict) else str(error)
