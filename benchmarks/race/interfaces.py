"""Loads, searches, gets and writes through each of Tamis's interfaces, beside the peer's nearest one."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import msgspec

import tamis
from benchmarks.cluster.local import local_cluster
from benchmarks.corpus import Corpus
from benchmarks.figures import Figure, Results, median_time
from benchmarks.queries.common import Queries
from benchmarks.race.answers import search_difference, with_only_field
from benchmarks.race.channels import Channel, CommandLine, Embedded, Http, OfficialClient, Solr
from benchmarks.race.contest import Contest
from benchmarks.race.workloads import WARM_UP_REQUESTS
from benchmarks.report import publish, say
from benchmarks.server import Server
from benchmarks.timing import Timings, chosen_seed, in_turns, warm_up_on

TARGET = 1  # nothing may be slower
NODES = 3
COMMAND_RUNS = 10

Pair = tuple[Channel, Channel]


def interfaces(
    url: str,
    peer_url: str,
    corpus_folder: Path,
    /,
    *,
    documents: int | None = None,
    requests: int = 200,
    warm_up: float = 2,
    seed: int | None = None,
    index: str = "benchmark-interfaces",
    json: Path | None = None,
) -> int:
    """`warm_up` is the most seconds for each operation of each interface."""
    seed, corpus = chosen_seed(seed), Corpus(corpus_folder, documents)
    with closing(Contest(url, peer_url, f"Interfaces on {corpus.title}", seed)) as contest:
        contest.warm_up_loading(index, corpus)
        trial = Trial(contest.results, corpus, warm_up)
        figures = contest.results.tables["Interface"] = []
        for name, pair in _pairs(*contest.servers, index):
            say(f"Timing {name}")
            figures += trial.run(name, pair, COMMAND_RUNS if isinstance(pair[0], CommandLine) else requests)
        contest.delete_index(index)
        return publish(contest.results, json)


def _pairs(ours: Server, peer: Server, index: str) -> Iterator[tuple[str, Pair]]:
    yield "HTTP", (Http(ours, index), Http(peer, index))
    yield "official client", (OfficialClient(ours, index), OfficialClient(peer, index))
    yield "command line", (CommandLine(ours, index), CommandLine(peer, index))
    yield "Solr, against HTTP", (Solr(ours, index), Http(peer, index))
    with tamis.open() as database:
        yield "embedded, against HTTP", (Embedded(database, index), Http(peer, index))
    with local_cluster(NODES) as nodes, closing(Server(nodes.servers[0].url)) as node:
        yield f"{NODES} nodes, against one", (Http(node, index, NODES), Http(peer, index, NODES))


class Trial:
    """Solr reshapes documents, so of a source only the searched field is compared."""

    def __init__(self, results: Results, corpus: Corpus, warm_up: float) -> None:
        self._results = results
        self._corpus = corpus
        self._warm_up = warm_up
        self._chance = random.Random(results.seed)
        self._queries = Queries(corpus, self._chance)

    def run(self, name: str, pair: Pair, count: int) -> Iterator[Figure]:
        ours, theirs = (len(self._corpus.lines) / channel.load(self._corpus) for channel in pair)
        yield Figure(name, "load", "documents/s", ours, theirs, TARGET)
        operations = {"search": self._search, "get": self._get, "write": self._write}
        for operation in pair[0].operations:
            figure = median_time(name, operations[operation](name, pair, count).seconds, TARGET)
            yield msgspec.structs.replace(figure, aspect=operation)

    def _search(self, name: str, pair: Pair, count: int) -> Timings:
        draws = islice(cycle(self._queries.lucene_classes().values()), count + WARM_UP_REQUESTS)
        texts = list(dict.fromkeys(draw() for draw in draws))
        timings = self._time([channel.search for channel in pair], texts, count)
        for text, *found in zip(texts, *timings.replies, strict=False):
            ours, theirs = (
                with_only_field(c.page(each), self._queries.text) for c, each in zip(pair, found, strict=True)
            )
            self._results.record(name, search_difference(ours, theirs), text)
        return timings

    def _get(self, name: str, pair: Pair, count: int) -> Timings:
        ids = list(map(str, self._numbers(count)))
        timings = self._time([channel.get for channel in pair], ids, count)
        self._compare_documents(name, pair, ids, timings)
        return timings

    def _write(self, name: str, pair: Pair, count: int) -> Timings:
        lines = self._corpus.lines
        numbers = enumerate(self._numbers(count), len(lines))
        documents = [msgspec.json.decode(lines[number]) | {"id": id} for id, number in numbers]
        timings = self._time([channel.write for channel in pair], documents, count)
        ids = [str(document["id"]) for document in documents[:count]]
        self._compare_documents(name, pair, ids, in_turns([channel.get for channel in pair], ids))
        return timings

    def _numbers(self, count: int) -> list[int]:
        return self._chance.choices(range(len(self._corpus.lines)), k=count + WARM_UP_REQUESTS)

    def _time(self, rivals: Sequence[Callable[[Any], Any]], requests: Sequence[Any], count: int) -> Timings:
        warm_up_on(rivals, requests[count:], self._warm_up)
        return in_turns(rivals, requests[:count])

    def _compare_documents(self, name: str, pair: Pair, ids: list[str], timings: Timings) -> None:
        for id, *found in zip(ids, *timings.replies, strict=False):
            ours, theirs = (c.source(each).get(self._queries.text) for c, each in zip(pair, found, strict=True))
            self._results.record(name, None if ours == theirs else f"the texts are {ours} and {theirs}", id)
