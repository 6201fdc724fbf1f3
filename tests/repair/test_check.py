"""The command, and what its repairs keep."""

import io
import json
import shutil

import pytest

from tamis.cli.check import check
from tamis.errors import TamisError
from tamis.node.folder import DataFolder
from tamis.segment.file import FileReader
from tamis.server.certificates import prepare
from tamis.settings import NodeSettings
from tests.api.harness import Client
from tests.repair import specimen


@pytest.fixture(autouse=True)
def own_signals(monkeypatch):
    monkeypatch.setattr("tamis.cli.check.warm", lambda: None)


def contents(path):
    return {file.relative_to(path): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def largest_segment(data):
    return max(specimen.shard_folder(data).glob("*.seg"), key=lambda path: path.stat().st_size)


def flip(path, place):
    content = bytearray(path.read_bytes())
    content[place] ^= 1
    path.write_bytes(content)


def held(data):
    return specimen.documents(next(specimen.answers(data))[1])


@pytest.mark.parametrize("seed", range(8))
def test_seeded_corruptions(trial, seed):
    assert trial.run(seed)


def test_a_sound_folder_passes_unchanged(data, capsys):
    before = contents(data)
    check(data, repair=True)
    assert capsys.readouterr().out == f"{data} is sound, with 2 shards\n"
    assert contents(data) == before


def test_what_is_no_stopped_node_s_folder_is_refused(data, tmp_path):
    with pytest.raises(TamisError, match="not a node's data folder"):
        check(tmp_path / "typo")
    assert not (tmp_path / "typo").exists()
    client = Client(data)
    with pytest.raises(TamisError, match="in use"):
        check(data)
    client.close()


def test_a_repair_lists_its_losses_asks_and_keeps_the_damaged_files(data, trial, capsys, monkeypatch):
    segment = largest_segment(data)
    flip(segment, FileReader(segment).footer.sections["stored_blocks"].offset + 100)
    before = contents(data)
    with pytest.raises(TamisError, match="has 1 damaged file"):
        check(data)
    assert f"[{segment}] is damaged: the checksum of its stored_blocks" in capsys.readouterr().out

    monkeypatch.setattr("sys.stdin", io.StringIO("\ny\n"))
    with pytest.raises(TamisError, match="nothing was changed"):
        check(data, repair=True)
    assert "289 documents will be lost: 0, 1, " in capsys.readouterr().out
    assert contents(data) == before

    check(data, repair=True)
    [shelf] = (data / "set-aside").iterdir()
    assert (shelf / segment.relative_to(data)).read_bytes() == before[segment.relative_to(data)]
    lost = json.loads((shelf / "lost-documents.json").read_text())["shard [notes][0]"]
    assert sorted([*lost, *held(data)]) == sorted(held_before(trial))
    client = Client(data)
    assert client.ok("PUT", "/notes/_doc/0", {})["_seq_no"] > max(seq_no for *_, seq_no in held_before(trial).values())
    client.close()


def held_before(trial):
    return specimen.documents(trial.expected[0][1])


def test_damaged_postings_are_made_anew_from_the_source(data, trial, capsys):
    segment = largest_segment(data)
    flip(segment, FileReader(segment).footer.fields["text"].sections["postings"].offset)
    check(data, repair=True, yes=True)
    assert "Nothing is lost" in capsys.readouterr().out
    assert held(data) == held_before(trial)


def test_the_records_after_a_damaged_one_are_kept(data, trial, capsys):
    [log] = specimen.shard_folder(data).glob("*.log")
    flip(log, log.read_bytes().index(b'"n": 445'))
    check(data, repair=True, yes=True)
    assert "5 of the log's writes are undone" in capsys.readouterr().out
    assert held(data).keys() ^ held_before(trial).keys() == {"444", "445", "446", "447", "44"}


def test_segments_that_only_a_lost_commit_named_are_taken_in(tmp_path, capsys):
    client = Client(data := tmp_path / "data")
    client.ok("PUT", "/notes", {"settings": {"refresh_interval": -1}})
    for id_, n in ("a", 1), ("b", 2), ("c", 3), ("a", 4):
        client.ok("PUT", f"/notes/_doc/{id_}", {"n": n})
        if n == 3:
            client.ok("POST", "/notes/_flush")
    client.close()
    (specimen.shard_folder(data) / "commit").unlink()
    check(data, repair=True, yes=True)
    assert "documents that were deleted may come back" in capsys.readouterr().out
    client = Client(data)
    assert [hit["sort"] for hit in client.ok("GET", "/notes/_search?sort=n")["hits"]["hits"]] == [[2], [3], [4]]
    client.close()


def test_a_shard_whose_folder_is_gone_serves_again_empty(data, capsys):
    shutil.rmtree(specimen.shard_folder(data))
    check(data, repair=True, yes=True)
    assert "Loss: all its documents" in capsys.readouterr().out
    assert held(data) == {}


def test_the_readable_records_of_a_damaged_state_are_kept(data, trial):
    store = DataFolder(data).store_path
    store.write_bytes(store.read_bytes().replace(b'"routing_shards"', b'"rooting_shards"'))
    check(data, repair=True, yes=True)
    assert list(specimen.answers(data)) == trial.expected


def test_a_damaged_authority_is_made_anew(data, capsys):
    folder = DataFolder(data)
    prepare(NodeSettings({}), folder)
    check(data)
    flip(folder.authority_key_path, -60)
    check(data, repair=True, yes=True)
    assert "clients must trust the new" in capsys.readouterr().out
    prepare(NodeSettings({}), folder)
    assert specimen.problems(data) == []
