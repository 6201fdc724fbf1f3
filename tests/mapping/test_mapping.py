"""Reading, printing and updating mappings."""

import json
import random

import pytest

from tamis.errors import BadRequestError
from tamis.mapping.fields import FIELD_TYPES
from tamis.mapping.mapping import Mapping
from tamis.mapping.objects import NestedType, ObjectType, RootType
from tamis.settings import IndexSettings
from tests.mapping.scanning import create, encoded_values, scan

FULL = {
    "_routing": {"required": True},
    "_source": {"excludes": ["secret"]},
    "dynamic": "strict",
    "_meta": {"owner": {"team": 1}},
    "dynamic_templates": [{"strings": {"match_mapping_type": "string", "mapping": {"type": "keyword"}}}],
    "date_detection": False,
    "properties": {
        "at": {"type": "date", "format": "yyyy-MM-dd", "null_value": "2000-01-01"},
        "blob": {"type": "object", "enabled": False},
        "parts": {"type": "nested", "properties": {"price": {"type": "scaled_float", "scaling_factor": 100.0}}},
        "title": {
            "type": "text",
            "analyzer": "english",
            "search_analyzer": "standard",
            "copy_to": ["all"],
            "fields": {"raw": {"type": "keyword", "ignore_above": 20, "store": True}},
        },
        "user": {"dynamic": "true", "properties": {"ip": {"type": "ip", "meta": {"unit": "none"}}}},
    },
}


def problem(action):
    with pytest.raises(BadRequestError) as caught:
        action()
    return json.dumps(caught.value.describe())


def test_a_mapping_prints_as_it_was_given():
    mapping = Mapping.create(FULL, IndexSettings())
    assert mapping.to_dict() == FULL
    assert mapping.merged(FULL).to_dict() == FULL
    assert mapping.merged({}).to_dict() == FULL
    assert mapping.routing_required


def test_defaults_are_left_out_and_spellings_made_plain():
    given = {"b.c": {"type": "long", "index": "true", "store": "true", "copy_to": "a"}, "a": {"type": "text"}}
    printed = create(given, dynamic=False).to_dict()
    assert printed == {
        "dynamic": "false",
        "properties": {
            "a": {"type": "text"},
            "b": {"properties": {"c": {"type": "long", "store": True, "copy_to": ["a"]}}},
        },
    }
    assert list(printed["properties"]) == ["a", "b"]
    assert create().to_dict() == {}
    assert create(given).field("a").to_dict(include_defaults=True)["analyzer"] == "default"


def test_fields_are_found():
    mapping = Mapping.create(FULL, IndexSettings())
    assert [field.name for field in mapping.matching("t*")] == ["title", "title.raw"]
    assert [field.name for field in mapping.fields_under("user")] == ["user.ip"]
    assert mapping.field("user") is None
    assert mapping.field("_id").is_metadata


