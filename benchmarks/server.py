"""One of the two servers in a race, and the loading of its index."""

import copy
import re
import sys
import time
from collections.abc import Callable, Iterable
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
BULK_BYTES = 5_000_000
BULK_CONNECTIONS = 2
BUSY_PAUSE_SECONDS = 0.05
QUIET_POLLS = 4
POLL_SECONDS = 0.25
LOOPBACK = ("127.0.0.1", "::1", "localhost")
PATIENCE_SECONDS = 600
SUCCESS = re.compile(rb'"errors":false|"status": ?0')  # in Elasticsearch's API or in Solr's
SCROLL_ID = re.compile(rb'"_scroll_id":"[^"]*"')


def bulk_bodies(lines: list[bytes], ids: Iterable[int] | None = None) -> list[bytes]:
    """A document's id is by default its line number."""
    numbered = enumerate(lines) if ids is None else zip(ids, lines, strict=True)
    return batched_bodies(b'{"index":{"_id":"%d"}}\n%b\n' % pair for pair in numbered)


def batched_bodies(actions: Iterable[bytes]) -> list[bytes]:
    """Long documents close a request early, as in any client."""
    bodies, batch, size = [], [], 0
    for action in actions:
        batch.append(action)
        size += len(action)
        if len(batch) == BULK_DOCUMENTS or size >= BULK_BYTES:
            bodies.append(b"".join(batch))
            batch, size = [], 0
    return [*bodies, b"".join(batch)] if batch else bodies


def settle(call: Callable[[str, str], Any], index: str) -> int:
    """Waits until merges have ended and everything is flushed, and returns the index's bytes on disk."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    sizes: list[int] = []
    while len(sizes) <= QUIET_POLLS or len(set(sizes[-QUIET_POLLS - 1 :])) > 1:
        if time.monotonic() > deadline:
            raise BenchmarkError(f"{index} is still merging after {PATIENCE_SECONDS} s")
        time.sleep(POLL_SECONDS)
        call("POST", f"/{index}/_flush")
        call("POST", f"/{index}/_refresh")  # releases the segments that merges have replaced
        stats = call("GET", f"/{index}/_stats/merge,store")["_all"]["primaries"]
        sizes = [] if stats["merges"]["current"] else [*sizes, stats["store"]["size_in_bytes"]]
    return sizes[-1]


class Server(Connection):
    def __init__(self, url: str) -> None:
        super().__init__(url)
        version = self.call("GET", "/")["version"]
        self._is_opensearch = version.get("distribution") == "opensearch"
        self._major_version = int(version["number"].partition(".")[0])
        self.name = f"OpenSearch {version['number'].removesuffix('-SNAPSHOT')}" if self._is_opensearch else url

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
        started = time.perf_counter()
        self.send_all(f"/{index}/_bulk", bodies)
        self.call("POST", f"/{index}/_refresh")
        return time.perf_counter() - started

    def send_all(self, path: str, bodies: Iterable[bytes]) -> None:
        unsent, taking = iter(bodies), Lock()

        def take() -> bytes:
            with taking:
                return next(unsent, b"")

        def send() -> None:
            with closing(Connection(self.url)) as connection:
                while body := take():
                    _send_bulk(connection, path, body)

        with ThreadPoolExecutor(BULK_CONNECTIONS) as pool:
            for sender in [pool.submit(send) for _ in range(BULK_CONNECTIONS)]:
                sender.result()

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
        return settle(self.call, index)


def _send_bulk(connection: Connection, path: str, body: bytes) -> None:
    """Repeats only what got a 429: to write a document twice would leave a deletion, which changes scores."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            reply = connection.exchange(encode_request("POST", path, body))
        except StatusError as error:
            if error.status != HTTPStatus.TOO_MANY_REQUESTS:
                raise
        else:
            if SUCCESS.search(reply[:64]):
                return
            body = _refused_part(body, reply)
        time.sleep(BUSY_PAUSE_SECONDS)
    raise BenchmarkError(f"{connection.url} keeps answering 429")


def _refused_part(body: bytes, reply: bytes) -> bytes:
    lines = iter(body.splitlines(keepends=True))
    refused = []
    for item in msgspec.json.decode(reply)["items"]:
        [(kind, outcome)] = item.items()
        action = next(lines) + (b"" if kind == "delete" else next(lines))
        if outcome["status"] == HTTPStatus.TOO_MANY_REQUESTS:
            refused.append(action)
        elif "error" in outcome:
            raise BenchmarkError(f"a document was rejected: {item}")
    return b"".join(refused)
