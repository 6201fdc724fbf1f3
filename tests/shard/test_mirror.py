"""Copies of one shard, with the test carrying entries and files between them."""

import random
from itertools import count

import pytest

from tamis.errors import CancelledError
from tamis.shard.mirror import Chunk, DivergedError
from tamis.shard.operations import Origin, RequestId, WriteResult
from tamis.shard.shard import Shard
from tamis.shard.standing import standing
from tamis.shard.terms import StaleTermError
from tests.shard.helpers import SHARD_ID, delete, index, make_mapping, searchable, write
from tests.shard.simulated_disk import SimulatedDisk, UnsyncedDisk


@pytest.fixture
def copies(tmp_path):
    """A primary and two replicas."""
    terms = {"a": 1, "b": None, "c": None}
    return [Shard.create(tmp_path / name, SHARD_ID, make_mapping(), terms[name], UnsyncedDisk()) for name in terms]


def reopen(path):
    return Shard.open(path, SHARD_ID, make_mapping(), UnsyncedDisk())


def send_log(primary, replica):
    held = replica.mirror.follow(primary.terms)
    replica.mirror.append(list(primary.read_log(held.max_seq_no, primary.max_seq_no)), sync=True)


def send_files(primary, replica):
    known = replica.mirror.follow(primary.terms).files
    files = dict(primary.built.files(known)) | dict(primary.published.files(known))
    replica.mirror.receive([Chunk(name, 0, content) for name, content in files.items()])
    replica.mirror.install(primary.built.manifest, primary.published.manifest)


def promote(shard, term):
    shard.begin_term(term)
    shard.take_over()


def test_only_the_diverging_end_is_dropped_so_a_second_failover_loses_nothing(copies, tmp_path):
    a, b, c = copies
    write(a, index("acknowledged", 1))
    send_log(a, b)
    send_log(a, c)
    write(a, index("unacknowledged", 2))
    send_log(a, c)
    c.flush()  # the end to drop lies in an older file of the log
    b.begin_term(2)
    assert c.mirror.follow(b.terms).max_seq_no == 0
    c.close(commit=False)
    assert standing(tmp_path / "c") == (1, 0, 2)
    c = reopen(tmp_path / "c")
    with pytest.raises(StaleTermError):
        c.mirror.follow(a.terms)
    promote(c, 3)
    assert searchable(c.view) == {"acknowledged": 1}


def test_a_repeated_greeting_drops_nothing_of_the_present_term(copies):
    a, b, _ = copies
    early = a.terms
    write(a, index("a", 1))
    send_log(a, b)
    assert b.mirror.follow(early).max_seq_no == 0


def test_a_copy_whose_segments_diverge_refuses_to_follow(copies):
    a, b, c = copies
    write(a, index("a", 1))
    a.refresh()
    send_log(a, b)
    send_files(a, b)
    promote(c, 2)
    with pytest.raises(DivergedError):
        b.mirror.follow(c.terms)


def test_nothing_above_the_global_checkpoint_is_shown_or_committed(copies, tmp_path):
    a, *_ = copies
    write(a, index("a", 1))
    write(a, index("b", 2))
    a.replicated_seq_no = 0
    a.refresh()
    a.close()
    assert searchable(a.view) == searchable(reopen(tmp_path / "a").view) == {"a": 1}


@pytest.mark.parametrize("commits", [False, True])
def test_requests_and_deletes_survive_on_a_replica(copies, tmp_path, commits):
    a, b, _ = copies
    request = RequestId("sender", number=5, oldest_open=5)
    writes = [delete("x", if_seq_no=9, if_primary_term=1), delete("y", version=40, version_type="external")]
    a.write(writes, None, Origin(request, [3, 8]))
    a.refresh()
    send_log(a, b)
    send_files(a, b)
    b.close(commit=commits)
    b = reopen(tmp_path / "b")
    promote(b, 2)
    assert b.recall(request) == {8: WriteResult("not_found", 40, 0, 1)}
    assert write(b, index("y"))[0].version == 41

    b.write([delete("z")], None, Origin(RequestId("sender", number=6, oldest_open=6), [0]))
    with pytest.raises(CancelledError):
        b.recall(request)


def test_a_request_is_forgotten_with_its_dropped_operations(copies, tmp_path):
    a, b, _ = copies
    request = RequestId("sender", number=0, oldest_open=0)
    a.replicated_seq_no = -1
    a.write([delete("x")], None, Origin(request, [0]))
    a.flush(force=True)
    a.close()
    promote(b, 2)
    a = reopen(tmp_path / "a")
    send_log(b, a)
    a.begin_term(3)
    a.take_over()
    assert a.recall(request) == {}


def test_a_killed_replica_keeps_the_files_that_it_had_not_committed(copies, tmp_path):
    a, b, _ = copies
    write(a, index("a", 1))
    a.refresh()
    send_log(a, b)
    send_files(a, b)
    assert reopen(tmp_path / "b").mirror.follow(a.terms).files == a.built.manifest.files()


@pytest.mark.parametrize("seed", range(3))
def test_power_loss_on_a_replica_at_every_operation(copies, tmp_path, seed):
    a, _, c = copies
    disk, choose, images = SimulatedDisk(tmp_path / "r"), random.Random(seed), count()
    replica = Shard.create(tmp_path / "r", SHARD_ID, make_mapping(), None, disk)
    kept = {}

    def check(_operation=None):
        survivor = reopen(disk.lose_power(tmp_path / f"image-{next(images)}", choose))
        promote(survivor, 9)
        found = searchable(survivor.view)
        assert kept.items() <= found.items()
        assert not {"lost", "later"} <= found.keys()

    disk.before = check
    for n in range(3):
        write(a, index(f"kept-{n}", n))
        send_log(a, c)
        send_log(a, replica)
        kept[f"kept-{n}"] = n
        a.refresh()
        send_files(a, replica)
        replica.flush()
    write(a, index("lost"))
    send_log(a, replica)
    promote(c, 2)
    write(c, index("later"))
    send_log(c, replica)
    kept["later"] = 0
    check()
