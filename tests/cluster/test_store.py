import asyncio
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from tamis.cluster.service import Cluster, Edit
from tamis.cluster.shard_record import ShardRecord
from tamis.cluster.sqlite_store import SqliteStore
from tamis.cluster.store import ABSENT
from tamis.errors import CorruptFileError, RejectedError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cluster.db"


def with_store(path, scenario):
    async def run():
        store = SqliteStore.open(path)
        try:
            return await scenario(store)
        finally:
            await store.close()

    return asyncio.run(run())


async def contents(store):
    return {key: entry.value for key, entry in (await anext(store.watch())).entries.items()}


def test_a_swap_writes_all_or_nothing_and_lasts(path):
    async def scenario(store):
        first = await store.compare_and_swap({"a": ABSENT}, {"a": b"1", "b": b"1"})
        assert await store.compare_and_swap({"a": ABSENT, "b": first}, {"a": b"2", "b": b"2"}) is None
        assert await store.compare_and_swap({"a": first}, {"a": None, "c": b"3"}) > first

    with_store(path, scenario)
    assert with_store(path, contents) == {"b": b"1", "c": b"3"}


def test_a_watch_gives_everything_and_then_each_change(path):
    async def scenario(store):
        await store.compare_and_swap({}, {"a": b"1"})
        watch = store.watch()
        assert list((await anext(watch)).entries) == ["a"]
        async with store.hold("held", b"x"):
            assert (await anext(watch)).entries["held"].value == b"x"
        assert (await anext(watch)).entries == {"held": None}
        await watch.aclose()

    with_store(path, scenario)


def test_a_leased_key_never_outlives_its_process(path):
    async def scenario(store):
        async with store.hold("held", b"x"):
            await store.compare_and_swap({}, {"a": b"1"})
            after_a_crash = SqliteStore.open(path)
            assert await contents(after_a_crash) == {"a": b"1"}
            await after_a_crash.close()

    with_store(path, scenario)


@pytest.mark.parametrize("damage", [(b"precious", b"precioux"), (b"SQLite format", b"not a database")])
def test_damage_names_the_file(path, damage):
    with_store(path, lambda store: store.compare_and_swap({}, {"a": b"precious"}))
    path.write_bytes(path.read_bytes().replace(*damage))
    with pytest.raises(CorruptFileError, match=r"cluster\.db"):
        SqliteStore.open(path)


def test_on_a_full_disk_only_a_deletion_may_use_the_reserve(path, monkeypatch):
    reserve, commit = path.with_name("cluster.db-reserve"), SqliteStore._commit

    def commit_if_there_is_room(*arguments):
        if reserve.exists():
            raise RejectedError("database or disk is full")
        commit(*arguments)

    async def scenario(store):
        await store.compare_and_swap({}, {"a": b"1"})
        monkeypatch.setattr(SqliteStore, "_commit", commit_if_there_is_room)
        with pytest.raises(RejectedError):
            await store.compare_and_swap({}, {"b": b"2"})
        await store.compare_and_swap({}, {"a": None})
        assert await contents(store) == {}
        assert reserve.exists()

    with_store(path, scenario)


def test_a_later_format_is_refused(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(CorruptFileError, match="format version"):
        SqliteStore.open(path)


def test_racing_nodes_lose_no_update(path):
    async def apply(_state):
        await asyncio.sleep(0)

    def raise_term(state):
        record = state.shard("u", 0)
        return Edit(put=[replace(record, term=record.term + 1)])

    async def scenario(store):
        nodes = [Cluster(store, apply) for _ in range(3)]
        await nodes[0].start()
        await nodes[0].update(lambda _: Edit(put=[ShardRecord(index_uuid="u", number=0, primary="n", term=0)]))
        for node in nodes[1:]:
            await node.start()
        await asyncio.gather(*(node.update(raise_term) for node in nodes for _ in range(5)))
        assert max(node.state.shard("u", 0).term for node in nodes) == 15
        for node in nodes:
            await node.stop()

    with_store(path, scenario)
