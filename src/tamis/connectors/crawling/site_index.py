"""One site's pages in an index, which may hold other documents too."""

import msgspec

from tamis.connectors.client import Client, index_path
from tamis.connectors.crawling.site import Site
from tamis.connectors.formats.html import Page
from tamis.connectors.mappings import TEXT_FIELD, existing_mapping, unmapped
from tamis.connectors.sink import Sink
from tamis.connectors.writes import Write, fitted_id

PAGE_FIELDS = {"url": {"type": "keyword"}, "title": TEXT_FIELD, "text": {"type": "text"}}
OWN_FIELDS = {"crawl": {"properties": {"site": {"type": "keyword"}, "digest": {"type": "keyword"}}}}


class SiteIndex:
    def __init__(self, client: Client, index: str, site: Site, sink: Sink) -> None:
        self.digests: dict[str, str] = {}  # by address, as the index was before this crawl
        self._client = client
        self._index = index
        self._path = index_path(index)
        self._site = site
        self._sink = sink

    def open(self) -> None:
        """Creates the index or adds the fields that it lacks, and lists the site's pages."""
        mapping = existing_mapping(self._client, self._index)
        additions = {"properties": unmapped(PAGE_FIELDS, mapping or {}) | OWN_FIELDS}
        if mapping is None:
            self._client.call("PUT", self._path, {"mappings": additions})
        else:
            self._client.call("PUT", f"{self._path}/_mapping", additions)
            self._list_pages()

    def put(self, url: str, page: Page, digest: str) -> None:
        crawl = {"site": self._site.folder, "digest": digest}
        document = {"url": url, "title": page.title, "text": page.text, "crawl": crawl}
        self._sink.add(Write(url, None, msgspec.json.encode(document), fitted_id(url)))

    def remove(self, url: str) -> None:
        self._sink.add(Write(url, None, b"", fitted_id(url), action="delete"))

    def publish(self) -> None:
        self._sink.flush()
        self._client.call("POST", f"{self._path}/_refresh")

    def _list_pages(self) -> None:
        self.publish()  # an interrupted crawl leaves pages that searches may not see yet
        query = {"term": {"crawl.site": self._site.folder}}
        for hit in self._client.scroll(self._index, {"query": query, "_source": ["url", "crawl.digest"]}):
            url = hit["_source"].get("url")
            if isinstance(url, str) and url in self._site and hit["_id"] == fitted_id(url):
                self.digests[url] = hit["_source"].get("crawl", {}).get("digest", "")
