"""The bounds of one crawl."""

from dataclasses import dataclass

from tamis.errors import IllegalArgumentError

MOST_REDIRECTS = 5


@dataclass(frozen=True, kw_only=True)
class Limits:
    """
    Parameters
    ----------
    rate
        The most requests a second. A slower Crawl-delay in robots.txt wins.
    max_pages
        The most addresses to visit.
    max_depth
        The most links between a page and the first page or a sitemap.
    max_megabytes
        The largest page, after decompression.
    max_minutes
        The longest that the crawl may take.
    timeout
        The most seconds for one request, from connecting to its last byte.
    """

    rate: float = 2
    max_pages: int = 10_000
    max_depth: int = 20
    max_megabytes: float = 10
    max_minutes: float = 240
    timeout: float = 30

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (0 < value < float("inf") or (name, value) == ("max_depth", 0)):
                raise IllegalArgumentError(f"--{name.replace('_', '-')} must be a positive number, not {value}")

    @property
    def max_bytes(self) -> int:
        return int(self.max_megabytes * (1 << 20))
