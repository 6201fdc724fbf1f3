"""The scanner accepts exactly the JSON that a real parser accepts, and reads the same strings."""

import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.native import I64, Strings, entry_point, hash_bytes, signed, string_at
from tests.mapping.scanning import create, indexed, refusal, scan

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=150)
UNMAPPED = create(enabled=False)

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=4),
    max_leaves=12,
)
PIECES = [
    *(bytes([byte]) for byte in b'{}[],:"\\/ \t\r\n\x00\x1f\x7f-+.019eEuatn'),
    *(b"true", b"false", b"null", b'"a"', b'"a":1,', b'"\\u0061":1,', b"\\ud83d", b"\\ude00", b"\\u00e9", b"NaN"),
    *(b"\x80", b"\xc0\x80", b"\xc3", b"\xc3\xa9", b"\xe0\x9f\xbf", b"\xed\xa0\x80", b"\xef\xbf\xbf", b"\xff"),
    *(b"\xf0\x8f\xbf\xbf", b"\xf0\x9f\x98\x80", b"\xf4\x8f\xbf\xbf", b"\xf4\x90\x80\x80"),
]


def is_document(source):
    def without_duplicates(pairs):
        if len(dict(pairs)) < len(pairs):
            raise ValueError
        return dict(pairs)

    try:
        parsed = json.loads(source.decode(), object_pairs_hook=without_duplicates, parse_constant=int)
        json.dumps(parsed, ensure_ascii=False).encode()  # refuses half of a surrogate pair
    except ValueError:
        return False
    return isinstance(parsed, dict)


def damage(source, chance):
    for _ in range(chance.randint(1, 2)):
        at = chance.randint(0, len(source))
        source = source[:at] + chance.choice([b"", *PIECES]) + source[at + chance.randint(0, 2) :]
    return source


@SEEDED
@given(st.dictionaries(st.text(max_size=3), json_values), st.booleans(), st.sampled_from([None, 1]), st.integers())
def test_damaged_documents_are_judged_as_a_parser_judges_them(document, ascii_only, indent, seed):
    source, chance = (
        json.dumps({"a": 1, **document}, ensure_ascii=ascii_only, indent=indent).encode(),
        random.Random(seed),
    )
    sources = [source, *(damage(source, chance) for _ in range(100))]
    errors = scan(UNMAPPED, *sources).errors
    assert [(text, number not in errors) for number, text in enumerate(sources)] == [
        (text, is_document(text)) for text in sources
    ]


@SEEDED
@given(st.lists(st.text(), min_size=1), st.text(st.characters(categories=["L", "So"]), min_size=1), st.booleans())
def test_strings_and_keys_are_unescaped(texts, key, ascii_only):
    source = json.dumps({key: texts}, ensure_ascii=ascii_only).encode()
    assert indexed(create({key: {"type": "keyword"}}), source) == {key: texts}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "document is empty"),
        (b"[1]", "must start with an object"),
        (b'{"a":1} x', "[1:9] failed to parse: Malformed content, found extra data"),
        (b'{"a":1,\n "b" 2}', "[2:6] failed to parse: Unexpected character ('2')"),
        (b'{"a":1', "Unexpected end-of-input"),
        (b'{"a":"\xe9"}', "Invalid UTF-8 sequence at byte 0xe9"),
        (b'{"a":"\\ud83d"}', "half of a surrogate pair"),
        (b'{"a":01}', "Unexpected character ('1')"),
        (b'{"a":' + b"1" * 1001 + b"}", "more than 1000 characters"),
        (b'{"a":{"b":1,"\\u0062":2}}', "Duplicate field 'b'"),
        (b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nesting depth exceeds the maximum allowed (256)"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_flaw_is_named_and_located(source, message):
    assert message in refusal(UNMAPPED, source)


def test_a_flaw_does_not_reach_into_the_next_document():
    scanned = scan(create(), b'{"a":"x', b'"}', b'{"a":[1', b"]}", b'{"a":"\\', b'{"a":"\xf0', b'{"a":2}')
    assert list(scanned.errors) == [0, 1, 2, 3, 4, 5]
    assert scanned.mapping.field("a").type == "long"


def test_an_empty_batch():
    assert len(scan(UNMAPPED).batch.values) == 0


@entry_point
def hash_all(strings: Strings, hashes: I64) -> None:
    for index in range(len(hashes)):
        hashes[index] = signed(hash_bytes(string_at(strings, index)))


def test_keys_made_to_collide_are_refused_and_others_are_not():
    keys = [b"%d" % number for number in range(200_000)]
    hashes = np.empty(len(keys), np.int64)
    hash_all(Strings.of(keys), hashes)
    colliding = [keys[index].decode() for index in np.flatnonzero(hashes % 1024 == 0)]
    assert "colliding hashes" in refusal(UNMAPPED, dict.fromkeys(colliding, 1))
    assert not scan(UNMAPPED, dict.fromkeys(map(bytes.decode, keys), 1)).errors
