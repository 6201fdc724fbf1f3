"""One of the two servers in a race, and the loading of its index."""

import copy
import re
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http import HTTPStatus
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

import msgspec

from benchmarks import processes
from benchmarks.connection import BenchmarkError, Connection, StatusError, encode_request
from benchmarks.corpus import leaf_fields

BULK_DOCUMENTS = 5000
BULK_CONNECTIONS = 2
BUSY_PAUSE_SECONDS = 0.05
QUIET_POLLS = 4
POLL_SECONDS = 0.25
LOOPBACK = ("127.0.0.1", "::1", "localhost")
PATIENCE_SECONDS = 600
SCROLL_ID = re.compile(rb'"_scroll_id":"[^"]*"')


def bulk_bodies(lines: list[bytes], has_ids: bool = True) -> list[bytes]:
    """A document's id is its line number, or else the server's choice."""
    return [
        b"".join(
            b'{"index":{%b}}\n%b\n' % (b'"_id":"%d"' % number if has_ids else b"", line)
            for number, line in enumerate(lines[start : start + BULK_DOCUMENTS], start)
        )
        for start in range(0, len(lines), BULK_DOCUMENTS)
    ]


class Server(Connection):
    def __init__(self, url: str) -> None:
        super().__init__(url)
        version = self.call("GET", "/")["version"]
        self._is_opensearch = version.get("distribution") == "opensearch"
        self._major_version = int(version["number"].partition(".")[0])
        self.name = f"OpenSearch {version['number']}" if self._is_opensearch else url

    def create_index(self, index: str, definition: dict[str, Any]) -> None:
        self.delete_index(index)
        self.call("PUT", f"/{index}", self.index_body(definition))

    def index_body(self, definition: dict[str, Any]) -> dict[str, Any]:
        definition = copy.deepcopy(definition)
        settings = definition.setdefault("settings", {})
        settings.setdefault("number_of_shards", 1)
        settings["number_of_replicas"] = 0
        if self._is_opensearch and self._major_version >= 3:  # it scores like Elasticsearch only when asked
            settings["similarity"] = {"default": {"type": "LegacyBM25"}}
            for _, leaf in leaf_fields(definition["mappings"]):
                for field in (leaf, *leaf.get("fields", {}).values()):
                    if field["type"] == "keyword":
                        field["use_similarity"] = True
        return definition

    def delete_index(self, index: str) -> None:
        self.call("DELETE", f"/{index}?ignore_unavailable=true")

    def expect_documents(self, index: str, expected: int) -> None:
        if (count := self.call("GET", f"/{index}/_count")["count"]) != expected:
            raise BenchmarkError(f"{self.name} has {count:,} documents in {index}, not {expected:,}")

    def private_megabytes(self) -> float | None:
        """Of all its processes, if it runs on this machine."""
        if urlsplit(self.url).hostname not in LOOPBACK or sys.platform != "linux":
            return None
        [node] = self.call("GET", "/_nodes/_local/process")["nodes"].values()
        return processes.private_megabytes(node["process"]["id"])

    def load(self, index: str, bodies: Iterable[bytes]) -> float:
        """The seconds from the first request until every document is searchable."""
        unsent, taking = iter(bodies), Lock()

        def take() -> bytes:
            with taking:
                return next(unsent, b"")

        def send() -> None:
            with closing(Connection(self.url)) as connection:
                while body := take():
                    _send_bulk(connection, index, encode_request("POST", f"/{index}/_bulk", body))

        started = time.perf_counter()
        with ThreadPoolExecutor(BULK_CONNECTIONS) as pool:
            for sender in [pool.submit(send) for _ in range(BULK_CONNECTIONS)]:
                sender.result()
        self.call("POST", f"/{index}/_refresh")
        return time.perf_counter() - started

    def scroll(self, request: bytes) -> bytes:
        """Opens a scroll, reads it to its end and clears it. Returns the pages as a JSON array."""
        pages = [self.exchange(request)]
        while found := SCROLL_ID.search(pages[-1]):
            member = found[0].replace(b"_", b"", 1)
            if b'"hits":[]' in pages[-1]:
                self.exchange(encode_request("DELETE", "/_search/scroll", b"{%b}" % member))
                break
            pages.append(self.exchange(encode_request("POST", "/_search/scroll", b'{"scroll":"1m",%b}' % member)))
        return b"[%b]" % b",".join(pages)

    def settle(self, index: str) -> int:
        """Waits until merges have ended and everything is flushed, and returns the index's bytes on disk."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        sizes: list[int] = []
        while len(sizes) <= QUIET_POLLS or len(set(sizes[-QUIET_POLLS - 1 :])) > 1:
            if time.monotonic() > deadline:
                raise BenchmarkError(f"{self.name} is still merging after {PATIENCE_SECONDS} s")
            time.sleep(POLL_SECONDS)
            self.call("POST", f"/{index}/_flush")
            self.call("POST", f"/{index}/_refresh")  # releases the segments that merges have replaced
            stats = self.call("GET", f"/{index}/_stats")["_all"]["primaries"]
            sizes = [] if stats["merges"]["current"] else [*sizes, stats["store"]["size_in_bytes"]]
        return sizes[-1]


def _send_bulk(connection: Connection, index: str, request: bytes) -> None:
    """Repeats only what got a 429: to write a document twice would leave a deletion, which changes scores."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            reply = connection.exchange(request)
        except StatusError as error:
            if error.status != HTTPStatus.TOO_MANY_REQUESTS:
                raise
        else:
            if b'"errors":false' in reply[:64]:
                return
            request = encode_request("POST", f"/{index}/_bulk", _refused_part(request, reply))
        time.sleep(BUSY_PAUSE_SECONDS)
    raise BenchmarkError(f"{connection.url} keeps answering 429")


def _refused_part(request: bytes, reply: bytes) -> bytes:
    lines = request.partition(b"\r\n\r\n")[2].splitlines(keepends=True)
    refused = []
    for item, action, source in zip(msgspec.json.decode(reply)["items"], lines[::2], lines[1::2], strict=True):
        if item["index"]["status"] == HTTPStatus.TOO_MANY_REQUESTS:
            refused.append(action + source)
        elif "error" in item["index"]:
            raise BenchmarkError(f"a document was rejected: {item}")
    return b"".join(refused)
