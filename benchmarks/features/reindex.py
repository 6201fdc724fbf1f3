"""Races `_reindex`, `_update_by_query` and `_delete_by_query` over a whole corpus."""

import time
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.connection import BenchmarkError
from benchmarks.corpus import Corpus
from benchmarks.report import say
from benchmarks.server import Server, bulk_bodies

SOURCE, COPY = "benchmark-reindex-source", "benchmark-reindex-copy"
EVERYTHING: dict[str, Any] = {"query": {"match_all": {}}}
# Each with its path, its body, and the count in its reply that must equal the corpus's size.
JOBS = {
    "reindex": ("/_reindex", {"source": {"index": SOURCE}, "dest": {"index": COPY}}, "created"),
    "update-by-query": (f"/{COPY}/_update_by_query", EVERYTHING, "updated"),
    "delete-by-query": (f"/{COPY}/_delete_by_query", EVERYTHING, "deleted"),
}


def rates(server: Server, corpus: Corpus, jobs: list[str], trials: int) -> dict[str, float]:
    """Documents a second."""
    say(f"Loading {len(corpus.lines):,} documents into {server.name}")
    server.create_index(SOURCE, corpus.definition)
    server.load(SOURCE, bulk_bodies(corpus.lines))
    server.settle(SOURCE)
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(trials):
        server.create_index(COPY, corpus.definition)
        for name in jobs:
            seconds[name].append(_time(server, name, len(corpus.lines)))
            say(f"  {name}: {seconds[name][-1]:.2f} s")
    for index in (SOURCE, COPY):
        server.delete_index(index)
    return {name: len(corpus.lines) / median(times) for name, times in seconds.items()}


def _time(server: Server, name: str, documents: int) -> float:
    path, body, outcome = JOBS[name]
    started = time.perf_counter()
    reply = server.call("POST", f"{path}?refresh=true", body)
    seconds = time.perf_counter() - started
    left = server.call("GET", f"/{COPY}/_count")["count"]
    if reply[outcome] != documents or left != (0 if outcome == "deleted" else documents):
        raise BenchmarkError(f"{name} on {server.name} left {left:,} documents and answered {reply}")
    return seconds


def reindex(
    url: str,
    peer_url: str,
    corpus_folder: Path,
    /,
    *,
    documents: int | None = None,
    trials: int = 3,
    by_query: bool = False,
) -> None:
    """With `by_query`, each copy is also updated and deleted by query."""
    corpus, jobs = Corpus(corpus_folder, documents), list(JOBS) if by_query else ["reindex"]
    ours, theirs = (rates(Server(each), corpus, jobs, trials) for each in (url, peer_url))
    for name in jobs:
        print(f"{name}: {ours[name]:,.0f} documents/s; peer {theirs[name]:,.0f}: {ours[name] / theirs[name]:.2f}x")
