"""A damaged copy is rebuilt from a healthy one, and its own files are never thrown away."""

import math
import shutil

import pytest

from tamis.cluster.allocation.planner import _Planner
from tamis.segment.file import FileReader
from tests.cluster.nodes import eventually
from tests.cluster.test_replication import await_green, create, hits, holders, load, record, shard
from tests.repair import specimen


def spoil(segment):
    """In a part that nothing reads before a search does."""
    with segment.open("r+b") as file:
        file.seek(FileReader(segment).footer.fields["text"].sections["postings"].offset)
        file.write(b"\xff" * 8)


def set_aside(member, name):
    return next(member.path.glob(f"set-aside/*/indices/*/0/{name}"), None)


def search(member):
    return member.call("GET", f"/i/_search?q=text:note&size=0&preference=_prefer_nodes:{member.node.id}")


@pytest.fixture
def pair(nodes):
    """The primary and the replica of a shard with two segments."""
    first, _ = nodes.start(2)
    create(first)
    load(first, range(20), refresh="true")
    load(first, range(20, 50), refresh="true")
    first.ok("POST", "/i/_flush")
    return holders(nodes)


def await_rebuilt(member, segment, sound):
    eventually(lambda: set_aside(member, segment.name) and segment.exists() and segment.stat().st_size == len(sound))
    await_green(member)
    assert len(hits(member)) == 50
    assert segment.read_bytes() == sound


@pytest.mark.parametrize("victim", [0, 1], ids=["primary", "replica"])
def test_a_copy_that_a_search_finds_damaged_is_rebuilt(pair, victim):
    member, segment = pair[victim], shard(pair[victim]).view.segments[0].path
    sound = segment.read_bytes()
    spoil(segment)
    damaged = segment.read_bytes()
    eventually(lambda: search(member)[1]["hits"]["total"]["value"] == 50 and set_aside(member, segment.name))
    await_rebuilt(member, segment, sound)
    assert set_aside(member, segment.name).read_bytes() == damaged


def test_a_replica_that_does_not_open_is_rebuilt(pair):
    member, segment = pair[1], shard(pair[1]).view.segments[0].path
    sound = segment.read_bytes()
    member.stop()
    segment.write_bytes(sound[:-1])
    member.start()
    await_rebuilt(member, segment, sound)


def test_a_primary_that_does_not_open_gives_way_and_is_rebuilt(pair, monkeypatch):
    """Both copies stop at once, so that both stay in sync, and the damaged one is tried first."""
    member, segment = pair[0], shard(pair[0]).view.segments[0].path
    sound, term = segment.read_bytes(), record(member).term
    with monkeypatch.context() as frozen:
        frozen.setattr("tamis.cluster.master.plan", lambda *_: ([], math.inf))
        for each in pair:
            each.stop()
    segment.write_bytes(sound[:-1])
    successor = _Planner._successor
    monkeypatch.setattr(
        _Planner,
        "_successor",
        lambda self, copy: self._nodes[member.node.id] if copy.record.term == term else successor(self, copy),
    )
    for each in pair:
        each.start()
    await_rebuilt(member, segment, sound)
    assert record(member).term > term + 1 and record(member).primary == pair[1].node.id


def test_two_copies_that_are_damaged_in_different_segments_lose_nothing(pair):
    segments = [shard(member).view.segments[place].path for place, member in enumerate(pair)]
    for segment in segments:
        spoil(segment)
    first, last = pair
    eventually(lambda: search(first)[0] >= 500 and any(set_aside(member, "commit") for member in pair))
    if set_aside(last, "commit"):
        first, last, segments = last, first, segments[::-1]
    assert record(last).in_sync == (last.node.id,)
    first.stop()
    last.stop()
    assert [f"[{segments[1]}]" in problem for problem in specimen.problems(last.path)] == [True]
    shutil.copyfile(set_aside(first, segments[1].name), segments[1])
    assert specimen.problems(last.path) == []
    last.start()
    first.start()
    await_green(first)
    assert len(hits(first)) == len(hits(last)) == 50


def test_a_repair_leaves_a_replicated_shard_to_the_cluster_and_keeps_the_node_s_id(pair):
    member, segment = pair[1], shard(pair[1]).view.segments[0].path
    sound, node_id = segment.read_bytes(), member.node.id
    member.stop()
    segment.unlink()
    member.node.folder.identity_path.unlink()
    identity, copy = specimen.repair(member.path)
    assert (identity.action, copy.losses, copy.lost_ids) == ("write it anew", (), ())
    assert specimen.problems(member.path) == []
    member.start()
    await_green(member)
    assert (member.node.id, len(hits(member)), segment.read_bytes()) == (node_id, 50, sound)


def test_what_a_power_cut_leaves_is_repaired_in_place_on_every_copy(pair):
    folders = [shard(member).view.segments[0].path.parent for member in pair]
    for member in pair:
        member.stop()
    for member, folder in zip(pair, folders, strict=True):
        next(folder.glob("*.view")).write_bytes(b"")
        specimen.repair(member.path)
        assert specimen.problems(member.path) == [] and (folder / "commit").exists()
    for member in pair:
        member.start()
    await_green(pair[0])
    assert [len(hits(member)) for member in pair] == [50, 50]


def test_a_member_takes_a_lost_state_from_etcd_again(nodes):
    member = nodes.add()
    create(member, replicas=0)
    load(member, range(50), refresh="true")
    member.stop()
    member.node.folder.store_path.unlink()
    specimen.repair(member.path)
    member.start()
    await_green(member)
    assert len(hits(member)) == 50