def test_analyzers_and_similarity_come_from_the_settings():
    settings = {
        "analysis.analyzer.default_search.type": "whitespace",
        "similarity.flat": {"type": "BM25", "b": 0},
    }
    properties = {"a": {"type": "text", "similarity": "flat"}, "b": {"type": "text", "analyzer": "simple"}}
    mapping = create(properties, settings)
    assert [token.term for token in mapping.field("a").search_analyzer.tokens("A-b")] == ["A-b"]
    assert [token.term for token in mapping.field("b").quote_analyzer.tokens("A-b")] == ["a", "b"]
    assert (mapping.field("a").similarity, mapping.field("b").similarity) == ((1.2, 0), (1.2, 0.75))


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ({"type": "string"}, "No handler for type [string] declared on field [f]"),
        ({"type": ["text"]}, "No handler for type"),
        ({"analyzer": "simple"}, "No type specified for field [f]"),
        ("text", "Expected map for property"),
        ({"type": "text", "weight": 2}, "unknown parameter [weight] on mapper [f] of type [text]"),
        ({"type": "text", "doc_values": True}, "unknown parameter [doc_values]"),
        ({"type": "object", "store": True}, "Mapping definition for [f] has unsupported parameters:  [store : true]"),
        ({"type": "text", "index": "no"}, "only [true] or [false] are allowed"),
        ({"type": "text", "index": None}, "must not have a [null] value"),
        ({"type": "text", "analyzer": "missing"}, "missing"),
        ({"subobjects": False, "properties": {"a": {"type": "nested"}}}, "cannot be flattened"),
        ({"type": "text", "index_options": "docs", "position_increment_gap": 5}, "without positions enabled"),
        ({"type": "text", "similarity": "other"}, "Unknown Similarity type [other]"),
        ({"type": "keyword", "ignore_above": -1}, "Error parsing [ignore_above] on field [f]"),
        ({"type": "long", "null_value": "x"}, "For input string"),
        ({"type": "scaled_float"}, "Field [scaling_factor] is required"),
        ({"type": "date", "format": "bogus{"}, "Invalid format"),
        ({"type": "text", "fields": {"a.b": {"type": "keyword"}}}, "contain '.'"),
        ({"type": "text", "fields": {"a": {"type": "object"}}}, "No handler for type [object]"),
        ({"type": "text", "copy_to": "f.raw"}, "copy to a multi-field"),
        ({"properties": {"": {"type": "long"}}}, "illegal_argument_exception"),
        ({"properties": {"a": {"type": "long", "copy_to": "f"}}}, "Cannot copy to field [f]"),
        ({"properties": {"a": {"type": "long", "copy_to": "f.n.a"}, "n": {"type": "nested"}}}, "Illegal combination"),
        ({"properties": {".".join("a" * 20): {"type": "long"}}}, "Limit of mapping depth [20]"),
        ({"properties": {".".join("a" * 5000): {"type": "long"}}}, "Limit of mapping depth"),
        ({"properties": {f"n{number}": {"type": "nested"} for number in range(51)}}, "Limit of nested fields [50]"),
        ({"properties": {f"n{number}": {"type": "long"} for number in range(1000)}}, "Limit of total fields [1000]"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_field_is_refused(definition, message):
    assert message in problem(lambda: create({"f": definition}))
    assert message in problem(lambda: create().merged({"properties": {"f": definition}}))


@pytest.mark.parametrize(
    ("root", "message"),
    [
        ({"article": {}}, "Root mapping definition has unsupported parameters:  [article : {}]"),
        ({"dynamic": "maybe"}, "accepted values are [true, false, strict, runtime]"),
        ({"_source": {"mode": "synthetic"}}, "unknown parameter [mode]"),
        ({"properties": {"_id": {"type": "keyword"}}}, "Field [_id] is defined more than once"),
        ({"dynamic_templates": {"a": {}}}, "An array of named objects is expected"),
        ({"dynamic_templates": [{"a": {"match": "*"}}]}, "must have either [mapping] or [runtime] set"),
        ({"dynamic_templates": [{"a": {"match": "*", "mapping": {"type": "bogus"}}}]}, "[a] has invalid content"),
        ({"dynamic_templates": [{"a": {"match": "(", "match_pattern": "regex", "mapping": {}}}]}, "is invalid"),
    ],
)
def test_a_bad_root_is_refused(root, message):
    assert message in problem(lambda: Mapping.create(root, IndexSettings()))


def test_an_update_adds_and_changes_what_it_may():
    before = create(
        {"a": {"type": "keyword", "fields": {"x": {"type": "text"}}}, "n": {"type": "nested"}}, _meta={"v": 1}
    )
    printed = before.to_dict()
    update = {"a": {"type": "keyword", "ignore_above": 5, "fields": {"y": {"type": "text"}}}, "n.b": {"type": "long"}}
    assert before.merged({"_meta": {"w": 2}, "properties": update}).to_dict() == {
        "_meta": {"w": 2},
        "properties": {
            "a": {"type": "keyword", "ignore_above": 5, "fields": {"x": {"type": "text"}, "y": {"type": "text"}}},
            "n": {"type": "nested", "properties": {"b": {"type": "long"}}},
        },
    }
    assert before.to_dict() == printed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ({"type": "text"}, {"type": "long"}, "mapper [f] cannot be changed from type [text] to [long]"),
        ({"type": "text"}, {"type": "text", "analyzer": "stop"}, "parameter [analyzer] from [default] to [stop]"),
        ({"type": "text", "norms": False}, {"type": "text"}, "parameter [norms] from [false] to [true]"),
        ({"type": "text"}, {"properties": {}}, "can't merge a non object mapping [f] with an object mapping"),
        ({"type": "object"}, {"type": "nested"}, "can't merge a non-nested mapping [f] with a nested mapping"),
        ({"enabled": False}, {"enabled": True}, "parameter [enabled] from [false] to [true]"),
    ],
)
def test_an_update_may_not_contradict(old, new, message):
    assert message in problem(lambda: create({"f": old}).merged({"properties": {"f": new}}))


def test_source_and_routing_options_are_fixed():
    assert "parameter [enabled]" in problem(lambda: create().merged({"_source": {"enabled": False}}))
    assert "parameter [required]" in problem(lambda: create().merged({"_routing": {"required": True}}))


