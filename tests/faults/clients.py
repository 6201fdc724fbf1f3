"""Clients that write and read through every node at once, and note each request and its reply in the history."""

import asyncio
import itertools
import json
import time
from collections import deque
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace

from tests.faults.cluster import INDICES, NO_ANSWER, NODES, PATIENCE_SECONDS, POLL_SECONDS, StuckError
from tests.faults.history import Kind, Operation, Outcome

IMPATIENT_SECONDS = 1  # such a client keeps asking a node that is cut off, or that may wake up with an old view
PATIENT_SECONDS = 20  # such a client sees its request through a failover
BURST_WRITES = 12
WORDS = ("ash", "birch", "cedar", "elm", "fir", "larch", "oak")

# A contested document is left alone once it has had so many writes, or so many without a reply: the checker's work
# grows with both.
MAX_WRITES = 40
MAX_UNANSWERED = 4
CONTESTED_KEYS = 2  # of each index
READ_KEYS = 5  # the contested ones, and the latest that were


@dataclass
class Key:
    index: str
    id: str
    writes: int = 0
    unanswered: int = 0
    seen: tuple[int, int, int] | None = None  # the value, sequence number and term in the latest reply

    def __str__(self):
        return f"{self.index}/{self.id}"


class Clients:
    def __init__(self, cluster, chance):
        self.history = []
        self.complaints = []  # about replies that no fault excuses
        self._cluster = cluster
        self._chance = chance
        self._began = time.monotonic()
        self._numbers = itertools.count(1)
        self._keys = {index: deque((self._new_key(index) for _ in range(READ_KEYS)), READ_KEYS) for index in INDICES}
        self._acknowledged = dict.fromkeys(INDICES, 0.0)  # when the latest write that succeeded was sent

    def now(self):
        return time.monotonic() - self._began

    @asynccontextmanager
    async def running(self):
        self._tasks = [
            asyncio.create_task(self._repeat(node, activity, pause, seconds))
            for node in NODES
            for activity, pause in [(self._write, 0.15), (self._get, 0.2), (self._insert, 1), (self._search, 1)]
            for seconds in (IMPATIENT_SECONDS, PATIENT_SECONDS)
        ]
        self._tasks += [asyncio.create_task(self._repeat(node, self._tidy, 6, PATIENT_SECONDS)) for node in NODES]
        try:
            yield
        finally:
            for task in self._tasks:
                task.cancel()
            for ending in await asyncio.gather(*self._tasks, return_exceptions=True):
                if isinstance(ending, Exception):
                    raise ending

    async def burst(self):
        """Returns while writes are in flight, which is the time for a fault to strike."""
        for node in self._chance.choices(self._cluster.listening, k=BURST_WRITES):
            self._tasks.append(asyncio.create_task(self._write(node, PATIENT_SECONDS)))
        await asyncio.sleep(self._chance.uniform(0.002, 0.03))

    async def until_written(self, indices=INDICES):
        """Returns when each index has acknowledged a write sent after this call."""
        since = self.now()
        while silent := [index for index in indices if self._acknowledged[index] < since]:
            if self.now() > since + PATIENCE_SECONDS:
                raise StuckError(f"no write to {silent} was acknowledged within {PATIENCE_SECONDS} s")
            await asyncio.sleep(POLL_SECONDS)

    def note_search(self, keys, hits, start, note, least_version=0):
        """A search that follows a refresh is a read of each key, from the start of the refresh to the reply."""
        found = {hit["_source"]["key"]: hit for hit in hits}
        if len(found) < len(hits):
            self.complaints.append(f"{note} has {len(hits)} documents for {len(found)} keys")
        absent = Operation("", Kind.READ, start, self.now(), least_version=least_version, note=note)
        for key in {*map(str, keys), *found}:
            hit = found.get(key)
            seen = {"value": hit["_source"]["value"], "version": hit["_version"]} if hit else {}
            self.history.append(replace(absent, key=key, **seen))

    async def _repeat(self, node, activity, mean_pause, seconds):
        while True:
            await asyncio.sleep(self._chance.uniform(0, 2 * mean_pause))
            if node in self._cluster.listening:
                await activity(node, seconds)

    async def _write(self, node, seconds):
        key, value = self._contested_key(), next(self._numbers)
        refresh = self._chance.choices(["false", "true", "wait_for"], [18, 1, 1])[0]
        kind = self._chance.choices([Kind.PUT, Kind.SWAP, Kind.DELETE], [3, 6, 1])[0]
        method, endpoint, body, condition, expected = "PUT", "_doc", self._document(key, value), "", None
        if kind is Kind.DELETE:
            method, body, value = "DELETE", None, None
        elif kind is Kind.SWAP and key.seen is None:
            endpoint = "_create"
        elif kind is Kind.SWAP:
            expected, seq_no, term = key.seen
            condition = f"&if_seq_no={seq_no}&if_primary_term={term}"
            if self._chance.random() < 0.5:
                method, endpoint, body = "POST", "_update", {"doc": {"value": value}}

        key.writes += 1
        key.unanswered += 1
        place = self._begin(key, kind, value, expected, f"{endpoint} through {node}")
        path = f"{key.index}/{endpoint}/{key.id}?refresh={refresh}{condition}"
        if answer := await self._ask(node, method, path, body, seconds):
            operation = self._end(key, place, *answer)
            if operation.outcome is Outcome.DONE and refresh != "false":
                await self._search_for([key], operation.start, seconds, operation.version)

    async def _insert(self, node, seconds):
        """New documents, some with generated ids, and now and then with a field that must be mapped first."""
        places, lines = [], []
        for index in INDICES:
            key, value = self._new_key(index), next(self._numbers)
            named = {"_id": key.id} if self._chance.random() < 0.5 else {}
            novelty = {f"extra{value % 500}": value} if self._chance.random() < 0.02 else {}
            lines += [{"create": {"_index": index, **named}}, self._document(key, value) | novelty]
            places.append((key, self._begin(key, Kind.SWAP, value, None, f"_bulk through {node}")))
        body = "".join(f"{json.dumps(line)}\n" for line in lines)
        if answer := await self._ask(node, "POST", "_bulk", body, seconds):
            for (key, place), item in zip(places, answer[1]["items"], strict=True):
                if self._is_conclusive(item["create"]["status"], item["create"], f"_bulk through {node}"):
                    self._end(key, place, item["create"]["status"], item["create"])

    async def _get(self, node, seconds):
        key, start = self._chance.choice(self._keys[self._chance.choice(list(INDICES))]), self.now()
        if answer := await self._ask(node, "GET", f"{key.index}/_doc/{key.id}", None, seconds):
            reply = answer[1]
            value = reply["_source"]["value"] if reply["found"] else None
            key.seen = value and (value, reply["_seq_no"], reply["_primary_term"])
            read = Operation(str(key), Kind.READ, start, self.now(), value=value, version=reply.get("_version"))
            self.history.append(replace(read, note=f"GET through {node}"))

    async def _search(self, node, seconds):
        indices, start = self._chance.sample(list(INDICES), self._chance.randint(1, 2)), self.now()
        answer = await self._ask(node, "POST", f"{','.join(indices)}/_refresh", None, seconds)
        if answer and not answer[1]["_shards"]["failed"]:
            await self._search_for([key for index in indices for key in self._keys[index]], start, seconds)

    async def _search_for(self, keys, start, seconds, least_version=0):
        """Through any node, and mostly on that node's own copies, as those are the ones that could be stale."""
        node = self._chance.choice(NODES)
        preference = self._chance.choice(["", "?preference=_local", "?preference=_local"])
        path = f"{','.join({key.index for key in keys})}/_search{preference}"
        body = {"query": {"terms": {"key": list(map(str, keys))}}, "size": 2 * len(keys), "version": True}
        answer = node in self._cluster.listening and await self._ask(node, "POST", path, body, seconds)
        if answer and answer[1]["_shards"]["successful"] == answer[1]["_shards"]["total"]:
            self.note_search(keys, answer[1]["hits"]["hits"], start, f"search through {node}", least_version)

    async def _tidy(self, node, seconds):
        """Trims logs and replaces files under the replicas and recoveries."""
        chore = self._chance.choice(["_flush", "_forcemerge?max_num_segments=1"])
        await self._ask(node, "POST", f"{self._chance.choice(list(INDICES))}/{chore}", None, seconds)

    async def _ask(self, node, method, path, body, seconds):
        """The status and the reply, or None if they leave the outcome open."""
        with suppress(*NO_ANSWER):
            status, reply = await self._cluster.request(node, method, path, body, seconds)
            if self._is_conclusive(status, reply, f"{method} /{path} through {node}"):
                return status, reply
        return None

    def _is_conclusive(self, status, reply, request):
        error = reply.get("error", {}).get("type")
        if error in (None, "version_conflict_engine_exception", "document_missing_exception"):
            return True
        if status not in (429, 503):
            self.complaints.append(f"{self.now():.3f} {request} got {status} {reply}")
        return False

    def _begin(self, key, kind, value, expected, note):
        """A write enters the history before it is sent, and stays unknown unless a reply says otherwise."""
        now = self.now()
        self.history.append(Operation(str(key), kind, now, now, Outcome.UNKNOWN, value, None, expected, note=note))
        return len(self.history) - 1

    def _end(self, key, place, status, reply):
        outcome = Outcome.DONE if status < 300 else Outcome.REFUSED
        operation = replace(self.history[place], end=self.now(), outcome=outcome, version=reply.get("_version"))
        self.history[place] = operation
        key.unanswered -= 1
        if outcome is Outcome.DONE:
            key.seen = operation.value and (operation.value, reply["_seq_no"], reply["_primary_term"])
            self._acknowledged[key.index] = max(self._acknowledged[key.index], operation.start)
        return operation

    def _contested_key(self):
        index = self._chance.choice(list(INDICES))
        keys = self._keys[index]
        key = keys[-self._chance.randint(1, CONTESTED_KEYS)]
        if key.writes >= MAX_WRITES or key.unanswered >= MAX_UNANSWERED:
            keys.append(key := self._new_key(index))
        return key

    def _new_key(self, index):
        return Key(index, f"k{next(self._numbers)}")

    def _document(self, key, value):
        return {"key": str(key), "value": value, "text": " ".join(self._chance.choices(WORDS, k=1 + value % 9))}
