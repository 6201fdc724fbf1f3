import json

from benchmarks import scale, server


def test_long_documents_close_a_request_early(monkeypatch):
    monkeypatch.setattr(server, "BULK_DOCUMENTS", 3)
    monkeypatch.setattr(server, "BULK_BYTES", 5)
    assert server.batched_bodies([b"a", b"b", b"c", b"d", b"long", b"e"]) == [b"abc", b"dlong", b"e"]


def test_a_streamed_corpus_goes_round_with_new_ids_and_later_dates(tmp_path):
    file = tmp_path / "docs.ndjson"
    file.write_text('{"@timestamp":"2024-02-28"}\n{"@timestamp":"2024-02-29"}\n')
    lines = list(map(json.loads, b"".join(scale.streamed_bodies(file, 5)).splitlines()))
    assert [action["index"]["_id"] for action in lines[::2]] == list("01234")
    dates = [document["@timestamp"] for document in lines[1::2]]
    assert dates == ["2024-02-28", "2024-02-29", "2028-02-28", "2028-02-29", "2032-02-28"]
