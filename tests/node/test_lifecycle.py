"""What a node makes of its folder: locked, damaged, or left by a crash."""

import asyncio
import errno
import shutil
import threading

import pytest

from tamis.errors import CorruptFileError, RejectedError
from tamis.node.folder import DataFolder, FolderError
from tamis.node.node import Node
from tamis.node.pools import Pool
from tamis.shard.shard import Shard


def fill(api, name):
    api.ok("PUT", f"/{name}/_doc/1?refresh", {"title": "kept"})
    return api.node.folder.shard_path(api.node.index(name).uuid, 0)


def fail(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_folder_serves_one_node(api):
    with pytest.raises(FolderError, match="in use"):
        api.run(Node.start(api.node.settings))
    api.ok("PUT", "/a")


@pytest.mark.parametrize("damage", ["truncated", "missing"])
def test_a_damaged_shard_is_red_and_named_while_the_rest_serves(api, damage):
    folder = fill(api, "a")
    fill(api, "b")
    api.stop()
    if damage == "missing":
        shutil.rmtree(folder)
    for path in folder.rglob("*"):
        if path.is_file():
            path.write_bytes(path.read_bytes()[:9])
    api.start()
    health = api.ok("GET", "/_cluster/health?level=shards")
    assert (health["status"], health["indices"]["b"]["status"]) == ("red", "yellow")
    assert str(folder) in health["indices"]["a"]["shards"]["0"]["failure"]["reason"]
    for method, target, body in (
        ("GET", "/a/_doc/1", None),
        ("GET", "/a/_search", None),
        ("PUT", "/a/_doc/2?timeout=100ms", {}),
    ):
        status, reply = api.call(method, target, body)
        assert status >= 500 and str(folder) in str(reply)
    assert api.ok("GET", "/b/_count")["count"] == 1
    api.ok("DELETE", "/a")
    assert api.ok("GET", "/_cluster/health")["status"] == "yellow"


def test_a_lost_cluster_state_is_rebuilt_from_the_indices(api):
    fill(api, "a")
    before = api.ok("GET", "/a")
    api.stop()
    api.node.folder.store_path.write_bytes(b"damaged" * 1000)
    with pytest.raises(CorruptFileError, match=r"cluster\.db"):
        api.start()
    api.node.folder.store_path.unlink()
    with pytest.raises(CorruptFileError, match=r"cluster\.db\] is damaged: it is missing"):
        api.start()
    api.node.folder.identity_path.unlink()
    api.start()
    assert api.ok("GET", "/a") == before
    assert api.ok("GET", "/a/_source/1") == {"title": "kept"}


def test_an_index_whose_shards_cannot_be_created_does_not_exist(api, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Shard, "create", fail)
        assert "No space left" in api.refusal("PUT", "/a")[2]
    assert list((api.path / "indices").iterdir()) == []
    api.ok("PUT", "/a")


def test_an_interrupted_deletion_is_finished_at_the_next_start(api, monkeypatch):
    folder = fill(api, "a")
    with monkeypatch.context() as patch:
        patch.setattr(DataFolder, "remove_index", fail)
        api.ok("DELETE", "/a")
        api.stop()
    assert folder.exists()
    api.start()
    assert not folder.parent.exists()


def test_files_that_the_state_does_not_know_are_left_alone(api):
    stranger = shutil.copytree(fill(api, "a").parent, api.path / "indices" / "stranger")
    api.ok("DELETE", "/a")
    api.restart()
    assert (stranger / "0").exists()


def test_a_full_pool_refuses_work():
    async def scenario():
        pool, release = Pool("small", threads=1, queue_size=1), threading.Event()
        accepted = [asyncio.create_task(pool.run(release.wait, 60)) for _ in range(2)]
        await asyncio.sleep(0)
        with pytest.raises(RejectedError, match="small"):
            await pool.run(int)
        release.set()
        assert await asyncio.gather(*accepted) == [True, True]
        assert await pool.run(int) == 0
        pool.close()

    asyncio.run(scenario())


def test_a_pool_passes_errors_on_and_runs_no_job_that_was_withdrawn():
    async def scenario():
        pool, release, ran = Pool("small", threads=1), threading.Event(), []
        busy, withdrawn = (asyncio.create_task(pool.run(job, 60)) for job in (release.wait, ran.append))
        await asyncio.sleep(0)
        withdrawn.cancel()
        release.set()
        with pytest.raises(OSError, match="No space"):
            await pool.run(fail)
        with pytest.raises(RuntimeError):
            await pool.run(next, iter(()))
        assert (await busy, ran, pool.unfinished) == (True, [], 0)
        pool.close()
        with pytest.raises(RejectedError, match="closed"):
            await pool.run(int)

    asyncio.run(scenario())
