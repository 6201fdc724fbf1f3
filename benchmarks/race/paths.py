"""What benchmarks usually skip: changes by id, deleted documents, many indices and dynamic mapping."""

import random
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.connection import encode_request
from benchmarks.corpus import Corpus
from benchmarks.figures import Figure, median_time, tail_time
from benchmarks.queries.common import Queries
from benchmarks.race import workloads
from benchmarks.race.answers import mget_difference, unscored_difference, write_difference
from benchmarks.race.contest import Contest
from benchmarks.race.workloads import WARM_UP_REQUESTS, Difference, Workload
from benchmarks.report import publish
from benchmarks.server import Server, batched_bodies, bulk_bodies
from benchmarks.timing import chosen_seed, in_turns

TARGET = 1  # nothing may be slower
INDICES = 50
DELETED_SHARE = 0.3
UPDATED_SHARE = 0.1
NEW_FIELDS = 50
MGET_IDS = 100
SEARCH_CLASSES = ("term", "or-count", "phrase", "filtered", "range-time", "sort")
KEEP_DELETED = {"merge.policy.deletes_pct_allowed": 50}


def paths(
    url: str,
    peer_url: str,
    corpus_folder: Path,
    /,
    *,
    documents: int | None = None,
    requests: int = 200,
    warm_up: float = 4,
    busy: float = 5,
    seed: int | None = None,
    index: str = "benchmark-paths",
    json: Path | None = None,
) -> int:
    """`warm_up` is the most seconds for each path. `busy` is how long each server is searched during a load."""
    seed, corpus = chosen_seed(seed), Corpus(corpus_folder, documents)
    with closing(Contest(url, peer_url, f"Other paths on {corpus.title}", seed)) as contest:
        race = Paths(contest, corpus, index, requests, warm_up)
        contest.warm_up_loading(index, corpus)
        contest.results.tables = {
            "Dynamic mapping": race.dynamic_mapping(),
            f"{INDICES} indices": race.many_indices(),
            f"{DELETED_SHARE:.0%} deleted": race.deleted_documents(),
            "By id": race.changes_by_id(),
            "The index being loaded": race.searches_during_load(busy),
        }
        contest.delete_index(index)
        return publish(contest.results, json)


