"""The checker, on histories made by hand and by a model."""

import random
from dataclasses import replace

import pytest

from tests.faults.history import Kind, Operation, Outcome, violations

REFUSED, UNKNOWN = Outcome.REFUSED, Outcome.UNKNOWN


def put(start, end, value, version=None, outcome=Outcome.DONE):
    return Operation("a", Kind.PUT, start, end, outcome, value, version)


def swap(start, end, expected, value, version=None, outcome=Outcome.DONE):
    return Operation("a", Kind.SWAP, start, end, outcome, value, version, expected)


def delete(start, end, version=None, outcome=Outcome.DONE):
    return Operation("a", Kind.DELETE, start, end, outcome, None, version)


def read(start, end, value, version=None, least_version=0):
    return Operation("a", Kind.READ, start, end, Outcome.DONE, value, version, least_version=least_version)


FIRST = put(0, 1, 10, version=1)
UNSURE = put(2, 3, 20, outcome=UNKNOWN)

GOOD = {
    "one at a time": [FIRST, read(2, 3, 10, 1), swap(4, 5, 10, 20, 2), delete(6, 7, 3), read(8, 9, None)],
    "overlapping writes in either order": [put(0, 9, 10, 2), put(1, 8, 20, 1), read(10, 11, 10, 2)],
    "reads during a write": [FIRST, put(2, 9, 20, 2), read(3, 4, 10, 1), read(5, 6, 20, 2)],
    "one winner": [FIRST, swap(2, 5, 10, 20, outcome=REFUSED), swap(3, 6, 10, 30, 2)],
    "unknown and never applied": [FIRST, UNSURE, read(4, 5, 10, 1), put(6, 7, 30, 2)],
    "unknown and applied long after": [FIRST, UNSURE, put(4, 5, 30, 2), read(6, 7, 30, 2), read(8, 9, 20, 3)],
    "unknown and overwritten unseen": [FIRST, UNSURE, put(4, 5, 30, 3)],
    "unknown as the cause of a conflict": [FIRST, UNSURE, swap(4, 5, 10, 30, outcome=REFUSED)],
    "unknown delete": [FIRST, delete(2, 3, outcome=UNKNOWN), swap(4, 5, None, 20, 3)],
    "delete of nothing": [delete(0, 1, 1, REFUSED), put(2, 3, 10, 2)],
}

# In each, the last operation is the one at fault.
BAD = {
    "lost insert": [FIRST, read(2, 3, None)],
    "lost write, hidden by the next": [FIRST, put(2, 3, 20, 2), put(4, 5, 30, 2)],
    "lost delete": [FIRST, delete(2, 3, 2), read(4, 5, 10, 1)],
    "applied twice": [FIRST, read(2, 3, 10, 2)],
    "applied twice, hidden by the next": [FIRST, put(2, 3, 20, 3)],
    "unknown and applied twice": [FIRST, UNSURE, read(4, 5, 20, 2), put(6, 7, 30, 3), read(8, 9, 20, 4)],
    "retried create meets itself": [swap(0, 1, None, 10, outcome=REFUSED)],
    "retried delete meets itself": [FIRST, delete(2, 3, 3, REFUSED)],
    "two winners": [FIRST, swap(2, 5, 10, 20, 2), swap(3, 6, 10, 30, 3)],
    "two winners on two primaries": [FIRST, swap(2, 5, 10, 20, 2), swap(3, 6, 10, 30, 2)],
    "an unknown second winner": [FIRST, swap(2, 3, 10, 20, outcome=UNKNOWN), swap(4, 5, 10, 30, 2), read(6, 7, 20, 3)],
    "stale read": [FIRST, put(2, 3, 20, 2), read(4, 5, 10, 1)],
    "stale read that no unknown excuses": [FIRST, UNSURE, put(4, 5, 30, 2), read(6, 7, 10, 1)],
    "stale search after a refreshing write": [FIRST, put(2, 3, 20, 2), read(2, 5, 10, 1, least_version=2)],
    "read of a write that is then lost": [FIRST, UNSURE, read(4, 5, 20, 2), read(6, 7, 10, 1)],
    "read of a refused write": [FIRST, swap(2, 3, 5, 20, outcome=REFUSED), read(4, 5, 20, 2)],
    "read from the future": [put(4, 5, 10, outcome=UNKNOWN), read(0, 1, 10, 1)],
    "conflict with nothing": [FIRST, swap(2, 3, 10, 20, outcome=REFUSED)],
}


@pytest.mark.parametrize("name", GOOD)
def test_a_possible_history_passes(name):
    assert violations(GOOD[name]) == []


@pytest.mark.parametrize("name", BAD)
def test_an_impossible_history_fails_at_its_fault(name):
    elsewhere = [replace(operation, key="b") for operation in GOOD["one at a time"]]
    [violation] = violations(BAD[name] + elsewhere)
    assert violation.unexplained is BAD[name][-1]
    assert f"> {BAD[name][-1]}" in str(violation)


def simulated(chance):
    """Overlapping puts and reads, of which the nth takes effect at time n. Some replies and some requests are lost."""
    history, value, version = [], None, 0
    for now in range(60):
        start, end = now - chance.uniform(0, 4), now + chance.uniform(0, 4)
        if chance.random() < 0.5:
            history.append(read(start, end, value, None if value is None else version))
            continue
        fate = chance.choices(["answered", "applied", "dropped"], [8, 1, 1])[0]
        if fate != "dropped":
            value, version = now, version + 1
        history.append(put(start, end, now, version) if fate == "answered" else put(start, start, now, None, UNKNOWN))
    return history


@pytest.mark.parametrize("seed", range(8))
def test_long_histories_pass_until_an_acknowledged_write_comes_back(seed):
    history = simulated(random.Random(seed))
    assert violations(history) == []
    old = next(each for each in history if each.kind is Kind.PUT and each.outcome is Outcome.DONE)
    assert violations([*history, read(70, 71, old.value, old.version)])
