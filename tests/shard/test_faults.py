"""One workload, interrupted at each of its file operations by a power cut, a full disk or a failed fsync."""

import errno
import json
import random
import shutil
from contextlib import suppress
from functools import partial
from itertools import count

import pytest

from tamis.errors import CorruptFileError
from tamis.shard.errors import DiskFullError, ShardFailedError
from tamis.shard.log import RECORDS_BEFORE_ROOM
from tamis.shard.shard import Shard
from tests.shard.helpers import SHARD_ID, delete, index, make_mapping, open_leading, searchable, write
from tests.shard.simulated_disk import NEEDS_SPACE, SimulatedDisk, UnsyncedDisk

IDS = list("abcdefgh")


class Workload:
    def __init__(self, path):
        self.disk = SimulatedDisk(path)
        self.shard = Shard.create(path, SHARD_ID, make_mapping(), disk=self.disk)
        self.disk.operations.clear()
        self.states = [{}]  # after each operation that was, or is being, written
        self.acknowledged = 0  # an index into them
        self._images = (path.with_name(f"{path.name}-{number}") for number in count())

    def steps(self):
        yield partial(self.change, a=1, b=2, c=3)
        yield self.sync
        yield self.refresh
        yield partial(self.change, d=4, a=None)
        yield partial(self.change, e=5)
        yield partial(self.change, b=6, f=7)
        yield self.sync
        yield lambda: self.shard.flush(ceiling=3)
        yield partial(self.change, g=8, e=None)
        yield self.shard.flush
        yield self.refresh
        yield partial(self.change, c=None, h=9)
        yield partial(self.shard.force_merge, 1)
        yield partial(self.change, a=10)
        yield self.sync
        yield self.shard.flush

    def change(self, **changes):
        for changed, value in changes.items():
            self.states.append({id_: n for id_, n in (self.states[-1] | {changed: value}).items() if n is not None})
        try:
            write(self.shard, *(delete(id_) if n is None else index(id_, n) for id_, n in changes.items()))
        except DiskFullError:
            del self.states[-len(changes) :]
            raise

    def sync(self):
        self.shard.sync()
        self.acknowledged = len(self.states) - 1

    def refresh(self):
        self.shard.refresh()
        self.acknowledged = len(self.states) - 1  # what a search has shown is never taken back

    def check_power_loss(self, choose):
        image = self.disk.lose_power(next(self._images), choose)
        recovered = reopen(image)
        assert searchable(recovered.view) in self.states[self.acknowledged :]
        assert len(list(image.glob("*.seg"))) == len(recovered.view.segments)
        shutil.rmtree(image)

    def check_reads(self):
        documents = filter(None, self.shard.get(IDS))
        assert {document.id: json.loads(document.source)["n"] for document in documents} == self.states[-1]
        assert searchable(self.shard.view) in self.states


def reopen(path):
    shard = open_leading(path, make_mapping(), disk=UnsyncedDisk())
    shard.flush()
    return shard


def positions(path, kinds):
    workload = Workload(path)
    for step in workload.steps():
        step()
    return [position for position, kind in enumerate(workload.disk.operations, start=1) if kind in kinds]


@pytest.mark.parametrize(("seed", "makes_room"), [(seed, seed % 2 == 1) for seed in range(6)])
def test_power_loss_at_every_operation(path, seed, makes_room, monkeypatch):
    if makes_room:
        monkeypatch.setattr("tamis.shard.log.RECORDS_BEFORE_ROOM", 0)
        monkeypatch.setattr("tamis.shard.log.ROOM_BYTES", 500)
    workload, choose = Workload(path), random.Random(seed)
    workload.disk.before = lambda operation: workload.check_power_loss(choose)
    for step in workload.steps():
        step()
        workload.check_power_loss(choose)
    assert len(workload.disk.operations) > 60


@pytest.mark.parametrize("seed", range(3))
def test_power_loss_while_recovering_from_a_kill(path, seed):
    workload, choose = Workload(path), random.Random(seed)
    for step in list(workload.steps())[:9]:
        step()
    workload.disk.before = lambda operation: workload.check_power_loss(choose)
    recovered = open_leading(path, make_mapping(), disk=workload.disk)
    assert searchable(recovered.view) == workload.states[-1]
    workload.acknowledged = len(workload.states) - 1
    workload.check_power_loss(choose)