class Paths:
    """From `deleted_documents` on, each path works on the index that the one before has left."""

    def __init__(self, contest: Contest, corpus: Corpus, index: str, requests: int, warm_up: float) -> None:
        self._contest = contest
        self._corpus = corpus
        self._index = index
        self._requests = requests
        self._warm_up = warm_up
        self._chance = random.Random(contest.results.seed)
        classes = Queries(corpus, self._chance).classes()
        self._classes = {name: classes[name] for name in SEARCH_CLASSES}
        ids = self._chance.sample(range(len(corpus.lines)), len(corpus.lines))
        doomed = int(DELETED_SHARE * len(ids))
        self._doomed, self._living = ids[:doomed], ids[doomed:]

    def dynamic_mapping(self) -> list[Figure]:
        contest, path = self._contest, f"/{self._index}"
        load = _rate("bulk load", contest.load(self._index, {"mappings": {}}, self._corpus.lines))
        requests = [encode_request("PUT", f"{path}/_doc/new{n}", {f"new{n}": n}) for n in range(2 * NEW_FIELDS)]
        new_field = self._time("write with a new field", requests, write_difference, NEW_FIELDS)
        ours, theirs = contest.call("GET", f"{path}/_mapping")
        contest.results.record("dynamic mapping", None if ours == theirs else "the mappings differ", f"{path}/_mapping")
        return [load, new_field]

    def many_indices(self) -> list[Figure]:
        contest, lines, pattern = self._contest, self._corpus.lines, f"{self._index}-part-*"
        names = [pattern.replace("*", str(number)) for number in range(INDICES)]
        for name in names:
            contest.delete_index(name)
        creation = self._time_each("create an index", names, self._create)
        for server in contest.servers:
            for part, name in enumerate(names):
                server.load(name, bulk_bodies(lines[part::INDICES], range(part, len(lines), INDICES)))
            server.settle(pattern)
        contest.expect_documents(pattern, len(lines))
        searches = self._time_searches(workloads.drawn_searches(pattern, self._classes, self._requests))
        return [creation, *searches, self._time_each("delete an index", names, Server.delete_index)]

    def deleted_documents(self) -> list[Figure]:
        """Scores count deleted documents until a merge drops them, so the servers' may rightly differ."""
        contest, corpus = self._contest, self._corpus
        contest.load(self._index, corpus.definition | {"settings": KEEP_DELETED}, corpus.lines)
        deletion = self._time_bulk("bulk delete", [b'{"delete":{"_id":"%d"}}\n' % id for id in self._doomed])
        contest.expect_documents(self._index, len(self._living))
        counts = [reply["_all"]["primaries"]["docs"] for reply in contest.call("GET", f"/{self._index}/_stats/docs")]
        ours, theirs = (each["deleted"] / len(corpus.lines) for each in counts)
        contest.results.notes.append(f"Deleted documents and tombstones left: {ours:.0%} / {theirs:.0%} of the corpus.")
        searches = workloads.drawn_searches(self._index, self._classes, self._requests)
        for workload in searches:
            if workload.name != "sort":
                workload.difference = unscored_difference
        return [deletion, *self._time_searches(searches)]

    def changes_by_id(self) -> list[Figure]:
        path, lines, count = f"/{self._index}", self._corpus.lines, self._requests + WARM_UP_REQUESTS
        ids = list(enumerate(self._chance.choices(self._living, k=count)))
        script = "ctx._source.revision = params.n"
        writes = {
            "update": [encode_request("POST", f"{path}/_update/{id}", {"doc": {"revision": n}}) for n, id in ids],
            "update by script": [
                encode_request("POST", f"{path}/_update/{id}", {"script": {"source": script, "params": {"n": -n}}})
                for n, id in ids
            ],
            "write with refresh": [encode_request("PUT", f"{path}/_doc/n{n}?refresh=true", lines[id]) for n, id in ids],
        }
        figures = [self._time(name, requests, write_difference) for name, requests in writes.items()]
        updated = self._living[: int(UPDATED_SHARE * len(lines))]
        updates = [b'{"update":{"_id":"%d"}}\n{"doc":{"edition":%d}}\n' % (id, id) for id in updated]
        figures.append(self._time_bulk("bulk update", updates))
        batches = (list(map(str, self._chance.choices(range(len(lines)), k=MGET_IDS))) for _ in range(count))
        mgets = [encode_request("POST", f"{path}/_mget", {"ids": batch}) for batch in batches]
        figures.append(self._time(f"mget of {MGET_IDS}", mgets, mget_difference))  # which also checks all the changes
        deletions = [encode_request("DELETE", f"{path}/_doc/{id}") for id in self._living[:count]]
        return [*figures, self._time("delete", deletions, write_difference)]

    def searches_during_load(self, seconds: float) -> list[Figure]:
        """Each server has its own documents by now, so the answers cannot be compared."""
        requests = workloads.mixed_searches(self._index, self._classes)
        timings = self._contest.latencies_while_loading(requests, self._index, self._corpus, seconds)
        return [figure("search", timings.seconds, TARGET) for figure in (median_time, tail_time)]

    def _create(self, server: Server, name: str) -> None:
        server.call("PUT", f"/{name}", server.index_body(self._corpus.definition))

    def _time(self, name: str, requests: list[bytes], difference: Difference, timed: int | None = None) -> Figure:
        timed = timed or self._requests
        workload = Workload(name, self._index, requests[:timed], requests[timed:], difference)
        self._contest.warm_up([workload], self._warm_up)
        return median_time(name, self._contest.latencies(workload), TARGET)

    def _time_each(self, name: str, indices: list[str], work: Callable[[Server, str], Any]) -> Figure:
        return median_time(
            name, in_turns([partial(work, each) for each in self._contest.servers], indices).seconds, TARGET
        )

    def _time_searches(self, searches: list[Workload]) -> list[Figure]:
        self._contest.warm_up(searches, self._warm_up)
        return [median_time(workload.name, self._contest.latencies(workload), TARGET) for workload in searches]

    def _time_bulk(self, name: str, actions: list[bytes]) -> Figure:
        return _rate(name, self._contest.bulk_rates(self._index, batched_bodies(actions), len(actions)))


def _rate(name: str, rates: list[float]) -> Figure:
    return Figure(name, "rate", "documents/s", rates[0], rates[1], TARGET)
