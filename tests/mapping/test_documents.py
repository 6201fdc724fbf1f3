"""How documents follow a mapping's structure, and what they add to it."""

import random

import pytest

from tests.mapping.scanning import create, encoded_values, indexed, refusal, scan, shown_values

LONG, KEYWORD = {"type": "long"}, {"type": "keyword"}
STRING = {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}


def added(mapping, *documents):
    scanned = scan(mapping, *documents)
    assert not scanned.errors
    return scanned.mapping.to_dict().get("properties", {})


def test_dotted_keys_objects_and_arrays_lead_to_the_same_field():
    document = {"a": [{"b": {"c": 1}}, {"b.c": [2, [3]]}, None], "a.b": {"c": 4}, "a.b.c": 5, "a.b.c.": 6}
    assert indexed(create({"a.b.c": LONG}), document) == {"a.b.c": [1, 2, 3, 4, 5, 6]}
    assert indexed(create(), document) == {"a.b.c": [1, 2, 3, 4, 5, 6]}


def test_types_are_detected():
    document = {
        **{"text": "x", "year": "2024", "whole": 1, "fraction": [None, 1, 2.5], "flag": True, "empty": {}},
        **{"iso": "2024-01-02T03:04:05Z", "slashed": "2024/01/02", "nothing": None, "none": [[], None]},
    }
    assert added(create(), document) == {
        "empty": {"type": "object"},
        "flag": {"type": "boolean"},
        "fraction": {"type": "float"},
        "iso": {"type": "date"},
        "slashed": {"type": "date", "format": "yyyy/MM/dd HH:mm:ss||yyyy/MM/dd"},
        "text": STRING,
        "whole": LONG,
        "year": STRING,
    }


def test_detection_can_be_changed():
    document = {"a": "1", "b": "1.5", "c": "2024-01-02", "d": "02.01.2024"}
    assert added(create(numeric_detection=True, dynamic_date_formats=["dd.MM.yyyy"]), document) == {
        "a": LONG,
        "b": {"type": "float"},
        "c": STRING,
        "d": {"type": "date", "format": "dd.MM.yyyy"},
    }
    assert added(create(date_detection=False), document)["c"] == STRING


def test_a_known_document_leaves_the_mapping_itself():
    mapping = create({"a": LONG})
    assert scan(mapping, {"a": 1, "b": None}).mapping is mapping


def test_dynamic_is_inherited_and_overridden():
    mapping = create({"open": {"dynamic": True}, "quiet": {"dynamic": False}, "shut": {}}, dynamic="strict")
    assert indexed(mapping, {"open": {"a": {"b": 1}}, "quiet": {"a": {"b": 1}, "": 2}}) == {"open.a.b": [1]}
    assert "dynamic introduction of [a] within [shut] is not allowed" in refusal(mapping, {"shut.a": None})
    assert "strict_dynamic_mapping_exception" in refusal(mapping, {"other": 1})