def test_the_simulation_catches_a_missing_fsync(path):
    workload, choose = Workload(path), random.Random(0)
    workload.disk.sync = lambda descriptor: None
    workload.change(a=1)
    workload.sync()
    with pytest.raises(AssertionError):
        for _ in range(20):
            workload.check_power_loss(choose)


def test_a_full_disk_at_every_operation(tmp_path):
    for position in positions(tmp_path / "dry-run", NEEDS_SPACE):
        workload, refusals = Workload(tmp_path / str(position)), 0
        disk = workload.disk
        disk.before = lambda _, disk=disk, position=position: setattr(disk, "full", len(disk.operations) == position)
        for step in workload.steps():
            try:
                step()
            except DiskFullError:
                refusals += 1
                workload.check_reads()
                workload.check_power_loss(random.Random(position))
                step()
        assert refusals == 1
        workload.refresh()
        workload.shard.flush()
        assert (
            searchable(workload.shard.view) == workload.states[-1] == {"a": 10, "b": 6, "d": 4, "f": 7, "g": 8, "h": 9}
        )
        names = [file.name for file in (tmp_path / str(position)).iterdir()]
        assert len(names) == len(workload.shard.view.segments) + 4, names


def test_a_shard_opens_on_a_full_disk(path):
    workload = Workload(path)
    for step in list(workload.steps())[:9]:
        step()
    workload.refresh()
    searched = workload.states[-1]
    workload.change(b=None)
    workload.disk.full = True
    workload.shard.close()
    workload.shard = open_leading(path, make_mapping(), disk=workload.disk)
    workload.check_reads()
    assert searchable(workload.shard.view) == searched
    with pytest.raises(DiskFullError):
        workload.change(h=1)
    workload.disk.full = False
    workload.change(h=2)
    workload.refresh()
    assert searchable(workload.shard.view) == workload.states[-1]


def test_a_failed_fsync_fails_the_shard_at_every_operation(tmp_path):
    for position in positions(tmp_path / "dry-run", ("sync", "sync_folder")):
        workload = Workload(tmp_path / str(position))

        def fail(_, operations=workload.disk.operations, position=position):
            if len(operations) == position:
                raise OSError(errno.EIO, "Input/output error")

        workload.disk.before = fail
        with pytest.raises(ShardFailedError, match="could not be synced: Input/output error"):
            for step in workload.steps():
                step()
        shard = workload.shard
        with suppress(ShardFailedError):  # it succeeds if the log had been synced already
            shard.sync()
        for attempt in (partial(write, shard, index("z")), partial(shard.get, IDS), shard.refresh, shard.flush):
            with pytest.raises(ShardFailedError):
                attempt()
        shard.close()
        assert len(workload.disk.operations) == position, "it touched the disk again"
        assert shard.failure is not None
        workload.check_power_loss(random.Random(position))


@pytest.fixture
def crashed(shard, path):
    """A folder with every kind of file, and two synced records in the log."""
    write(shard, index("a", 1), index("b", 2))
    shard.refresh()
    write(shard, delete("a"))
    shard.flush()
    for id_ in "cd":
        write(shard, index(id_, 3))
        shard.sync()
    shard.close(commit=False)
    return path


