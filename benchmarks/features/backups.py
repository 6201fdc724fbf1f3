"""Times a snapshot and a restore of a corpus on two servers, and a plain durable copy of as many bytes."""

import os
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.corpus import Corpus
from benchmarks.report import markdown_table, say
from benchmarks.server import Server, bulk_bodies
from benchmarks.timing import seconds_of

INDEX = "backups-benchmark"
REPOSITORY = f"/_snapshot/{INDEX}"
STEPS = ("snapshot", "second snapshot", "restore")
TRIALS = 5  # after one to warm up
BLOCK_SIZE = 16 << 20
RECOVERY_LIMIT = "indices.recovery.max_bytes_per_sec"  # it also holds OpenSearch's restores to 40 MB/s


def backups(url: str, peer_url: str, corpus_folder: Path, /, *, scratch: Path, documents: int | None = None) -> None:
    """Both servers need a `path.repo`. `scratch` is a folder on the disk that they use."""
    corpus = Corpus(corpus_folder, documents)
    with closing(Server(url)) as ours, closing(Server(peer_url)) as theirs:
        our_size, their_size = (_prepare(server, corpus) for server in (ours, theirs))
        count = len(corpus.lines)
        trials = [
            [*_trial(ours, count), *_trial(theirs, count), _copy_seconds(scratch, our_size)] for _ in range(1 + TRIALS)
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
    server.expect_documents(restored, documents)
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
    return seconds_of(work)
