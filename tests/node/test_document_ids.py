import re

from tamis.node.document_ids import generate_ids


def test_ids_are_distinct_url_safe_and_twenty_characters_long():
    ids = generate_ids(10_000) + generate_ids(1)
    assert len(set(ids)) == 10_001
    assert all(re.fullmatch(r"[0-9A-Za-z][0-9A-Za-z_-]{19}", document_id) for document_id in ids)


def test_ids_sort_by_time(monkeypatch):
    ids = []
    for microseconds in range(1_700_000_000_000_000, 1_700_000_000_000_200):
        monkeypatch.setattr("time.time_ns", lambda now=microseconds: now * 1000)
        ids += generate_ids(70)
    assert ids == sorted(ids)