def test_a_stored_mapping_opens_under_a_lowered_limit():
    stored = create({"a": {"type": "long"}, "b": {"type": "long"}}).to_dict()
    assert Mapping(stored, IndexSettings({"mapping.total_fields.limit": 1})).to_dict() == stored


def test_any_definition_is_refused_as_a_bad_request_or_can_be_used_and_reopened():
    chance = random.Random(4)
    values = [
        None,
        True,
        False,
        0,
        -1,
        2.5,
        10**30,
        "",
        "1",
        "x",
        "f",
        "g.h",
        "docs",
        "1,2",
        "{name}",
        [],
        [1, 2],
        ["g"],
        {},
    ]
    values += [{"a": 1.5}, {"a": {"type": "keyword"}}, [{"a": None}]]
    types = {**FIELD_TYPES, "object": ObjectType, "nested": NestedType}
    accepted = 0
    for _ in range(3000):
        type_name = chance.choice(list(types))
        keys = chance.sample([*types[type_name].parameters, "fields", "properties"], chance.randint(1, 2))
        field = {"type": type_name, **{key: chance.choice(values) for key in keys}}
        root = chance.choice(
            [
                {"properties": {"f": field}},
                {"dynamic_templates": [{"t": {"match": "f", "mapping": field}}]},
                {chance.choice([*RootType.parameters, "_source", "_routing", "properties"]): chance.choice(values)},
            ]
        )
        try:
            mapping = Mapping.create(root, IndexSettings())
        except BadRequestError:
            continue
        accepted += 1
        scanned = scan(mapping, *({"f": value} for value in chance.sample(values, 5)))
        assert all(error.status == 400 for error in scanned.errors.values())
        printed = json.loads(json.dumps(scanned.mapping.to_dict()))
        assert Mapping.create(printed, IndexSettings()).to_dict() == printed
    assert accepted > 300


def observed(mapping, documents):
    scanned = scan(mapping, *documents)
    values = [encoded_values(scanned, document, row) for document in range(len(documents)) for row in range(3)]
    fields = {name: field.to_dict(include_defaults=True) for name, field in mapping.named("*").items()}
    origins = {name: mapping.source.origins(field) for name, field in mapping.fields.items()}
    errors = {document: error.reason for document, error in scanned.errors.items()}
    return values, errors, scanned.mapping.to_dict(), fields, origins, mapping.likeness


@pytest.mark.parametrize("seed", range(8))
def test_a_mapping_that_changes_step_by_step_is_as_one_built_afresh(seed):
    chance, names = random.Random(seed), ["a", "b", "c", "o.a", "o.b", "n.a", "n.n.a", "flat.a", "flat.a.b"]
    kinds = [
        {"type": "keyword", "ignore_above": 2},
        {"type": "keyword", "copy_to": "c", "fields": {"n": {"type": "long", "ignore_malformed": True}}},
        {"type": "keyword", "fields": {"t": {"type": "text", "index_prefixes": {}}}},
        {"type": "text", "search_analyzer": "simple", "analyzer": "standard"},
        {"type": "text", "fields": {"raw": {"type": "keyword"}}},
        *({"type": "long", "coerce": flag, "ignore_malformed": not flag} for flag in (True, False)),
        *({"type": name} for name in ("keyword", "long", "constant_keyword", "dense_vector", "flattened", "date")),
        {"type": "alias", "path": "a"},
    ]
    values = [1, "7", "word", 2.5, "2024-01-01", [1.5, 2.5], {"k": "v"}, None]
    mapping = create({"n": {"type": "nested"}, "flat": {"subobjects": False}})
    changes = 0
    for _ in range(25):
        documents = [{name: chance.choice(values) for name in chance.sample(names, 2)} for _ in range(4)]
        update = {"properties": {chance.choice(names): chance.choice(kinds)}, "dynamic": chance.random() < 0.5}
        try:
            changed = mapping.merged(update) if chance.random() < 0.8 else scan(mapping, documents[0]).mapping
        except BadRequestError:
            continue
        before, printed = json.dumps(mapping.to_dict()), json.dumps(changed.to_dict())
        following = mapping.redefined(json.loads(printed))
        afresh = Mapping(json.loads(printed), mapping.settings, mapping.analysis)
        assert observed(following, documents) == observed(afresh, documents)
        assert json.dumps(mapping.to_dict()) == before
        mapping, changes = following, changes + (printed != before)
    assert changes > 3
