"""Times a snapshot and a restore of a corpus on two servers, and a plain durable copy of as many bytes."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.connection import BenchmarkError
from benchmarks.corpus import Corpus
from benchmarks.race import say
from benchmarks.report import markdown_table
from benchmarks.server import Server, bulk_bodies

INDEX = "backups-benchmark"
REPOSITORY = f"/_snapshot/{INDEX}"
STEPS = ("snapshot", "second snapshot", "restore")
TRIALS = 5  # after one to warm up
BLOCK_SIZE = 16 << 20
RECOVERY_LIMIT = "indices.recovery.max_bytes_per_sec"  # it also holds OpenSearch's restores to 40 MB/s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tamis", help="its URL; it needs a path.repo")
    parser.add_argument("peer", help="likewise")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--documents", type=int)
    parser.add_argument("--scratch", type=Path, required=True, help="a folder on the disk that both servers use")
    options = parser.parse_args()
    corpus = Corpus(options.corpus, options.documents)
    with closing(Server(options.tamis)) as ours, closing(Server(options.peer)) as theirs:
        our_size, their_size = (_prepare(server, corpus) for server in (ours, theirs))
        count = len(corpus.lines)
        trials = [
            [*_trial(ours, count), *_trial(theirs, count), _copy_seconds(options.scratch, our_size)]
            for _ in range(1 + TRIALS)
        ]
        for server in (ours, theirs):
            server.delete_index(INDEX)
            server.call("DELETE", REPOSITORY)
            server.call("PUT", "/_cluster/settings", {"transient": {RECOVERY_LIMIT: None}})
    *seconds, copy = map(median, zip(*trials[1:], strict=True))
    rows = [
        (step, f"{own:.3f}", f"{other:.3f}", f"{other / own:.1f}x", f"{own / copy:.2f}")
        for step, own, other in zip(STEPS, seconds[: len(STEPS)], seconds[len(STEPS) :], strict=True)
    ]
    print(markdown_table(("Step", "Tamis (s)", f"{theirs.name} (s)", "Speed-up", "In plain copies"), rows))
    print(f"\nThe indices take {our_size / 1e6:.0f} and {their_size / 1e6:.0f} MB. A plain copy takes {copy:.3f} s.")


def _prepare(server: Server, corpus: Corpus) -> int:
    """Lifts every throttle. Returns the index's size."""
    say(f"Loading {len(corpus.lines):,} documents into {server.name}")
    unlimited = {"location": INDEX, "max_snapshot_bytes_per_sec": "0", "max_restore_bytes_per_sec": "0"}
    server.call("PUT", REPOSITORY, {"type": "fs", "settings": unlimited})
    server.call("PUT", "/_cluster/settings", {"transient": {RECOVERY_LIMIT: "0"}})
    server.create_index(INDEX, corpus.definition)
    server.load(INDEX, bulk_bodies(corpus.lines))
    return server.settle(INDEX)


def _trial(server: Server, documents: int) -> list[float]:
    choice, restored = {"indices": INDEX}, f"{INDEX}-restored"
    renaming = {"rename_pattern": INDEX, "rename_replacement": restored}
    requests = (("PUT", "first", choice), ("PUT", "second", choice), ("POST", "first/_restore", renaming))
    seconds = [
        _timed(partial(server.call, method, f"{REPOSITORY}/{path}?wait_for_completion=true", body))
        for method, path, body in requests
    ]
    if (found := server.call("GET", f"/{restored}/_count")["count"]) != documents:
        raise BenchmarkError(f"{server.name} restored {found} of {documents} documents")
    server.delete_index(restored)
    server.call("DELETE", f"{REPOSITORY}/first,second")
    return seconds


def _copy_seconds(scratch: Path, size: int) -> float:
    """From the page cache, where the servers' files are too, to a synced file."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        source, target = Path(folder, "source"), Path(folder, "target")
        source.write_bytes(os.urandom(size))

        def copy() -> None:
            with source.open("rb") as reader, target.open("wb") as writer:
                while block := reader.read(BLOCK_SIZE):
                    writer.write(block)
                writer.flush()
                os.fsync(writer.fileno())

        return _timed(copy)


def _timed(work: Callable[[], object]) -> float:
    os.sync()  # so that it does not wait for what the step before left unwritten
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
