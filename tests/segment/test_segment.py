import json
import random
from io import BytesIO
from itertools import count

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis import cores
from tamis.errors import CancelledError, CorruptFileError
from tamis.native import Strings
from tamis.segment import builder
from tamis.segment.batch import Additions, DocumentBatch, Value
from tamis.segment.builder import build_segment
from tamis.segment.columns import read_chunk
from tamis.segment.fetching import Fetcher
from tamis.segment.field import Field, terms_at
from tamis.segment.merge import merge_segments
from tamis.segment.merge_rows import PIECE_VALUES
from tamis.segment.packing import Packed
from tamis.segment.reader import Segment
from tamis.segment.schema import Detail, NumbersSpec, TermsSpec

FIELDS = TermsSpec("terms", Detail.DOCS, column=True), NumbersSpec("numbers")
file_numbers = count()


def additions_of(documents, sources=None, row_counts=None):
    """Each document is its terms and its numbers. The last document's values come first, which a batch allows."""
    text = Strings.of([term for terms, _ in documents for term in terms])
    starts = iter(text.offsets.tolist())
    values = []
    for number, (terms, numbers) in enumerate(documents):
        values[:0] = [Value(number, 0, 0, len(term), next(starts)) for term in terms]
        values += [Value(number, 0, 1, 0, value) for value in numbers]
    size = len(documents)
    batch = DocumentBatch(FIELDS, Value.table(values), text.data, np.array(row_counts or [1] * size, np.int32))
    ids, numbers = [f"id{number}" for number in range(size)], np.arange(size)
    packed = Packed.of(ids, [None] * size, sources or [b"{}"] * size)
    return Additions(batch, numbers.astype(np.int32), packed, numbers, numbers, numbers)


def write(folder, writer, *arguments):
    path = folder / f"{next(file_numbers)}.seg"
    with path.open("wb") as file:
        writer(file, *arguments)
    return Segment(path)


def build(folder, documents, dictionary=None, **options):
    return write(folder, build_segment, [additions_of(documents, **options)], dictionary)


def merge(folder, segments, deletions):
    return write(folder, merge_segments, segments, deletions, lambda: False)


def contents(segment):
    documents = [([], []) for _ in range(segment.row_count)]
    for place, name in enumerate(("terms", "numbers")):
        field = segment.field(name)
        for number, size in enumerate(field.column.chunks["value_count"]):
            rows, values = np.empty(size, np.int32), np.empty(size, np.int64)
            read_chunk(field.column, number, rows, values)
            segments = np.zeros(size, np.int64)
            decoded = terms_at(Field.table([field]), segments, values).to_list() if name == "terms" else values.tolist()
            for row, value in zip(rows.tolist(), decoded, strict=True):
                documents[row][place].append(value)
    return documents


def normalised(documents):
    return [(sorted(set(terms)), sorted(numbers)) for terms, numbers in documents]


terms = st.builds(bytes.__add__, st.sampled_from([b"", b"\0" * 7, b"a long shared prefix"]), st.binary(max_size=3))
numbers = st.integers(-(2**63), 2**63 - 1) | st.integers(0, 300)
documents = st.lists(st.tuples(st.lists(terms, max_size=30), st.lists(numbers, max_size=3)), min_size=1, max_size=12)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(documents, min_size=1, max_size=3), st.randoms(use_true_random=True))
def test_columns_survive_building_and_merging(tmp_path_factory, parts, rng):
    folder = tmp_path_factory.mktemp("segments")
    segments = [build(folder, part) for part in parts]
    assert [contents(segment) for segment in segments] == list(map(normalised, parts))

    doomed = [[row for row in range(1, len(part)) if rng.random() < 0.4] for part in parts]
    deletions = [
        segment.with_deleted(None, np.array(rows, int)) for segment, rows in zip(segments, doomed, strict=True)
    ]
    survivors = [each for part, rows in zip(parts, doomed, strict=True) for n, each in enumerate(part) if n not in rows]
    merged = merge(folder, segments, deletions)
    assert contents(merged) == normalised(survivors)
    assert merged.field("terms").terms.count == len({term for terms, _ in survivors for term in terms})


def test_a_document_is_deleted_and_merged_with_its_nested_rows(tmp_path):
    segment = build(tmp_path, [([], [])] * 3, row_counts=[2, 3, 1])
    deletions = segment.with_deleted(None, np.array([2]))
    assert (deletions.tolist(), segment.live_documents(deletions)) == ([0b011100], 2)
    merged = merge(tmp_path, [segment], [deletions])
    assert (merged.row_count, merged.root_rows.tolist(), Fetcher([merged]).read([2])[0].id) == (3, [0, 2], "id2")


