import random
import threading
import time

import pytest

from tamis.connectors import patience, sink
from tamis.connectors.client import Client, ServerError
from tamis.connectors.sink import Sink
from tamis.connectors.writes import Tally, Write


@pytest.fixture
def send(node, monkeypatch):
    node.definition = {}
    monkeypatch.setattr(sink, "BATCH_WRITES", 5)
    monkeypatch.setattr(patience, "FIRST_PAUSE_SECONDS", 0.0001)

    def run(ids):
        rejections = []
        with Client(node.url) as client, Sink(client, "things", rejections.append, lambda tally: None) as target:
            for line, id in enumerate(ids):
                target.add(Write("test", line, b'{"line":%d}' % line, id))
            target.flush()
        return target.tally, rejections

    return run


def test_the_last_write_to_an_id_wins_despite_delays_and_refusals(node, send):
    chance = random.Random(1)
    node.before_bulk = lambda: time.sleep(chance.random() / 200) or (429 if chance.random() < 0.2 else None)
    node.before_write = lambda source: 429 if chance.random() < 0.3 else None
    ids = [str(line // 4 + chance.randrange(3)) for line in range(200)]
    tally, _ = send(ids)
    assert node.documents == {id: b'{"line":%d}' % line for line, id in enumerate(ids)}
    assert (tally.written, tally.rejected) == (200, 0)


def test_a_retry_duplicates_nothing(node, send):
    chance = random.Random(2)
    node.before_write = lambda source: 429 if chance.random() < 0.3 else None
    assert send([None] * 50) == (Tally(written=50), [])
    assert sorted(source["line"] for source in node.sources) == list(range(50))


def test_two_requests_are_in_flight_together(node, send):
    both = threading.Barrier(2, timeout=10)
    node.before_bulk = lambda: both.wait() and None
    assert send([str(number) for number in range(10)])[0].written == 10


def test_a_server_that_stays_busy_ends_the_load(node, send, monkeypatch):
    monkeypatch.setattr(patience, "PATIENCE_SECONDS", 0.01)
    node.before_bulk = lambda: 429
    with pytest.raises(ServerError, match="keeps refusing writes: the request is refused"):
        send(["a"])


def test_a_mark_is_reached_only_after_an_outage_has_passed(node, monkeypatch):
    node.definition = {}
    monkeypatch.setattr(patience, "FIRST_PAUSE_SECONDS", 0.0001)
    answers, reached, troubles = [None, 503, 429, 502], [], []
    node.before_bulk = answers.pop
    endless = patience.Patience(endless=True, on_trouble=troubles.append)
    with Client(node.url) as client, Sink(client, "things", pytest.fail, patience=endless) as target:
        target.add(Write("test", 1, b"{}", "a"))
        target.mark(lambda: reached.append(list(node.documents)))
        while not reached:
            target.tick()
            time.sleep(0.001)
    assert (reached, answers, len(troubles)) == ([["a"]], [], 1)


def test_writes_too_large_for_the_server_are_rejected(node, send):
    node.before_bulk = lambda: 413
    assert [str(rejection) for rejection in send(["a", "b"])[1]][1] == "test:1: the request is refused"
