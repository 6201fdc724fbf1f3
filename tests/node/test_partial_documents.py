import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.errors import DocumentParsingError
from tamis.node.partial_documents import merge

names = st.sampled_from(["a", "b", "é", "a.b"])
leaves = st.sampled_from([None, True, False, 0, 1, 1.0, 2**70, "", "{", "1"])
values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner), max_leaves=8)
documents = st.dictionaries(names, values)


def naive_merge(old, new):
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {name: naive_merge(old.get(name), value) for name, value in new.items()}


def canonical(value):
    return json.dumps(value, sort_keys=True)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(documents, documents)
def test_merge_agrees_with_a_naive_model(old, new):
    merged = merge(json.dumps(old, indent=1).encode(), json.dumps(new, ensure_ascii=False).encode())
    expected = canonical(naive_merge(old, new))
    assert (merged is None) == (expected == canonical(old))
    assert merged is None or canonical(json.loads(merged)) == expected


def test_numbers_keep_their_spelling():
    source = b'{"big":123456789012345678901234567890,"in":{"price":1.10,"tiny":1E-400},"zero":-0.0}'
    assert merge(source, b'{"in":{"new":2.50}}') == source.replace(b"1E-400", b'1E-400,"new":2.50')


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("1.10", "1.1", False),
        ('"\\u00e9"', '"é"', False),
        ('[{"a":1,"b":2}]', '[ {"b":2,"a":1} ]', False),
        ("1", "1.0", True),
        ("[1]", "[true]", True),
        ("0.10000000000000000001", "0.1", True),
    ],
)
def test_only_another_value_is_a_change(old, new, changes):
    assert (merge(f'{{"v":{old}}}'.encode(), f'{{"v":{new}}}'.encode()) is not None) == changes


@pytest.mark.parametrize("partial", [b'{"\xff":1}', b'{"v":"\xff"}', b'{"v":' + b"[" * 50_000 + b"]" * 50_000 + b"}"])
def test_an_unreadable_partial_document_is_a_bad_request(partial):
    with pytest.raises(DocumentParsingError):
        merge(b'{"v":1}', partial)
