"""Source filtering, and what an index keeps of its documents."""

import json

import pytest

from tamis.errors import ParsingError
from tamis.mapping.source import SourceFilter
from tests.mapping.scanning import create, encoded_values, scan

SOURCE = {"disk.free": 12, "disk": {"used": 30}, "diskless": None, "parts": [{"a": 1, "b": 2}, {"b": 3}, 4], "none": {}}


@pytest.mark.parametrize(
    ("requested", "expected"),
    [
        (True, SOURCE),
        ("disk", {"disk.free": 12, "disk": {"used": 30}}),
        (["disk.free", "diskless", "none"], {"disk.free": 12, "diskless": None, "none": {}}),
        ("*.used", {"disk": {"used": 30}}),
        ("parts.a", {"parts": [{"a": 1}]}),
        ("parts.missing", {}),
        ({"includes": "parts", "excludes": "parts.a"}, {"parts": [{"b": 2}, {"b": 3}, 4]}),
        ({"includes": "parts", "excludes": "*.b"}, {"parts": [{"a": 1}, 4]}),
        ({"excludes": ["disk", "p*"]}, {"diskless": None, "none": {}}),
        ({"includes": "disk", "excludes": "*.used"}, {"disk.free": 12, "disk": {}}),
        ({"excludes": "*"}, {}),
    ],
)
def test_filtering(requested, expected):
    assert json.loads(SourceFilter.parse(requested).apply(json.dumps(SOURCE, indent=1).encode())) == expected


def test_filtering_keeps_numbers_as_they_are_written():
    assert SourceFilter(("a",)).apply(b'{"a":[1.10,1e400],"b":1}') == b'{"a":[1.10,1e400]}'


def test_the_deepest_document_can_be_filtered_and_read():
    source = b'{"a":' + b"[" * 255 + b"1" + b"]" * 255 + b"}"
    mapping = create({"a": {"type": "long", "store": True}}, _source={"excludes": ["*x"]})
    [stored] = scan(mapping, source).sources
    assert (mapping.source.visible(stored), mapping.source.stored_fields(stored, ["a"])) == (source, {"a": [1]})


@pytest.mark.parametrize("requested", [1, [1], {"only": "a"}])
def test_a_bad_filter_is_refused(requested):
    with pytest.raises(ParsingError):
        SourceFilter.parse(requested)


@pytest.mark.parametrize(
    ("options", "visible"),
    [
        ({}, ["title", "box", "box.size", "secret"]),
        ({"excludes": ["secret", "box"]}, ["title"]),
        ({"enabled": False}, None),
    ],
)
def test_stored_fields_outlive_the_source(options, visible):
    properties = {
        "title": {"type": "text", "copy_to": "all"},
        "all": {"type": "keyword", "store": True},
        "box.size": {"type": "integer", "store": True, "ignore_malformed": True, "null_value": 0},
    }
    mapping = create(properties, _source=options)
    document = {"title": "A", "box": [{"size": "1"}, {"size": ["x", None]}], "box.size": 2.5, "secret": "hush"}
    [stored] = scan(mapping, document).sources
    shown = mapping.source.visible(stored)
    assert (shown and list(json.loads(shown))) == visible
    assert (b"hush" in stored) == (not options)
    assert mapping.source.stored_fields(stored, ["*"]) == {"all": ["A"], "box.size": [1, 0, 2]}
    assert mapping.source.stored_fields(stored, ["title"]) == {}


def test_a_stored_binary_value_is_marked_as_present_but_kept_once():
    mapping = create({"blob": {"type": "binary", "store": True}})
    scanned = scan(mapping, {"blob": "aGk="})
    assert encoded_values(scanned) == {"blob": [b""]}
    assert mapping.source.stored_fields(scanned.sources[0], ["blob"]) == {"blob": ["aGk="]}