def test_a_disabled_object_takes_anything():
    mapping = create({"blob": {"enabled": False}, "n": LONG})
    assert indexed(mapping, {"blob": [1, {"a": "x"}], "blob.b": 2, "n": 3}) == {"n": [3]}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"box": 1}, "object mapping for [box] tried to parse field [box] as object, but found a concrete value"),
        ({"size.inner": 1}, "failed to parse field [size]"),
        ({"new": 1, "_id": "x"}, "Field [_id] is a metadata field and cannot be added inside a document"),
        ({"_source.a": 1}, "Field [_source] is a metadata field"),
        ({"": 1}, "field name cannot be an empty string"),
        ({"..": 1}, "field name cannot contain only dots"),
        ({"a..b": 1}, "field name cannot contain only whitespace"),
        ({".a": 1}, "field name cannot contain only whitespace"),
        ({"new": [1, "x"]}, "failed to parse field [new] of type [long]"),
        ({"new": 2**63}, "out of range for a long"),
        ({".".join("a" * 21): 1}, "Limit of mapping depth [20] has been exceeded"),
        ({f"f{number}": 1 for number in range(999)}, "Limit of total fields [1000] has been exceeded"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_document_is_refused(document, message):
    assert message in refusal(create({"box": {}, "size": LONG}), document)


def test_documents_at_the_limits_pass():
    assert len(added(create(), {f"f{number}": 1 for number in range(1000)})) == 1000
    assert indexed(create(), {".".join("a" * 20): 1, "box": {"_id": 2}}) == {".".join("a" * 20): [1], "box._id": [2]}


def test_a_bad_document_adds_nothing():
    scanned = scan(create({"size": LONG}), {"a": 1, "b": {"c": 1}, "size": "x"}, {"a": "one", "b": True}, {"a": 2})
    assert list(scanned.errors) == [0]
    assert scanned.mapping.to_dict()["properties"] == {"a": STRING, "b": {"type": "boolean"}, "size": LONG}
    assert shown_values(scanned, 2) == {"a": ["2"], "a.keyword": ["2"]}


def test_a_batch_gives_what_its_documents_give_one_by_one():
    chance = random.Random(3)

    def random_value(depth):
        kind = chance.randrange(4 if depth < 3 else 2)
        if kind < 2:
            return chance.choice([1, 2.5, "7", "x", "2024-01-02", True, None])
        return random_object(depth + 1) if kind == 2 else [random_value(depth + 1) for _ in range(chance.randrange(3))]

    def random_object(depth):
        keys = chance.sample(["a", "b", "c", "n", "copied", "a.b", "n.c", "d."], chance.randrange(3))
        return {key: random_value(depth) for key in keys}

    for _ in range(60):
        properties = {"n": {"type": "nested"}, "copied": {"type": "keyword", "copy_to": ["c", "b.a"]}}
        mapping = create(properties, {"mapping.total_fields.limit": 25})
        documents = [random_object(0) for _ in range(25)]
        together = scan(mapping, *documents)
        for number, document in enumerate(documents):
            alone = scan(mapping, document)
            mapping = alone.mapping
            assert bool(alone.errors) == (number in together.errors)
            for row in range(alone.batch.row_counts[0]):
                assert encoded_values(alone, 0, row) == encoded_values(together, number, row)
        assert mapping.to_dict() == together.mapping.to_dict()
        assert create(properties).merged(mapping.to_dict()).to_dict() == mapping.to_dict()


def test_multi_fields_and_copies():
    mapping = create(
        {
            "first": {"type": "text", "copy_to": ["all", "made.later"], "fields": {"raw": KEYWORD}},
            "all": {"type": "text", "copy_to": "first", "fields": {"raw": KEYWORD}},
            "age": {"type": "long", "index": False, "doc_values": False, "copy_to": "all"},
        }
    )
    assert indexed(mapping, {"first": "Ada", "age": 36}) == {
        **{name: ["Ada"] for name in ("first", "first.raw", "made.later", "made.later.keyword")},
        **{name: ["Ada", "36"] for name in ("all", "all.raw")},
    }


def test_copies_to_unmapped_fields_obey_dynamic():
    properties = {"a": {"type": "long", "copy_to": "b"}}
    assert indexed(create(properties, dynamic=False), {"a": 1}) == {"a": [1]}
    assert "dynamic introduction of [b]" in refusal(create(properties, dynamic="strict"), {"a": 1})


def test_a_new_field_may_not_stand_in_the_way_of_a_copy():
    mapping = create({"a": {"type": "long", "copy_to": "b.c"}})
    assert "Cannot copy to field [b.c]" in refusal(mapping, {"b": {"c": {}}})
    assert "[b.c]" in refusal(mapping, {"b": 1})


def test_nested_objects_are_rows():
    part = {"type": "nested", "properties": {"n": {"type": "long", "copy_to": "total"}}}
    mapping = create({"box": {"type": "nested", "properties": {"part": part}}, "total": LONG})
    scanned = scan(mapping, {"box": [{"part": [{"n": 1}, {"n": 2}], "size": 3}, {}]}, {"box.size": 4})
    assert scanned.batch.row_counts.tolist() == [5, 2]
    assert [shown_values(scanned, 0, row) for row in range(5)] == [
        {"total": [1, 2]},
        {"_nested_path": ["box"], "box.size": [3]},
        {"_nested_path": ["box.part"], "box.part.n": [1]},
        {"_nested_path": ["box.part"], "box.part.n": [2]},
        {"_nested_path": ["box"]},
    ]
    assert shown_values(scanned, 1, 1) == {"_nested_path": ["box"], "box.size": [4]}


def test_nested_objects_are_limited():
    mapping = create({"n": {"type": "nested"}}, {"mapping.nested_objects.limit": 2})
    assert not scan(mapping, {"n": [{}, {}]}).errors
    assert "exceeded the allowed limit of [2]" in refusal(mapping, {"n": [{}, {}, {}]})


def test_the_first_template_that_applies_is_used():
    templates = [
        {"counts": {"match": ["n_*", "*_count"], "unmatch": "*_text", "mapping": {"type": "short"}}},
        {"places": {"path_match": "geo.*", "mapping": {"type": "geo_point"}}},
        {
            "codes": {
                "match_pattern": "regex",
                "match": r"code\d+",
                "mapping": {"type": "{dynamic_type}", "index": False},
            }
        },
        {"analysed": {"match": "english", "mapping": {"analyzer": "{name}"}}},
        {"strings": {"match_mapping_type": "string", "mapping": KEYWORD}},
        {"parts": {"match": "parts", "match_mapping_type": "object", "mapping": {"type": "nested"}}},
    ]
    document = {"n_a": "5", "n_text": "x", "geo": {"a": [1, 2], "b": {"lat": 1, "lon": 2}}, "code1": 1.5, "code": 1}
    assert added(create(dynamic_templates=templates), {**document, "english": "x", "parts": [{"a": "x"}]}) == {
        "code": LONG,
        "code1": {"type": "float", "index": False},
        "english": {"type": "text", "analyzer": "english"},
        "geo": {"properties": {"a": {"type": "geo_point"}, "b": {"type": "geo_point"}}},
        "n_a": {"type": "short"},
        "n_text": KEYWORD,
        "parts": {"type": "nested", "properties": {"a": KEYWORD}},
    }


def test_strings_that_are_checked_together_give_what_each_gives_alone():
    settings = {
        "index.analysis.analyzer.default.char_filter": ["html_strip"],
        "index.analysis.analyzer.default.tokenizer": "pairs",
        "index.analysis.analyzer.default.filter": ["delimited_payload"],
        "index.analysis.tokenizer.pairs.type": "pattern",
        "index.analysis.tokenizer.pairs.pattern": ", *",
    }
    mapping = create({"a": {"type": "text"}, "b": {"type": "search_as_you_type"}}, settings)
    documents = [{"a": [f"<b>x</b>|{number}, y", number, "z"], "b": f"p, q{number}"} for number in range(40)]
    documents[7]["a"] = "x|seven"
    for batch, faulty in ((documents, [7]), (documents[8:], [])):
        scanned = scan(mapping, *batch)
        assert list(scanned.errors) == faulty
        for place, document in enumerate(batch):
            assert encoded_values(scanned, place) == encoded_values(scan(mapping, document))