@pytest.mark.parametrize("pattern", ["commit", "*.del", "*.log", "*.seg"])
@pytest.mark.parametrize("damage", ["flipped", "emptied", "removed"])
def test_a_damaged_file_is_named(crashed, tmp_path, pattern, damage):
    [original] = crashed.glob(pattern)
    content = original.read_bytes()
    offsets = range(len(content) - 1, -1, -1 - len(content) // 60) if damage == "flipped" else [0]
    for offset in offsets:
        file = shutil.copytree(crashed, tmp_path / str(offset)) / original.name
        if damage == "removed":
            file.unlink()
        elif damage == "emptied":
            file.write_bytes(b"")
        else:
            file.write_bytes(content[:offset] + bytes([content[offset] ^ 0x10]) + content[offset + 1 :])
        try:
            recovered = reopen(file.parent)
            recovered.force_merge(1)
        except CorruptFileError as error:
            assert str(file) in error.reason
        else:  # a segment has padding, which nothing reads
            assert (pattern, damage) == ("*.seg", "flipped")
            assert searchable(recovered.view) == {"b": 2, "c": 3, "d": 3}


def test_a_torn_tail_is_dropped_and_the_log_goes_on(crashed):
    killed = open_leading(crashed, make_mapping())
    write(killed, index("unsynced"))
    [log] = crashed.glob("*.log")
    log.write_bytes(log.read_bytes()[:-5])
    recovered = reopen(crashed)
    assert write(recovered, index("e", 4))[0].seq_no == 5
    recovered.close(commit=False)
    assert searchable(reopen(crashed).view) == {"b": 2, "c": 3, "d": 3, "e": 4}


def test_small_records_go_into_room_that_is_no_unfinished_write(shard, path, caplog):
    sizes = set()
    for number in range(RECORDS_BEFORE_ROOM + 20):
        write(shard, index(str(number), number))
        sizes.add(next(path.glob("*.log")).stat().st_size)
    shard.sync()
    assert len(sizes) == RECORDS_BEFORE_ROOM + 1
    assert len(searchable(reopen(path).view)) == RECORDS_BEFORE_ROOM + 20
    assert not caplog.records


def test_a_disk_without_space_for_room_takes_the_records_that_fit(shard, path, disk, monkeypatch):
    def write_little(descriptor, data, offset, write=disk.write):
        disk.full = len(data) > 10_000
        try:
            return write(descriptor, data, offset)
        finally:
            disk.full = False

    monkeypatch.setattr(disk, "write", write_little)
    for number in range(RECORDS_BEFORE_ROOM + 5):
        write(shard, index(str(number), number))
    shard.sync()
    assert next(path.glob("*.log")).stat().st_size == shard.log_bytes
    assert len(searchable(reopen(path).view)) == RECORDS_BEFORE_ROOM + 5


@pytest.mark.parametrize("lost", [1, 3])
def test_synced_records_that_turn_to_zeros_are_not_taken_for_room(shard, path, lost):
    ends = []
    for number in range(RECORDS_BEFORE_ROOM + 5):
        write(shard, index(str(number), number))
        ends.append(shard.log_bytes)
    shard.sync()
    log = next(path.glob("*.log"))
    content = log.read_bytes()
    log.write_bytes(content[: ends[-1 - lost]].ljust(len(content), b"\0"))
    with pytest.raises(CorruptFileError, match="had been synced"):
        reopen(path)


@pytest.mark.parametrize("kept_bytes", [0, 30])
def test_a_synced_record_is_never_taken_for_a_torn_tail(shard, path, kept_bytes):
    for id_ in "ab":
        write(shard, index(id_))
        shard.sync()
    [log] = path.glob("*.log")  # the shard stays open, as if it were killed
    content = log.read_bytes()
    log.write_bytes(cut := content[: content.rfind(b"\xffRec") + kept_bytes])
    with pytest.raises(CorruptFileError, match=r"ends at operation \[0\], but the log had been synced up to \[1\]"):
        reopen(path)
    assert log.read_bytes() == cut


def test_a_refresh_that_meets_damage_fails_the_shard(crashed):
    [segment] = crashed.glob("*.seg")
    with segment.open("r+b") as file:
        file.write(bytes(64))
    shard = Shard.open(crashed, SHARD_ID, make_mapping())
    with pytest.raises(CorruptFileError):
        shard.take_over()
    assert segment.name in shard.failure.reason


def test_a_newer_format_is_refused_by_its_number(crashed):
    content = (crashed / "commit").read_bytes()
    (crashed / "commit").write_bytes(content[:8] + b"\x02" + content[9:])
    with pytest.raises(CorruptFileError, match=r"format version \[2\], and this release reads \[1\]"):
        reopen(crashed)
