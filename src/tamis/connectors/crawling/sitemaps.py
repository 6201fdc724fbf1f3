"""Sitemaps and their indexes (sitemaps.org), in XML or as plain lists, gzipped or not."""

import gzip
import io
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from http import HTTPStatus
from typing import NamedTuple
from xml.parsers import expat

from tamis.connectors.crawling.fetcher import Fetcher, FetchError
from tamis.connectors.crawling.robots import Robots
from tamis.connectors.crawling.site import Site, resolve
from tamis.connectors.files.source import GZIP_MAGIC
from tamis.connectors.formats import UnreadableError

LARGEST_SITEMAP = 50 << 20  # the protocol's limits
MOST_ENTRIES = 50_000
MOST_SITEMAPS = 1000
DEEPEST_NESTING = 20


class Entry(NamedTuple):
    url: str
    lastmod: str | None = None
    is_sitemap: bool = False


def listed_pages(site: Site, robots: Robots, fetcher: Fetcher, note: Callable[[str], None]) -> Iterator[Entry]:
    """From the sitemaps that robots.txt names or, if it names none, those in the usual places."""
    guesses = [] if robots.sitemaps else [f"{site.root}sitemap.xml", f"{site.folder}sitemap.xml"]
    named = [url for link in robots.sitemaps if (url := resolve(link, site.root))]
    known = dict.fromkeys((named + guesses)[:MOST_SITEMAPS])
    pending = deque(known)
    while pending:
        sitemap = pending.popleft()
        try:
            reply = fetcher.get_file(sitemap, LARGEST_SITEMAP, robots.allows)
            if reply.status != HTTPStatus.OK:
                raise FetchError(str(reply))
            guessed_wrongly = sitemap in guesses and reply.media_type == "text/html" and b"<loc>" not in reply.body
            entries = [] if guessed_wrongly else read_sitemap(reply.body)
        except (FetchError, UnreadableError) as error:
            if sitemap not in guesses or isinstance(error, UnreadableError):
                note(f"{sitemap}: the sitemap is not read: {error.reason}")
            continue
        for entry in entries:
            url = resolve(entry.url, reply.url)
            if url and not entry.is_sitemap:
                yield Entry(url, _settled(entry.lastmod))
            elif url and url not in known:
                known[url] = None
                if len(known) <= MOST_SITEMAPS:
                    pending.append(url)
    if len(known) > MOST_SITEMAPS:
        note(f"Only the first {MOST_SITEMAPS:,} sitemaps are read.")


def read_sitemap(content: bytes) -> list[Entry]:
    try:
        if content.startswith(GZIP_MAGIC):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(LARGEST_SITEMAP + 1)
        if len(content) > LARGEST_SITEMAP:
            raise UnreadableError(f"it is larger than {LARGEST_SITEMAP >> 20} MB")
        if b"<" in content:
            return _XmlReader().read(content.lstrip())
        links = content.decode("utf-8-sig").split(maxsplit=MOST_ENTRIES)
        return [Entry(link) for link in links[:MOST_ENTRIES] if "://" in link]
    except (EOFError, zlib.error, gzip.BadGzipFile, expat.ExpatError, ValueError, LookupError) as error:
        raise UnreadableError(f"it is malformed ({error})") from None


class _XmlReader:
    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._path: list[str] = []
        self._values: dict[str, list[str]] = {}

    def read(self, content: bytes) -> list[Entry]:
        parser = expat.ParserCreate()
        parser.EntityDeclHandler = self._refuse_entity
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._data
        parser.buffer_text = True
        parser.Parse(content, True)
        return self._entries

    def _refuse_entity(self, *_: object) -> None:
        raise UnreadableError("it declares XML entities, which are never expanded")

    def _start(self, name: str, _: object) -> None:
        self._path.append(name.rpartition(":")[2].lower())
        if self._path[0] not in ("urlset", "sitemapindex"):
            raise UnreadableError(f"it is a <{self._path[0]}>, not a <urlset> or a <sitemapindex>")
        if len(self._path) > DEEPEST_NESTING:
            raise UnreadableError("it is nested too deeply")

    def _data(self, text: str) -> None:
        if self._path[2:] in (["loc"], ["lastmod"]):  # an image's <loc> lies deeper
            self._values.setdefault(self._path[2], []).append(text)

    def _end(self, _: str) -> None:
        name = self._path.pop()
        if len(self._path) == 1:
            link, lastmod = ("".join(self._values.pop(key, [])).strip() for key in ("loc", "lastmod"))
            if link:
                self._entries.append(Entry(link, lastmod or None, name == "sitemap"))


def _settled(lastmod: str | None) -> str | None:
    """A day, month or year that may not be over where the site is says nothing: the page can change again in it."""
    earliest_today = (date.today() - timedelta(days=2)).isoformat()
    if lastmod and len(lastmod) <= len(earliest_today) and lastmod >= earliest_today[: len(lastmod)]:
        return None
    return lastmod
