"""Small writes are joined before they are built or replayed."""

import random

import pytest

from tamis.analysis.java_regex import JavaPattern
from tamis.errors import IllegalArgumentError
from tamis.shard.operations import Operations, Write
from tamis.shard.runs import Logged, runs_of
from tamis.shard.shard import Shard
from tests.shard.helpers import SHARD_ID, delete, index, make_mapping, open_leading, searchable, write


def logged(seq_no, mapping, term=1, time=100.0):
    return Logged(Operations(term, seq_no, time, [str(seq_no)], [None], [mapping and b"{}"], [1]), mapping, False)


def test_a_run_has_one_term_one_mapping_and_deletes_of_one_moment():
    old, new = make_mapping(), make_mapping()
    entries = [logged(0, None), logged(1, old), logged(2, None, time=100.5), logged(3, old, time=900)]
    entries += [logged(4, None, time=901), logged(5, old), logged(6, new), logged(7, new, term=2)]
    runs = list(runs_of(entries))
    assert [list(run.operations.seq_nos) for run in runs] == [[0, 1, 2, 3], [4, 5], [6], [7]]
    assert [run.mapping for run in runs] == [old, old, new, new]
    assert [run.operations.time for run in runs[:2]] == [100.5, 901]


@pytest.mark.parametrize("seed", range(3))
def test_joined_writes_keep_their_versions_and_numbers(shard, path, seed):
    choose, ids, model, results = random.Random(seed), list("abcdefgh"), {}, {}
    for number in range(120):
        for id_ in (chosen := [choose.choice(ids) for _ in range(choose.choice([1, 1, 1, 3, 20]))]):
            model[id_] = choose.choice([number, number, None])
        writes = [delete(id_) if model[id_] is None else index(id_, number) for id_ in chosen]
        results |= zip(chosen, write(shard, *writes), strict=True)
        if number == 60:
            shard.refresh()
    shard.sync()
    expected = [None if model[id_] is None else (results[id_].version, results[id_].seq_no) for id_ in ids]
    shard.close(commit=False)
    replayed = open_leading(path, make_mapping())
    assert [found and (found.version, found.seq_no) for found in replayed.get(ids)] == expected
    assert searchable(replayed.view) == {id_: n for id_, n in model.items() if n is not None}


def test_a_source_that_is_not_stored_counts_as_buffered_memory(path):
    shard = Shard.create(path, SHARD_ID, make_mapping(definition={"_source": {"enabled": False}, "dynamic": False}))
    write(shard, Write("a", b'{"text": "%s"}' % (b"x" * 15_000)))
    assert shard.buffer.size.memory > 15_000
    shard.close()


def test_each_mapping_that_small_writes_keep_alive_counts_once(shard):
    wide = {"properties": {f"f{number}": {"type": "long"} for number in range(200)}}
    first, second = (make_mapping(definition=wide) for _ in range(2))
    growth = []
    for mapping in (first, first, second):
        before = shard.buffer.size.memory
        shard.write([Write("a", b"{}")], mapping.scan([b"{}"], ["a"]))
        growth.append(shard.buffer.size.memory - before)
    assert growth[0] == growth[2] > 10 * growth[1]


@pytest.mark.parametrize("is_replayed", [False, True])
def test_an_accepted_document_is_indexed_though_its_pattern_now_runs_out_of_time(path, monkeypatch, is_replayed):
    settings = {"analysis": {"analyzer": {"default": {"type": "pattern", "pattern": "(a|aa)+b"}}}}
    # Ignoring conflicts, a second scan under the time limit would leave the text out.
    mapping = make_mapping(settings | {"mapping.ignore_conflicts": not is_replayed})
    shard = Shard.create(path, SHARD_ID, mapping)
    write(shard, index("a", 1))
    pieces = JavaPattern.pieces

    def on_a_stalled_machine(pattern, text, seconds, group):
        if seconds is not None:
            raise IllegalArgumentError("it took too long")
        return pieces(pattern, text, seconds, group)

    monkeypatch.setattr(JavaPattern, "pieces", on_a_stalled_machine)
    if is_replayed:
        shard.close(commit=False)
        shard = open_leading(path, mapping)
    shard.refresh()
    assert searchable(shard.view) == {"a": 1}
    assert shard.view.segments[0].field_entries["text"].term_count == 1
    shard.close()
