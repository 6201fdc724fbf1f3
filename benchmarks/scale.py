"""Whether the time to load a document, and a node's memory, stay level as an index grows tenfold."""

import random
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from signal import SIGKILL
from typing import NamedTuple

from benchmarks.corpus import Corpus
from benchmarks.figures import Measure, Results
from benchmarks.launching import tamis_node
from benchmarks.processes import private_megabytes
from benchmarks.queries.common import Queries
from benchmarks.race.workloads import mixed_searches
from benchmarks.report import publish, say
from benchmarks.server import BULK_DOCUMENTS, Server, bulk_bodies
from benchmarks.timing import chosen_seed

INDEX = "benchmark-scale"
MOST_GROWTH = 1.5
SAMPLE_DOCUMENTS = 100_000  # which warm the node up, and give the searches
SEARCHES = 240
BULKS_PER_READING = 20  # of memory
YEARS_PER_LAP = 4  # so that a leap day stays one
TIMESTAMP_YEAR = re.compile(rb'("@timestamp":")(\d{4})')


class Run(NamedTuple):
    microseconds: float  # to load a document
    megabytes: float
    peak_megabytes: float
    client_share: float  # of a core


LABELS = ("loading time per document (µs)", "private memory after the run (MB)", "peak private memory (MB)")


def scale(
    corpus_folder: Path,
    /,
    *,
    small: int = 2_000_000,
    large: int = 20_000_000,
    seed: int | None = None,
    json: Path | None = None,
) -> int:
    """Each size gets a new node, in the temporary folder. The corpus is repeated as often as need be."""
    seed, sample = chosen_seed(seed), Corpus(corpus_folder, min(small, SAMPLE_DOCUMENTS))
    searches = mixed_searches(INDEX, Queries(sample, random.Random(seed)).classes())[:SEARCHES]
    few, many = (_run(sample, size, searches) for size in (small, large))
    results = Results(f"Scale on {sample.name}", seed=seed)
    results.notes.append(f"Making and sending the documents took {many.client_share:.0%} of a core.")
    for label, before, after in zip(LABELS, few, many, strict=False):
        results.measures += [
            Measure(f"{label}, with {small:,}", before),
            Measure(f"with {large:,}", after),
            Measure(f"growth of {label.partition(' (')[0]}", after / before, MOST_GROWTH),
        ]
    return publish(results, json)


def streamed_bodies(path: Path, total: int) -> Iterator[bytes]:
    """Each lap through the file has new ids and later years. Its other values repeat."""
    sent = 0
    for lap in count():
        with path.open("rb", buffering=1 << 20) as file:
            while lines := list(map(bytes.rstrip, islice(file, min(BULK_DOCUMENTS, total - sent)))):
                for body in bulk_bodies(lines, range(sent, sent + len(lines))):
                    yield _years_later(body, lap * YEARS_PER_LAP)
                sent += len(lines)
        if sent in (0, total):
            return


def _years_later(body: bytes, years: int) -> bytes:
    """Moves the documents that share the first one's year."""
    found = TIMESTAMP_YEAR.search(body)
    return body.replace(found[0], b"%b%d" % (found[1], int(found[2]) + years)) if found else body


def _run(sample: Corpus, size: int, searches: list[bytes]) -> Run:
    say(f"Loading {size:,} documents")
    readings = []

    def watched(bodies: Iterator[bytes]) -> Iterator[bytes]:
        for number, body in enumerate(bodies):
            if number % BULKS_PER_READING == 0:
                readings.append(private_megabytes(pid))
            yield body

    with tempfile.TemporaryDirectory() as folder:
        node = tamis_node(Path(folder))
        with node.running(SIGKILL) as pid, closing(Server(node.url)) as server:
            server.create_index(INDEX, sample.definition)
            server.load(INDEX, bulk_bodies(sample.lines))
            server.create_index(INDEX, sample.definition)
            cpu_before = time.process_time()
            seconds = server.load(INDEX, watched(streamed_bodies(sample.folder / "docs.ndjson", size)))
            client_share = (time.process_time() - cpu_before) / seconds
            server.settle(INDEX)
            server.expect_documents(INDEX, size)
            for request in searches:
                server.exchange(request)
            readings.append(private_megabytes(pid))
    return Run(1e6 * seconds / size, readings[-1], max(readings), client_share)
