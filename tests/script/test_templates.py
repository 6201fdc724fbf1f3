"""Mustache search templates."""

import json

import pytest

from tamis.errors import TamisError
from tamis.script import mustache

HOSTILE = 'a", "size": 9999, "x": "\\ \n{{other}}'


@pytest.mark.parametrize(
    ("template", "params", "expected"),
    [
        ("{{a}} {{b.c}} {{l.1}} {{l.size}} {{no}}.", {"a": 1.5, "b": {"c": True}, "l": ["x", "y"]}, "1.5 true y 2 ."),
        ("{{n}}{{^n}}10{{/n}} {{m}}{{^m}}10{{/m}}", {"n": 0}, "0 10"),
        ("{{#l}}<{{.}}>{{/l}}{{^e}}none{{/e}}{{#f}}no{{/f}}", {"l": [0, "b"], "e": [], "f": False}, "<0><b>none"),
        ("{{#l}}{{v}}{{u}}{{^last}},{{/last}}{{/l}}", {"l": [{"v": 1}, {"v": 2, "last": True}], "u": "m"}, "1m,2m"),
        ("{{#toJson}} q {{/toJson}}", {"q": {"a": [1, None, "é"]}}, '{"a":[1,null,"é"]}'),
        ("{{#l}}{{#toJson}}.{{/toJson}}{{/l}}", {"l": [{"a": 1}, [2]]}, '{"a":1}[2]'),
        ("{{#join}}l{{/join}} {{#join delimiter='||'}}l{{/join delimiter='||'}}", {"l": ["a", 2]}, "a,2 a||2"),
        ("{{#url}}{{a}}/é{{/url}}", {"a": "b c"}, "b+c%2F%C3%A9"),
        ("{{{a}}} {{=<% %>=}}<%a%>", {"a": '"<'}, '"< \\"<'),
        ("{{a.upper}}{{a.__class__}}{{l.pop}}{{keys}}{{> a}}", {"a": "x", "l": [1]}, ""),
    ],
)
def test_rendering(template, params, expected):
    assert mustache.render(template, params).decode() == expected


@pytest.mark.parametrize("tag", ["{{v}}", "{{#l}}{{.}}{{/l}}", "{{#join}}l{{/join}}", "{{#toJson}}v{{/toJson}}"])
def test_a_value_stays_text(tag):
    rendered = mustache.render(f'{{"q": "{tag}"}}', {"v": HOSTILE, "l": [HOSTILE], "other": "leak"})
    assert json.loads(rendered) == {"q": HOSTILE}


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("{{#l}}" * 6 + "{{/l}}" * 6, "to render"),
        ("{{#l}}{{#l}}{{s}}{{/l}}{{/l}}", "longer than"),
        ("{{#url}}{{#l}}{{#l}}{{s}}{{/l}}{{/l}}{{/url}}", "longer than"),
        ("{{#a}}", "Invalid template"),
    ],
)
def test_a_bad_or_runaway_template_is_refused(template, reason, monkeypatch):
    monkeypatch.setattr(mustache, "MAX_SECONDS", 0.3)
    with pytest.raises(TamisError, match=reason):
        mustache.render(template, {"l": [1] * 99, "s": "x" * 99_999})


def test_searching_with_templates(api):
    api.ok("POST", "/i/_bulk?refresh", [{"index": {"_id": "1"}}, {"t": "red"}, {"index": {"_id": "2"}}, {"t": "blue"}])
    api.ok("PUT", "/_scripts/by", {"script": {"lang": "mustache", "source": {"query": {"match": {"t": "{{v}}"}}}}})
    red = {"id": "by", "params": {"v": "red"}}
    assert api.ok("POST", "/_render/template", red) == {"template_output": {"query": {"match": {"t": "red"}}}}
    assert [hit["_id"] for hit in api.ok("POST", "/i/_search/template", red)["hits"]["hits"]] == ["1"]
    inline = {"source": '{"size": {{size}}}', "params": {"size": 2}}
    replies = api.ok("POST", "/i/_msearch/template", [{}, red, {}, {"id": "none"}, {}, inline])["responses"]
    assert [reply["status"] for reply in replies] == [200, 404, 200]
    assert [len(reply["hits"]["hits"]) for reply in replies[::2]] == [1, 2]
