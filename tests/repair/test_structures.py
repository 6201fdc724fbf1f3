"""Files that were wrong before their checksums were taken, as bad memory or a fault in the writer would leave them."""

import random
import struct

import google_crc32c
import msgspec
import numpy as np
import pytest

from tamis.repair.shard_survey import ShardSurvey
from tamis.segment.file import FORMAT_VERSION, MAGIC, FileReader
from tamis.shard.commit import Commit
from tamis.shard.disk import Disk
from tamis.shard.folder import Folder
from tamis.view.manifest import encode_deletions
from tests.repair import specimen


@pytest.fixture
def shard(data):
    return specimen.shard_folder(data)


def first_part(shard):
    return Commit.read(Folder(shard, Disk())).manifest.segments[0]


def tamper(shard, field, part, change):
    """`change` gets the section's bytes and the field's entry. The checksums are then put right."""
    path = shard / first_part(shard).segment
    file = FileReader(path, path.read_bytes())
    entry = file.footer.fields[field] if field else file.footer
    content, section = file.data[: file.footer_offset].copy(), entry.sections[part]
    change(data := content[section.offset : section.offset + section.size], entry)
    section.crc = google_crc32c.value(data)
    footer = msgspec.msgpack.encode(file.footer)
    trailer = struct.pack("<III8s", len(footer), google_crc32c.value(footer), FORMAT_VERSION, MAGIC)
    path.write_bytes(content.tobytes() + footer + trailer)


def setting(place, value):
    return lambda data, _: data.put(place, value)


@pytest.mark.parametrize(
    ("field", "part", "change", "problem"),
    [
        ("text", "term_blocks", setting(6, 0), "is out of order"),
        ("text", "term_blocks", setting(2, 127), "term [0] cannot be read"),
        ("text", "term_keys", setting(8, 1), "term [16] cannot be looked up"),
        ("_id", "term_filter", setting(range(64), 0), "cannot be looked up"),
        ("text", "postings", setting(0, 127), "term [0] has postings that do not agree"),
        ("text", "postings", lambda _, entry: setattr(entry, "total_frequency", 1), "do not add up"),
        ("tag", "column", setting(80, 200), "names terms that do not exist"),
        ("n", "column", setting(20, 99), "do not agree with its values"),
        ("n", "column_chunks", setting(2, 9), "does not fit its counts"),
        ("v", "present", setting(0, 0), "the number of vectors"),
        (None, "stored_blocks", setting(0, 0), "does not decode"),
        (None, "stored_firsts", setting(-4, 0), "are miscounted"),
        (None, "roots", setting(0, 0b11001101), "not in the rows that their ids lead to"),
    ],
)
def test_a_structure_that_contradicts_itself_is_found(shard, field, part, change, problem):
    tamper(shard, field, part, change)
    assert problem in ShardSurvey(shard).findings[shard / first_part(shard).segment]


def test_no_nonsense_in_a_section_crashes_the_check(shard):
    path, choose, found = shard / first_part(shard).segment, random.Random(0), 0
    sound = path.read_bytes()
    places = [(name, part) for name, entry in FileReader(path).footer.fields.items() for part in entry.sections]
    for field, part in choose.sample(places, 30):
        path.write_bytes(sound)
        tamper(
            shard, field, part, lambda data, _: np.copyto(data, np.frombuffer(choose.randbytes(len(data)), np.uint8))
        )
        found += path in ShardSurvey(shard).findings
    assert found >= 20  # any bytes make norms or vectors


def test_an_id_that_is_live_twice_is_found_and_its_older_version_goes(data, shard, trial):
    files = first_part(shard)
    deletions = files.read_deletions(shard)
    (shard / files.deletions).write_bytes(encode_deletions(deletions & np.uint64(0)))
    [problem] = specimen.problems(data)
    assert "[2] of its documents, such as [5], are there twice" in problem
    specimen.repair(data)
    assert specimen.problems(data) == []
    assert specimen.documents(next(specimen.answers(data))[1]) == specimen.documents(trial.expected[0][1])


def test_the_padding_between_sections_is_checked(shard):
    path = shard / first_part(shard).segment
    content, sections = bytearray(path.read_bytes()), FileReader(path).footer.fields["text"].sections.values()
    content[next(section.offset + section.size for section in sections if section.size % 8)] = 1
    path.write_bytes(content)
    assert "is not blank" in ShardSurvey(shard).findings[path]
