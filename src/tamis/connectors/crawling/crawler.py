"""One crawl, breadth first.

The index says which pages it holds, and only the site says that one is gone: not being reached is no reason to remove a
page. The visits of earlier crawls are a cache, trusted only for pages that the index holds as they were seen then.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus

from tamis.connectors.crawling.fetcher import MOVED, REDIRECTS, Fetcher, FetchError, OutageError, OutOfTimeError, Reply
from tamis.connectors.crawling.limits import MOST_REDIRECTS, Limits
from tamis.connectors.crawling.pages import READERS, Visit, has_prohibiting_header, read_page
from tamis.connectors.crawling.robots import Robots
from tamis.connectors.crawling.site import Site, SiteError
from tamis.connectors.crawling.site_index import SiteIndex
from tamis.connectors.crawling.sitemaps import listed_pages
from tamis.connectors.formats import UnreadableError

OUTAGES_BETWEEN_CHECKS = 5
GONE = {HTTPStatus.NOT_FOUND, HTTPStatus.GONE}


@dataclass
class Report:
    visited: int = 0
    waiting: int = 0
    unchanged: int = 0
    excluded: int = 0  # by robots.txt or noindex
    failed: int = 0
    limits_reached: set[str] = field(default_factory=set)  # as options
    stopped_by: SiteError | None = None


class NoPageError(FetchError):
    """The site has answered, and there is nothing to index at that address."""


class Crawler:
    def __init__(
        self,
        site: Site,
        limits: Limits,
        fetcher: Fetcher,
        index: SiteIndex,
        visits: dict[str, Visit],
        note: Callable[[str], None],
    ) -> None:
        """It keeps `visits` up to date as it goes."""
        self.report = Report()
        self._site = site
        self._limits = limits
        self._fetcher = fetcher
        self._index = index
        self._visits = visits
        self._note = note
        self._queue: deque[tuple[str, int]] = deque()
        self._first_page = site.start  # or where that redirects to
        self._discovered: set[str] = set()
        self._visited: set[str] = set()
        self._lastmods: dict[str, str | None] = {}
        self._contents: set[tuple[str, str | None]] = set()
        self._gone: set[str] = set()
        self._outages = 0
        self._robots = Robots(site, fetcher)
        fetcher.slow_down(self._robots.delay)

    def run(self, on_progress: Callable[[Report], None]) -> Report:
        self._index.open()
        try:
            self._crawl(on_progress)
        except OutOfTimeError:
            self.report.limits_reached.add("--max-minutes")
        except SiteError as error:
            self.report.stopped_by = error
        self._index.publish()
        return self.report

    def _crawl(self, on_progress: Callable[[Report], None]) -> None:
        self._first_page = self._visit_start()
        for entry in listed_pages(self._site, self._robots, self._fetcher, self._note):
            if entry.url in self._site and not self._discover(entry.url, 0):
                break
            if entry.url in self._discovered:
                self._lastmods[entry.url] = entry.lastmod
        self._discover_links(self._first_page, 0)
        self._drain(on_progress)
        for url in self._index.digests:  # those that nothing links to any more
            self._discover(url, self._limits.max_depth + 1)
        self._drain(on_progress)
        self._remove_what_is_gone()
        if not self.report.limits_reached:
            for url in self._visits.keys() - self._visited:
                del self._visits[url]

    def _visit_start(self) -> str:
        self.report.visited += 1
        try:
            return self._visit(self._site.start)
        except (FetchError, UnreadableError) as error:
            raise SiteError(f"{self._site.start}: {error.reason}") from None

    def _discover(self, url: str, depth: int) -> bool:
        """False if there is no room for it."""
        if url in self._discovered:
            return True
        if not self._robots.allows(url):
            self._exclude(url)
        elif self.report.visited + len(self._queue) < self._limits.max_pages:
            self._queue.append((url, depth))
        else:
            self.report.limits_reached.add("--max-pages")
            return False
        self._discovered.add(url)
        return True

    def _discover_links(self, url: str, depth: int) -> None:
        links = self._visits[url].links if url in self._visits else []
        if depth < self._limits.max_depth:
            for link in links:
                if not self._discover(link, depth + 1):
                    break
        elif depth == self._limits.max_depth and not self._discovered.issuperset(links):
            self.report.limits_reached.add("--max-depth")

    def _drain(self, on_progress: Callable[[Report], None]) -> None:
        while self._queue:
            url, depth = self._queue.popleft()
            if url in self._visited:  # by way of a redirect
                continue
            self.report.visited += 1
            try:
                url = self._visit(url)
            except NoPageError:
                continue
            except (FetchError, UnreadableError) as error:
                self._fail(url, error.reason, isinstance(error, OutageError))
            self._discover_links(url, depth)  # of a page that has failed, those that it had before
            self.report.waiting = len(self._queue)
            on_progress(self.report)

    def _fail(self, url: str, reason: str, is_outage: bool) -> None:
        self.report.failed += 1
        self._note(f"{url}: {reason}")
        self._outages += is_outage
        if is_outage and self._outages % OUTAGES_BETWEEN_CHECKS == 0:
            self._require_site_up()

    def _visit(self, url: str) -> str:
        """Returns the address of the page that `url` leads to."""
        redirects: list[Reply] = []
        while (reply := self._fetch(url)) and reply.status in REDIRECTS:
            redirects.append(reply)
            url = reply.target
            if len(redirects) > MOST_REDIRECTS or any(url == earlier.url for earlier in redirects):
                raise FetchError(f"it redirects in a circle, or more than {MOST_REDIRECTS} times")
            if url in self._visited or url not in self._site or not self._robots.allows(url):
                break
        self._gone.update(redirect.url for redirect in redirects if redirect.status in MOVED)
        if url not in self._site:
            raise NoPageError(f"it redirects to {url}, outside {self._site.folder}; to crawl that, give its address")
        if not self._robots.allows(url):
            raise NoPageError(f"robots.txt forbids {url}")
        if reply is None or reply.status not in REDIRECTS:
            self._take(url, reply)
        return url

    def _fetch(self, url: str) -> Reply | None:
        """None if the page is as the index has it, or must not be asked for."""
        self._discovered.add(url)
        self._visited.add(url)
        if not self._robots.allows(url):
            return None
        earlier = self._visits.get(url)
        if earlier and (earlier.digest == self._index.digests.get(url) or self._is_twin(url, earlier)):
            if earlier.lastmod and earlier.lastmod == self._lastmods.get(url):
                return None
            reply = self._get(url, earlier.conditions)
            if reply.status != HTTPStatus.NOT_MODIFIED:
                return reply
            if not has_prohibiting_header(reply):
                return None
        return self._get(url, {})

    def _get(self, url: str, conditions: dict[str, str]) -> Reply:
        return self._fetcher.get(url, self._limits.max_bytes, conditions, READERS)

    def _take(self, url: str, reply: Reply | None) -> None:
        page = None
        if reply:
            self._require_page(reply)
            page, self._visits[url] = read_page(reply, self._site)
        visit = self._visits[url]
        visit.lastmod = self._lastmods.get(url)
        if visit.digest is None:
            self._exclude(url)
        elif self._is_twin(url, visit):
            self._gone.add(url)
        elif page and visit.digest != self._index.digests.get(url):
            self._index.put(url, page, visit.digest)
        else:
            self.report.unchanged += 1
        self._contents.add(_content_key(url, visit))

    def _require_page(self, reply: Reply) -> None:
        if reply.status == HTTPStatus.OK and reply.media_type in READERS:
            return
        if reply.status != HTTPStatus.OK and reply.status not in GONE:
            raise FetchError(str(reply))
        self._gone.add(reply.url)
        self._visits.pop(reply.url, None)
        raise NoPageError(str(reply) if reply.status in GONE else f"it is {reply.media_type}, not a page")

    def _is_twin(self, url: str, visit: Visit) -> bool:
        return _content_key(url, visit) in self._contents

    def _exclude(self, url: str) -> None:
        self.report.excluded += 1
        self._gone.add(url)

    def _remove_what_is_gone(self) -> None:
        if gone := sorted(self._gone & self._index.digests.keys()):
            self._require_site_up()  # a server that has lost its files answers 404 to everything
        for url in gone:
            self._index.remove(url)

    def _require_site_up(self) -> None:
        try:
            reply = self._get(self._first_page, self._visits[self._first_page].conditions)
            if reply.status not in (HTTPStatus.OK, HTTPStatus.NOT_MODIFIED):
                raise FetchError(str(reply))
        except FetchError as error:
            raise SiteError(f"the site seems to be down: {self._first_page}: {error.reason}") from None


def _content_key(url: str, visit: Visit) -> tuple[str, str | None]:
    """The same for a folder and its index.html, if they are one page."""
    return url.removesuffix("index.html"), visit.digest
