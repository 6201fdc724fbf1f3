"""Requests to the site: one at a time, spaced out, and bounded in size and time.

They share nothing with the client of the node, so its credentials cannot reach the site.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from importlib.metadata import version
from typing import Self

import aiohttp
from multidict import CIMultiDictProxy
from yarl import URL

from tamis.connectors.crawling.limits import MOST_REDIRECTS, Limits
from tamis.connectors.crawling.site import Site, SiteError, resolve
from tamis.errors import TamisError

AGENT = "tamis"
ATTEMPTS = 3
LONGEST_RETRY_SECONDS = 120
BUSY = {HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE}
MOVED = {HTTPStatus.MOVED_PERMANENTLY, HTTPStatus.PERMANENT_REDIRECT}
REDIRECTS = MOVED | {HTTPStatus.FOUND, HTTPStatus.SEE_OTHER, HTTPStatus.TEMPORARY_REDIRECT}


class FetchError(TamisError):
    """One address gave nothing usable."""


class OutageError(FetchError):
    """No answer came, or one that puts the fault on the server."""


class OutOfTimeError(SiteError):
    """The next request would start after the crawl's time is up."""


@dataclass(frozen=True)
class Reply:
    url: str
    status: int
    headers: CIMultiDictProxy[str]
    media_type: str
    body: bytes = field(repr=False)  # asyncio's runner formats each result

    def __str__(self) -> str:
        return f"the site answered {self.status}"

    @property
    def target(self) -> str:
        """Where a redirect leads."""
        if target := resolve(self.headers.get("location", "invalid:"), self.url):
            return target
        raise FetchError("it redirects to no valid address")


class Fetcher:
    """It is built on aiohttp for the timeout, which covers a whole request however slowly the bytes drip."""

    def __init__(self, site: Site, limits: Limits) -> None:
        self._site = site
        self._limits = limits
        self._interval = 1 / limits.rate
        self._last_request = float("-inf")
        self._deadline = time.monotonic() + 60 * limits.max_minutes
        self._runner = asyncio.Runner()

    def __enter__(self) -> Self:
        self._session = self._runner.run(self._open_session())
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self._runner.run(self._session.close())

    def slow_down(self, interval: float) -> None:
        self._interval = max(self._interval, interval)

    def get(
        self, url: str, max_bytes: int, headers: Mapping[str, str] = {}, media_types: Collection[str] | None = None
    ) -> Reply:
        """Follows no redirect. The body is read only from a 200, and only if it has one of the `media_types`."""
        assert self._site.hosts(url)
        pause = 0.0
        for _ in range(ATTEMPTS):
            self._wait(max(pause, self._interval))
            reply = self._runner.run(self._request(url, max_bytes, headers, media_types))
            if reply.status not in BUSY:
                break
            pause = _retry_after(reply.headers.get("retry-after", ""), default=2 * max(pause, self._interval))
            if "retry-after" in reply.headers and pause > LONGEST_RETRY_SECONDS:
                raise SiteError(f"{url}: {reply} and asks for a pause of {pause:.0f} s")
        if reply.status in BUSY:
            self._last_request += pause  # the next address waits too
        if reply.status in BUSY or reply.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise OutageError(str(reply))
        return reply

    def get_file(self, url: str, max_bytes: int, allows: Callable[[str], bool] = lambda url: True) -> Reply:
        """Follows redirects anywhere on the site's host."""
        for _ in range(MOST_REDIRECTS + 1):
            if not self._site.hosts(url):
                raise FetchError(f"it leads off the site, to {url}")
            if not allows(url):
                raise FetchError(f"robots.txt forbids {url}")
            reply = self.get(url, max_bytes)
            if reply.status not in REDIRECTS:
                return reply
            url = reply.target
        raise FetchError(f"it redirects more than {MOST_REDIRECTS} times")

    def _wait(self, interval: float) -> None:
        turn = max(time.monotonic(), self._last_request + interval)
        if turn >= self._deadline:
            raise OutOfTimeError("the time given by --max-minutes is up")
        time.sleep(max(0, turn - time.monotonic()))
        self._last_request = time.monotonic()

    async def _open_session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            headers={"user-agent": f"{AGENT}/{version('tamis')}"},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=self._limits.timeout),
        )

    async def _request(
        self, url: str, max_bytes: int, headers: Mapping[str, str], media_types: Collection[str] | None
    ) -> Reply:
        body = bytearray()
        try:
            async with self._session.get(URL(url, encoded=True), headers=headers, allow_redirects=False) as response:
                if response.status == HTTPStatus.OK and (media_types is None or response.content_type in media_types):
                    async for chunk in response.content.iter_any():
                        body += chunk
                        if len(body) > max_bytes:
                            raise FetchError(f"it is larger than {max_bytes / (1 << 20):.3g} MB")
                return Reply(url, response.status, response.headers, response.content_type, bytes(body))
        except TimeoutError:
            raise OutageError(f"no whole answer came in {self._limits.timeout:g} s") from None
        except aiohttp.ClientConnectorCertificateError as error:
            advice = "SSL_CERT_FILE may name a file with the authorities to trust"
            raise OutageError(f"its certificate is refused ({error.certificate_error}); {advice}") from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
            raise OutageError(f"no whole answer came ({error})") from None


def _retry_after(header: str, default: float) -> float:
    try:
        if header.isdecimal():
            return float(header)
        date = parsedate_to_datetime(header)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
    except (ValueError, OverflowError):
        return default
