"""Whatever a release has stored opens whole in every later one. A format that is too new is refused."""

import json
import re
import struct
import zlib
from importlib.metadata import version

import msgspec
import pytest

import tamis
from tamis.connectors.checkpoint import Checkpoint
from tamis.errors import TamisError
from tamis.mapping.fields import FIELD_TYPES
from tests.releases.archive import FOLDER, OPENINGS, STATE_FORMATS, SUFFIX, reopened, unpack
from tests.releases.contents import FIELDS
from tests.repair.specimen import problems, repair

ARCHIVES = sorted(FOLDER.glob(f"*{SUFFIX}"))
OWN_ARCHIVE = FOLDER / f"{version('tamis')}{SUFFIX}"
NEWER = r"has format version \[99\], and this release reads \[\d+\]"

every_release = pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name.removesuffix(SUFFIX))


def narrowed(found, recorded):
    """Without the members that replies have gained since."""
    if isinstance(found, dict) and isinstance(recorded, dict):
        return {name: narrowed(found[name], recorded[name]) for name in recorded if name in found}
    if isinstance(found, list) and isinstance(recorded, list) and len(found) == len(recorded):
        return list(map(narrowed, found, recorded))
    return found


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def stored(tmp_path):
    unpack(OWN_ARCHIVE, tmp_path)
    return tmp_path


def test_this_release_has_an_archive_with_every_field_type_and_kind_of_file(stored):
    assert FIELDS.keys() >= FIELD_TYPES.keys()
    kinds = {path.suffix or path.name for path in files_in(stored / "data/indices")}
    assert kinds == {".json", ".seg", ".del", ".hnsw", ".view", ".log", "commit", "synced"}


@every_release
@pytest.mark.parametrize("opening", OPENINGS)
def test_a_release_opens_with_the_same_answers_and_takes_writes(archive, opening, tmp_path):
    answers = unpack(archive, tmp_path)[opening]
    with OPENINGS[opening](tmp_path) as node:
        for (authorization, *request), recorded in answers:
            assert narrowed(node.using(authorization).ok(*request), recorded) == recorded, request
        before = node.ok("GET", "/things/_count")["count"]
        node.ok("PUT", "/things/_doc/new?refresh", {"text": "a later whale"})
        node.ok("POST", "/things/_forcemerge?max_num_segments=1")
        assert node.ok("GET", "/things/_count")["count"] == before + 1
    assert problems(node.client.path) == []


@every_release
def test_a_releases_folder_is_sound(archive, tmp_path):
    unpack(archive, tmp_path)
    assert problems(tmp_path / "data") == []


@every_release
def test_the_connectors_read_all_of_their_states(archive, tmp_path):
    unpack(archive, tmp_path)
    for name, state_format in STATE_FORMATS.items():
        path = tmp_path / "states" / f"{name}.json"
        saved = json.loads(path.read_bytes())["state"]
        loaded = json.loads(msgspec.json.encode(Checkpoint(path, name, *state_format).load()))
        assert narrowed(loaded, saved) == saved


@pytest.mark.parametrize("use", [tamis.open, problems, repair])
def test_the_folder_of_a_later_release_is_refused_untouched(stored, use):
    path = stored / "data/node.json"
    record = msgspec.json.encode(json.loads(path.read_bytes())["record"] | {"format": 99})
    path.write_bytes(msgspec.json.encode({"format": 99, "crc": zlib.crc32(record), "record": msgspec.Raw(record)}))
    before = files_in(stored)
    with pytest.raises(TamisError, match=r"a later release wrote .* format version \[99\]") as refusal:
        use(stored / "data")
    assert "--repair" not in refusal.value.reason and files_in(stored) == before


# Where each kind of file has its format version, and in what form.
VERSION_FIELDS = {
    **dict.fromkeys(("*.view", "*.del", "*.log", "commit", "synced"), (8, struct.pack("<I", 99))),
    **dict.fromkeys(("*.seg", "*.hnsw"), (-12, struct.pack("<I", 99))),
    "cluster.db": (60, struct.pack(">I", 99)),
}


def give_newer_version(path, offset, newer):
    content = bytearray(path.read_bytes())
    content[offset : offset + len(newer)] = newer
    path.write_bytes(content)


@pytest.mark.parametrize("pattern", [*VERSION_FIELDS, "index.json"])
def test_a_single_file_of_a_newer_format_is_named_with_both_versions(stored, pattern):
    for path in (stored / "data").rglob(pattern):
        if pattern in VERSION_FIELDS:
            give_newer_version(path, *VERSION_FIELDS[pattern])
        else:
            path.write_text(path.read_text().replace('{"format":1,', '{"format":99,', 1))
    found = problems(stored / "data")
    assert found and all(re.search(NEWER, problem) for problem in found), found


@pytest.mark.parametrize("pattern", ["catalog/*", "data/*.contents"])
def test_a_repository_of_a_newer_format_is_refused(stored, pattern):
    for path in (stored / "repository").glob(pattern):
        give_newer_version(path, *VERSION_FIELDS["commit"])
    with reopened(stored) as node:
        *_, reason = node.refusal(
            "POST", "/_snapshot/backups/first/_restore", {"rename_pattern": "^", "rename_replacement": "x"}
        )
    assert re.search(NEWER, reason)


def test_a_state_of_a_newer_format_is_refused(stored):
    for name, state_format in STATE_FORMATS.items():
        path = stored / "states" / f"{name}.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99}))
        with pytest.raises(TamisError, match=r"it holds version 99 of .*, not version \d+"):
            Checkpoint(path, name, *state_format).load()
