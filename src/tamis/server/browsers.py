"""Keeps web pages in the browser away from the node, which may ask for no password or for a remembered one.

A page can send requests to any address. Its browser marks them with Origin or Sec-Fetch-Site, unless the page's own
host name has been pointed at this machine; then the Host header gives it away.
"""

from collections.abc import Mapping
from functools import lru_cache
from ipaddress import ip_address

from tamis.errors import ForbiddenError
from tamis.settings import NodeSettings
from tamis.wildcards import matches


class BrowserGuard:
    def __init__(self, settings: NodeSettings, on_loopback: bool) -> None:
        # Off loopback the node has names that it cannot know, so the check waits until the user lists them.
        named = settings.allowed_hosts or ([] if on_loopback else ["*"])
        self._on_loopback = on_loopback
        self._names = tuple(name.lower() for name in ("localhost", "*.localhost", settings.host, *named))

    def check(self, method: str, headers: Mapping[str, str]) -> None:
        host = headers.get("host")
        if host is not None and not _is_ours(host, self._names, self._on_loopback):
            raise ForbiddenError(f"the Host header [{host}] does not name this node; add it to [http.allowed_hosts]")
        origin = headers.get("origin")
        if origin is not None and origin.partition("://")[2] != host:
            raise ForbiddenError(f"requests from web pages of the origin [{origin}] are refused")
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            opens_page = method == "GET" and headers.get("sec-fetch-dest") == "document"
            if not (opens_page and headers.get("sec-fetch-user") == "?1"):  # the user has followed a link
                raise ForbiddenError("requests from web pages of other sites are refused")


@lru_cache(maxsize=64)
def _is_ours(host: str, names: tuple[str, ...], on_loopback: bool) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0].lower().removesuffix(".")
    try:
        address = ip_address(name)
    except ValueError:
        return any(matches(pattern, name) for pattern in names)
    # An address cannot be pointed elsewhere. But these lead to loopback, and browsers leave requests to them unmarked.
    return not (on_loopback and (address.is_unspecified or getattr(address, "ipv4_mapped", None)))
