import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.errors import TamisError
from tests.ingest.trials import made, outcome, results

IPHONE = "Mozilla/5.0 (iPhone; CPU iPhone OS 13_2 like Mac OS X) Version/13.0 Mobile/15E148 Safari/604.1"


@pytest.mark.parametrize(
    ("kind", "options", "value", "expected"),
    [
        ("bytes", {}, "1.5KB", {"m": 1536}),
        ("convert", {"type": "integer"}, ["0x1F", "-7"], {"m": [31, -7]}),
        ("convert", {"type": "integer"}, "2147483648", "unable to convert [2147483648] to integer"),
        ("convert", {"type": "long"}, "1_0", "unable to convert [1_0] to long"),
        ("convert", {"type": "float"}, "1.23456789012", {"m": 1.2345679}),
        ("convert", {"type": "double"}, "1e999", "unable to convert [1e999] to double"),
        ("convert", {"type": "auto"}, ["true", "7", "0.5", "x"], {"m": [True, 7, 0.5, "x"]}),
        ("convert", {"type": "string"}, [1e21, False], {"m": ["1.0E21", "false"]}),
        ("convert", {"type": "ip"}, "1.2.3", "'1.2.3' is not an IP string literal."),
        ("csv", {"target_fields": ["a", "b"], "trim": True, "empty_value": 0}, ' " x " ,', {"a": " x ", "b": 0}),
        ("dissect", {"pattern": "%{a->} %{b.c}"}, "x   y z", {"a": "x", "b": {"c": "y z"}}),
        ("dissect", {"pattern": "%{+a/2} %{+a/1} %{?s} %{}", "append_separator": "-"}, "1 2 3 4", {"a": "2-1"}),
        ("dissect", {"pattern": "[%{*k}]=%{&k};"}, "[a]=b;c", {"a": "b"}),
        ("gsub", {"pattern": r"(\d+)", "replacement": "<$1>"}, "a12b3", {"m": "a<12>b<3>"}),
        ("html_strip", {}, "<p>a <b>b</b> &amp; c</p>", {"m": "\na b & c\n"}),
        ("join", {"separator": "-"}, [1, "a", True], {"m": "1-a-true"}),
        ("json", {"add_to_root": True}, '{"a": [1]}', {"a": [1]}),
        ("json", {"strict_json_parsing": False}, "1 more", {"m": 1}),
        ("json", {"allow_duplicate_keys": True}, '{"a": 1, "a": 2}', {"m": {"a": 2}}),
        ("kv", {"field_split": " ", "value_split": "="}, "a=1 b=2=3 a=4", {"a": ["1", "4"], "b": "2=3"}),
        (
            "kv",
            {"field_split": "&", "value_split": "=", "target_field": "t", "prefix": "p", "trim_key": r"\s"}
            | {"strip_brackets": True, "exclude_keys": ["x"]},
            " s =(1)&x=2",
            {"t": {"ps": "1"}},
        ),
        ("lowercase", {"target_field": "t"}, "ÉA", {"t": "éa"}),
        ("uppercase", {}, 1, "field [m] of type [java.lang.Integer] cannot be cast to [java.lang.String]"),
        ("sort", {"order": "desc"}, [1, 3, 2], {"m": [3, 2, 1]}),
        ("sort", {}, [1, "a"], "field [m] has values that cannot be compared"),
        ("split", {"separator": ","}, ",a,,", {"m": ["", "a"]}),
        ("split", {"separator": r"\s+", "preserve_trailing": True}, "a  b ", {"m": ["a", "b", ""]}),
        ("trim", {}, [" a\t"], {"m": ["a"]}),
        ("urldecode", {}, "a+b%C3%A9", {"m": "a bé"}),
        (
            "registered_domain",
            {},
            "www.example.ac.uk",
            {"domain": "www.example.ac.uk", "registered_domain": "example.ac.uk"}
            | {"top_level_domain": "ac.uk", "subdomain": "www"},
        ),
        (
            "uri_parts",
            {"keep_original": False},
            "http://me:pw@Example.com:80/a%20b.gif?k=v#f",
            {
                "url": {"scheme": "http", "domain": "Example.com", "port": 80, "path": "/a b.gif", "extension": "gif"}
                | {"query": "k=v", "fragment": "f", "user_info": "me:pw", "username": "me", "password": "pw"}
            },
        ),
        (
            "user_agent",
            {"properties": ["os", "device"], "extract_device_type": True},
            IPHONE,
            {
                "user_agent": {
                    "os": {"name": "iOS", "version": "13.2", "full": "iOS 13.2"},
                    "device": {"name": "iPhone", "type": "Phone"},
                }
            },
        ),
    ],
)
def test_a_processor_of_one_field(kind, options, value, expected):
    assert made(kind, value, **options) == expected


FLOW = {"source": {"ip": "123.124.125.126", "port": 12345}, "destination": {"ip": "55.56.57.58", "port": 80}}
USER = {"last_name": "Smith", "first_name": "John", "date_of_birth": "1980-01-15", "is_active": True}


