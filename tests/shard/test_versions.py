import pytest

from tamis.errors import DocumentParsingError, VersionConflictError
from tamis.shard.operations import Document, Write, WriteResult
from tests.shard.helpers import delete, index, make_mapping, open_leading, searchable, write


@pytest.fixture(params=["buffered", "refreshed", "committed", "replayed"])
def after(request, shard, path):
    """Applies writes, then returns the shard with them in each of the places that they can be."""
    reopened = []

    def after(*writes):
        write(shard, *writes)
        if request.param == "refreshed":
            shard.refresh()
        elif request.param != "buffered":
            shard.close(commit=request.param == "committed")
            reopened.append(open_leading(path, shard.view.mapping))
        return reopened[0] if reopened else shard

    yield after
    for each in reopened:
        each.close()


def refusal(shard, attempt):
    [result] = write(shard, attempt)
    assert isinstance(result, VersionConflictError)
    return result.reason.removeprefix(f"[{attempt.id}]: version conflict, ")


def test_writes_to_one_id_in_one_batch_see_each_other(shard):
    assert write(shard, index("a"), index("a"), delete("a"), delete("a"), index("a", 7), delete("b")) == [
        WriteResult("created", 1, 0, 1),
        WriteResult("updated", 2, 1, 1),
        WriteResult("deleted", 3, 2, 1),
        WriteResult("not_found", 4, 3, 1),
        WriteResult("created", 5, 4, 1),
        WriteResult("not_found", 1, 5, 1),
    ]
    shard.refresh()
    assert searchable(shard.view) == {"a": 7}


def test_a_rejected_document_fails_alone_and_takes_no_sequence_number(shard):
    first, rejected, _, last = write(shard, index("a", 1), Write("b", b'{"n":"x"}'), delete("z"), index("c", 2))
    assert isinstance(rejected, DocumentParsingError)
    assert (first.seq_no, last.seq_no) == (0, 2)
    shard.refresh()
    assert searchable(shard.view) == {"a": 1, "c": 2}


def test_get_is_realtime(after):
    shard = after(index("a"), Write("a", b'{"n":5}', routing="r"), index("b"), delete("b"))
    assert shard.get(["b", "a", "c"]) == [None, Document("a", "r", b'{"n":5}', 2, 1, 1), None]


def test_get_can_read_what_searches_see(shard):
    write(shard, index("a"))
    shard.flush()
    assert shard.get(["a"], realtime=False) == [None]
    shard.refresh()
    write(shard, delete("a"))
    assert shard.get(["a"], realtime=False)[0].version == 1


def test_create_refuses_only_a_live_document(after):
    shard = after(index("a"), index("b"), delete("b"))
    assert refusal(shard, index("a", create=True)) == "document already exists (current version [1])"
    assert write(shard, index("b", create=True)) == [WriteResult("created", 3, 3, 1)]


def test_compare_and_set(after):
    shard = after(index("a"), index("a"), delete("b"))
    assert refusal(shard, delete("a", if_seq_no=0, if_primary_term=1)) == (
        "required seqNo [0], primary term [1]. current document has seqNo [1] and primary term [1]"
    )
    assert "primary term [2]. current" in refusal(shard, index("a", if_seq_no=1, if_primary_term=2))
    assert refusal(shard, index("b", if_seq_no=2, if_primary_term=1)).endswith("but no document was found")
    assert write(shard, index("a", if_seq_no=1, if_primary_term=1)) == [WriteResult("updated", 3, 3, 1)]


def test_external_versions_outlive_a_delete(after):
    shard = after(index("a", version=5, version_type="external"), delete("b", version=9, version_type="external"))
    assert refusal(shard, index("a", version=5, version_type="external")) == (
        "current version [5] is higher or equal to the one provided [5]"
    )
    assert refusal(shard, index("b", version=8, version_type="external_gte")) == (
        "current version [9] is higher than the one provided [8]"
    )
    assert write(shard, index("a", version=5, version_type="external_gte")) == [WriteResult("updated", 5, 2, 1)]


def test_a_delete_is_forgotten_after_gc_deletes(after):
    shard = after(index("a", 1), delete("a"))
    shard.set_mapping(make_mapping({"gc_deletes": "0s"}))
    assert write(shard, index("a", 2))[0].version == 1
    shard.refresh()
    assert searchable(shard.view) == {"a": 2}


def test_a_version_cannot_overflow(after):
    shard = after(index("a", version=2**63 - 1, version_type="external"))
    assert refusal(shard, index("a")).startswith("a version cannot be higher")
