import errno
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from tamis.errors import CancelledError
from tamis.shard.errors import DiskFullError, ShardClosedError, StorageError
from tamis.shard.operations import Write, WriteResult
from tamis.shard.shard import Shard
from tests.shard.helpers import SHARD_ID, delete, index, make_mapping, open_leading, open_published, searchable, write
from tests.shard.simulated_disk import UnsyncedDisk


def suffixes(path):
    return sorted(file.suffix or file.name for file in path.iterdir())


def add_segments(shard, *groups):
    for ids in groups:
        write(shard, *(index(id_, ord(id_)) for id_ in ids))
        shard.refresh()


def once_before(disk, operation, action):
    def before(started):
        if started == operation:
            disk.before = lambda operation: None
            action()

    disk.before = before


@pytest.mark.parametrize("seed", range(8))
def test_any_history_agrees_with_a_list_of_its_writes(path, seed):
    choose = random.Random(seed)
    mapping = make_mapping({"merge.policy.segments_per_tier": 2})
    shard = Shard.create(path, SHARD_ID, mapping, disk=UnsyncedDisk())
    history = []  # by sequence number: an id and its `n`, or None for a delete
    ids = [str(number) for number in range(40)]

    def state_at(seq_no):
        return {id_: n for id_, n in dict(history[: seq_no + 1]).items() if n is not None}

    for _ in range(150):
        step = choose.choices(
            ["write", "build", "refresh", "flush", "merge", "force", "reopen"], [12, 2, 5, 2, 3, 1, 1]
        )
        ceiling = len(history) - choose.randint(1, 5)
        match step[0]:
            case "write":
                changes = [(choose.choice(ids), choose.choice([None, *range(4)])) for _ in range(choose.randint(1, 6))]
                write(shard, *(delete(id_) if n is None else index(id_, n) for id_, n in changes))
                history += changes
            case "build":
                shard.build(ceiling)
            case "refresh":
                shard.refresh(ceiling)
                assert shard.visible_seq_no >= ceiling
            case "flush":
                shard.flush(ceiling)
            case "merge":
                shard.merger.merge()
            case "force":
                shard.force_merge(choose.choice([None, 1, 2]), only_expunge_deletes=choose.random() < 0.3)
            case "reopen":
                shard.close(commit=choose.random() < 0.5)
                shard = open_leading(path, mapping, disk=UnsyncedDisk())
        assert searchable(shard.view) == searchable(open_published(path)) == state_at(shard.visible_seq_no)
        realtime = {found.id: (json.loads(found.source)["n"], found.version) for found in shard.get(ids) if found}
        written = [id_ for id_, _ in history]
        assert realtime == {id_: (n, written.count(id_)) for id_, n in state_at(len(history)).items()}
    shard.close()


def test_additions_and_deletes_above_the_ceiling_stay_out(shard, path, disk):
    add_segments(shard, "a")
    write(shard, index("b", 1), index("b", 2), delete("a"), index("c", 3))
    shard.refresh(ceiling=1)
    assert searchable(shard.view) == {"a": 97, "b": 1}
    shard.flush(ceiling=2)
    assert shard.stats().log_operations == 5
    shard.close(commit=False)
    assert searchable(open_leading(path, make_mapping(), disk=disk).view) == {"b": 2, "c": 3}


def test_only_a_refresh_shows_writes(shard):
    add_segments(shard, "a", "b")
    write(shard, index("c"), delete("a"))
    shard.build()
    shard.flush()
    shard.merger.force(1, only_expunge_deletes=False)
    assert searchable(shard.view).keys() == {"a", "b"}
    shard.refresh()
    assert searchable(shard.view).keys() == {"b", "c"}


def test_a_single_write_is_one_write_and_one_sync(shard, disk):
    disk.operations.clear()
    write(shard, index("a"))
    shard.sync()
    shard.sync()
    shard.refresh()
    assert disk.operations[:2] == ["write", "sync"]
    assert not {"sync", "sync_folder"} & set(disk.operations[2:])


def test_writers_that_wait_together_share_an_fsync(shard, disk):
    with ThreadPoolExecutor(3) as pool:
        waiting = []

        def write_during_the_first_sync():
            write(shard, index("b"))
            write(shard, index("c"))
            waiting.extend(pool.submit(shard.sync) for _ in range(3))

        write(shard, index("a"))
        disk.operations.clear()
        once_before(disk, "sync", write_during_the_first_sync)
        shard.sync()
        assert [future.result() for future in waiting] == [None] * 3
    assert disk.operations.count("sync") == 2
    assert not shard.needs_sync


@pytest.mark.parametrize("deleted", ["", "b", "be", "def", "bcdef"])
def test_deletes_that_arrive_during_a_merge_are_kept(shard, path, disk, deleted):
    add_segments(shard, "abc", "def")
    write(shard, delete("a"))
    shard.refresh()

    def change():
        write(shard, *map(delete, deleted), index("g", ord("g")))
        shard.refresh()

    once_before(disk, "write", change)
    shard.force_merge(1)
    expected = {id_: ord(id_) for id_ in "bcdefg" if id_ not in deleted}
    assert searchable(shard.view) == searchable(open_published(path)) == expected
    assert shard.stats().documents == sum(1 + n % 3 for n in expected.values())
    assert suffixes(path).count(".seg") == len(shard.view.segments)


