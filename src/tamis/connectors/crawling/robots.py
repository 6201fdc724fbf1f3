"""What a site asks of crawlers: in robots.txt (RFC 9309), and page by page."""

import re
from collections.abc import Iterable

from protego import Protego
from w3lib.encoding import html_to_unicode

from tamis.connectors.crawling.fetcher import AGENT, Fetcher, FetchError
from tamis.connectors.crawling.site import Site, SiteError

LARGEST_FILE = 2 << 20
ADDRESSEE = re.compile(r"\s*(?!max-|unavailable_after)([\w-]+)\s*:")  # as in "otherbot: noindex"


class Robots:
    def __init__(self, site: Site, fetcher: Fetcher) -> None:
        """A file that is absent allows everything. One that cannot be read allows nothing."""
        url = f"{site.root}robots.txt"
        try:
            reply = fetcher.get_file(url, LARGEST_FILE)
        except FetchError as error:
            raise SiteError(f"cannot read {url}, so nothing is crawled: {error.reason}") from None
        self._rules = Protego.parse(html_to_unicode(None, reply.body)[1])
        self.sitemaps = list(self._rules.sitemaps)
        self.delay = self._rules.crawl_delay(AGENT) or 0

    def allows(self, url: str) -> bool:
        return self._rules.can_fetch(url, AGENT)


def prohibitions(headers: Iterable[str], meta: Iterable[tuple[str, str]] = ()) -> set[str]:
    """Which of `noindex` and `nofollow` the X-Robots-Tag headers and the meta tags ask of this crawler."""
    directives = [content.lower() for name, content in meta if name in ("robots", AGENT)]
    for header in headers:
        addressee = AGENT
        for directive in header.lower().split(","):
            if named := ADDRESSEE.match(directive):
                addressee, directive = named[1], directive[named.end() :]
            if addressee == AGENT:
                directives.append(directive)
    words = set(re.split(r"[\s,;]+", re.sub(r":\s+", ":", ",".join(directives))))  # not max-image-preview: none
    return {word for word in ("noindex", "nofollow") if words & {word, "none"}}
