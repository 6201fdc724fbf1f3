"""How soon a killed server serves everything that only its log held."""

import shlex
import tempfile
import time
from contextlib import closing
from pathlib import Path
from signal import SIGKILL
from typing import NamedTuple

from benchmarks.connection import BenchmarkError
from benchmarks.corpus import Corpus
from benchmarks.figures import Figure, Measure, Results
from benchmarks.launching import Launch, tamis_node
from benchmarks.report import publish
from benchmarks.server import Server, bulk_bodies

INDEX = "benchmark-recovery"


class Recovery(NamedTuple):
    server: str
    logged: int  # operations that no flush had committed
    seconds_to_answer: float
    seconds_to_search: float


def recovery(
    corpus_folder: Path,
    /,
    *,
    documents: int | None = None,
    peer_command: str | None = None,
    peer_url: str | None = None,
    json: Path | None = None,
) -> int:
    """`peer_command` must run a peer at `peer_url` in the foreground, on the same data each time."""
    if (peer_command is None) != (peer_url is None):
        raise BenchmarkError("--peer-command and --peer-url go together")
    corpus = Corpus(corpus_folder, documents)
    with tempfile.TemporaryDirectory() as folder:
        ours = _recover(tamis_node(Path(folder)), corpus)
    results = Results(f"A restart after SIGKILL with {corpus.title}")
    if peer_command and peer_url:
        theirs = _recover(Launch(shlex.split(peer_command), peer_url), corpus)
        results.peer = theirs.server
        results.notes.append(f"Operations not yet flushed: {ours.logged:,} / {theirs.logged:,}.")
        results.tables["Restart"] = [
            Figure("to the first answer", "time", "s", ours.seconds_to_answer, theirs.seconds_to_answer, 1),
            Figure("to a search of everything", "time", "s", ours.seconds_to_search, theirs.seconds_to_search, 1),
        ]
    else:
        results.notes.append(f"No peer was started. Operations not yet flushed: {ours.logged:,}.")
        results.measures = [Measure("to a search of everything (s)", ours.seconds_to_search)]
    return publish(results, json)


def _recover(launch: Launch, corpus: Corpus) -> Recovery:
    """The load ends with no refresh, as when a crash cuts it short."""
    with launch.running(SIGKILL), closing(Server(launch.url)) as server:
        server.create_index(INDEX, corpus.definition)
        server.send_all(f"/{INDEX}/_bulk", bulk_bodies(corpus.lines))
        log = server.call("GET", f"/{INDEX}/_stats/translog")["_all"]["primaries"]["translog"]
    started = time.perf_counter()
    with launch.running(SIGKILL), closing(Server(launch.url)) as server:
        seconds_to_answer = time.perf_counter() - started
        launch.wait_for(f"/_cluster/health/{INDEX}?wait_for_status=green")
        server.call("POST", f"/{INDEX}/_refresh")
        server.expect_documents(INDEX, len(corpus.lines))
        seconds_to_search = time.perf_counter() - started
        server.delete_index(INDEX)
    return Recovery(server.name, log["uncommitted_operations"], seconds_to_answer, seconds_to_search)
