import gzip
import os
import random
import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest

from tamis.connectors import patience
from tamis.connectors.checkpoint import Checkpoint
from tamis.connectors.client import ServerError
from tamis.connectors.shipping import files
from tamis.connectors.shipping.documents import Documents
from tamis.connectors.shipping.events import PIECE_BYTES, Cutter
from tamis.connectors.shipping.files import STATE_VERSION, Files, State
from tamis.connectors.shipping.shipper import Inputs, Shipper
from tamis.connectors.shipping.witness import SearchWitness
from tamis.errors import IllegalArgumentError
from tests.connectors.fake_stream import FakeStream

LOG = Path("app.log")


@pytest.fixture
def stream(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(patience, "FIRST_PAUSE_SECONDS", 0.0001)
    monkeypatch.setattr(files, "SCAN_SECONDS", 0)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    return FakeStream()


def ship(stream, *patterns, format=None):
    """Runs to the end of the files, and returns the notes."""
    notes = []
    inputs = Inputs(list(patterns or [str(LOG)]), False, None, Path("state"), Cutter(None, format == "json"), True)
    Shipper(stream, "logs", Documents(format, None, None), notes.append).run(inputs)
    return notes


def append(text, path=LOG):
    with path.open("a") as log:
        log.write(text)


def rotate(way, number):
    rotated = Path(f"{LOG}.{number}")
    if way.startswith("copy"):
        shutil.copy(LOG, rotated)
        yield
        os.truncate(LOG, 0)
    else:
        LOG.rename(rotated)
        yield
        LOG.touch()
    if way.endswith("gzip"):
        packed = gzip.compress(rotated.read_bytes())
        for length in (len(packed) // 2, len(packed)):
            Path(f"{rotated}.gz").write_bytes(packed[:length])
            yield
        rotated.unlink()


@pytest.mark.parametrize("pattern", ["app.log", "*"])
@pytest.mark.parametrize("way", ["rename", "rename and gzip", "copy", "copy and gzip"])
@pytest.mark.parametrize("seed", range(5))
def test_each_line_is_read_once_through_rotations_and_crashes(stream, pattern, way, seed):
    chance, written, stored, unanswered = random.Random(seed), [], {}, []

    def start(once=False):
        return Files([pattern], Checkpoint(Path("state"), "ship", STATE_VERSION, State), Cutter("", False), once, print)

    def read():
        for piece in reader.read():
            for offset, event in piece.events:
                assert piece.replayed or (piece.token, offset) not in stored
                stored[piece.token, offset] = event.decode()
            unanswered.append(piece)

    def maybe_run():
        nonlocal reader
        if chance.random() < 0.3:
            unanswered.clear()
            reader.close()
            reader = start()
        if chance.random() < 0.5:
            read()
        while unanswered and chance.random() < 0.6:
            unanswered.pop(0).acknowledged()

    def write():
        written.extend(lines := [f"line {len(written) + n}" for n in range(chance.randrange(2, 100))])
        append("\n".join(lines) + "\n")

    write()
    reader = start()
    for number in range(6):
        for _ in rotate(way, number):
            maybe_run()
        write()
        if way.startswith("copy"):
            read()  # for a log never seen, only file times tell a copy from an earlier log, and they are coarse
        write()
    reader.close()
    reader = start(once=True)
    with closing(reader):
        for _ in range(20):
            read()
    assert sorted(stored.values()) == sorted(written)


@pytest.mark.parametrize("way", ["rename", "rename and gzip", "copy", "copy and gzip"])
def test_identical_lines_stay_apart_through_rotations_while_stopped(stream, way):
    append("same\n" * 3)
    ship(stream)
    for number in range(2):
        append("same\n" * 2)
        list(rotate(way, number))
    append("same\n")
    ship(stream)
    ship(stream)
    assert stream.messages == ["same"] * 8


def test_lines_between_a_copy_and_its_truncation_repeat_nothing(stream):
    append("a\n")
    ship(stream)
    shutil.copy(LOG, "app.log.1")
    append("b\n")
    ship(stream)
    LOG.write_text("c\n")
    ship(stream)
    assert stream.messages == ["a", "b", "c"]


def test_files_with_the_same_lines_are_separate_logs(stream):
    for name in ("a.log", "b.log"):
        append("same\n", Path(name))
        ship(stream, name)
    ship(stream, "*.log")
    assert stream.messages == ["same"] * 2


def test_older_rotations_are_shipped_only_when_named(stream):
    Path("app.log.1.gz").write_bytes(gzip.compress(b"old\nolder"))
    os.utime("app.log.1.gz", (0, time.time() - 100))
    append("new\n")
    ship(stream)
    assert stream.messages == ["new"]
    ship(stream, "app.log*")
    assert stream.messages == ["new", "old", "older"]


def test_a_half_written_line_waits_for_its_end(stream):
    append("whole\nha")
    assert "left for the next run" in ship(stream)[0]
    append("lf\nabandoned")
    os.utime(LOG, (0, time.time() - 100))
    ship(stream)
    assert stream.messages == ["whole", "half", "abandoned"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_windows_habits_and_blank_lines_change_nothing(stream, pack):
    LOG.write_bytes(pack(b"\xef\xbb\xbfa \r\n  \r\n\r\nb\r\n\tat c\r\n"))
    ship(stream)
    assert stream.messages == ["a", "b\n\tat c"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_over_long_line_is_shipped_in_parts(stream, pack):
    long = "x" + "é" * PIECE_BYTES
    LOG.write_bytes(pack(f"a\n{long}\nb\n".encode()))
    ship(stream)
    assert len(stream.messages) == 5
    assert "".join(document["message"] for document in sorted(stream.documents, key=offset_of)) == f"a{long}b"


def offset_of(document):
    return document["log"]["offset"]


def test_a_lost_answer_repeats_nothing_across_a_rollover(stream):
    append("a\na\n")
    stream.lose_an_answer()
    ship(stream)
    assert stream.messages == ["a", "a"]


def test_a_crash_repeats_and_loses_nothing_though_a_trace_has_grown(stream):
    append("a\nfailed\n")
    stream.lose_an_answer(SystemExit)
    with pytest.raises(SystemExit):
        ship(stream)
    append("\tat x\n")
    ship(stream)
    assert stream.messages == ["a", "failed", "\tat x"]


def test_a_first_sending_that_lands_late_is_not_left_twice(stream):
    witness = SearchWitness(stream, "logs", print)
    stream.indices = [{}, {"id": "again"}]
    witness.resent({"id"})
    stream.indices[0]["id"] = "first"
    witness.look_again(at_once=True)
    assert stream.documents == ["first"]


def test_a_refused_event_is_kept_raw_or_else_the_offsets_stay(stream):
    append('{"n":"bad"}\n')
    stream.refuses = lambda document: True
    with pytest.raises(ServerError, match="refuses even the raw text"):
        ship(stream, format="json")
    stream.refuses = lambda document: "n" in document
    ship(stream, format="json")
    [kept] = stream.documents
    assert (kept["message"], kept["error"]) == ('{"n":"bad"}', {"message": "it does not fit"})


def test_a_file_that_cannot_be_read_is_named_and_stops_no_other(stream):
    Path("wide.log").write_text("a\n", "utf-16")
    append("b\n")
    assert "wide.log: it is in UTF-16" in ship(stream, "*.log")[0]
    assert stream.messages == ["b"]
    with pytest.raises(IllegalArgumentError, match=r"no file matches \[none.log\]"):
        ship(stream, "none.log")


def test_a_state_file_has_one_user_and_one_version(tmp_path):
    with Checkpoint(tmp_path / "state", "ship", 2, int) as checkpoint:
        checkpoint.save(7)
        assert checkpoint.load() == 7
        other = Checkpoint(tmp_path / "state", "ship", 1, int)
        with pytest.raises(IllegalArgumentError, match="another process"), other:
            pass
        with pytest.raises(IllegalArgumentError, match="holds version 2"):
            other.load()
