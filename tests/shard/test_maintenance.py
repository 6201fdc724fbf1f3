import asyncio
import threading
from unittest import mock

import pytest

from tamis.errors import RejectedError
from tamis.node import maintenance as maintenance_module
from tamis.node import upkeep
from tamis.node.maintenance import Maintenance
from tamis.node.pools import Pools
from tamis.settings import NodeSettings
from tests.shard.helpers import index, make_mapping, searchable, write


class Running:
    def __init__(self, maintenance, shard):
        self.maintenance, self.shard = maintenance, shard

    async def write(self, *ids, refresh="false"):
        await self.maintenance.admit()
        write(self.shard, *map(index, ids))
        self.maintenance.note_write(self.shard)
        return await self.maintenance.show_writes(self.shard, refresh)

    async def search(self):
        await self.maintenance.before_search(self.shard)
        return "".join(sorted(searchable(self.shard.view)))


def maintained(index_settings, node_settings=None):
    """Runs an asynchronous test on a shard under maintenance."""

    def decorate(test):
        async def run(shard, disk):
            settings = NodeSettings(node_settings)
            pools = Pools(settings)
            maintenance = Maintenance(settings, pools)
            shard.set_mapping(make_mapping(index_settings))
            shard.refresh()
            maintenance.add(shard, mock.create_autospec(upkeep.Role, instance=True))
            try:
                await asyncio.wait_for(test(Running(maintenance, shard), shard, disk), timeout=120)
            finally:
                await maintenance.remove(shard)
                pools.close()

        return lambda shard, disk: asyncio.run(run(shard, disk))

    return decorate


async def until(condition):
    while not condition():
        await asyncio.sleep(0.005)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(upkeep, "RETRY_SECONDS", 0.01)
    monkeypatch.setattr(maintenance_module, "MAX_ADMISSION_WAIT", 0.1)


@maintained({"refresh_interval": "10ms", "search.idle.after": "0s"})
async def test_an_explicit_interval_refreshes_with_no_searches(node, shard, disk):
    for count, id_ in enumerate("ab", start=1):
        await node.write(id_)
        await until(lambda count=count: shard.view.document_count == count)


@maintained({"search.idle.after": "0s"})
async def test_an_unsearched_shard_leaves_its_refresh_to_the_next_search(node, shard, disk):
    await node.write("a")
    await asyncio.sleep(1.2)
    await node.write("b")
    assert shard.view.document_count == 0
    assert await asyncio.gather(node.search(), node.search()) == ["ab", "ab"]


@maintained({"search.idle.after": "0s"})
async def test_wait_for_ends_search_idleness(node, shard, disk):
    assert await node.write("a", refresh="wait_for") is False
    assert shard.view.document_count == 1


@maintained({"refresh_interval": "-1", "max_refresh_listeners": 1})
async def test_one_listener_too_many_forces_a_refresh(node, shard, disk):
    first = asyncio.create_task(node.write("a", refresh="wait_for"))
    await asyncio.sleep(0.05)
    assert not first.done()
    assert await node.search() == ""
    assert await node.write("b", refresh="wait_for") is True
    assert await first is False
    assert await node.search() == "ab"


@maintained({"refresh_interval": "-1"})
async def test_a_new_interval_or_closing_answers_listeners(node, shard, disk):
    waiting = asyncio.create_task(node.write("a", refresh="wait_for"))
    await until(lambda: shard.needs_refresh)
    shard.set_mapping(make_mapping({"refresh_interval": "1h"}))
    node.maintenance.review(shard)
    await waiting
    assert await node.search() == "a"

    waiting = asyncio.create_task(node.write("b", refresh="wait_for"))
    await until(lambda: shard.needs_refresh)
    await node.maintenance.remove(shard)
    assert await waiting is False


@maintained({"refresh_interval": "-1", "translog": {"durability": "async", "sync_interval": "100ms"}})
async def test_an_asynchronous_log_is_synced_on_its_interval(node, shard, disk):
    for seq_no, id_ in enumerate("ab"):
        await node.write(id_)
        await until(lambda seq_no=seq_no: shard.stats().durable_seq_no == seq_no)


@maintained({"refresh_interval": "-1", "translog.flush_threshold_size": "1kb"})
async def test_a_large_log_is_flushed(node, shard, disk):
    await node.write(*map(str, range(50)))
    await until(lambda: shard.stats().log_operations == 0)
    assert (shard.stats().documents, await node.search()) == (50, "")


@maintained({"refresh_interval": "-1"})
async def test_a_load_is_built_into_segments_that_searches_do_not_see_yet(node, shard, disk):
    with mock.patch.object(upkeep, "BUILD_THRESHOLD", 1000):
        for batch in "abc":
            await node.write(*(f"{batch}{number}" for number in range(30)))
        await node.write("small")
        await until(lambda: shard.stats().documents == 90)
    assert await node.search() == ""


@maintained({"refresh_interval": "-1"}, {"indices.memory.shard_inactive_time": "20ms"})
async def test_an_idle_shard_gives_up_its_memory_descriptors_and_tasks(node, shard, disk):
    tasks = asyncio.all_tasks()
    await node.write("a")
    await until(lambda: not shard.needs_flush and asyncio.all_tasks() == tasks)
    assert (shard.buffer.size.memory, disk.descriptors) == (0, {})


@maintained({"merge.policy.segments_per_tier": 3})
async def test_segments_merge_in_the_background(node, shard, disk):
    for id_ in "abcd":
        assert await node.write(id_, refresh="true") is True
    await until(lambda: len(shard.view.segments) <= 3)
    assert await node.search() == "abcd"


@maintained({"refresh_interval": "-1"}, {"indices.memory.index_buffer_size": "1kb"})
async def test_writers_that_outrun_the_builder_wait_and_then_get_429(node, shard, disk):
    disk_free = threading.Event()
    disk.before = lambda operation: operation == "create" and disk_free.wait()
    try:
        await node.write("a")
        with pytest.raises(RejectedError, match="index_buffer_size"):
            await node.write("b")
    finally:
        disk_free.set()
    maintenance_module.MAX_ADMISSION_WAIT = 60
    await node.write("c")
    assert [found is not None for found in shard.get("abc")] == [True, False, True]


@maintained({"refresh_interval": "10ms"}, {"indices.memory.index_buffer_size": "1kb"})
async def test_work_resumes_by_itself_when_a_full_disk_has_room(node, shard, disk):
    write(shard, index("a"))
    disk.full = True
    assert await node.maintenance.show_writes(shard, "true") is False
    await until(lambda: disk.operations.count("create") > 10)
    assert await node.search() == ""
    disk.full = False
    await until(lambda: shard.view.document_count == 1 and shard.buffer.size.memory == 0)
    await node.write("b")


@maintained({"refresh_interval": "-1"}, {"indices.memory.index_buffer_size": "1kb"})
async def test_a_full_buffer_is_written_out_once_the_disk_has_room(node, shard, disk):
    write(shard, index("a"))
    disk.full = True
    node.maintenance.note_write(shard)
    await until(lambda: disk.operations.count("create") > 10)
    disk.full = False
    await until(lambda: shard.buffer.size.memory == 0)
    assert shard.stats().documents == 1