@pytest.mark.parametrize("first_fails", [False, True])
def test_builds_that_overlap_are_installed_in_the_order_of_the_log(shard, path, disk, first_fails):
    write(shard, index("a", 1), index("b", 1))
    with ThreadPoolExecutor(1) as pool:
        second, second_is_writing = [], threading.Event()

        def overtake():
            write(shard, index("a", 2), delete("b"), index("c", 2))
            once_before(disk, "write", second_is_writing.set)
            second.append(pool.submit(shard.refresh))
            assert second_is_writing.wait(60)
            if first_fails:
                raise OSError(errno.ENOSPC, "No space left on device")

        once_before(disk, "create", overtake)
        with pytest.raises(DiskFullError) if first_fails else nullcontext():
            shard.build()
        assert isinstance(second[0].exception(), DiskFullError) == first_fails
    assert searchable(shard.view) == ({} if first_fails else {"a": 2, "c": 2})
    shard.refresh()
    assert searchable(shard.view) == {"a": 2, "c": 2}
    assert suffixes(path).count(".seg") == 1


def test_closing_cancels_a_merge(shard, path, disk):
    add_segments(shard, "a", "b")
    once_before(disk, "create", shard.merger.cancel)
    with pytest.raises(CancelledError):
        shard.force_merge(1)
    assert suffixes(path).count(".seg") == 2


def test_expunging_leaves_clean_segments_alone(shard):
    add_segments(shard, "abc", "def")
    clean = shard.view.segments[1]
    write(shard, delete("a"))
    shard.force_merge(only_expunge_deletes=True)
    assert shard.view.segments[1] is clean
    assert (shard.stats().deleted_documents, shard.stats().merges.total) == (0, 1)


@pytest.mark.parametrize("count", [10, 100])
def test_long_ids_and_routings_count_as_buffered_memory(shard, count):
    write(shard, *(Write(f"{number:0500}", b"{}", routing="r" * 2000) for number in range(count)))
    assert shard.buffer.size.memory > count * (2 * 500 + 2000)


def test_files_go_once_no_view_or_commit_names_them(shard, path, disk):
    add_segments(shard, "ab", "cd")
    shard.flush()
    old_view = shard.view
    write(shard, delete("a"))
    shard.force_merge(1)
    assert suffixes(path) == [".log", ".seg", ".seg", ".seg", ".view", "commit", "synced"]
    shard.rest()
    assert suffixes(path) == [".log", ".seg", ".view", "commit", "synced"]
    assert searchable(old_view).keys() == set("abcd")
    assert (disk.descriptors, shard.buffer.size.memory, shard.stats().log_operations) == ({}, 0, 0)


def test_deletion_files_carry_the_term_and_are_never_reused(path):
    shard = Shard.create(path, SHARD_ID, make_mapping(), primary_term=7)
    add_segments(shard, "abcd")
    names = set()
    for id_ in "abc":
        assert write(shard, delete(id_))[0].primary_term == 7
        shard.refresh()
        names |= {file.name for file in path.glob("7-*.del")}
    assert len(names) == 3
    shard.close()


def test_a_published_view_carries_its_mapping_and_analyzers(shard, path):
    settings = {"analysis.analyzer.whole.tokenizer": "keyword"}
    shard.set_mapping(make_mapping(settings, {"properties": {"title": {"type": "text", "analyzer": "whole"}}}))
    assert shard.needs_refresh
    shard.refresh()
    assert open_published(path).mapping.to_dict() == shard.view.mapping.to_dict()


def test_replay_uses_the_mapping_that_accepted_the_document(path):
    shard = Shard.create(path, SHARD_ID, make_mapping(definition={"dynamic": False}))
    write(shard, Write("a", b'{"n":"many"}'))
    shard.close(commit=False)
    assert searchable(open_leading(path, make_mapping()).view) == {"a": "many"}


def test_a_closed_shard_refuses_work_and_cannot_be_created_over(shard, path):
    shard.close()
    with pytest.raises(ShardClosedError):
        write(shard, index("a"))
    with pytest.raises(StorageError, match="already holds one"):
        Shard.create(path, SHARD_ID, make_mapping())


def test_no_increment_is_lost_while_threads_refresh_flush_and_merge(path):
    shard = Shard.create(path, SHARD_ID, make_mapping({"merge.policy.segments_per_tier": 2}), disk=UnsyncedDisk())
    write(shard, *(index(id_) for id_ in "abcde"))
    finished = threading.Event()

    def increment():
        for id_ in "abcde" * 40:
            result = None
            while not isinstance(result, WriteResult):
                [found] = shard.get([id_])
                n = json.loads(found.source)["n"]
                [result] = write(shard, index(id_, n + 1, if_seq_no=found.seq_no, if_primary_term=1))

    def repeat(work):
        while not finished.wait(0.001):
            work()
            assert searchable(shard.view).keys() in (set(), set("abcde"))

    with ThreadPoolExecutor(8) as pool:
        chores = [pool.submit(repeat, work) for work in (shard.refresh, shard.flush, shard.build, shard.merger.merge)]
        try:
            for writer in [pool.submit(increment) for _ in range(3)]:
                writer.result()
        finally:
            finished.set()
        for chore in chores:
            chore.result()
    shard.close()
    assert searchable(open_leading(path, make_mapping()).view) == dict.fromkeys("abcde", 120)
