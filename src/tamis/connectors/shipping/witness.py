"""Keeps events single across a rollover.

An id is unique only within one index. An event whose first sending has an unknown outcome may lie in an earlier
backing index, where a second `create` does not see it, so it is looked for in all of them.
"""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from http import HTTPStatus

import msgspec

from tamis.connectors.client import Client, RefusedError, explain, index_path

IDS_PER_SEARCH = 2500
HITS_PER_SEARCH = 10_000
STRAGGLER_SECONDS = 60.0


class SearchWitness:
    def __init__(self, client: Client, index: str, note: Callable[[str], None]) -> None:
        self._client = client
        self._path = index_path(index)
        self._note = note
        self._resent: deque[tuple[float, Collection[str]]] = deque()

    def arrived(self, ids: Collection[str]) -> set[str]:
        """Of an event that is there twice, the later copy is deleted."""
        try:
            holders = self._holders(list(ids))
            self._delete([(index, id) for id, indices in holders.items() for index in sorted(indices)[1:]])
        except RefusedError as refusal:
            if refusal.http_status != HTTPStatus.FORBIDDEN:
                raise
            self._note(f"Events sent again after a rollover may be stored twice: {refusal.reason}")
            return set()
        return set(holders)

    def resent(self, ids: Collection[str]) -> None:
        """The first sending may still have been under way in the server when we looked, so we look twice more."""
        self.arrived(ids)
        self._resent.append((time.monotonic(), ids))

    def look_again(self, *, at_once: bool = False) -> None:
        while self._resent and (at_once or time.monotonic() > self._resent[0][0] + STRAGGLER_SECONDS):
            self.arrived(self._resent[0][1])
            self._resent.popleft()

    def refresh(self) -> None:
        shards = self._client.call("POST", f"{self._path}/_refresh?ignore_unavailable=true")["_shards"]
        if shards["failed"]:
            raise RefusedError(f"{shards['failed']} shards could not be refreshed", HTTPStatus.SERVICE_UNAVAILABLE)

    def _holders(self, ids: list[str]) -> dict[str, list[str]]:
        self.refresh()
        search = f"{self._path}/_search?ignore_unavailable=true&allow_partial_search_results=false"
        holders = defaultdict(list)
        for start in range(0, len(ids), IDS_PER_SEARCH):
            query = {"ids": {"values": ids[start : start + IDS_PER_SEARCH]}}
            reply = self._client.call("POST", search, {"query": query, "size": HITS_PER_SEARCH, "_source": False})
            for hit in reply["hits"]["hits"]:
                holders[hit["_id"]].append(hit["_index"])
        return holders

    def _delete(self, copies: list[tuple[str, str]]) -> None:
        if not copies:
            return
        body = msgspec.json.Encoder().encode_lines([{"delete": {"_index": index, "_id": id}} for index, id in copies])
        for item in msgspec.json.decode(self._client.send("POST", "/_bulk", body))["items"]:
            if error := item["delete"].get("error"):
                raise RefusedError(explain(error), item["delete"]["status"])
