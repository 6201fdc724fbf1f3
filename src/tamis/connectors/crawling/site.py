"""Which addresses belong to a site, each in one spelling."""

import re
from urllib.parse import urljoin

from yarl import URL

from tamis.errors import IllegalArgumentError, TamisError

LONGEST_URL = 4000
IGNORED_BY_BROWSERS = re.compile(r"^[\x00- ]+|[\t\r\n]|#.*", re.DOTALL)


class SiteError(TamisError):
    """The crawl cannot start or go on."""


class Site:
    """All that lies in the folder of the first page, or below it, with the same scheme, host and port."""

    def __init__(self, address: str) -> None:
        start = resolve(address if "://" in address else f"https://{address}")
        if start is None:
            raise IllegalArgumentError("the site's address must look like https://HOST/PATH, with no user or password")
        url = URL(start, encoded=True)
        self.start = start
        self.root = f"{url.origin()}/"
        self.folder = f"{url.origin()}{url.raw_path.rpartition('/')[0]}/"

    def __contains__(self, url: str) -> bool:
        return url.startswith(self.folder)

    def hosts(self, url: str) -> bool:
        return url.startswith(self.root)


def resolve(link: str, base: str = "") -> str | None:
    """The absolute address without its fragment, or None if it is not a plain HTTP one."""
    try:
        url = URL(urljoin(base, IGNORED_BY_BROWSERS.sub("", link).rstrip()))
        if url.scheme not in ("http", "https") or not url.raw_host or "@" in url.raw_authority:
            return None
        address = f"{url.origin()}{url.raw_path_qs}"
    except ValueError:
        return None
    return address if len(address) <= LONGEST_URL else None