@pytest.mark.parametrize(
    ("processor", "source", "expected"),
    [
        ({"set": {"field": "a.b", "value": "{{x}}|{{{x}}}"}}, {"x": '"'}, {"x": '"', "a": {"b": '\\"|"'}}),
        ({"set": {"field": "x", "value": "{{#x}}{{.}};{{/x}}"}}, {"x": [1, 2]}, {"x": "1;2;"}),
        ({"set": {"field": "x", "value": "{{x}}", "media_type": "text/plain"}}, {"x": '"'}, {"x": '"'}),
        ({"set": {"field": "x", "value": 1, "override": False}}, {"x": 0}, {"x": 0}),
        ({"set": {"field": "x.y", "copy_from": "x"}}, {"x": {"a": 1}}, {"x": {"a": 1, "y": {"a": 1}}}),
        ({"set": {"field": "y", "copy_from": "x", "ignore_empty_value": True}}, {}, {}),
        ({"append": {"field": "x", "value": ["a", "b"], "allow_duplicates": False}}, {"x": "a"}, {"x": ["a", "b"]}),
        ({"remove": {"field": ["a.b", "l.0"]}}, {"a": {"b": 1}, "l": [1, 2]}, {"a": {}, "l": [2]}),
        ({"remove": {"keep": ["a.b"]}}, {"a": {"b": 1, "c": 2}, "d": 3}, {"a": {"b": 1}}),
        ({"rename": {"field": "a", "target_field": "a.b"}}, {"a": 1}, {"a": {"b": 1}}),
        ({"rename": {"field": "a", "target_field": "b"}}, {"a": 1, "b": 2}, "field [b] already exists"),
        ({"dot_expander": {"field": "*"}}, {"a.b": 1, "a": {"b": 2}}, {"a": {"b": [2, 1]}}),
        ({"trim": {"field": "a.b"}}, {"a": {}}, "field [b] not present as part of path [a.b]"),
        ({"trim": {"field": "a.b", "ignore_missing": True}}, {"a": 1}, {"a": 1}),
        ({"script": "ctx.n = Processors.bytes(ctx.n) * 2"}, {"n": "1kb"}, {"n": 2048}),
        (
            {"json": {"field": "a.j", "add_to_root": True, "add_to_root_conflict_strategy": "merge"}},
            {"a": {"j": '{"a": {"k": 1}}'}},
            {"a": {"j": '{"a": {"k": 1}}', "k": 1}},
        ),
        (
            {"foreach": {"field": "m", "processor": {"uppercase": {"field": "_ingest._key"}}}},
            {"m": {"a": 1}},
            {"m": {"A": 1}},
        ),
        # The next two values are those of Elasticsearch's manual.
        (
            {"fingerprint": {"fields": ["user"]}},
            {"user": USER},
            {"user": USER, "fingerprint": "WbSUPW4zY1PBPehh2AA/sSxiRjw="},
        ),
        (
            {"community_id": {"transport": "t", "target_field": "id"}},
            FLOW | {"t": "TCP"},
            FLOW | {"t": "TCP", "id": "1:9qr9Z1LViXcNwtLVOHZ3CL8MlyM="},
        ),
        (
            {"network_direction": {"internal_networks": ["private", "55.0.0.0/8"], "target_field": "d"}},
            FLOW,
            FLOW | {"d": "inbound"},
        ),
    ],
)
def test_a_processor_of_the_document(processor, source, expected):
    assert outcome([processor], source) == expected


@pytest.mark.parametrize(
    ("options", "source", "index"),
    [
        ({"destination": "other"}, {}, "other"),
        ({}, {"data_stream": {"dataset": "My-App"}}, "logs-my_app-default"),
        ({"dataset": ["{{missing}}", "nginx"], "namespace": "{{team}}"}, {"team": "a"}, "logs-nginx-a"),
    ],
)
def test_reroute_ends_the_pipeline(options, source, index):
    (result,) = results([{"reroute": options}, {"fail": {"message": "too far"}}], [source])
    assert result["doc"]["_index"] == index


@pytest.mark.parametrize(
    ("processor", "problem"),
    [
        ({"geoip": {"field": "a"}}, r"\[geoip\] is not supported"),
        ({"attachment": {"field": "a"}}, r"\[attachment\] is not supported"),
        ({"polish": {}}, "No processor type exists"),
        ({"trim": {"field": "a", "colour": 1}}, r"configuration parameters \[colour\]"),
        ({"trim": {"field": 1}}, "property isn't a string"),
        ({"set": {"field": "a", "value": 1, "copy_from": "b"}}, "cannot set both"),
        ({"set": {"field": "a", "value": "{{#b}}"}}, "Invalid template"),
        ({"gsub": {"field": "a", "pattern": "(", "replacement": ""}}, "Invalid regex pattern"),
        ({"dissect": {"field": "a", "pattern": "%{*b}"}}, "key/reference associations"),
        ({"date": {"field": "a", "formats": ["d MMM"], "locale": "xx"}}, "Unknown language"),
        ({"date": {"field": "a", "formats": ["UNIX"], "timezone": "Mars/Olympus"}}, "Unknown time-zone"),
        ({"drop": {"if": "ctx.a ==== 1"}}, "compile error"),
    ],
)
def test_a_bad_definition_is_refused(processor, problem):
    with pytest.raises(TamisError, match=problem) as refusal:
        outcome([processor], {})
    assert (refusal.value.status, refusal.value.details["processor_type"]) == (400, next(iter(processor)))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text('a ,"\n', min_size=1, max_size=5), min_size=1, max_size=4))
def test_csv_reads_what_python_writes(cells):
    line, names = io.StringIO(), [f"c{number}" for number in range(len(cells))]
    csv.writer(line, lineterminator="\n").writerow(cells)
    assert made("csv", line.getvalue()[:-1], target_fields=names) == dict(zip(names, cells, strict=True))
