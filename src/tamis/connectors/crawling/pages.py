"""Turns a reply into a document, and into what the next crawl needs to know about it."""

import hashlib
import re
import zlib
from collections.abc import Callable

import msgspec
from w3lib.encoding import html_to_unicode

from tamis.connectors.crawling.fetcher import Reply
from tamis.connectors.crawling.robots import prohibitions
from tamis.connectors.crawling.site import Site, resolve
from tamis.connectors.formats.html import Page, read_html
from tamis.connectors.formats.markdown import read_markdown
from tamis.connectors.formats.text import with_plain_newlines

READERS: dict[str, Callable[[str], Page]] = {
    "text/html": read_html,
    "application/xhtml+xml": read_html,
    "text/markdown": read_markdown,
    "text/plain": lambda text: Page(text=with_plain_newlines(text)),
}
REFRESH = re.compile(r"""[\d.\s]*[;,]\s*(?:url\s*=\s*)?['"]?([^'"]+)""", re.IGNORECASE)


class Visit(msgspec.Struct, omit_defaults=True):
    digest: str | None  # of the title and text; None if the page must not be indexed
    packed_links: bytes  # a site's pages repeat its menus, so plain links would outweigh all else
    conditions: dict[str, str] = {}  # the headers that ask whether it has changed
    lastmod: str | None = None  # what the sitemap said then

    @property
    def links(self) -> list[str]:
        return zlib.decompress(self.packed_links).decode().split()


def read_page(reply: Reply, site: Site) -> tuple[Page, Visit]:
    _, text = html_to_unicode(reply.headers.get("content-type"), reply.body)
    page = READERS[reply.media_type](text)
    prohibited = prohibitions(reply.headers.getall("x-robots-tag", []), page.meta)
    digest = hashlib.sha256(msgspec.json.encode([page.title, page.text])).hexdigest()[:32]
    links = [] if "nofollow" in prohibited else _links(page, reply.url, site)
    packed_links = zlib.compress("\n".join(links).encode())
    return page, Visit(None if "noindex" in prohibited else digest, packed_links, _conditions(reply))


def has_prohibiting_header(reply: Reply) -> bool:
    """Such a header comes and goes while the page stays the same, so the page's validators do not cover it."""
    return bool(prohibitions(reply.headers.getall("x-robots-tag", [])))


def _links(page: Page, url: str, site: Site) -> list[str]:
    base = resolve(page.base or "", url) or url
    refreshes = [found[1] for name, content in page.meta if name == "refresh" and (found := REFRESH.match(content))]
    written = dict.fromkeys(link.partition("#")[0] for link in page.links + refreshes)
    return list(dict.fromkeys(target for link in written if (target := resolve(link, base)) and target in site))


def _conditions(reply: Reply) -> dict[str, str]:
    if has_prohibiting_header(reply):
        return {}
    modified = reply.headers.get("last-modified")
    may_change_within_that_second = modified == reply.headers.get("date")
    conditions = {
        "if-none-match": reply.headers.get("etag"),
        "if-modified-since": None if may_change_within_that_second else modified,
    }
    return {name: value for name, value in conditions.items() if value and value.isprintable()}