@pytest.mark.parametrize("count", [1, 15, 16, 300])
def test_blocks_are_messagepack_at_every_width_of_length(count):
    lengths = [65_536, 65_535, *range(300)][:count]
    ids, sources = ["é" * (length // 2) + "x" * (length % 2) for length in lengths], [b"y" * n for n in lengths]
    routings = [id_ or None for id_ in reversed(ids)]
    blocks = Packed.of(["skipped", *ids], [None, *routings], [b"{}", *sources]).blocks(np.array([1, len(ids) + 1]))
    assert blocks.to_list() == [msgspec.msgpack.encode([ids, routings, sources])]


def test_sources_survive_merges_that_copy_and_that_recompress(tmp_path):
    rng = random.Random(1)
    sources = [json.dumps({"text": rng.choices(range(900), k=rng.randrange(200))}).encode() for _ in range(9000)]
    large = build(tmp_path, [([], [])] * len(sources), sources=sources)
    assert large.dictionary
    small = build(tmp_path, [([], [])] * 3, sources=sources[:3])
    merged = merge(tmp_path, [small, large, large], [None, None, large.with_deleted(None, np.array([0]))])
    expected = sources[:3] + (sources[:3] + sources + sources[1:]) + sources
    for docs in (range(len(expected)), rng.choices(range(len(expected)), k=500), []):
        assert [each.source for each in Fetcher([small, merged, large]).read(docs)] == [expected[doc] for doc in docs]


def test_a_build_holds_no_finished_field_back(monkeypatch):
    out, sizes, write_field = BytesIO(), {}, builder._write_field

    def note_size(writer, inversion, field):
        sizes[field.spec.name] = out.tell()
        return write_field(writer, inversion, field)

    monkeypatch.setattr(builder, "_write_field", note_size)
    monkeypatch.setattr(cores, "limit", 1)
    rng = random.Random(1)
    build_segment(out, [additions_of([([rng.randbytes(200)], [1]) for _ in range(1000)])], None)
    assert sizes["numbers"] > 1000 * 190


def test_a_build_on_several_cores_holds_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(builder, "LEAST_BYTES_TO_SHARE", 0)
    monkeypatch.setattr(builder, "LEAST_BYTES_TO_COMPRESS", 1)
    monkeypatch.setattr(cores, "free_count", lambda: 3)
    rng = random.Random(1)
    parts = [[([rng.randbytes(200)], [rng.randrange(99)]) for _ in range(500)] for _ in range(4)]
    additions = [additions_of(part, [b"%d" % number] * 500) for number, part in enumerate(parts)]
    segment = write(tmp_path, build_segment, additions, None)
    segment.verify()
    assert contents(segment) == [document for part in parts for document in part]
    assert [each.source for each in Fetcher([segment]).read(range(0, 2000, 500))] == [b"0", b"1", b"2", b"3"]


def test_fields_that_share_a_writer_are_written_as_each_is_alone(tmp_path, monkeypatch):
    rng = random.Random(1)
    parts = [[([rng.randbytes(2), b"all"], [rng.randrange(99)] * (n % 3)) for n in range(size)] for size in (300, 2)]

    def files():
        segments = [build(tmp_path, part) for part in parts]
        return [bytes(segment.content) for segment in (*segments, merge(tmp_path, segments, [None, None]))]

    together = files()
    monkeypatch.setattr(builder, "GROUP_SIZE", 1)
    monkeypatch.setattr("tamis.segment.merge.GROUP_SIZE", 1)
    assert files() == together


def test_a_column_is_merged_in_several_pieces(tmp_path):
    large, small = [([], list(range(PIECE_VALUES))), ([b"a"], [1])], [([b"b"], [2])]
    segments = [build(tmp_path, part) for part in (large, small, large, large)]
    merged = merge(tmp_path, segments, [None, None, segments[2].with_deleted(None, np.array([0, 1])), None])
    assert contents(merged) == large + small + large


def test_a_merge_can_be_cancelled(tmp_path):
    with pytest.raises(CancelledError):
        write(tmp_path, merge_segments, [build(tmp_path, [([b"a"], [1])])], [None], lambda: True)


def test_damage_is_named_unless_it_is_in_unread_padding(tmp_path):
    original = [([b"a", b"b"], [1]), ([], [2, 3])]
    intact = build(tmp_path, original).path.read_bytes()
    flipped = [intact[:at] + bytes([intact[at] ^ 0x41]) + intact[at + 1 :] for at in range(len(intact))]
    path, caught = tmp_path / "damaged.seg", 0
    for damaged in [*flipped, b"", intact[:-1], intact[: len(intact) // 2], bytes(len(intact))]:
        path.unlink(missing_ok=True)
        path.write_bytes(damaged)
        try:
            segment = Segment(path)
            segment.verify()
        except CorruptFileError as error:
            assert "damaged.seg" in error.reason
            caught += 1
        else:
            assert (contents(segment), Fetcher([segment]).read([1])[0].id) == (original, "id1")
    assert caught > 0.9 * len(intact)
