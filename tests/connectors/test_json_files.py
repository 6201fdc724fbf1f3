import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.connectors.files import json_file
from tamis.connectors.files.source import Source

DOCUMENTS = [{"id": 1, "text": 'é ] } " ,'}, {"id": "b", "list": [{"deep": 1.5}]}]
LINES = "".join(json.dumps(document, ensure_ascii=False) + "\n" for document in DOCUMENTS)
SAVED_AS = {
    "a.ndjson": LINES,
    "lines.json": LINES.strip(),
    "a.jsonl.gz": gzip.compress(LINES.encode()),
    "windows.json": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "powershell.json": LINES.encode("utf-16"),
    "array.json": json.dumps(DOCUMENTS),
    "indented.json": json.dumps(DOCUMENTS, indent=2),
    "stream.json": "\n".join(json.dumps(document, indent=2) for document in DOCUMENTS),
    "no-suffix": LINES,
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_documents_load_the_same_however_they_were_saved(load, node, name):
    run = load(name, SAVED_AS[name], "--id", "id")
    assert (run.status, run.err) == (0, "")
    assert run.out.startswith("Loaded 2 documents into things")
    assert list(node.documents) == ["1", "b"]
    assert node.sources == DOCUMENTS


@pytest.mark.parametrize("template", [b"%b\n", b"[%b]"])
def test_a_document_is_not_rewritten(load, node, template):
    document = rb'{"z": 1.10, "a":123456789012345678901234567890, "e":"\u00e9"}'
    load("a.json", template % document, "--id", "z")
    assert node.documents == {"1.10": document}


def test_standard_input(command, node, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(LINES.encode())))
    assert command("load", "things", "-").status == 0
    assert node.sources == DOCUMENTS


def test_each_rejected_line_is_named_and_the_rest_loads(load, node):
    node.before_write = lambda source: 400 if b"refused" in source else None
    lines = [b'{"id":1}', b'{"id":', b"", b"17", b'{"id":"\xff"}', b"{}", b'{"id":[2]}', b'{"id":"%b"}' % (b"x" * 513)]
    run = load("a.ndjson", b"\n".join([*lines, b'{"id":"refused"}', b'{"id":3}']), "--id", "id")
    assert run.status == 1
    assert [int(line.split(":")[1]) for line in run.err.splitlines()] == [2, 4, 5, 6, 7, 8, 9]
    assert "a.ndjson:9: failed to parse: a bad value" in run.err
    assert "7 rejected" in run.out
    assert list(node.documents) == ["1", "3"]


def test_an_id_in_the_metadata_field_leaves_the_document(load, node):
    load("a.ndjson", '{"_id":"a","n":1.10}', "--id", "_id")
    assert node.documents == {"a": b'{"n":1.10}'}


@pytest.mark.parametrize(
    ("content", "message", "loaded"),
    [
        ('[\n{"a":1},\n{"a":\n oops},\n{"a":3}]', "a.json:4: not valid JSON", 1),
        ('[\n{"a":1},\n', "a.json:3: the file ends before its array does", 1),
        ('[1]\n{"a":1}\n{oops\n{"a":2}\n', "a.json:1: a document must be a JSON object", 2),
        ("[" * 100_000, "a.json:1: the value is nested too deeply", 0),
        ('{"index":{"_id":"1"}}\n{"a":1}\n', "a.json:1: this is the body of a _bulk request", 0),
        (gzip.compress(LINES.encode(), mtime=0)[:-12], "a.json: the gzip data is damaged or cut short", 0),
    ],
    ids=["syntax", "cut", "stray", "deep", "bulk", "gzip"],
)
def test_damage_is_named(load, node, content, message, loaded):
    run = load("a.json", content)
    assert run.status == 1
    assert message in run.err
    assert len(node.documents) == loaded
    assert node.refreshed


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    documents=st.lists(st.dictionaries(st.text(max_size=3), VALUES, max_size=3), max_size=5),
    indent=st.sampled_from([None, 1]),
    chunk=st.integers(1, 40),
)
def test_an_array_is_cut_rightly_wherever_its_chunks_end(tmp_path_factory, documents, indent, chunk):
    path = tmp_path_factory.getbasetemp() / "array.json"
    path.write_bytes(json.dumps(documents, indent=indent, ensure_ascii=False).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_file, "CHUNK_CHARACTERS", chunk)
        writes = list(json_file.read_json(Source(path, None, path.parent), None))
    assert [json.loads(write.source) for write in writes] == documents
    assert not any(b"\n" in write.source for write in writes)


def test_a_fraction_counts_however_late_it_comes(load, node):
    node.definition = {"mappings": {"properties": {"box": {"properties": {"count": {"type": "long"}}}}}}
    whole = json.dumps({"price": 1, "box": {"count": 1, "size": 1}, "padding": "x" * 10_000}) + "\n"
    run = load("a.ndjson", whole * 150 + '{"price": 1.5, "box": {"count": 1.5, "size": 1.5}}')
    added = node.definition["mappings"]["properties"]
    assert added["price"] == added["box.size"] == {"type": "double"}
    assert "[box.count] has decimals, but its field is a [long]" in run.err


def test_a_field_of_whole_numbers_and_fractions_keeps_the_fractions(load, node):
    documents = [
        {"price": 10, "count": 1, "box": {"sizes": [1]}, "odd": "text"},
        {"price": 10.5, "count": 2, "box.sizes": [None, 0.5], "odd": {"n": [1, 0.5]}},
    ]
    load("a.json", json.dumps(documents))
    assert node.types == {"price": "double", "box.sizes": "double"}
    assert node.sources == documents
